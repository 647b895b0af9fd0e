import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, test } from "vitest";
import { TIMING } from "../../src/connectors/index.js";
import { explainStoreError, lockStore, openStore } from "../../src/store/index.js";
import { openJobsPool } from "../../src/worker/index.js";
import { createDatabase, hasPostgres } from "../support/postgres.js";
import { silentProxyTo } from "../support/silent-proxy.js";

// So the 35 seconds of silence take under 3, and a lock is waited for longer than that.
Object.assign(TIMING, { secondMs: 80, lockMs: 3500 });

describe.skipIf(!hasPostgres).concurrent("a store behind a network", () => {
  let database;
  beforeAll(async () => {
    database = await createDatabase();
    await (await openStore({ databaseUrl: database.url, directory: "." })).close();
  });
  afterAll(() => database.drop());

  async function openThroughProxy({ onTestFinished }) {
    const proxy = await silentProxyTo(database.url);
    const told = [];
    const store = await openStore({ databaseUrl: proxy.url, directory: ".", onProgress: (line) => told.push(line) });
    const pool = await openJobsPool(store);
    await Promise.all([store.sql`select`, pool.query("select")]);
    onTestFinished(async () => {
      proxy.close();
      await Promise.all([store.close(), pool.end()]);
    });
    return { store, pool, proxy, told };
  }

  test.for(["silenceAll", "silenceOpen"])(
    "%s fails the log's and the queue's statements as a passing fault, and the store is used again",
    async (how, context) => {
      const { expect } = context;
      const { store, pool, proxy } = await openThroughProxy(context);
      await store.sql`select`;
      proxy[how]();
      const waiting = [store.sql.begin((tx) => tx`select 1`), pool.query("select 1")];
      const failure = { transient: true, message: expect.stringMatching(/no answer from .* in 35 seconds/) };
      const failures = await Promise.all(waiting.map((statement) => statement.catch(explainStoreError)));
      expect(failures).toMatchObject([failure, failure]);
      proxy.mend();
      const answers = [...(await store.sql`select 1 as n`), ...(await pool.query("select 2 as n")).rows];
      expect(answers).toEqual([{ n: 1 }, { n: 2 }]);
    },
  );

  test("a transaction whose answer is lost fails, and leaves no lock behind", async (context) => {
    const { store, proxy } = await openThroughProxy(context);
    proxy.silenceAfter("advisory");
    const statement = "set local idle_in_transaction_session_timeout = 1200; select pg_advisory_xact_lock(7)";
    const failure = await store.sql.begin((tx) => tx.unsafe(statement)).catch(explainStoreError);
    context.expect(failure).toMatchObject({ code: "STORE_UNAVAILABLE", transient: true });
    context.expect([...(await store.sql`select pg_try_advisory_xact_lock(7) as free`)]).toEqual([{ free: true }]);
  });

  test("a live statement may be silent for longer", async (context) => {
    const { store, pool } = await openThroughProxy(context);
    const slow = "select 'done' as state from pg_sleep(3.3)";
    const [ours, queues] = await Promise.all([store.sql.unsafe(slow), pool.query(slow)]);
    context.expect([...ours, ...queues.rows]).toEqual([{ state: "done" }, { state: "done" }]);
  });

  test("so may a transaction that waits for us, as an export's does for its disk", async (context) => {
    const { store } = await openThroughProxy(context);
    const answer = await store.sql.begin(async (tx) => {
      await tx`select`;
      await sleep(3300);
      return tx`select 'done' as state`;
    });
    context.expect([...answer]).toEqual([{ state: "done" }]);
  });

  test("a lock is shown and given up as a passing fault, but another's migration is waited for", async (context) => {
    const { expect } = context;
    const { store, told } = await openThroughProxy(context);
    await database.sql`create table locked ()`;
    let migrating;
    await database.sql.begin(async (blocker) => {
      await blocker`lock table locked`;
      await lockStore(blocker, "migrating");
      migrating = store.sql.begin(async (tx) => {
        await lockStore(tx, "migrating");
        return tx`show lock_timeout`.values();
      });
      const waiting = () =>
        database.sql`select from pg_locks where locktype = 'advisory' and objid = 1 and not granted`;
      await expect.poll(waiting, { timeout: 20_000 }).not.toHaveLength(0);
      const failure = await store.sql.begin((tx) => tx`select from locked`).catch(explainStoreError);
      expect(failure).toMatchObject({ transient: true, message: expect.stringContaining("The store is busy") });
    });
    expect([...(await migrating)]).toEqual([["3500ms"]]);
    expect(told).toContainEqual(expect.stringMatching(/^The store is waiting for a lock.*, held by session \d+/));
  });
});
