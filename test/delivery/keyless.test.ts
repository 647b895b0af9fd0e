import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { eraseRow, restore, verify } from "../../src/audit/index.js";
import { ROW_KEY } from "../../src/rows/index.js";
import { createPipeline, stats } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { createSqlServerDatabase, hasSqlServer } from "../support/sqlserver.js";

describe.skipIf(!hasPostgres)("a table without a key", () => {
  let project;
  beforeAll(async () => {
    project = await createProject();
  });
  afterAll(async () => {
    expect((await verify(project.store)).problems).toEqual([]);
    await project.close();
  });

  /** In statements, IN and OUT stand for the pipeline's tables. */
  async function keyless(columns, values, settings = {}) {
    const p = await createPipeline(project, { from: "table", to: "table", gate: { mode: "off" }, ...settings });
    // As a group sets it.
    p.config.key = [...ROW_KEY];
    const run = (text) =>
      project.database.sql.unsafe(text.replace(/\b(IN|OUT)\b/g, (end) => `${p.name}_${end.toLowerCase()}`)).values();
    await run(`create table IN (${columns}); insert into IN values ${values}`);
    const lines = async (end) => (await run(`select t::text from ${end} t order by 1`)).flat();
    const reconciled = async () => (await p.sync(undefined, { reconcile: true })).stats;
    return { p, run, lines, reconciled };
  }

  test("keeps its duplicates, and changes only by adds and deletes", async () => {
    const values = `('a', 1.0, '{"x": 1}'), ('a', 1.00, '{"x":1}'), ('a', 1, '{"x":1}'), ('a ', 1, null), ('A', 1, null), (null, null, null), (null, null, null)`;
    const { p, run, lines, reconciled } = await keyless("word text, amount numeric, extra json", values);
    expect((await p.sync()).stats).toEqual(stats(7, 0, 0));
    expect(await lines("OUT")).toEqual(await lines("IN"));
    expect(await reconciled()).toEqual(stats(0, 0, 0));

    await run(
      "delete from IN where ctid = (select min(ctid) from IN where word is null); update IN set word = 'b' where word = 'a '",
    );
    await run("insert into IN values ('A', 1, null)");
    expect((await p.sync()).stats).toEqual(stats(2, 0, 2));
    expect(await lines("OUT")).toEqual(await lines("IN"));

    await run("insert into OUT values ('A', 1, null), ('theirs', 0, null); delete from OUT where word = 'b'");
    expect((await p.sync()).stats).toEqual(stats(1, 0, 2));
    expect(await lines("OUT")).toEqual(await lines("IN"));
  });

  test("is numbered after its transformers, and without its ignored columns", async () => {
    const sourceTransformers = [{ transformer: "strings.lowercase", config: { inField: "word" } }];
    const { p, run, lines, reconciled } = await keyless("word text, seen int", "('a', 1), ('A', 2), ('b', 3)", {
      sourceTransformers,
      ignoreColumns: ["seen"],
    });
    await p.sync();
    expect(await lines("OUT")).toEqual(["(a,1)", "(a,2)", "(b,3)"]);
    await run("update IN set seen = 9; delete from IN where word = 'b'");
    expect((await p.sync()).stats).toEqual(stats(0, 0, 1));
    expect(await reconciled()).toEqual(stats(0, 0, 0));
    expect(await lines("OUT")).toEqual(["(a,1)", "(a,2)"]);
  });

  test("follows a column that comes, fills and goes", async () => {
    const { p, run, lines } = await keyless("word text", "('a'), ('a'), ('b')");
    await p.sync();
    await run("alter table IN add n int");
    expect((await p.sync()).stats).toEqual(stats(0, 0, 0));
    await run("update IN set n = 1 where ctid = (select min(ctid) from IN)");
    expect((await p.sync()).stats).toEqual(stats(1, 0, 1));
    expect(await lines("OUT")).toEqual(["(a,)", "(a,1)", "(b,)"]);
    await run("alter table IN drop n; delete from IN where word = 'b'");
    expect((await p.sync()).stats).toEqual(stats(0, 0, 1));
    expect((await run("select word from OUT")).flat()).toEqual(["a", "a"]);
  });

  test("is restored to a snapshot, and to how the destination was found", async () => {
    const { p, run, lines } = await keyless("word text", "('a'), ('b'), ('b')");
    await run(
      "create table OUT (word text, note text); insert into OUT values ('a', 'x'), ('a', 'x'), ('z', 'y'), (null, null)",
    );
    const found = await lines("OUT");
    await p.sync();
    const first = await lines("OUT");
    expect(first).toEqual(["(a,x)", "(b,)", "(b,)"]);
    await run("delete from IN where word = 'b'");
    await p.sync();
    for (const [snapshot, expected] of [
      [1, first],
      [0, found],
    ]) {
      await p.approve({ run: (await restore(project.store, p.config, { snapshot, by: "test" })).id });
      expect(await lines("OUT")).toEqual(expected);
    }
  });

  test("loses an erased row in the destination, for good", async () => {
    const { p, lines } = await keyless("word text, n int", "('a', null), ('b', 1)");
    await p.sync();
    const { rowtrail_hash: hash } = (await p.rows(1)).find(({ word }) => word === "a");
    await eraseRow(
      project.store,
      { id: await p.id() },
      { key: `${hash}|1`, config: p.config, by: "test", reason: "asked" },
    );
    await p.sync();
    expect(await lines("OUT")).toEqual(["(b,1)"]);
  });

  test.runIf(hasSqlServer)(
    "reads back alike from another kind of database",
    async () => {
      const other = await createSqlServerDatabase();
      try {
        const sources = [
          { name: "other", type: "Sqlserver", connection: { settings: { connection_string: other.url } } },
        ];
        const row = `('a', 1.5, 0.1, true, '2024-01-02 03:04:05.12+02', '{"b": 1, "a": 2}', '\\x00ff')`;
        const columns = "word char(3), amount numeric, ratio float8, yes bool, at timestamptz, extra json, bytes bytea";
        const { p, run, reconciled } = await keyless(columns, `${row}, ${row}, ${row.replace("'a'", "'A'")}`, {
          sources,
          destination: "other",
        });
        expect((await p.sync()).stats).toEqual(stats(3, 0, 0));
        expect(await reconciled()).toEqual(stats(0, 0, 0));
        await run("delete from IN where ctid = (select min(ctid) from IN)");
        await p.sync();
        expect((await other.run(`SELECT RTRIM(word) FROM ${p.name}_out`)).flat().sort()).toEqual(["A", "a"]);
      } finally {
        await other.drop();
      }
    },
    120_000,
  );
});
