import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { anyDestination, createPipeline, numbered, stats } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

describe("values", () => {
  test("separators inside values and keys never make two rows look alike", async () => {
    const p = await createPipeline(project, { key: ["k", "l"] });
    const other = { k: "p", l: "|q", a: "", b: "" };
    await p.sync([{ k: "p|", l: "q", a: "x|b=y", b: "z" }, other]);
    const run = await p.sync([{ k: "p|", l: "q", a: "x", b: "y|b=z" }, other]);
    expect(run).toMatchObject({ status: "SUCCEEDED", rows: 2, stats: stats(0, 1, 0) });
    const [change] = await p.changes(2);
    expect(change.key).toEqual({ k: "p|", l: "q" });
    expect(change.fields.map(({ column }) => column)).toEqual(["a", "b"]);
  });

  test("NULL, empty text and the word NULL are three values", async () => {
    const p = await createPipeline(project, { to: anyDestination, columns: { note: "text" } });
    for (const note of [null, "", "NULL", null]) {
      await p.sync([{ id: 1, note }]);
      expect(await p.destination()).toEqual([{ id: 1, note }]);
    }
    const updates = (await p.rowHistory(1))
      .slice(1)
      .map(({ kind, fields }) => [kind, fields[0].before, fields[0].after]);
    expect(updates).toEqual([
      ["UPDATE", null, ""],
      ["UPDATE", "", "NULL"],
      ["UPDATE", "NULL", null],
    ]);
  });

  test("a CSV column that starts blank reads the same at any chunk size", async () => {
    const p = await createPipeline(project, { from: "csv", staging: { chunkSize: 2 } });
    await p.sync("id,note\n1,\n2,\n3,\n4,hi\n");
    await p.configure({ staging: { chunkSize: 4 } });
    expect((await p.sync()).stats).toEqual(stats(0, 0, 0));
    expect([(await p.snapshot(1)).chunkCount, (await p.snapshot(2)).chunkCount]).toEqual([2, 1]);
    expect(await p.rows(2)).toEqual(numbered(4, (id) => ({ note: id === 4 ? "hi" : null })));
    expect(await p.rows(1)).toEqual(await p.rows(2));
  });

  test("CSV keys that only a number parser would confuse stay apart", async () => {
    const p = await createPipeline(project, { from: "csv" });
    expect((await p.sync("id,v\n007,a\n7,b\n7e0,c\n")).stats).toEqual(stats(3, 0, 0));
    expect((await p.rowHistory("007"))[0].after).toEqual({ id: "007", v: "a" });
  });

  test.skipIf(!hasPostgres)("big keys, last decimal places and microseconds are exact everywhere", async () => {
    const p = await createPipeline(project, { from: "table", to: "table" });
    const run = (text) => project.database.sql.unsafe(text.replaceAll("SOURCE", `${p.name}_in`));
    await run(`create table SOURCE (id bigint primary key, amount decimal(38,10), at time);
      insert into SOURCE values (9007199254740992, 1234567890123456789012345678.0000000001, '08:00:00.000100'),
        (9007199254740993, 1, '08:00:00.000100')`);
    expect((await p.sync()).stats).toEqual(stats(2, 0, 0));
    await run(`update SOURCE set amount = amount + 0.0000000001 where id = 9007199254740992;
      update SOURCE set at = '08:00:00.000200' where id = 9007199254740993`);
    const report = await p.sync();
    expect((await p.changes(2)).map(({ key, fields }) => [key.id, ...fields])).toEqual([
      [
        "9007199254740992",
        {
          column: "amount",
          before: "1234567890123456789012345678.0000000001",
          after: "1234567890123456789012345678.0000000002",
        },
      ],
      ["9007199254740993", { column: "at", before: "08:00:00.0001", after: "08:00:00.0002" }],
    ]);
    expect((await p.documents(report))[0].updates[0].new.amount).toBe("1234567890123456789012345678.0000000002");
    expect(await run(`table SOURCE except table ${p.name}_out`)).toHaveLength(0);
  });

  test("the log keeps U+0000 in values, keys and column names", async () => {
    const p = await createPipeline(project, { to: "json" });
    await p.sync([{ id: "a\0", "n\0": "x" }]);
    const rows = [{ id: "a\0", "n\0": "x\0y" }];
    const run = await p.sync(rows);
    expect(await p.rows(2)).toEqual(rows);
    expect((await p.plan(run))[0]).toMatchObject({ key: { id: "a\0" }, fields: [{ column: "n\0", after: "x\0y" }] });
  });

  test.skipIf(!hasPostgres)("a destination that can't hold U+0000 fails with key and column", async () => {
    const p = await createPipeline(project, { to: "table" });
    const run = await p.sync([{ id: 7, note: "a\0b" }]);
    expect(run).toMatchObject({ status: "FAILED", snapshot: 1 });
    expect(run.error).toMatch(/id="7"/);
    expect(run.error).toMatch(/"note"/);
    expect((await p.sync([{ id: 7, note: "ab" }])).stats).toEqual(stats(1, 0, 0));
  });

  test("spaces and ignored columns are shown by the snapshot, and are no change", async () => {
    const p = await createPipeline(project, { ignoreColumns: ["seen"] });
    await p.sync([{ id: 1, name: "ash", seen: "mon" }]);
    expect((await p.sync([{ id: 1, name: " ash ", seen: "tue" }])).stats).toEqual(stats(0, 0, 0));
    expect(await p.rows(2)).toEqual([{ id: 1, name: " ash ", seen: "tue" }]);
    await p.configure({ ignoreColumns: [], hashing: { trim: false } });
    expect((await p.sync()).stats).toEqual(stats(0, 0, 0));
    expect(await p.stats(1, 2)).toEqual(stats(0, 0, 0));
    expect(await p.stats(1, 3)).toEqual(stats(0, 1, 0));
  });

  test("rows of a megabyte each are chunked by size, and an edit lists only its field", async () => {
    const p = await createPipeline(project, { to: "json" });
    const rows = numbered(12, (id) => ({ flag: "a", body: String(id).padEnd(2 ** 20, "x") }));
    await p.sync(rows);
    expect((await p.snapshot(1)).chunkCount).toBe(3);
    rows[5].flag = "b";
    expect((await p.sync(rows)).stats).toEqual(stats(0, 1, 0));
    expect((await p.changes(2))[0].fields).toEqual([{ column: "flag", before: "a", after: "b" }]);
    expect((await p.destination())[5]).toEqual(rows[5]);
  });
});

