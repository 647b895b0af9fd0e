import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, test } from "vitest";
import { onEachDatabase, readOptions, rowsOf, startRelay } from "./harness.js";

onEachDatabase("reading", (db) => {
  const DIGITS = `(${[..."0123456789"].map((digit) => `SELECT ${digit} AS n`).join(" UNION ALL ")})`;
  /** 100,000 rows and 50 MB or more: far more than socket buffers hold. */
  const large = () => ({
    query: `SELECT a.n + 10 * b.n + 100 * c.n + 1000 * d.n + 10000 * e.n AS id, ${db.pick("repeat", "REPLICATE", "REPEAT")}('x', 500) AS pad
      FROM ${[..."abcde"].map((name) => `${DIGITS} AS ${name}`).join(" CROSS JOIN ")}`,
  });

  beforeAll(async () => {
    await db.run("CREATE TABLE bins (note varchar(20), bin int, shop int, PRIMARY KEY (shop, bin))");
    await db.run("INSERT INTO bins VALUES (NULL, 1, 7), ('', 2, 7), ('NULL', 3, 7), ('\\N', 4, 7)");
  });

  test("a table gives its columns, its primary key in order, and NULL apart from text", async () => {
    const read = await db.source("bins").read(readOptions);
    expect(read.place).toBe(db.pick("table public.bins", "table dbo.bins", `table ${db.name}.bins`));
    expect(read.primaryKey).toEqual(["shop", "bin"]);
    expect(read.columns.map(({ name, type, native }) => [name, type, native.type])).toEqual([
      ["note", "text", db.pick("character varying(20)", "varchar(20)")],
      ["bin", "integer", db.pick("integer", "int")],
      ["shop", "integer", db.pick("integer", "int")],
    ]);
    expect((await rowsOf(read)).map(([note]) => note)).toEqual([null, "", "NULL", "\\N"]);
  });

  test.each([
    ["ends in a semicolon and a comment", 'SELECT bin AS "Bin No" FROM bins WHERE bin > 2; -- it\'s done', ["3", "4"]],
    ["ends in a comment", 'SELECT bin AS "Bin No" FROM bins WHERE bin = 1 -- the first', ["1"]],
    ["is sorted", 'SELECT bin AS "Bin No" FROM bins ORDER BY bin DESC', ["4", "3", "2", "1"]],
    ["starts with WITH", ';WITH low AS (SELECT bin FROM bins WHERE bin < 2) SELECT bin AS "Bin No" FROM low', ["1"]],
    ["finds nothing", 'SELECT bin AS "Bin No" FROM bins WHERE bin > 9', []],
  ])("a query that %s", async (_title, query, bins) => {
    const read = await db.source({ table: "bins", query }).read(readOptions);
    expect(read.columns).toMatchObject([{ name: "Bin No", type: "integer" }]);
    expect((await rowsOf(read)).flat()).toEqual(bins);
  });

  test("a query can't write", async () => {
    const queries = [
      "DELETE FROM bins",
      db.pick("DELETE FROM bins RETURNING bin", "DELETE FROM bins OUTPUT deleted.bin"),
      "SELECT bin FROM bins; DELETE FROM bins",
      "SELECT bin FROM bins; COMMIT; DELETE FROM bins",
    ];
    for (const query of queries) {
      await db.read({ query }).catch((error) => expect(error.message).toMatch(/^the query in db/));
      expect(await db.run("SELECT COUNT(*) FROM bins").then(String)).toBe("4");
    }
  });

  test("mistakes are named, with what to do", async () => {
    await expect(db.read("binz")).rejects.toThrow(
      /^table binz in db \(.+\): there is no such table.*Did you mean "bins"\?/,
    );
    await expect(db.read({ query: "SELECT nope FROM bins" })).rejects.toThrow(
      /^the query in db .*nope.*Check the table/,
    );
    await expect(db.read({ query: "SELECT bin, shop AS bin FROM bins" })).rejects.toThrow(/bin.* with AS/);
  });

  test("a slow reader holds the server back, and a connection cut in mid-table fails the read", async () => {
    const relay = await startRelay(db);
    const read = await db.source(large(), relay.url).read(readOptions);
    const batches = read.batches[Symbol.asyncIterator]();
    await batches.next();
    for (let before = -1; before !== relay.received; await sleep(200)) before = relay.received;
    expect(relay.received).toBeLessThan(40_000_000);
    relay.stop();
    await expect(rowsOf(read)).rejects.toMatchObject({ code: "DATABASE_UNAVAILABLE", transient: true });
  });

  test("an error after the first rows fails the read", async () => {
    const failing = db.pick("1 / (id - 50000)", "1 / (id - 50000)", "EXP(1000 * (id = 50000))");
    const query = `SELECT id, ${failing} AS ratio FROM (${large().query}) AS many`;
    await expect(db.read({ query })).rejects.toThrow(/by zero|out of range/i);
  });

  test("cancelling or closing ends a read that has only begun, and never as if it were whole", async () => {
    const cancel = new AbortController();
    const cancelled = await db.source(large()).read({ ...readOptions, signal: cancel.signal });
    await cancelled.batches[Symbol.asyncIterator]().next();
    cancel.abort(new Error("cancelled by a user"));
    await expect(rowsOf(cancelled)).rejects.toThrow("cancelled by a user");

    const closed = await db.source(large()).read(readOptions);
    await closed.batches[Symbol.asyncIterator]().next();
    await closed.close();
    await expect(rowsOf(closed)).rejects.toThrow(/^the query in db/);
  });

  test("a server that isn't there is a passing fault", async () => {
    const relay = await startRelay(db);
    relay.stop();
    await expect(db.source("bins", relay.url).read(readOptions)).rejects.toMatchObject({
      code: "DATABASE_UNAVAILABLE",
      transient: true,
      message: expect.stringMatching(/^table bins in db \(127\.0\.0\.1:\d+\/\w+\): the connection failed .*is running/),
    });
  });

  test("a refused login says what to check, and not the password", async () => {
    const url = db.pick(
      () => Object.assign(new URL(db.url), { username: "nobody", password: "hunter2hunter2" }).href,
      () => `${db.url};User ID=nobody;Password=hunter2hunter2`,
      () => Object.assign(new URL(db.url), { username: "nobody", password: "hunter2hunter2" }).href,
    )();
    const error = await db
      .source("bins", url)
      .read(readOptions)
      .catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "DATABASE_REFUSED", transient: false });
    expect(error.message).toContain("Check the user, password");
    expect(error.message).not.toContain("hunter2");
  });
});
