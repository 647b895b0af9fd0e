import { EventEmitter, once } from "node:events";
import { beforeAll, describe, test } from "vitest";
import { followWaits, TIMING } from "../../../src/connectors/index.js";
import { startSilentProxy } from "../../support/silent-proxy.js";
import { batchesOf, onEachDatabase, readOptions, rows, rowsOf } from "./harness.js";

const SILENT = {
  code: "DATABASE_UNAVAILABLE",
  transient: true,
  message: /no answer from 127\.0\.0\.1:\d+ in 35 seconds/,
};

/** A run's signal, and what was said to be waited for under it. */
function followed() {
  const { signal } = new AbortController();
  const waits = [];
  followWaits(signal, (what) => waits.push(what));
  return { signal, waits };
}

onEachDatabase("waiting for a database", (db) => {
  // Babelfish takes real seconds over a probe. A lock and a slow statement both outlast the 35 seconds of silence.
  const secondMs = db.pick(80, 1000, 120);
  const slowSeconds = (41 * secondMs) / 1000;
  beforeAll(() => void Object.assign(TIMING, { secondMs, lockMs: 44 * secondMs }));

  const create = (table) =>
    db.run(`CREATE TABLE ${table} (id int PRIMARY KEY, name varchar(20)); INSERT INTO ${table} VALUES (1, 'ash')`);
  const read = async (config, signal, url) => rowsOf(await db.source(config, url).read({ ...readOptions, signal }));

  async function proxied({ onTestFinished }) {
    const proxy = await startSilentProxy(db.host, db.port);
    onTestFinished(proxy.close);
    return Object.assign(proxy, { url: db.through(proxy.port) });
  }

  async function expectFailure({ expect }, work, { message, ...rest }) {
    await expect(work).rejects.toMatchObject({ ...rest, message: expect.stringMatching(message) });
  }

  /** A delivery that has written its rows, and commits when `release` is called. */
  async function heldOpen(table) {
    const events = new EventEmitter();
    const confirm = () => Promise.all([once(events, "release"), events.emit("written")]);
    const done = db.deliver(table, "id:integer name", { upserts: rows("1,held"), lock: `holder of ${table}`, confirm });
    await Promise.race([once(events, "written"), done]);
    return () => {
      events.emit("release");
      return done;
    };
  }

  describe.concurrent("through a proxy that goes silent", () => {
    test.for(["silenceAll", "silenceOpen"])("%s fails a delivery, which writes nothing", async (how, context) => {
      const table = how.toLowerCase();
      await create(table);
      const proxy = await proxied(context);
      const { signal, waits } = followed();
      async function* batches() {
        yield* batchesOf({ upserts: rows("1,birch") });
        proxy[how]();
      }
      const work = db.deliver(table, "id:integer name", { url: proxy.url, lock: table, signal, batches: batches() });
      await expectFailure(context, work, SILENT);
      context.expect(waits).toContain(`an answer from 127.0.0.1:${proxy.port}`);
      context.expect(await db.read(table)).toEqual(rows("1,ash"));
      if (how === "silenceAll") return;
      // The proxy still keeps the session open, but its lock must be free.
      await db.deliver(table, "id:integer name", { upserts: rows("1,cedar"), lock: table });
      context.expect(await db.read(table)).toEqual(rows("1,cedar"));
    });

    test("a read fails, and doesn't end as if the table did", async (context) => {
      await create("unread");
      const proxy = await proxied(context);
      const opened = await db.source("unread", proxy.url).read(readOptions);
      proxy.silenceOpen();
      await expectFailure(context, rowsOf(opened), SILENT);
    });

    test("a commit that isn't answered may have happened", async (context) => {
      await create("uncertain");
      const proxy = await proxied(context);
      const confirm = async () => proxy.silenceOpen();
      const work = db.deliver("uncertain", "id:integer name", {
        upserts: rows("2,elm"),
        url: proxy.url,
        lock: "u",
        confirm,
      });
      await expectFailure(context, work, { transient: true, message: /wasn't answered \(.*no answer from/ });
      // The proxy keeps the session open. Unless it was ended, this would wait for its row.
      await db.run("INSERT INTO uncertain VALUES (2, 'oak')");
      context.expect(await db.read("uncertain")).toEqual(rows("1,ash 2,oak"));
    });

    test("a live statement may be silent for longer, and so may its caller", async (context) => {
      await create("slow");
      const [[babelfish]] = await db.run(
        db.pick("SELECT 0", "SELECT CAST(SERVERPROPERTY('Babelfish') AS int)", "SELECT 0"),
      );
      await db.run(
        db.pick(
          `CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(${slowSeconds}); RETURN NULL; END';
           CREATE TRIGGER dawdle AFTER INSERT ON slow FOR EACH ROW EXECUTE FUNCTION dawdle()`,
          `CREATE TRIGGER dawdle ON slow AFTER INSERT AS ${
            babelfish === 1
              ? `DECLARE @n int; SELECT @n = COUNT(*) FROM pg_catalog.pg_sleep(${slowSeconds})`
              : `WAITFOR DELAY '00:00:${slowSeconds}'`
          }`,
          `CREATE TRIGGER dawdle AFTER INSERT ON slow FOR EACH ROW DO SLEEP(${slowSeconds})`,
        ),
      );
      await create("paused");
      const proxy = await proxied(context);
      const paused = await db.source("paused", proxy.url).read(readOptions);
      await db.deliver("slow", "id:integer name", { upserts: rows("2,elm"), url: proxy.url, lock: "slow" });
      context.expect(await db.read("slow")).toEqual(rows("1,ash 2,elm"));
      context.expect(await rowsOf(paused)).toEqual(rows("1,ash"));
    });

    test.runIf(db.pick(true, false))("a server that won't tell what a session does is waited for", async (context) => {
      const url = new URL(db.url);
      url.search = "options=-ctrack_activities%3Doff";
      const query = `SELECT 1 AS n FROM pg_sleep(${slowSeconds})`;
      context.expect(await read({ query }, readOptions.signal, url.href)).toEqual([["1"]]);
    });

    test.runIf(db.pick(true, false))("rows that still arrive over a slow link are a sign of life", async (context) => {
      await db.run("CREATE TABLE far (id int PRIMARY KEY, name text)");
      const proxy = await proxied(context);
      const upserts = Array.from({ length: 200 }, (_, id) => [String(id), "x".repeat(10_000)]);
      proxy.uploadBytesPerMs = 2_000_000 / (slowSeconds * 1000);
      await db.deliver("far", "id:integer name", { upserts, url: proxy.url, lock: "far" });
      context.expect(await db.read("far")).toHaveLength(200);
    });

    test("a lock is shown with its table and holder, and the work goes on when it is free", async ({ expect }) => {
      await create("briefly");
      const release = await heldOpen("briefly");
      const { signal, waits } = followed();
      const work = db.deliver("briefly", "id:integer name", { upserts: rows("1,fir"), lock: "briefly", signal });
      const shown = /^a lock on \w+\.briefly, held by session \d+ \(rowtrail\)$/;
      await expect.poll(() => waits.at(-1), { timeout: 60_000 }).toMatch(shown);
      await release();
      await work;
      expect(waits.at(-1)).toBeNull();
      expect(await read("briefly", signal)).toEqual(rows("1,fir"));
    });

    test("a lock that stays is a passing fault that names its holder", async (context) => {
      await create("locked");
      context.onTestFinished(await heldOpen("locked"));
      await expectFailure(
        context,
        db.deliver("locked", "id:integer name", { upserts: rows("1,fir"), lock: "locked" }),
        {
          code: "DATABASE_BUSY",
          transient: true,
          message: /gave up waiting for a lock on \w+\.locked, held by session \d+/,
        },
      );
    });
  });
});
