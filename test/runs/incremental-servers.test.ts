// What only a server of the test's own can show: restores, crashes, replicas and the end of the transaction ids.

import { execFileSync } from "node:child_process";
import { appendFileSync, chownSync, existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import postgres from "postgres";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { findPostgresPrograms, freePort, startCluster } from "../../scripts/throwaway-cluster.js";
import { until } from "../crash/processes.js";
import { createPipeline, stats } from "../support/pipeline.js";
import { createProject, postgresSource } from "../support/project.js";

const programs = findPostgresPrograms();

describe.skipIf(!programs)("reading the changes of a server", () => {
  let project;
  let cluster;
  let data;
  let owner;

  async function ask(text, url = cluster.url) {
    const sql = postgres(url, { max: 1, onnotice: () => {} });
    return sql.unsafe(text).finally(() => sql.end());
  }
  const asOwner = (program, ...args) => execFileSync(program, args, { ...owner, cwd: dirname(data), stdio: "pipe" });
  const run = (program, folder, ...args) => asOwner(join(programs, program), "-D", folder, ...args);
  const log = () => join(dirname(data), "log");
  const start = (folder) => run("pg_ctl", folder, "start", "--wait", "-l", log());
  function whileStopped(work) {
    run("pg_ctl", data, "stop", "-m", "fast");
    work();
    start(data);
  }

  beforeAll(async () => {
    project = await createProject();
    cluster = await startCluster(programs, ["fsync = off", "autovacuum = off", "shared_buffers = 8MB"]);
    [{ data_directory: data }] = await ask("show data_directory");
    const { uid, gid } = statSync(data);
    owner = { uid, gid };
  });
  afterAll(async () => {
    cluster?.stop();
    await project.close();
  });

  async function follow(table, url = cluster.url) {
    const sources = [postgresSource("db", url), postgresSource("primary", cluster.url)];
    const p = await createPipeline(project, { sources, source: "db", sourceConfig: { table } });
    await p.sync();
    return p;
  }
  const create = (table) => ask(`create table ${table} as select g as id, 'a' as v from generate_series(1, 3) g`);
  const incremental = (rows) => ({ method: "INCREMENTAL", rows });

  test("that is put back from a copy, and gives the same ids to other rows in the same places, reads everything", async () => {
    await create("restored");
    whileStopped(() => asOwner("cp", "-a", data, `${data}-copy`));
    const p = await follow("restored");
    const write = (v) => ask(`update restored set v = '${v}' where id = 1 returning xmin::text, ctid::text`);
    const first = await write("b");
    expect(await p.sync()).toMatchObject({ read: incremental(1), stats: stats(0, 1, 0) });
    whileStopped(() => {
      asOwner("mv", data, `${data}-lost`);
      asOwner("mv", `${data}-copy`, data);
    });
    expect([...(await write("c"))]).toEqual([...first]);
    expect(await p.sync()).toMatchObject({
      read: { reason: expect.stringMatching(/restarted/) },
      stats: stats(0, 1, 0),
    });
  });

  test("that has recovered from a crash by itself reads everything", async () => {
    await create("crashed");
    const p = await follow("crashed");
    const started = async () => (await ask("select pg_postmaster_start_time()::text as at"))[0].at;
    const before = await started();
    const sql = postgres(cluster.url, { max: 1, onnotice: () => {} });
    const [{ pid }] = await sql`select pg_backend_pid() as pid`;
    process.kill(pid, "SIGKILL");
    await sql.end({ timeout: 0 });
    await until("the crash", () => readFileSync(log(), "utf8").includes("reinitializing"));
    expect(await until("the recovery", () => started().catch(() => undefined))).toBe(before);
    expect((await p.sync()).read.reason).toMatch(/restarted/);
  });

  test("works on a replica, with a transaction that is open there, but not from one server to the other", async () => {
    await create("replicated");
    const [replica, port] = [`${data}-replica`, await freePort()];
    run("pg_basebackup", replica, "-d", cluster.url, "-R", "--checkpoint=fast", "--no-sync", "--no-manifest");
    appendFileSync(join(replica, "postgresql.conf"), `port = ${port}\n`);
    onTestFinished(
      () => void (existsSync(join(replica, "postmaster.pid")) && run("pg_ctl", replica, "stop", "-m", "immediate")),
    );
    start(replica);
    const url = Object.assign(new URL(cluster.url), { port }).href;
    async function caughtUp() {
      const [{ lsn }] = await ask("select pg_current_wal_lsn() as lsn");
      await until(
        "the replica",
        async () => (await ask(`select pg_last_wal_replay_lsn() >= '${lsn}' as met`, url))[0].met,
      );
    }
    const p = await follow("replicated", url);
    const long = postgres(cluster.url, { max: 1 });
    onTestFinished(() => long.end());
    await long.unsafe("begin; savepoint s; update replicated set v = 'b' where id = 1; release s");
    await ask("delete from replicated where id = 2; insert into replicated values (4, 'a')");
    await caughtUp();
    expect(await p.sync()).toMatchObject({ read: incremental(1), stats: stats(1, 0, 1) });
    await long.unsafe("commit");
    await caughtUp();
    expect(await p.sync()).toMatchObject({ read: incremental(2), stats: stats(0, 1, 0) });
    await p.configure({ source: "primary" });
    expect((await p.sync()).read.reason).toMatch(/another server/);
  });

  test("goes on where the 32 bits of a transaction's id start over", async () => {
    await create("wrapped");
    await ask("vacuum freeze");
    const next = 2 ** 32 - 100;
    whileStopped(() => {
      run("pg_resetwal", data, "-x", String(next), "-u", String(next - 1));
      const statuses = join(data, "pg_xact/0FFF");
      writeFileSync(statuses, Buffer.alloc(256 * 1024));
      chownSync(statuses, owner.uid, owner.gid);
    });
    const p = await follow("wrapped");
    await ask("update wrapped set v = 'b' where id = 1");
    await ask("do $$ begin for n in 1..150 loop perform txid_current(); commit; end loop; end $$");
    const [{ xmin }] = await ask("update wrapped set v = 'b' where id = 2 returning xmin::text");
    expect(Number(xmin)).toBeLessThan(100);
    expect(await p.sync()).toMatchObject({ read: incremental(2), stats: stats(0, 2, 0) });
    expect((await p.sync()).read).toMatchObject(incremental(0));
  });
});
