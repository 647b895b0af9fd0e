// What takes a server of its own: its settings, its roles and its restarts.
import { setTimeout as sleep } from "node:timers/promises";
import postgres from "postgres";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { findPostgresPrograms, startCluster } from "../../../scripts/throwaway-cluster.js";
import { openLog, TIMING } from "../../../src/connectors/index.js";
import { checkLog, listSlots } from "../../../src/runs/index.js";
import { byLog, inFull, logPipeline, PEOPLE } from "../../support/log.js";
import { createProject } from "../../support/project.js";

const programs = findPostgresPrograms();

describe.skipIf(!programs)(
  `read: log on a server of its own${programs ? "" : " (skipped: Postgres isn't installed)"}`,
  () => {
    let [project, cluster, database] = [];
    const { signal } = new AbortController();
    const connect = () => ({ url: cluster.url, sql: postgres(cluster.url, { max: 1, onnotice: () => {} }) });
    beforeAll(async () => {
      // Only a session that asks for it waits for the standby, which never comes.
      const tuning = ["fsync = off", "synchronous_standby_names = 'nobody'", "synchronous_commit = local"];
      [project, cluster] = [await createProject(), await startCluster(programs, tuning)];
      database = connect();
    });
    afterAll(async () => {
      await database.sql.end({ timeout: 0 });
      cluster.stop();
      await project.close();
    });
    const pipeline = (settings = {}) => logPipeline(project, PEOPLE, { database, ...settings });
    const checked = (p) => checkLog(project.store, p.config, signal);
    async function restart() {
      cluster.restart();
      await vi.waitFor(() => database.sql`select`, 20_000);
    }

    test("says what to set and to grant, and publishes no table whose writers could then fail", async () => {
      await database.sql.unsafe("create role reader login password 'reader-password'; create role app");
      const p = await pipeline({ url: cluster.url.replace(/postgres:\w+@/, "reader:reader-password@") });
      await p.run("alter table $t owner to app; grant select on $t to reader");
      expect((await p.sync()).error).toMatch(/ALTER SYSTEM SET wal_level = logical/);
      await p.run("alter system set wal_level = logical");
      await restart();
      for (let step = 0; step < 2; step++) {
        const { message } = await checked(p).catch((error) => error);
        await p.run(/Run ((?:ALTER ROLE|GRANT) [^.]*)\./.exec(message)[1]);
      }
      await expect(checked(p)).rejects.toThrow(/REPLICA IDENTITY FULL. Or have a superuser/);
      const { error } = await p.sync();
      expect(await p.run("select from pg_publication")).toHaveLength(0);
      await database.sql.unsafe(/with: (.*);/.exec(error)[1]);
      expect((await checked(p)).warnings).toEqual([expect.stringMatching(/max_slot_wal_keep_size/)]);
      await p.started();
      expect(await p.after("delete from $t where id = 1")).toMatchObject(byLog(0, 0, 1));
      await p.run(
        "alter table $t drop constraint $t_pkey; delete from $t where id = 3; alter table $t add primary key (id)",
      );
      expect(await p.after()).toMatchObject({ method: "FULL", deletes: 1 });

      // Should someone drop the trigger, a run or a worker still frees the writers.
      await p.run(`drop event trigger ${await p.slotName()}`);
      await p.run("alter table $t drop constraint $t_pkey");
      await expect(p.run("delete from $t where id = 2")).rejects.toThrow(/replica identity/);
      expect((await p.sync()).read).toMatchObject(inFull(/no replica identity/));
      await p.run("delete from $t where id = 2");
    });

    test.each(["the log", "a full read"])(
      "a commit that is in the log, and that %s can't see yet, isn't lost",
      async (way) => {
        const p = await pipeline();
        await p.started();
        const waiting = "from pg_stat_activity where wait_event = 'SyncRep'";
        const commit = p
          .session()("set synchronous_commit = on; update $t set name = 'stalled' where id = 1")
          .execute();
        await vi.waitUntil(async () => (await p.run(`select ${waiting}`)).length > 0, 20_000);

        const log = await openLog(p.config.source, signal);
        onTestFinished(log.close);
        const look = async () => {
          const [{ name, mark }] = await listSlots(project.store.sql, await p.id());
          return log.look({ name, tables: p.table }, mark, true);
        };
        expect(await look()).toEqual({});
        if (way === "a full read") await project.store.sql`delete from rowtrail.read_cursors`;
        expect(await p.after("update $t set name = 'x' where id = 2")).toMatchObject({ updates: 1 });
        await p.run(`select pg_cancel_backend(pid) ${waiting}`);
        await commit;
        expect(await look()).toEqual({ due: "changes" });
        expect(await p.after()).toMatchObject({ updates: 1, method: way === "the log" ? "LOG" : "FULL" });
        expect((await look()).due).toBeUndefined();
      },
    );

    test("a commit that isn't on disk yet is read from the log", async () => {
      const p = await pipeline();
      await p.started();
      await p.run("alter system set wal_writer_delay = '10s'");
      await p.run("select pg_reload_conf()");
      await sleep(300);
      await p.session()("set synchronous_commit = off; delete from $t where id = 1");
      expect(await p.after()).toMatchObject(byLog(0, 0, 1));
    });

    test("an open transaction puts the slot off, and holds no run up", async () => {
      const p = await pipeline();
      const long = p.session();
      await long("begin; delete from $t where id = 1");
      const { secondMs } = TIMING;
      TIMING.secondMs = 20;
      const report = await p.sync().finally(() => Object.assign(TIMING, { secondMs }));
      expect(report.read).toMatchObject(inFull(/can't be made until/));
      await long("commit");
      expect(await p.after()).toMatchObject({ method: "FULL", deletes: 1 });
      expect(await p.after("delete from $t where id = 2")).toMatchObject(byLog(0, 0, 1));
    });

    test("a restart, and a slot that the server gave up, mean one full read", async () => {
      const p = await pipeline();
      await p.started();
      await p.run("alter system set max_slot_wal_keep_size = '1MB'");
      await restart();
      expect(await p.after("delete from $t where id = 1")).toMatchObject(inFull(/restarted/));
      for (let segment = 2; segment < 5; segment++)
        await p.run(`delete from $t where id = ${segment}; select pg_switch_wal()`);
      await p.run("checkpoint");
      expect((await checked(p)).warnings).toEqual([expect.stringMatching(/given its slot up/)]);
      expect(await p.after()).toMatchObject({ ...inFull(/given its replication slot up/), deletes: 3 });
      expect(await p.after("delete from $t where id = 9")).toMatchObject(byLog(0, 0, 1));
    });
  },
);
