import { setTimeout as sleep } from "node:timers/promises";
import postgres from "postgres";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { TIMING } from "../../src/connectors/index.js";
import { listRuns, listSlots } from "../../src/runs/index.js";
import { renderMetrics, setSchedulePaused, startWorker } from "../../src/worker/index.js";
import { until } from "../crash/processes.js";
import { createGroup } from "../support/group.js";
import { byLog, dropSlotsAfterTest, logPipeline, PEOPLE } from "../support/log.js";
import { hasLogical, READ_LOG } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { recordingLogger } from "../support/server.js";
import { configWith, runsOf, workOn } from "./support.js";

describe.skipIf(!hasLogical)(`schedule: continuous, with ${READ_LOG}`, () => {
  let project;
  beforeAll(async () => {
    project = await createProject();
    TIMING.secondMs = 200;
  });
  afterAll(() => project.close());
  async function started(settings = {}) {
    const p = await logPipeline(project, PEOPLE, { schedule: "continuous", ...settings });
    await p.started();
    const before = (await runsOf(project, p)).length;
    const statuses = async () => (await runsOf(project, p)).slice(before).map(({ status }) => status);
    const has = (...wanted) => until(`the runs ${wanted}`, async () => String(await statuses()) === String(wanted));
    return Object.assign(p, { statuses, has });
  }

  test("two workers make one run of a change and none of other tables' WAL, with the store in the same database", async () => {
    const sql = postgres(project.storeUrl, { max: 1, onnotice: () => {} });
    onTestFinished(() => sql.end());
    const p = await started({ database: { url: project.storeUrl, sql } });
    const workers = [await workOn(project, [p]), await workOn(project, [p])];
    await p.run("delete from $t where id = 1");
    await p.has("SUCCEEDED");
    const [{ end }] = (
      await p.run("create table $t_other as select 1; select (pg_current_wal_insert_lsn() - '0/0')::float8 as end")
    )[1];
    await until("the slot to pass the other table", async () => (await p.slot()).confirmed > end);
    expect(await p.statuses()).toEqual(["SUCCEEDED"]);
    expect((await renderMetrics(project.store, configWith(project, [p]))).body).toMatch(
      new RegExp(`retained_wal_bytes{pipeline="${p.name}"} \\d+`),
    );

    await p.run("alter table $t add age int default 7");
    await p.has("SUCCEEDED", "SUCCEEDED");
    await Promise.all(workers.map(({ stop }) => stop()));
    expect(await p.after("delete from $t where id = 2")).toMatchObject(byLog(0, 0, 1));
  });

  test("a slot that was advanced while idle still serves the last cursor", async () => {
    const p = await started({ schedule: undefined });
    const { confirmed } = await p.slot();
    await p.run("create table $t_other as select 1");
    const worker = await workOn(project, [p]);
    await until("the slot to move", async () => (await p.slot()).confirmed > confirmed);
    await p.run("delete from $t where id = 1");
    await worker.stop();
    expect(await p.statuses()).toEqual([]);
    expect(await p.after()).toMatchObject(byLog(0, 0, 1));
  });

  test("a reload starts, changes and stops the watching", async () => {
    const p = await started({ schedule: undefined });
    const idle = configWith(project, [p]);
    const worker = await workOn(project, [p]);
    await p.reconfigure({ schedule: "continuous" });
    worker.reconfigure(configWith(project, [p]));
    await p.run("delete from $t where id = 1");
    await p.has("SUCCEEDED");
    await p.reconfigure({ schedule: "continuous", ignoreColumns: ["name"] });
    worker.reconfigure(configWith(project, [p]));
    await p.has("SUCCEEDED", "SUCCEEDED");
    worker.reconfigure(idle);
    await p.run("delete from $t where id = 2");
    await sleep(500);
    await worker.stop();
    expect(await p.statuses()).toHaveLength(2);
    expect(worker.logs.filter(({ err }) => err)).toEqual([]);
  });

  test("a pause and a hold keep changes waiting, and a decision lets them in", async () => {
    const p = await started({ to: "json", gate: { mode: "off" } });
    await setSchedulePaused(project.store, await p.id(), true, "test");
    await p.reconfigure({ gate: { mode: "manual" } });
    await workOn(project, [p]);
    await p.run("delete from $t where id = 1");
    await sleep(500);
    expect(await p.statuses()).toEqual([]);
    await setSchedulePaused(project.store, await p.id(), false, "test");
    await p.has("HELD");
    await p.run("delete from $t where id = 2");
    await sleep(500);
    expect(await p.statuses()).toEqual(["HELD"]);
    await p.approve({ run: (await runsOf(project, p)).at(-1).id });
    await p.has("SUCCEEDED", "HELD");
  });

  test("a failed delivery is tried again without a further change, each time after a longer wait", async () => {
    const p = await logPipeline(project, PEOPLE, { schedule: "continuous", to: "table" });
    await p.reconfigure({ destinationConfig: { table: `${p.name}_out` } });
    await p.started();
    await p.run(
      `alter table ${p.name}_out add constraint no check (name <> 'bad'); update $t set name = 'bad' where id = 1`,
    );
    await workOn(project, [p]);
    const failed = async () => (await runsOf(project, p)).filter(({ status }) => status === "FAILED");
    await until("two failures", async () => (await failed()).length >= 2);
    await p.run(`alter table ${p.name}_out drop constraint no`);
    await until("the delivery", async () => (await p.destination())[0].name === "bad");
    const [first, second, third] = (await runsOf(project, p)).filter(({ triggeredBy }) => triggeredBy === "schedule");
    expect(second.queuedAt - first.finishedAt).toBeGreaterThan(4.9 * TIMING.secondMs);
    expect(third.queuedAt - second.finishedAt).toBeGreaterThan(9.9 * TIMING.secondMs);
  });

  test("a slot that keeps too much WAL is given up, and nothing is lost", async () => {
    const p = await started({ schedule: undefined });
    vi.stubEnv("ROWTRAIL_MAX_WAL_MB", "1");
    onTestFinished(() => void vi.unstubAllEnvs());
    await p.run("delete from $t where id = 1");
    await p.run("create table $t_other as select generate_series(1, 30000)");
    const worker = await workOn(project, [p]);
    await until("the slot to go", async () => !(await p.slot()));
    await worker.stop();
    expect(await p.after()).toMatchObject({ method: "FULL", deletes: 1 });
  });

  test("a group starts by itself, and notices a new table and one that can't be published", async () => {
    const settings = { sourceConfig: { read: "log" }, schedule: "continuous", gate: { mode: "off" } };
    const g = await createGroup(project, "create table a (id int primary key); create table b (n int)", settings);
    dropSlotsAfterTest(g.from.sql);
    const worker = await startWorker({ store: project.store, config: g.all, logger: recordingLogger().logger });
    onTestFinished(worker.stop);
    const arrives = (table) => until(`a row in ${table}`, async () => (await g.ids(table).catch(() => [])).length > 0);
    const { id } = await g.pipeline();
    await until("the first run", async () => (await listSlots(project.store.sql, id))[0]?.mark);
    for (const [table, statement] of [["a"], ["b"], ["c", "create table c (id int primary key)"]]) {
      await g.source(`${statement ?? ""}; insert into ${table} values (1); select pg_stat_force_next_flush()`);
      await arrives(table);
    }
    expect(await listRuns(project.store.sql, id, { status: "FAILED", limit: 1 })).toHaveLength(0);
  });
});
