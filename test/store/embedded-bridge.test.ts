import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { Logger, run } from "graphile-worker";
import postgres from "postgres";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { connectEmbedded } from "../../src/store/embedded/index.js";
import { openJobsPool } from "../../src/worker/index.js";
import { copyEmbeddedStore } from "../support/embedded.js";
import { PATIENT, startClient } from "./embedded-helpers.js";

const project = mkdtempSync(join(tmpdir(), "rowtrail-test-"));
let store;
let sql;

const connect = (options) => postgres({ ...store.options, onnotice: () => {}, ...options });
const value = async (query) => (await query.values())[0][0];
const copyIn = async (query, pieces) => pipeline(Readable.from(pieces), await query.writable());
const range = (length) => Array.from({ length }, (_, index) => index);

function otherPool(options) {
  const pool = connect(options);
  onTestFinished(() => pool.end({ timeout: 1 }));
  return pool;
}

beforeAll(async () => {
  store = await connectEmbedded(await copyEmbeddedStore(project), () => {});
  sql = connect({ max: 8 });
});

afterAll(async () => {
  await sql.end({ timeout: 1 });
  await store.release();
  rmSync(project, { recursive: true });
});

describe("a pool", () => {
  test("keeps concurrent transactions apart", async () => {
    await sql`create table counter as select 0 as n`;
    const increment = (index) =>
      sql.begin(async (tx) => {
        const n = await value(tx`select n from counter`);
        await tx`update counter set n = ${n + 1}`;
        if (index % 4 === 0) await tx`select 1 / 0`;
      });
    const outcomes = await Promise.allSettled(range(40).map(increment));
    expect(outcomes.flatMap(({ reason }) => reason?.code ?? [])).toEqual(Array(10).fill("22012"));
    expect(await value(sql`select n from counter`)).toBe(30);
  });

  test("gives each of many different queries its own answer or error", async () => {
    const ask = (n) =>
      value(sql.unsafe(`select ${n} + $1::int / ${n % 7 === 0 ? 0 : 1}`, [n])).catch(({ code }) => code);
    expect(await Promise.all(range(300).map(ask))).toEqual(range(300).map((n) => (n % 7 === 0 ? "22012" : 2 * n)));
  });

  test("pipelines queries inside a transaction, and rolls them all back when one fails", async () => {
    await sql`create table piped (n int primary key)`;
    const insert = (numbers) => sql.begin((tx) => numbers.map((n) => tx`insert into piped values (${n}) returning n`));
    expect((await insert(range(50))).map(([{ n }]) => n)).toEqual(range(50));
    await expect(insert([100, 0, 101])).rejects.toMatchObject({ code: "23505" });
    expect(await value(sql`select max(n) from piped`)).toBe(49);
  });

  test("has savepoints and cursors", async () => {
    const pages = await sql.begin(async (tx) => {
      await expect(tx.savepoint((inner) => inner`select nonsense`)).rejects.toMatchObject({ code: "42703" });
      const lengths = [];
      for await (const rows of tx`select generate_series(1, ${25}::int)`.cursor(10)) lengths.push(rows.length);
      return lengths;
    });
    expect(pages).toEqual([10, 10, 5]);
  });

  test("carries a value of many megabytes both ways", async () => {
    const large = "å".repeat(8_000_000);
    expect((await value(sql`select ${large}::text`)) === large).toBe(true);
  });

  test("outlasts thousands of errors", async () => {
    const codes = await Promise.all(range(3000).map((n) => sql`select ${n}::int / 0`.catch(({ code }) => code)));
    expect(new Set(codes)).toEqual(new Set(["22012"]));
  });

  test("drops a connection that stalls in a transaction", async () => {
    const stalled = await otherPool({ connection: { idle_in_transaction_session_timeout: 200 } }).reserve();
    await stalled`begin`;
    await stalled`create table abandoned ()`;
    expect(await value(sql`select to_regclass('abandoned')`)).toBeNull();
    await expect(stalled`commit`).rejects.toThrow();
  });

  test("drops the waiting connections of a stalled one's pool with it", async () => {
    const paused = otherPool({ connection: { idle_in_transaction_session_timeout: 500, pool: "paused" } });
    const [first, second] = [await paused.reserve(), await paused.reserve()];
    await first`begin`;
    await expect(second`begin`).rejects.toThrow();
    expect(await value(sql`select 1`)).toBe(1);
  });

  test("cancels a query that is waiting for its turn", async () => {
    const other = otherPool({ max: 1 });
    await other`select`;
    await sql.begin(async (tx) => {
      await tx`select`;
      const waiting = other`create table cancelled ()`.execute();
      const refused = expect(waiting).rejects.toMatchObject({ code: "57014" });
      await tx`select pg_sleep(0.05)`;
      waiting.cancel();
      await refused;
    });
    expect(await value(other`select to_regclass('cancelled')`)).toBeNull();
  });
});

