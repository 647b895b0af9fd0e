import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { auditServer } from "graphql-http";
import { beforeAll, expect, test } from "vitest";
import { changeRetention } from "../../src/history/index.js";
import { applyRetention } from "../../src/runs/index.js";
import { createPipeline } from "../support/pipeline.js";
import { eventually, rowsOf, servedProject } from "./helpers.js";

const shared = servedProject();
let dashboardDirectory;

beforeAll(() => {
  const { directory, write } = shared.project;
  dashboardDirectory = join(directory, "site");
  mkdirSync(join(dashboardDirectory, "assets"), { recursive: true });
  write("site/index.html", "dashboard");
  write("site/graphiql.html", "explorer");
  write("site/assets/main-1a2B_c.js", "script");
  write("outside.txt", "outside");
});

/** The response to a path exactly as written, unread. */
async function rawGet({ url }, path) {
  const { hostname, port } = new URL(url);
  return (await once(request({ hostname, port, path }).end(), "response"))[0];
}

test("the GraphQL over HTTP audit passes", async () => {
  const server = await shared.serve([]);
  const results = await auditServer({ url: `${server.url}/graphql` });
  expect(results.length).toBeGreaterThan(50);
  expect(results.filter(({ status }) => status !== "ok").map(({ name, reason }) => `${name}: ${reason}`)).toEqual([]);
});

test("every page path gives the dashboard, under a strict policy, and assets are cached", async () => {
  const server = await shared.serve([], { dashboardDirectory });
  for (const path of ["/", "/pipelines/a.b/snapshots/3", "/pipelines/%E0/rows?key=1", "/assets"]) {
    const page = await server.get(path);
    expect([page.status, await page.text(), page.headers.get("cache-control")], path).toEqual([
      200,
      "dashboard",
      "no-cache",
    ]);
    expect(page.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/);
    expect(page.headers.get("content-security-policy")).not.toMatch(/unsafe|blob:|http|\*/);
  }
  const asset = await server.get("/assets/main-1a2B_c.js");
  expect(Object.fromEntries(asset.headers)).toMatchObject({
    "content-type": "text/javascript; charset=utf-8",
    "cache-control": expect.stringContaining("immutable"),
    "x-content-type-options": "nosniff",
  });
  expect((await server.get("/assets/main-old.js")).status).toBe(404);
  expect((await server.get("/", { method: "POST" })).status).toBe(405);
});

test("a browser gets the packaged GraphiQL, whose policy is looser only for styles and workers", async () => {
  const server = await shared.serve([], { dashboardDirectory });
  const page = await server.get("/graphql", { headers: { accept: "text/html,*/*" } });
  expect(await page.text()).toBe("explorer");
  const directives = async (response) => (await response).headers.get("content-security-policy").split("; ");
  const strict = await directives(server.get("/"));
  expect((await directives(page)).filter((directive) => !strict.includes(directive))).toEqual([
    "style-src 'self' 'unsafe-inline'",
    "worker-src 'self' blob:",
  ]);
});

test("no path leads out of the dashboard's folder", async () => {
  const server = await shared.serve([], { dashboardDirectory });
  for (const way of ["/../", "/assets/../../", "/%2e%2e/", "/..%2f", "/..\\", "//../", "/%00/../../"]) {
    expect(await text(await rawGet(server, `${way}outside.txt`)), way).toMatch(/^dashboard$|NOT_FOUND/);
  }
});

test("a dashboard that isn't built says so", async () => {
  const server = await shared.serve([], { dashboardDirectory: join(dashboardDirectory, "none") });
  for (const path of ["/", "/graphql"]) {
    expect(await (await server.get(path, { headers: { accept: "text/html" } })).text()).toContain("npm run build");
  }
});

test("health follows the store", async () => {
  const server = await shared.serve([]);
  const { sql } = shared.project.store;
  expect(await (await server.get("/health")).json()).toEqual({ status: "ok" });
  await sql`alter table rowtrail.events rename to hidden`;
  const { status } = await server.get("/health").finally(() => sql`alter table rowtrail.hidden rename to events`);
  expect(status).toBe(503);
});

test("a snapshot exports as CSV under a safe file name, with formulas defused unless raw", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id", name: 'Löner/"2026"; v1' });
  await pipeline.sync([{ id: 1, name: "=1+1" }]);
  const server = await shared.serve([pipeline]);
  const { csvUrl } = (
    await server.data("query ($name: String!) { pipeline(name: $name) { snapshot { csvUrl } } }", {
      name: pipeline.config.name,
    })
  ).pipeline.snapshot;
  const response = await server.get(csvUrl);
  expect(response.headers.get("content-disposition")).toBe(
    `attachment; filename="L_ner_2026_v1-1.csv"; filename*=UTF-8''L%C3%B6ner_2026_v1-1.csv`,
  );
  expect(await response.text()).toMatch(/^id,name\r?\n1,"?'=1\+1/);
  expect(await (await server.get(`${csvUrl}?raw=true`)).text()).toMatch(/^id,name\r?\n1,"?=1\+1/);
  for (const file of ["2.csv", "0.csv", "x.csv", `${"9".repeat(30)}.csv`]) {
    expect((await server.get(csvUrl.replace("1.csv", file))).status, file).toBe(404);
  }
  expect((await server.get("/pipelines/%E0/snapshots/1.csv")).status).toBe(400);
});

test("an export waits for its reader, is aborted if its snapshot goes meanwhile, and doesn't hold up closing", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id", staging: { chunkSize: 1 } });
  // Far more than the buffers between server and client hold.
  await pipeline.sync(rowsOf(40, () => ({ name: "x".repeat(800_000) })));
  const server = await shared.serve([pipeline]);
  const path = `/pipelines/${pipeline.name}/snapshots/1.csv`;
  const [slow, abandoned, stuck] = [await rawGet(server, path), await rawGet(server, path), await rawGet(server, path)];
  abandoned.destroy();
  expect((await text(await rawGet(server, path))).split("\n")).toHaveLength(42);
  expect(server.log).toEqual([]);
  await pipeline.sync(rowsOf(1));
  await changeRetention(shared.project.store.sql, await pipeline.id(), { snapshots: 1, by: "test" });
  await applyRetention(shared.project.store, await pipeline.id());
  await expect(text(slow)).rejects.toThrow("aborted");
  await eventually(() => expect(server.log).toMatchObject([{ code: "SNAPSHOT_PURGED" }]));
  expect((await server.get(path, { method: "HEAD" })).status).toBe(200);
  await pipeline.sync();
  await changeRetention(shared.project.store.sql, await pipeline.id(), { historyDays: 1, by: "admin" });
  await applyRetention(shared.project.store, await pipeline.id(), new Date(Date.now() + 2 * 86_400_000));
  expect((await server.get(path)).status).toBe(410);
  await server.stop();
  await expect(text(stuck)).rejects.toThrow("aborted");
});

test("a port that is taken is named", async () => {
  const { port } = new URL((await shared.serve([])).url);
  await expect(shared.serve([], { port: Number(port) })).rejects.toThrow(
    `port ${port}: another program is using that port`,
  );
});