describe("keys", () => {
  test("a NULL in a key names the pipeline, the row and the column, and seals nothing", async () => {
    const p = await createPipeline(project, { from: "csv", key: ["shop", "bin"] });
    const run = await p.sync("shop,bin\n7,1\n7,\n");
    expect(run).toMatchObject({ status: "FAILED", snapshot: null });
    expect(run.error).toMatch(new RegExp(`^Pipeline "${p.name}": .*csv, line 3: the key column "bin" is NULL`));
    expect((await p.events()).map(({ type }) => type)).toEqual([
      "PipelineCreated",
      "RunQueued",
      "RunStarted",
      "RunFinished",
    ]);
  });

  describe.each([
    ["a first run", undefined],
    ["a run that knows the key", numbered(7, () => ({ v: "a" }))],
    ["a run that knows another value for it", numbered(7, () => ({ v: "old" }))],
    ["a later run that is new to it", numbered(2, () => ({ v: "a" }))],
  ])("on %s", (_when, earlier) => {
    test.each([
      ["another value", "b", 2],
      ["an identical row", "a", 2],
      ["one chunk", "a", 100],
    ])("a key repeated with %s names both rows, until the source is fixed", async (_how, v, chunkSize) => {
      const p = await createPipeline(project, { staging: { chunkSize } });
      if (earlier) await p.sync(earlier);
      const rows = [{ id: 5, v: "a" }, ...numbered(4, () => ({ v: "a" }))];
      const run = await p.sync([...rows, { id: 5, v }]);
      expect(run).toMatchObject({ status: "FAILED", snapshot: null });
      expect(run.error).toMatch(/the key id="5" is in row 1 and again in row 6/);
      expect(await p.sync(rows)).toMatchObject({ status: "SUCCEEDED", snapshot: earlier ? 2 : 1 });
      expect(await p.rows()).toEqual(rows);
    });
  });

  test("a row that leaves and returns is added, deleted and added", async () => {
    const p = await createPipeline(project, { to: anyDestination });
    for (const present of [true, false, false, true]) await p.sync(numbered(present ? 2 : 1));
    expect((await p.rowHistory(2)).map(({ kind }) => kind)).toEqual(["ADD", "DELETE", "ADD"]);
    expect(await p.destination()).toEqual(numbered(2));
  });

  test("another key is held, and the first still works", async () => {
    const p = await createPipeline(project, { key: "id" });
    await p.sync([{ id: 1, code: "a" }]);
    await p.configure({ key: "code" });
    expect(await p.sync()).toMatchObject({ status: "HELD", reasons: [expect.stringContaining('from "id" to "code"')] });
    await p.configure({ key: "id" });
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", snapshot: 3, stats: stats(0, 0, 0) });
    await p.configure({ key: undefined });
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", snapshot: 4, stats: stats(0, 0, 0) });
  });

  test("without a key, the error suggests the columns that are unique", async () => {
    const p = await createPipeline(project, { from: "csv" });
    expect((await p.sync("city,code,note\nOslo,a,x\nOslo,b,\n")).error).toMatch(/unique in the first rows: "code"\.$/);
  });
});

