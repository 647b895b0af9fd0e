import { execFileSync } from "node:child_process";
import { appendFileSync, chownSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import postgres from "postgres";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { findPostgresPrograms, freePort, startCluster } from "../../../scripts/throwaway-cluster.js";
import { postgresql } from "../../../src/connectors/postgresql/index.js";
import { readOptions, rowsOf } from "../database/harness.js";

const programs = findPostgresPrograms();

/** A streaming replica, in the folder and under the account of the primary. */
async function startReplica(primaryUrl, sql) {
  const [{ data_directory: primaryData }] = await sql`SHOW data_directory`;
  const { uid, gid } = statSync(primaryData);
  const data = mkdtempSync(join(dirname(primaryData), "replica-"));
  chownSync(data, uid, gid);
  const options = { uid, gid, cwd: data, stdio: "pipe" };
  const run = (program, ...args) => execFileSync(join(programs, program), ["-D", data, ...args], options);
  run("pg_basebackup", "-d", primaryUrl, "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest");
  const port = await freePort();
  appendFileSync(join(data, "postgresql.conf"), `port = ${port}\n`);
  run("pg_ctl", "start", "--wait", "-l", join(data, "log"));
  const stop = () => {
    run("pg_ctl", "stop", "-m", "immediate");
    rmSync(data, { recursive: true });
  };
  return { url: Object.assign(new URL(primaryUrl), { port }).href, stop };
}

describe.skipIf(!programs)("the position of a Postgres source", () => {
  let primary;
  let replica;

  beforeAll(async () => {
    const connected = (server) => ({ ...server, sql: postgres(server.url, { max: 1 }) });
    primary = connected(await startCluster(programs, ["fsync = off", "autovacuum = off", "shared_buffers = 8MB"]));
    await primary.sql.unsafe(`CREATE TABLE items (id int); INSERT INTO items VALUES (1);
      CREATE ROLE reader LOGIN PASSWORD 'reader-password'; GRANT SELECT ON items TO reader`);
    replica = connected(await startReplica(primary.url, primary.sql));
  }, 60_000);
  afterAll(async () => {
    for (const server of [replica, primary]) {
      await server?.sql.end();
      server?.stop();
    }
  });

  async function read({ url }, query = "SELECT * FROM items") {
    const asReader = Object.assign(new URL(url), { username: "reader", password: "reader-password" }).href;
    const connection = { settings: { connection_string: asReader } };
    const source = postgresql.openSource({ name: "db", type: "", connection, config: { query }, directory: "." });
    const opened = await source.read(readOptions);
    const { length } = await rowsOf(opened);
    const { position } = opened.facts();
    return { length, lineage: position?.lineage, order: position && BigInt(position.order) };
  }
  const until = (server, condition) =>
    expect
      .poll(async () => (await server.sql.unsafe(`SELECT ${condition} AS met`))[0].met, { timeout: 20_000 })
      .toBe(true);
  async function catchUp() {
    const [{ lsn }] = await primary.sql`SELECT pg_current_wal_lsn() AS lsn`;
    await replica.sql`SELECT pg_wal_replay_resume()`;
    await until(replica, `pg_last_wal_replay_lsn() >= '${lsn}'`);
  }
  async function pause() {
    await catchUp();
    await replica.sql`SELECT pg_wal_replay_pause()`;
    await until(replica, "pg_get_wal_replay_pause_state() = 'paused'");
  }

  test("a paused replica is older than the primary, and not once it has caught up", async () => {
    await pause();
    await primary.sql`INSERT INTO items VALUES (2)`;
    const [ahead, behind] = [await read(primary), await read(replica)];
    expect([ahead.length, behind.length]).toEqual([2, 1]);
    expect(ahead.lineage).toMatch(/^\d{10,}$/);
    expect(behind.lineage).toBe(ahead.lineage);
    expect(behind.order).toBeLessThan(ahead.order);
    await catchUp();
    const level = await read(replica);
    expect(level.order).toBeGreaterThanOrEqual(ahead.order);
    expect((await read(primary)).order).toBeGreaterThanOrEqual(level.order);
  });

  test("a replica that catches up during a read is as old as the rows that it gave", async () => {
    await pause();
    await primary.sql`INSERT INTO items VALUES (3)`;
    const ahead = await read(primary);
    await replica.sql`SELECT pg_advisory_lock(1)`;
    const reading = read(replica, "SELECT id FROM items WHERE pg_advisory_lock_shared(1) IS NOT NULL");
    await until(replica, "EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)");
    await catchUp();
    await replica.sql`SELECT pg_advisory_unlock(1)`;
    const behind = await reading;
    expect(behind.length).toBe(ahead.length - 1);
    expect(behind.order).toBeLessThan(ahead.order);
  });

  test("a server that won't tell its position is still read", async () => {
    await primary.sql`REVOKE EXECUTE ON FUNCTION pg_control_system() FROM PUBLIC`;
    expect(await read(primary, "SELECT 1 AS id")).toEqual({ length: 1, lineage: undefined, order: undefined });
  });
});
