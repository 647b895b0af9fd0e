import { join } from "node:path";
import postgres from "postgres";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { verify } from "../../src/audit/index.js";
import { TIMING } from "../../src/connectors/index.js";
import { tidyFingerprints } from "../../src/history/index.js";
import { explainStoreError, exportStore, importStore, openStore } from "../../src/store/index.js";
import { hasPgBouncer, PGBOUNCER, startPgBouncer } from "../support/pgbouncer.js";
import { createPipeline, numbered, stats } from "../support/pipeline.js";
import { createDatabase } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { createServer } from "../support/server.js";
import { silentProxyTo } from "../support/silent-proxy.js";
import { ended, workOn } from "../worker/support.js";

describe.skipIf(!hasPgBouncer).each(["session", "transaction"])(`behind ${PGBOUNCER} in %s mode`, (mode) => {
  let pooler;
  let direct;
  let project;
  const open = (url) => openStore({ databaseUrl: pooler.through(url), directory: "." });
  beforeAll(async () => {
    // In turn, so that in transaction mode each transaction gets another session.
    pooler = await startPgBouncer({ pool_mode: mode, server_round_robin: 1, default_pool_size: 40 });
    direct = await createProject();
    const database = { ...direct.database, url: pooler.through(direct.database.url) };
    project = { ...direct, database, store: await open(direct.storeUrl) };
  });
  afterAll(async () => {
    await project?.store.close();
    await pooler.stop();
    await direct.close();
  });

  test("a worker syncs table to table, and a server's subscriber follows it", async () => {
    const p = await createPipeline(project, { from: "table", to: "table" });
    await direct.database.sql.unsafe(`
      create table ${p.name}_in (id int primary key, at timestamptz);
      insert into ${p.name}_in select n, '2026-01-05T09:30:00Z' from generate_series(1, 30) n`);
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(30, 0, 0) });

    const server = await createServer(project, {
      directory: project.directory,
      pipelines: [p.config],
      groups: [],
      order: [],
      api: { tokens: [] },
    });
    onTestFinished(server.close);
    const { pipeline } = await server.data(`{ pipeline(name: "${p.name}") { events { pageInfo { endCursor } } } }`);
    const after = pipeline.events.pageInfo.endCursor;
    const decisions = server.overWebSocket(
      `subscription { gateDecisions(after: "${after}") { stats { updates deletes } } }`,
    );
    const decision = decisions.next();
    await workOn(project, [p]);
    await direct.database.sql.unsafe(
      `update ${p.name}_in set at = null where id = 1; delete from ${p.name}_in where id = 2`,
    );
    const { triggerSync } = await server.data(`mutation { triggerSync(pipeline: "${p.name}") { run { id } } }`);
    expect(await ended(project, triggerSync.run)).toMatchObject({ status: "SUCCEEDED" });
    expect((await decision).value.data.gateDecisions.stats).toEqual({ updates: 1, deletes: 1 });
    const { sql } = direct.database;
    const differing = sql.unsafe(
      `(table ${p.name}_in except table ${p.name}_out) union (table ${p.name}_out except table ${p.name}_in)`,
    );
    expect([await differing, await p.destination()].map(({ length }) => length)).toEqual([0, 29]);
  });

  test("a backup goes into a new store, which is migrated once, and verifies", async () => {
    const p = await createPipeline(project, { staging: { chunkSize: 100 } });
    await p.sync(numbered(2500));
    // Dropping so many chunks' prints vacuums their table, which no transaction may do.
    await tidyFingerprints(project.store.sql, await p.id(), 99);
    const file = join(project.directory, "log.backup");
    await exportStore(project.store, file);
    const database = await createDatabase();
    const stores = await Promise.all([open(database.url), open(database.url)]);
    onTestFinished(async () => {
      for (const store of stores) await store.close();
      await database.drop();
    });
    await importStore(stores[0], file);
    const verified = await verify(stores[1]);
    expect(verified.problems).toEqual([]);
    expect(verified).toEqual(await verify(direct.store));
  });

  test("the store's settings hold for its statements, and reach no other client", async () => {
    const ask = (db) =>
      db`select current_setting('enable_seqscan'), (select count(*)::int from pg_listening_channels())`.values();
    const { sql } = project.store;
    expect([...(await ask(sql)), ...(await sql.begin(ask))]).toEqual(Array(2).fill(["off", 0]));
    const other = postgres(pooler.through(direct.storeUrl), { max: 1, prepare: false });
    onTestFinished(() => other.end());
    for (let turn = 0; turn < 20; turn++) expect([...(await other.begin(ask))]).toEqual([["on", 0]]);
  });

  test("a silent connection is given up, and a slow statement isn't", async () => {
    const usual = { ...TIMING };
    onTestFinished(() => void Object.assign(TIMING, usual));
    TIMING.secondMs = 60;
    const proxy = await silentProxyTo(pooler.through(direct.storeUrl));
    const store = await openStore({ databaseUrl: proxy.url, directory: "." });
    onTestFinished(async () => {
      proxy.close();
      await store.close();
    });
    proxy.silenceAfter("commit\0");
    const lost = store.sql`select 1`.catch(explainStoreError);
    const slow = store.sql`select 'done' from pg_sleep(2.5)`.values().execute();
    expect(await lost).toMatchObject({ transient: true, message: expect.stringContaining("no answer from") });
    expect([...(await slow)]).toEqual([["done"]]);
  });

  test("a wrong password is no passing fault", async () => {
    const url = Object.assign(new URL(direct.storeUrl), { password: "not-the-password" }).href;
    await expect(open(url)).rejects.toMatchObject({ code: "STORE_REFUSED", transient: false });
  });
});
