import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { restore } from "../../src/audit/index.js";
import { readPipeline } from "../../src/history/index.js";
import { isPaused, readRun, reportOn, retryDocuments } from "../../src/runs/index.js";
import { anyDestination, createPipeline, numbered, stats } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject, fileSource } from "../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

const step = (transformer, config) => ({ transformer, config });
const trees = (...names) => names.flatMap((name, at) => (name ? [{ id: at + 1, name }] : []));

/** A pipeline into a table that `setup` may create. OUT stands for the table in any SQL. */
async function intoTable(setup, { destinationConfig, ...settings } = {}) {
  const p = await createPipeline(project, { to: "table", ...settings });
  const run = (text) => project.database.sql.unsafe(text.replaceAll("OUT", `${p.name}_out`));
  if (setup) await run(setup);
  await p.configure({ destinationConfig: { table: `${p.name}_out`, ...destinationConfig } });
  return Object.assign(p, { run });
}

describe.skipIf(!hasPostgres)("a table", () => {
  const FILLED = "create table OUT (id int primary key, name text); insert into OUT values (2, 'oak'), (3, 'fir')";

  test("that is filled is adopted, and the diff document goes through its own transformers", async () => {
    const transformers = [step("frames.rename_columns", { columns: [{ name: "full_name" }, { id: "identifier" }] })];
    const diff = { destination: { type: "Postgresql", name: "out", config: { table: "adopted_diffs" } }, transformers };
    const p = await intoTable(FILLED, { diff });
    const report = await p.sync(trees("ash", "elm"));
    const lists = {
      updates: [{ old: { identifier: 2, full_name: "oak" }, new: { identifier: 2, full_name: "elm" } }],
      inserts: [{ identifier: 1, full_name: "ash" }],
      deletes: [{ identifier: 3 }],
      stats: stats(1, 1, 1),
    };
    const date = expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}$/);
    const [document] = await p.documents(report);
    expect(document).toEqual({ name: p.name, date, uuid: expect.any(String), version: "1.0.0", ...lists });
    expect(await p.destination()).toEqual(trees("ash", "elm"));
    await p.sync();
    expect(
      await p.run(
        "select uuid::text, updates::json, inserts::json, deletes::json, stats::json from adopted_diffs order by date",
      ),
    ).toEqual([
      { uuid: document.uuid, ...lists },
      { uuid: expect.any(String), updates: [], inserts: [], deletes: [], stats: stats(0, 0, 0) },
    ]);
  });

  test("that was edited behind our back is repaired by the next sync, once", async () => {
    const p = await intoTable();
    await p.sync(trees("ash", "elm", "fir"));
    await p.run(
      "update OUT set name = 'x' where id = 1; delete from OUT where id = 2; insert into OUT values (9, 'yew')",
    );
    const repair = await p.sync();
    expect((await p.plan(repair)).map(({ kind, before }) => [kind, before?.name]).sort()).toEqual([
      ["ADD", undefined],
      ["DELETE", "yew"],
      ["UPDATE", "x"],
    ]);
    expect(await p.destination()).toEqual(trees("ash", "elm", "fir"));
    expect((await p.sync(undefined, { reconcile: true })).stats).toEqual(stats(0, 0, 0));
    expect(await p.rowHistory(1)).toHaveLength(1);
  });

  test("that was dropped is made again", async () => {
    const p = await intoTable();
    await p.sync(trees("ash"));
    await p.run("drop table OUT");
    expect((await p.sync()).stats).toEqual(stats(1, 0, 0));
    expect(await p.destination()).toEqual(trees("ash"));
  });

  test("that isn't ours stops a new column with the statement to run, and loses nothing", async () => {
    const p = await intoTable(FILLED);
    await p.sync(trees("ash", "elm"));
    const rows = [{ id: 1, name: "yew", age: 3 }];
    const stopped = await p.sync(rows);
    expect(stopped).toMatchObject({ status: "FAILED", snapshot: 2 });
    await p.run(/ALTER TABLE [^;]*?bigint/i.exec(stopped.error)[0]);
    expect((await p.sync()).stats).toEqual(stats(0, 1, 1));
    expect(await p.destination()).toEqual(rows);
  });

  test("keeps its own columns, its skipped columns and the rows outside its query", async () => {
    const p = await intoTable(
      `create table OUT (id int primary key, name text, first_seen text, owner text default 'us');
       insert into OUT values (1, 'ash', 'then', 'us'), (7, 'theirs', null, 'them')`,
    );
    await p.configure({
      destinationConfig: {
        table: `${p.name}_out`,
        skipColumns: ["first_seen"],
        query: `select * from ${p.name}_out where owner = 'us'`,
      },
    });
    const seen = (rows, first_seen) => rows.map((row) => ({ ...row, first_seen }));
    expect((await p.sync(seen(trees("ash", "elm"), "now"))).stats).toEqual(stats(1, 0, 0));
    expect((await p.sync(seen(trees("oak", "elm"), "later"))).stats).toEqual(stats(0, 1, 0));
    expect((await p.sync(undefined, { reconcile: true })).stats).toEqual(stats(0, 0, 0));
    expect((await p.destination()).map(Object.values)).toEqual([
      [1, "oak", "then", "us"],
      [2, "elm", "now", "us"],
      [7, "theirs", null, "them"],
    ]);
  });

  test("that has what the insertion transformers write has no drift", async () => {
    const p = await intoTable("create table OUT (ref int primary key, name text, price numeric(9,4))", {
      columns: { price: "text" },
      insertionTransformers: [
        step("strings.uppercase", { inField: "name" }),
        step("frames.rename_columns", { columns: { id: "ref" } }),
        step("frames.distinct", { columns: ["ref"] }),
      ],
    });
    const priced = (rows) => rows.map((row) => ({ ...row, price: "1.50" }));
    await p.sync(priced(trees("ash", "elm")));
    expect((await p.sync(undefined, { reconcile: true })).stats).toEqual(stats(0, 0, 0));
    await p.sync(priced(trees(null, "oak")));
    expect(await p.run("select ref, name from OUT")).toEqual([{ ref: 2, name: "OAK" }]);
  });

  test("addressed by other columns than the key loses the row at its old address", async () => {
    const p = await intoTable("create table OUT (id int, name text primary key)", {
      key: "id",
      destinationConfig: { uniqueColumns: ["name"] },
    });
    await p.sync(trees("ash", "elm"));
    await p.sync(trees("oak", "ash"));
    expect(await p.destination()).toEqual(trees("oak", "ash"));
  });

  test("that refuses a delivery gets it later, and an approval outlives the failure", async () => {
    const p = await intoTable(
      "create table OUT (id int primary key, name text constraint no_yew check (name <> 'yew'))",
      {
        gate: { mode: "manual" },
      },
    );
    const failed = await p.approve(await p.sync(trees("ash", "yew")));
    expect(failed).toMatchObject({ status: "FAILED", error: expect.stringContaining("no_yew") });
    expect([await p.destination(), await p.documents(failed)]).toEqual([[], []]);
    await p.run("alter table OUT drop constraint no_yew");
    expect(await p.sync(trees("oak", "yew"))).toMatchObject({ status: "HELD", held: 1 });
    expect(await p.destination()).toEqual(trees(null, "yew"));
  });

  test("shows as a change's before what it was last given, not a restatement that it never got", async () => {
    const p = await intoTable();
    await p.sync(trees("ash"));
    await p.sync(trees(" ash "));
    const report = await p.sync(trees("elm"));
    expect((await p.plan(report))[0].before.name).toBe("ash");
    expect((await p.changes(3))[0].before.name).toBe(" ash ");
  });
});

