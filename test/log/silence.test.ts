import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { openJobsPool } from "../../src/log/jobs-pool.js";
import { openStore } from "../../src/log/store.js";
import { explainStoreError } from "../../src/log/store-errors.js";
import { createDatabase, hasPostgres } from "../support/postgres.js";

describe.skipIf(!hasPostgres)("a store behind a network", () => {
  let database;
  beforeAll(async () => {
    database = await createDatabase();
  });
  afterAll(() => database.drop());

  /** While `silent`, the relay passes nothing on and closes nothing. The test counts the seconds. */
  async function openThroughRelay() {
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    const { hostname, port } = new URL(database.url);
    const relay = { silent: false, closed: 0 };
    const sockets = [];
    const server = createServer({ allowHalfOpen: true }, (client) => {
      const upstream = connect({ host: hostname, port: Number(port || 5432), allowHalfOpen: true });
      client.on("close", () => relay.closed++);
      for (const [from, to] of [
        [client, upstream],
        [upstream, client],
      ]) {
        sockets.push(from.on("error", () => {}));
        from.on("data", (bytes) => relay.silent || to.write(bytes)).on("end", () => relay.silent || to.end());
      }
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const databaseUrl = Object.assign(new URL(database.url), { host: `127.0.0.1:${server.address().port}` }).href;
    const store = await openStore({ databaseUrl, directory: "." });
    onTestFinished(async () => {
      await store.close();
      for (const socket of sockets) socket.destroy();
      server.close();
      vi.useRealTimers();
    });
    return { store, relay };
  }

  test("that goes silent fails the log's and the queue's statements as a passing fault, and is used again", async () => {
    const { store, relay } = await openThroughRelay();
    const pool = await openJobsPool(store);
    onTestFinished(() => pool.end());
    relay.silent = true;
    const waiting = [store.sql.begin((tx) => tx`select 1`), pool.query("select 1")];
    const failures = Promise.all(waiting.map((statement) => statement.catch(explainStoreError)));
    await sleep(50);
    vi.advanceTimersByTime(21_000);
    const failure = { transient: true, message: expect.stringMatching(/no answer from .* in 20 seconds/) };
    expect(await failures).toMatchObject([failure, failure]);
    relay.silent = false;
    expect([...(await store.sql`select 1 as n`), ...(await pool.query("select 2 as n")).rows]).toEqual([
      { n: 1 },
      { n: 2 },
    ]);
  });

  test("that answers lets a statement take any time", async () => {
    const { store, relay } = await openThroughRelay();
    const blocker = await database.sql.reserve();
    await blocker`select pg_advisory_lock(1)`;
    const waiting = store.sql`select 'done' as state from pg_advisory_xact_lock(1)`.execute();
    for (let knocks = 0; knocks < 4; knocks++) {
      const { closed } = relay;
      await sleep(50);
      vi.advanceTimersByTime(12_000);
      await expect.poll(() => relay.closed, { timeout: 20_000 }).toBeGreaterThan(closed);
    }
    await blocker`select pg_advisory_unlock(1)`;
    blocker.release();
    expect([...(await waiting)]).toEqual([{ state: "done" }]);
  });
});
