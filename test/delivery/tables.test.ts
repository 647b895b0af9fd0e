import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { reportOn, syncNow } from "../../src/runs/index.js";
import { createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject, fileSource, postgresSource } from "../support/project.js";

describe.skipIf(!hasPostgres)("which table a destination's name means", () => {
  let project;
  beforeAll(async () => {
    project = await createProject();
  });
  afterAll(() => project.close());
  const run = (sql) => project.database.sql.unsafe(sql);
  const rows = [1, 2].map((id) => ({ id, v: "a" }));

  test("rows that earlier runs kept in a child aren't written to its parent too", async () => {
    const pipeline = await createPipeline(project, { to: "table", key: ["id"] });
    const table = `${pipeline.name}_out`;
    await pipeline.sync(rows);
    await run(`CREATE TABLE ${table}_c () INHERITS (${table});
      WITH moved AS (DELETE FROM ${table} WHERE id = 2 RETURNING *) INSERT INTO ${table}_c SELECT * FROM moved`);
    // As 1.0.0 left it.
    await project.store.sql`update rowtrail.witnesses set witness = null`;
    const query = `SELECT * FROM "public"."${table}"`;
    expect((await pipeline.sync()).error).toContain(`destinationConfig: query: ${query} includes them`);
    await pipeline.configure({ destinationConfig: { table, query } });
    const changed = rows.map((row) => ({ ...row, v: "b" }));
    expect(await pipeline.sync(changed)).toMatchObject({ status: "SUCCEEDED" });
    expect(await pipeline.destination()).toEqual(changed);
  });

  test("a child that a pipeline has always left alone stops nothing", async () => {
    const pipeline = await createPipeline(project, { to: "table", key: ["id"] });
    const table = `${pipeline.name}_out`;
    await run(`CREATE TABLE ${table} (id int PRIMARY KEY, v text); CREATE TABLE ${table}_c () INHERITS (${table});
      INSERT INTO ${table}_c VALUES (9, 'theirs')`);
    await pipeline.sync(rows);
    expect(await pipeline.sync(rows, { reconcile: true })).toMatchObject({ status: "SUCCEEDED" });
    expect(await pipeline.destination()).toHaveLength(3);
  });

  test("the witness notices when the search path leads to another table", async () => {
    const at = (path) => [postgresSource("far", `${project.database.url}?search_path=${path}`)];
    const pipeline = await createPipeline(project, { key: ["id"] });
    await run(`CREATE SCHEMA one; CREATE SCHEMA two; CREATE TABLE two.t (id bigint PRIMARY KEY, v text);
      INSERT INTO two.t VALUES (1, 'a'), (2, 'other')`);
    const through = async (path) => {
      const sync = [
        { name: pipeline.name, source: "in", key: ["id"], destination: "far", destinationConfig: { table: "t" } },
      ];
      const sources = [fileSource("in", `${pipeline.name}_in.json`), ...at(path)];
      [pipeline.config] = (await project.configure({ sources, sync })).pipelines;
      return pipeline.plan(await pipeline.sync(rows));
    };
    await through("one");
    expect(await through("two")).toMatchObject([{ kind: "UPDATE", key: { id: 2 } }]);
  });

  test("a pipeline that writes another's table through a view is refused", async () => {
    await run("CREATE TABLE stored (id int PRIMARY KEY, v text); CREATE VIEW shown AS SELECT * FROM stored");
    project.write("both.json", JSON.stringify(rows));
    const { pipelines } = await project.configure({
      sources: [fileSource("in", "both.json"), postgresSource("out", project.database.url)],
      sync: ["shown", "stored"].map((table) => ({
        name: table,
        source: "in",
        key: ["id"],
        destination: "out",
        destinationConfig: { table },
      })),
    });
    const outcome = await syncNow(project.store, pipelines[0], { triggeredBy: "test", reconcile: false });
    expect((await reportOn(project.store.sql, outcome)).error).toContain('same rows as pipeline "stored"');
  });
});
