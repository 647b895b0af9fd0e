import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { eraseRow } from "../../src/audit/index.js";
import { createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject, fileSource } from "../support/project.js";

describe.skipIf(!hasPostgres)("values that a destination spells in its own way", () => {
  let project;
  beforeAll(async () => {
    project = await createProject();
    await run("CREATE TYPE mood AS ENUM ('calm', 'cross')");
  });
  afterAll(() => project.close());
  const run = (sql) => project.database.sql.unsafe(sql);
  const reread = async (pipeline, rows) => pipeline.plan(await pipeline.sync(rows, { reconcile: true }));
  const changed = (plan) => plan.map(({ kind, key, fields }) => [kind, key, fields.map(({ column }) => column)]);

  const SPELLINGS = {
    inet: "10.0.0.1/32",
    macaddr: "08-00-2B-01-02-03",
    interval: "P1D",
    "numeric(4,2)[]": "{1, 2.5}",
    "text[]": ["a b", null, "c"],
    "timestamptz[]": ["2024-01-05T09:30:00+01:00"],
    "jsonb[]": [{ bb: 1, a: [2] }],
    "bytea[]": ["AP8="],
    int4range: "[1,5]",
    tsvector: "b a",
    point: "1.50,2",
    timetz: "9:30+01",
    jsonb: '{"b": 1.0,  "a": 2}',
    uuid: "0A1B2C3D00004000800000000000ABCD",
    "char(5)": "ab ",
    real: 0.10000000149011612,
  };
  const definitions = Object.keys(SPELLINGS).map((type, at) => `c${at} ${type}`);
  const values = Object.fromEntries(Object.values(SPELLINGS).map((value, at) => [`c${at}`, value]));

  test("are no change when it is read again, and hide none", async () => {
    const pipeline = await createPipeline(project, { to: "table", key: ["id"] });
    await run(`CREATE TABLE ${pipeline.name}_out (id int PRIMARY KEY, ${definitions})`);
    await pipeline.sync([1, 2, 3].map((id) => ({ id, ...values })));
    expect(await reread(pipeline)).toEqual([]);
    await run(`UPDATE ${pipeline.name}_out SET c2 = '24 hours', c4 = '{}' WHERE id = 2`);
    expect(changed(await reread(pipeline))).toEqual([["UPDATE", { id: 2 }, ["c2", "c4"]]]);
    expect(await reread(pipeline)).toEqual([]);
  });

  test("are found again as keys, through transformers, and by an erasure", async () => {
    const pipeline = await createPipeline(project, {
      to: "table",
      key: ["id", "port"],
      insertionTransformers: [{ transformer: "frames.rename_columns", config: { columns: { lease: "held" } } }],
    });
    await run(`CREATE TABLE ${pipeline.name}_out (id macaddr, port int, held interval, PRIMARY KEY (id, port))`);
    const spellings = ["08-00-2B-01-02-03", "0800.2b01.0203", "08:00:2b:01:02:03"];
    await pipeline.sync(spellings.map((id, port) => ({ id, port, lease: "PT1H" })));
    expect(await pipeline.destination()).toHaveLength(3);
    expect(await reread(pipeline)).toEqual([]);
    const request = { config: pipeline.config, key: `${spellings[1]}|1`, reason: "asked", by: "ann" };
    await eraseRow(project.store, { id: await pipeline.id() }, request);
    expect((await pipeline.destination()).map(({ port }) => port).sort()).toEqual([0, 2]);
  });

  describe("an erased key", () => {
    const rows = [1, 2, 3].map((n) => ({ id: `08-00-2B-01-02-0${n}`, n }));
    async function filled() {
      const pipeline = await createPipeline(project, { to: "table", key: ["id"] });
      const table = `${pipeline.name}_out`;
      await run(`CREATE TABLE ${table} (id macaddr PRIMARY KEY, n int)`);
      await pipeline.sync(rows);
      const request = { config: pipeline.config, key: rows[0].id, reason: "asked", by: "ann" };
      const erase = async (more) => eraseRow(project.store, { id: await pipeline.id() }, { ...request, ...more });
      return { pipeline, table, erase, left: async () => (await pipeline.destination()).map(({ n }) => n) };
    }

    test("is kept out of plans, and deleted when the source drops it", async () => {
      const { pipeline, erase, left } = await filled();
      await erase({ keepDestination: true });
      expect(await reread(pipeline)).toEqual([]);
      expect(await left()).toEqual([1, 2, 3]);
      expect(await pipeline.plan(await pipeline.sync(rows.slice(1)))).toEqual([]);
      expect(await left()).toEqual([2, 3]);
    });

    test("is found by the sync that retries its delete", async () => {
      const { pipeline, table, erase, left } = await filled();
      await run(
        `CREATE TABLE ${table}_c AS SELECT id FROM ${table}; ALTER TABLE ${table}_c ADD FOREIGN KEY (id) REFERENCES ${table}`,
      );
      await expect(erase()).rejects.toThrow("not yet from the destination");
      await run(`DROP TABLE ${table}_c`);
      expect(await pipeline.plan(await pipeline.sync())).toEqual([]);
      expect(await left()).toEqual([2, 3]);
    });

    test("isn't recorded as deleted if its spelling could never be asked for", async () => {
      const { pipeline, erase, left } = await filled();
      await erase({ keepDestination: true, config: undefined });
      expect((await pipeline.sync(rows.slice(1))).error).toContain("Erase the key again");
      await erase();
      expect(await left()).toEqual([2, 3]);
      expect(await pipeline.sync()).toMatchObject({ status: "SUCCEEDED" });
    });
  });

  test("don't make a held change look out of date once someone has touched the table", async () => {
    const gate = { rules: [{ name: "review", action: "hold", kinds: ["UPDATE", "DELETE"] }] };
    const pipeline = await createPipeline(project, { to: "table", key: ["id"], gate });
    await run(`CREATE TABLE ${pipeline.name}_out (id inet PRIMARY KEY, v interval)`);
    const row = (host, v = "P1D") => ({ id: `10.0.0.${host}/32`, v });
    await pipeline.sync([row(1), row(2), row(3)]);
    const held = await pipeline.sync([row(1), row(2, "P2D")]);
    expect(held.status).toBe("HELD");
    await run(`UPDATE ${pipeline.name}_out SET v = v`);
    expect(await pipeline.approve(held)).toMatchObject({ status: "SUCCEEDED" });
    expect((await pipeline.destination()).map(({ v }) => v)).toEqual(["1 day", "2 days"]);
  });

  test("one that the server refuses is the only change", async () => {
    const pipeline = await createPipeline(project, { to: "table", key: ["id"], gate: { mode: "manual" } });
    await run(`CREATE TABLE ${pipeline.name}_out (id int PRIMARY KEY, v inet);
      INSERT INTO ${pipeline.name}_out SELECT generate_series(1, 3), '10.0.0.1'`);
    const rows = ["10.0.0.1/32", "nowhere", "10.0.0.01"].map((v, at) => ({ id: at + 1, v }));
    expect(changed(await reread(pipeline, rows))).toEqual([["UPDATE", { id: 2 }, ["v"]]]);
  });

  test("endless and BC dates from Parquet arrive, and are no change when read again", async () => {
    project.write("far.parquet", readFileSync(new URL("../fixtures/parquet/duckdb-types.parquet", import.meta.url)));
    const pipeline = await createPipeline(project, {
      to: "table",
      key: ["level"],
      source: "far",
      sources: [{ ...fileSource("far", "far.parquet"), type: "Parquet" }],
      sourceTransformers: [{ transformer: "frames.filter", config: { filter: { level: "" }, reverse: true } }],
    });
    await pipeline.sync();
    const days = await run(`SELECT day::text, moment::text FROM ${pipeline.name}_out ORDER BY level`);
    expect(days.map(Object.values)).toEqual([
      ["0044-03-15 BC", "0044-03-15 12:00:00 BC"],
      ["infinity", "-infinity"],
    ]);
    expect(await reread(pipeline)).toEqual([]);
  });

  const ARRAYS = `(id int PRIMARY KEY, name text, n numeric(4,2)[], s text[], m mood[], b bool[], at timestamptz[], j jsonb[])`;
  const ROW = `'a', '{{1.5},{NULL}}', '{"a b","NULL"}', '{calm}', '{}', '{2024-01-05 09:30Z}', ARRAY['{"bb": 1, "a": 2}'::jsonb]`;
  const lists = {
    n: [[1.5], [null]],
    s: ["a b", "NULL"],
    m: ["calm"],
    b: [],
    at: ["2024-01-05T09:30:00+00:00"],
    j: [{ bb: 1, a: 2 }],
  };

  test("arrays stay text in a CSV file", async () => {
    const sources = [fileSource("sheet", "arrays.csv")];
    const pipeline = await createPipeline(project, { from: "table", destination: "sheet", sources });
    await run(`CREATE TABLE ${pipeline.name}_in ${ARRAYS}; INSERT INTO ${pipeline.name}_in VALUES (1, ${ROW})`);
    await pipeline.sync();
    expect(readFileSync(join(project.directory, "arrays.csv"), "utf8")).toContain(",{calm},{},");
    expect(await reread(pipeline)).toEqual([]);
  });

  test.each(["json", "table"])("arrays are lists in a %s destination that has them", async (to) => {
    const pipeline = await createPipeline(project, { from: "table", to });
    const { name } = pipeline;
    await run(`CREATE TABLE ${name}_in ${ARRAYS}; INSERT INTO ${name}_in VALUES (1, ${ROW});
      CREATE TABLE ${name}_out (id int PRIMARY KEY, name text, ${Object.keys(lists).map((column) => `${column} jsonb`)})`);
    await pipeline.sync();
    expect(await pipeline.destination()).toEqual([{ id: 1, name: "a", ...lists }]);
    expect(await reread(pipeline)).toEqual([]);
    await run(`UPDATE ${name}_in SET b = '{t}'`);
    expect(changed(await reread(pipeline))).toEqual([["UPDATE", { id: 1 }, ["b"]]]);
    expect(await pipeline.destination()).toEqual([{ id: 1, name: "a", ...lists, b: [true] }]);
  });

  test("a file that has them as text is right as it is, and gets lists with its next change", async () => {
    const pipeline = await createPipeline(project, { from: "table", to: "json" });
    const { name } = pipeline;
    await run(
      `CREATE TABLE ${name}_in (id int PRIMARY KEY, v int[]); INSERT INTO ${name}_in VALUES (1, '{1,2}'), (2, '{}')`,
    );
    project.write(
      `${name}_out.json`,
      JSON.stringify([
        { id: 1, v: "{1,2}" },
        { id: 2, v: "{}" },
      ]),
    );
    expect(await reread(pipeline)).toEqual([]);
    await run(`INSERT INTO ${name}_in VALUES (3, '{3}')`);
    await pipeline.sync();
    expect((await pipeline.destination()).map(({ v }) => v)).toEqual([[1, 2], [], [3]]);
    expect(await pipeline.rows(1)).toEqual([
      { id: 1, v: "{1,2}" },
      { id: 2, v: "{}" },
    ]);
  });
});