describe("diff documents", () => {
  const toFile = (path, extra) => ({
    sources: [fileSource("diffs", path)],
    diff: { destination: { type: "Json", name: "diffs", config: {} }, ...extra },
  });
  const linesOf = (path) =>
    readFileSync(join(project.directory, path), "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));

  test.each([undefined, "json"])("are split past 10,000 changes, with destination %s", async (to) => {
    const path = `split-${to}.jsonl`;
    const p = await createPipeline(project, { to, ...toFile(path) });
    await p.sync(numbered(10_001));
    const documents = linesOf(path);
    expect(documents.map((document) => document.stats.inserts)).toEqual([10_000, 1]);
    expect([new Set(documents.map(({ date }) => date)).size, new Set(documents.map(({ uuid }) => uuid)).size]).toEqual([
      1, 2,
    ]);
    expect(documents.flatMap(({ inserts }) => inserts)).toEqual(numbered(10_001));
  });

  test.each([
    [true, [7, 2]],
    [false, [9]],
  ])("of wide rows with split %s have %j changes", async (split, counts) => {
    const p = await createPipeline(project, { diff: { split } });
    const report = await p.sync(numbered(9, () => ({ body: "x".repeat(2 ** 20) })));
    expect((await p.documents(report)).map(({ inserts }) => inserts.length)).toEqual(counts);
  });

  test("hold whole deleted rows when asked", async () => {
    const p = await createPipeline(project, { diff: { deletes: "rows" } });
    await p.sync(trees("ash", "elm"));
    expect((await p.documents(await p.sync(trees("ash"))))[0].deletes).toEqual(trees(null, "elm"));
  });

  test("that can't be written are written later, once and in order, and the run says so", async () => {
    project.write("later", "a file where a folder should be");
    const p = await createPipeline(project, { to: "json", staging: { retention: 1 }, ...toFile("later/diffs.jsonl") });
    const first = await p.sync(trees("ash"));
    expect(first).toMatchObject({ status: "SUCCEEDED", warnings: [expect.stringContaining("isn't written yet")] });
    await p.sync(trees("elm"));
    expect(await retryDocuments(project.store, p.config)).toBe(false);
    rmSync(join(project.directory, "later"));
    mkdirSync(join(project.directory, "later"));
    await p.sync();
    expect(linesOf("later/diffs.jsonl").map((document) => document.stats)).toEqual([
      stats(1, 0, 0),
      stats(0, 1, 0),
      stats(0, 0, 0),
    ]);
    expect((await reportOn(project.store.sql, await readRun(project.store.sql, first.run))).warnings).toEqual([]);
  });
});

describe("a restore", () => {
  const restoring = async (p, request) =>
    reportOn(project.store.sql, await restore(project.store, p.config, { by: "ana", ...request }));

  test("is held, keeps syncs out, pauses the schedule, and rewrites no history", async () => {
    const p = await createPipeline(project, { to: anyDestination });
    await p.sync(trees("ash", "elm"));
    await p.sync(trees("bad", null, "worse"));
    const held = await restoring(p, { snapshot: 1 });
    expect(held).toMatchObject({ status: "HELD", snapshot: null, held: 3, stats: stats(1, 1, 1) });
    await expect(p.sync()).rejects.toMatchObject({ code: "RESTORE_PENDING" });
    await expect(restoring(p, { snapshot: 1 })).rejects.toMatchObject({ code: "RESTORE_PENDING" });
    expect((await p.approve(held)).status).toBe("SUCCEEDED");
    expect(await p.destination()).toEqual(trees("ash", "elm"));
    expect(await readPipeline(project.store.sql, await p.id())).toMatchObject({ sealedSnapshot: 2 });
    expect(await isPaused(project.store.sql, await p.id())).toBe(true);
    expect((await p.sync(trees("ash", "elm", "fir"))).stats).toEqual(stats(1, 0, 0));
    expect((await p.rowHistory(1)).map(({ after }) => after.name)).toEqual(["ash", "bad", "ash"]);
  });

  test("of some keys leaves the others, and a rejected one changes nothing", async () => {
    const p = await createPipeline(project, { to: anyDestination });
    await p.sync(trees("ash", "elm"));
    await p.sync(trees("oak", "yew"));
    expect((await p.reject(await restoring(p, { snapshot: 1 }))).status).toBe("REJECTED");
    expect(await p.holds()).toMatchObject({ heldRun: undefined, held: 0, withheld: 0 });
    await p.approve(await restoring(p, { snapshot: 1, keys: ["2"] }));
    expect(await p.destination()).toEqual(trees("oak", "elm"));
  });

  test.skipIf(!hasPostgres)("that the destination refuses is held again", async () => {
    const p = await intoTable();
    await p.sync(trees("ash"));
    await p.sync(trees("elm"));
    await p.run("alter table OUT add constraint no_ash check (name <> 'ash')");
    const again = await p.approve(await restoring(p, { snapshot: 1 }));
    expect(again).toMatchObject({ status: "HELD", held: 1, error: expect.stringContaining("no_ash") });
    await p.run("alter table OUT drop constraint no_ash");
    await p.approve(again);
    expect(await p.destination()).toEqual(trees("ash"));
  });
});