describe("COPY", () => {
  test("goes in and out as text and as binary, beside other queries", async () => {
    await sql`create table plain (n int, s text); create table packed (n int, s text)`.simple();
    const lines = range(20_000).map((n) => `${n}\t${"å".repeat(n % 40)}\n`);
    const [, ...answers] = await Promise.all([
      copyIn(sql`copy plain from stdin`, lines),
      ...range(20).map((n) => value(sql`select ${n}::int`)),
    ]);
    expect(answers).toEqual(range(20));
    const bytes = await buffer(await sql`copy plain to stdout (format binary)`.readable());
    await sql.begin((tx) =>
      copyIn(tx`copy packed (n, s) from stdin (format binary)`, [bytes.subarray(0, 7), bytes.subarray(7)]),
    );
    expect(await text(await sql`copy (select * from packed order by n) to stdout`.readable())).toBe(lines.join(""));
  });

  test("that fails or is abandoned writes nothing, and leaves its connection usable", async () => {
    const one = otherPool({ max: 1 });
    await one`create table numbers (n int)`;
    async function* broken() {
      yield "1\n";
      throw new Error("the source broke");
    }
    await expect(copyIn(one`copy numbers from stdin`, ["1\n", "x\n", "2\n"])).rejects.toMatchObject({ code: "22P02" });
    await expect(copyIn(one`copy missing from stdin`, ["1\n"])).rejects.toMatchObject({ code: "42P01" });
    await expect(copyIn(one`copy numbers from stdin (format binary)`, ["PGCOPY"])).rejects.toMatchObject({
      code: "22P04",
    });
    await expect(copyIn(one`copy numbers from stdin`, broken())).rejects.toThrow("the source broke");
    await expect(one.begin((tx) => copyIn(tx`copy numbers from stdin`, ["x\n"]))).rejects.toMatchObject({
      code: "22P02",
    });
    await copyIn(one`copy numbers from stdin`, ["3\n"]);
    expect(await value(one`select sum(n)::int from numbers`)).toBe(3);
  });
});

test("NOTIFY reaches each listener on commit, from any connection or process", async () => {
  const [staying, leaving, elsewhere] = [[], [], []];
  await otherPool().listen("News", (payload) => staying.push(payload));
  const { unlisten } = await otherPool().listen("News", (payload) => leaving.push(payload));
  await otherPool().listen("other", (payload) => elsewhere.push(payload));
  const undone = sql.begin((tx) => [tx`select pg_notify('News', 'undone')`, tx`select 1 / 0`]);
  await expect(undone).rejects.toThrow("division by zero");
  await sql.begin((tx) => tx`select pg_notify('News', ${"pool"})`);
  await vi.waitFor(() => expect(leaving).toEqual(["pool"]), PATIENT);
  await unlisten();
  await (await startClient(project)).ask("query", `notify "News", 'process'`);
  await vi.waitFor(() => expect(staying).toEqual(["pool", "process"]), PATIENT);
  expect([leaving, elsewhere]).toEqual([["pool"], []]);
});

test("Graphile Worker runs a job that was added in a transaction of ours, without polling for it", async () => {
  const done = [];
  const pgPool = await openJobsPool({ sql, embedded: true });
  onTestFinished(() => pgPool.end());
  const runner = await run({
    pgPool,
    noPreparedStatements: true,
    noHandleSignals: true,
    pollInterval: 600_000,
    logger: new Logger(() => () => {}),
    taskList: { note: async (payload) => void done.push(payload) },
  });
  onTestFinished(() => runner.stop());
  await runner.addJob("note", { n: 1 });
  await vi.waitFor(() => expect(done).toEqual([{ n: 1 }]), PATIENT);
  await sql.begin((tx) => tx`select graphile_worker.add_job('note', '{"n": 2}')`);
  await vi.waitFor(() => expect(done).toEqual([{ n: 1 }, { n: 2 }]), PATIENT);
});

test("busy tables are vacuumed and analysed, and a long write-ahead log gets a checkpoint", async () => {
  const start = await value(sql`select pg_current_wal_insert_lsn()::text`);
  await sql`create table churned (filler text)`;
  await sql`insert into churned select repeat('x', 1800) from generate_series(1, 40000)`;
  await sql`delete from churned where ctid > '(100,0)'`;
  const state = () => sql`
    select vacuum_count > 0 as vacuumed, analyze_count > 0 as analysed, pg_relation_size(relid) < 1e6 as shrunk,
      (select redo_lsn - ${start}::text::pg_lsn > 64e6 from pg_control_checkpoint()) as checkpointed
    from pg_stat_user_tables where relname = 'churned'`;
  const done = { vacuumed: true, analysed: true, shrunk: true, checkpointed: true };
  await vi.waitFor(async () => expect([...(await state())]).toEqual([done]), { ...PATIENT, interval: 200 });
});
