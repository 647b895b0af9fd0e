import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";

describe.skipIf(!hasPostgres)("two keys that the destination takes for one", () => {
  let project;
  beforeAll(async () => {
    project = await createProject();
    await run("CREATE EXTENSION IF NOT EXISTS citext");
  });
  afterAll(() => project.close());
  const run = (sql) => project.database.sql.unsafe(sql);
  const COLLISION = {
    status: "FAILED",
    error: expect.stringMatching(/the table takes (them )?for the same|must address one row/),
  };
  const values = async (pipeline) => (await pipeline.destination()).map(({ v }) => v).sort();

  async function pipelineTo(type, settings = {}) {
    const pipeline = await createPipeline(project, { to: "table", key: ["id"] });
    const table = `${pipeline.name}_out`;
    await pipeline.configure({ ...settings, destinationConfig: { table, ...settings.destinationConfig } });
    await run(`CREATE TABLE ${table} (id ${type} PRIMARY KEY, v text, gone boolean DEFAULT false)`);
    return pipeline;
  }

  test.each([
    ["citext", "abc", "ABC"],
    ["inet", "10.0.0.1", "10.0.0.1/32"],
    ["numeric", "1.0", "1"],
  ])("never share a row, and one can replace the other (%s)", async (type, first, second) => {
    const gate = { rules: [{ name: "review", action: "hold", kinds: ["DELETE"] }] };
    const pipeline = await pipelineTo(type, { gate, columns: { id: "text" } });
    const [a, b] = [first, second].map((id, at) => ({ id, v: "ab"[at] }));
    await pipeline.sync([a]);
    expect(await pipeline.sync([a, b])).toMatchObject(COLLISION);
    expect(await pipeline.sync([a, b], { reconcile: true })).toMatchObject(COLLISION);
    expect(await values(pipeline)).toEqual(["a"]);
    await pipeline.sync([a], { reconcile: true });

    const held = await pipeline.sync([b]);
    expect(await values(pipeline)).toEqual(["a"]);
    expect(await pipeline.approve(held)).toMatchObject({ status: "SUCCEEDED" });
    expect(await values(pipeline)).toEqual(["b"]);

    await pipeline.reject(await pipeline.sync([]));
    expect(await pipeline.sync([a])).toMatchObject(COLLISION);
    expect(await values(pipeline)).toEqual(["b"]);
  });

  test("nor do two rows with the same uniqueColumns", async () => {
    const pipeline = await pipelineTo("int", { destinationConfig: { uniqueColumns: ["v"] } });
    const rows = (...list) => list.map((v, at) => ({ id: at + 1, v }));
    await pipeline.sync(rows("a", "b"));
    expect(await pipeline.sync(rows("a", "b", "a"))).toMatchObject(COLLISION);
    expect(await pipeline.sync(rows("a", "a"))).toMatchObject(COLLISION);
    expect(await values(pipeline)).toEqual(["a", "b"]);
  });

  test("a delivery that committed unnoticed is repeated without harm", async () => {
    const pipeline = await pipelineTo("inet");
    const rows = [1, 2].map((host) => ({ id: `10.0.0.${host}/32`, v: `v${host}` }));
    await pipeline.sync(rows.slice(0, 1));
    const inStore = (sql) => project.store.sql.unsafe(sql);
    await inStore(`CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''lost''; END';
      CREATE TRIGGER lose BEFORE UPDATE ON rowtrail.deliveries EXECUTE FUNCTION lose()`);
    await pipeline.sync(rows).catch(() => {});
    await inStore("DROP TRIGGER lose ON rowtrail.deliveries");
    expect(await values(pipeline)).toEqual(["v1", "v2"]);
    expect(await pipeline.sync(rows)).toMatchObject({ status: "SUCCEEDED" });
    expect(await values(pipeline)).toEqual(["v1", "v2"]);
  });

  test("a marked row comes back in the new spelling", async () => {
    const destinationConfig = { soft_delete: true, deleted_field: "gone", deleted_value: "true" };
    const pipeline = await pipelineTo("numeric", { destinationConfig, columns: { id: "text" } });
    await pipeline.sync([{ id: "1.0", v: "a" }]);
    expect(await pipeline.sync([{ id: "1", v: "b" }])).toMatchObject({ status: "SUCCEEDED" });
    expect(await pipeline.plan(await pipeline.sync(undefined, { reconcile: true }))).toEqual([]);
  });
});
