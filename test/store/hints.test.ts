import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { root } from "../../scripts/project.js";
import { verify } from "../../src/audit/index.js";
import { HINTS } from "../../src/store/hints.js";
import { erase } from "../audit/support.js";
import { everyAnswer } from "../support/answers.js";
import { createPipeline, numbered } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { lagBehind, lookupsOf, plansOf, statementsOfWork } from "./lagging-store.js";

test("no query of the store has a hint of its own", () => {
  const hinting = readdirSync(join(root, "src"), { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".ts") && !/^(connectors|dashboard)/.test(file))
    .filter((file) => /[\w}] \+ 0(?![.\w])|offset 0/.test(readFileSync(join(root, "src", file), "utf8")));
  expect(hinting).toEqual([join("store", "hints.ts")]);
});

describe.skipIf(!hasPostgres)("on a store whose statistics lag", () => {
  let project;
  let statements;
  beforeAll(async () => {
    project = await createProject();
    statements = [...new Map((await statementsOfWork(project)).map((each) => [each.text, each])).values()];
  });
  afterAll(() => project.close());

  async function losesLookup(statement, hint) {
    const text = statement.text.replace(new RegExp(String.raw`(offset|\+) 0 /\* ${hint} \*/`, "g"), "");
    if (text === statement.text) return false;
    const [hinted, plain] = [
      await plansOf(project.store, statement),
      await plansOf(project.store, { ...statement, text }),
    ];
    const count = (plan, lookup) => lookupsOf(plan).filter((each) => each === lookup).length;
    return hinted.some((plan, at) => lookupsOf(plan).some((lookup) => count(plain[at], lookup) < count(plan, lookup)));
  }

  test("each hint keeps a lookup by index that the planner would otherwise give up", async () => {
    const unjustified = new Set(HINTS);
    for (const rows of [3, 20, 1, 2, 300]) {
      if (unjustified.size > 0) await lagBehind(project, rows);
      for (const hint of unjustified) {
        for (const statement of statements) if (await losesLookup(statement, hint)) unjustified.delete(hint);
      }
    }
    expect([...unjustified]).toEqual([]);
  });

  test("a change is found by its key in a few pages, however many changes there have been", async () => {
    await project.store.sql`analyze rowtrail.plan_entries`;
    const counting = statements.find(({ text }) => /count\(\*\).*entriesByKey/s.test(text));
    for (const plan of await plansOf(project.store, counting, "analyze, buffers,")) {
      expect(plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]).toBeLessThan(20);
    }
  });

  test("a new pipeline's versions are found by key, although that index is deeper than the one by id", async () => {
    const { sql } = project.store;
    await (await createPipeline(project)).sync(numbered(400, () => ({ id: randomBytes(400).toString("base64") })));
    await sql`analyze rowtrail.row_versions`;
    const p = await createPipeline(project, { to: "json" });
    const sent = new Map();
    sql.options.debug = (_connection, text, values, types) => sent.set(text, { text, values, types });
    await p.sync(numbered(3, (id) => ({ code: `c${id}`, v: 1 })));
    await p.configure({ key: "code" });
    await p.approve(await p.sync(numbered(3, (id) => ({ code: `c${id}`, v: id }))));
    await everyAnswer(project, [p.config]);
    await erase(project, p, "c2");
    await verify(project.store);
    sql.options.debug = false;
    const sifts = ({ "Index Name": index, "Index Cond": lookup = "", Filter: filter = "", Plans: children = [] }) =>
      (index === "row_versions_pipeline_id_id_pk" && !/\bid [=<>]/.test(lookup) && /\bkey [=>]/.test(filter)) ||
      children.some(sifts);
    const sifting = [];
    for (const statement of sent.values()) {
      if (/^(?!copy).*row_versions/s.test(statement.text) && (await plansOf(project.store, statement)).some(sifts))
        sifting.push(statement.text);
    }
    expect(sifting).toEqual([]);
  });
});