describe("columns", () => {
  test("a new column that is NULL in all rows but one is one column change and one update", async () => {
    const p = await createPipeline(project, { to: anyDestination });
    await p.sync(numbered(1_000));
    const rows = numbered(1_000, (id) => ({ note: id === 500 ? "hi" : null }));
    expect((await p.sync(rows)).stats).toEqual(stats(0, 1, 0));
    expect(await p.columnChanges(2)).toEqual([{ column: "note", typeBefore: null, typeAfter: "text" }]);
    expect((await p.events(["ColumnsChanged"])).map(({ data }) => data.snapshot)).toEqual([2]);
    const { lastVersion, afterVersion } = await p.snapshot(2);
    expect(lastVersion - afterVersion).toBe(1);
    // A table gains the column in every row. A JSON file's other objects aren't rewritten.
    const objects = numbered(1_000, (id) => (id === 500 ? { note: "hi" } : {}));
    expect(await p.destination()).toEqual(anyDestination === "table" ? rows : objects);
  });

  test("a dropped column is one column change and no row changes", async () => {
    const p = await createPipeline(project);
    await p.sync([{ id: 1, a: "x", b: "y" }]);
    expect((await p.sync([{ id: 1, b: "y" }])).stats).toEqual(stats(0, 0, 0));
    expect((await p.sync([{ id: 1, b: "y", c: "x" }])).stats).toEqual(stats(0, 1, 0));
    expect(await p.columnChanges(1, 2)).toEqual([{ column: "a", typeBefore: "text", typeAfter: null }]);
    expect((await p.changes(1, 3))[0].fields).toEqual([{ column: "c", before: null, after: "x" }]);
    expect(await p.rows(1)).toEqual([{ id: 1, a: "x", b: "y" }]);
  });

  test.each([
    { key: "emial" },
    { ignoreColumns: ["emial"] },
    { columns: { emial: "text" } },
    { hashing: { precision: { emial: 2 } } },
    { comparisonColumns: { id: "Int64", emial: "Utf8" } },
    { gate: { rules: [{ name: "mail", action: "hold", columns: ["emial"] }] } },
  ])("a mistyped column in %j suggests the real one", async (settings) => {
    const p = await createPipeline(project, { from: "csv", ...settings });
    expect((await p.sync("id,email\n1,a@example.com\n")).error).toMatch(/"emial".*Did you mean "email"\?/);
  });
});
