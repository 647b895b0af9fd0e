import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { Ajv } from "ajv";
import { buildSchema, parse as parseQuery, validate } from "graphql";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { root } from "../scripts/project.js";
import { referencePages } from "../scripts/reference.js";
import { configJsonSchema } from "../src/config/index.js";
import { connectors } from "../src/connectors/index.js";
import { rowsOf, servedProject } from "./api/helpers.js";
import { load } from "./config/files.js";
import { createPipeline } from "./support/pipeline.js";
import { postgresSource } from "./support/project.js";

const FENCE = /^```(\w*)\n(.*?)^```$/gms;
const read = (path) => readFileSync(join(root, path), "utf8");
const manual = readdirSync(join(root, "docs"), { recursive: true }).filter((name) => name.endsWith(".md"));
const pages = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", ...manual.map((name) => `docs/${name}`)];

function blocksOf(language) {
  const blocks = pages.flatMap((page) => {
    const markdown = read(page);
    return [...markdown.matchAll(FENCE)]
      .filter(([, name]) => name === language)
      .map(({ 2: text, index }) => ({ page, text, place: `${page}:${markdown.slice(0, index).split("\n").length}` }));
  });
  if (blocks.length === 0) throw new Error(`The manual has no ${language} blocks`);
  return blocks;
}

test("the generated pages are up to date (write them with `node scripts/reference.js`)", async () => {
  const generated = await referencePages((name) => import(join(process.env.ROWTRAIL_BUILD, `${name}.js`)));
  expect(Object.keys(generated)).toHaveLength(2);
  for (const [page, text] of Object.entries(generated)) expect(read(page), page).toBe(text);
});

describe("YAML examples", () => {
  const fitsSchema = new Ajv({ strict: false }).compile(configJsonSchema(connectors));
  const env = {
    WAREHOUSE_URL: "postgres://db/app",
    HR_URL: "mssql://user:hr-secret@db/hr",
    ERP_CONNECTION: "Server=db;Database=erp;User ID=ann;Password=erp-secret",
    HOOK_URL: "https://chat.example/hook",
    REPORTING_TOKEN: "reporting-secret",
    SCRIPT_TOKEN: "script-secret",
    ANA_TOKEN: "ana-secret",
    BEN_TOKEN: "ben-secret",
    OIDC_SECRET: "oidc-secret",
    CRM_TOKEN: "crm-secret",
    ITOP_PASSWORD: "itop-secret",
    MASK_SECRET: "a-secret-of-32-characters-or-more",
  };

  /** A whole file around a fragment, which has keys of the top level or of a pipeline. */
  function fileAround({ sources, sync, api, ...settings }) {
    const [sourceConfig, destinationConfig] = [{ table: "a" }, { table: "b" }];
    const pipeline = { name: "orders", source: "db", sourceConfig, destination: "db", destinationConfig, ...settings };
    if (sync) expect(settings).toEqual({});
    const pipelines = sync?.map((each) => ({ ...(!sources && { sourceConfig }), ...each })) ?? [pipeline];
    const assumed = pipelines.map(({ source }) => postgresSource(source, env.WAREHOUSE_URL));
    return stringify({ version: "V1", sources: sources ?? assumed, sync: pipelines, api });
  }

  test.each(blocksOf("yaml"))("$place loads, and fits the JSON Schema", async ({ text }) => {
    const file = "version" in parse(text) ? text : fileAround(parse(text));
    expect((await load(file, env)).order).not.toEqual([]);
    fitsSchema(parse(file, { merge: true }));
    expect(fitsSchema.errors).toBeNull();
  });
});

describe("GraphQL examples", () => {
  const schema = buildSchema(read("schema.graphql"));
  // On the embedded store, which is what a reader of the manual starts with.
  const shared = servedProject({ embedded: true });

  test.each(blocksOf("graphql"))("$place is valid against the schema", ({ text }) => {
    expect(validate(schema, parseQuery(text))).toEqual([]);
  });

  test("those of the API's page run, in order, and find something", async () => {
    const examples = blocksOf("graphql").filter(({ page }) => page === "docs/reference/api.md");
    const gate = { rules: [{ name: "credit", action: "hold", kinds: ["UPDATE"], columns: ["credit"] }] };
    const pipeline = await createPipeline(shared.project, { name: "customers", key: "id", to: "json", gate });
    await pipeline.sync(rowsOf(50, () => ({ credit: 1 })));
    await pipeline.sync(rowsOf(51, () => ({ credit: 1 })));
    const { run } = await pipeline.sync(rowsOf(51, (id) => ({ credit: id > 40 ? 2 : 1 })));
    const server = await shared.serve([pipeline]);
    const { pipelines } = await server.data("{ pipelines { events { nodes { cursor } } } }");
    const { cursor } = pipelines[0].events.nodes[0];
    expect(examples.length).toBeGreaterThan(8);
    for (const { text: query } of examples) {
      const result = query.startsWith("subscription")
        ? (await server.overWebSocket(query, { run, after: cursor }).next()).value
        : await server.ask(query, { run });
      expect(result.errors, query).toBeUndefined();
      const [answer] = Object.values(result.data);
      expect(answer.userErrors ?? [], query).toEqual([]);
      expect(Object.values(answer), query).not.toContain(null);
      expect(JSON.stringify(answer), query).not.toContain('"nodes":[]');
    }
  });
});

describe("links", () => {
  const proseOf = (page) => read(page).replace(FENCE, "");
  /** As GitHub makes them from headings. */
  const anchorsOf = (page) =>
    [...proseOf(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\p{L}\p{N} _-]/gu, "")
        .replaceAll(" ", "-"),
    );
  const linksOf = (page) =>
    [
      ...proseOf(page)
        .replace(/`[^`\n]*`/g, "code")
        .matchAll(/\]\(([^)\s]+)\)/g),
    ]
      .filter(([, link]) => !/^[a-z]+:/.test(link))
      .map(([, link]) => {
        const [path, anchor] = link.split("#");
        return { link, anchor, file: path ? posix.join(posix.dirname(page), path) : page };
      });

  test.each(pages)("those of %s lead to a file and a heading", (page) => {
    const resolves = ({ file, anchor }) =>
      existsSync(join(root, file)) && (!anchor || anchorsOf(file).includes(anchor));
    expect(linksOf(page).filter((link) => !resolves(link))).toEqual([]);
  });

  test("the README or the manual's index leads to every page", () => {
    const indexes = pages.filter((page) => page.endsWith("README.md"));
    const linked = ["README.md", ...indexes.flatMap(linksOf).map(({ file }) => file)];
    expect(pages.filter((page) => !linked.includes(page))).toEqual([]);
  });
});
