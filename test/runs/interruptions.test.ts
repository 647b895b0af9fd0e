import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { restore, verify } from "../../src/audit/index.js";
import { attemptNextRun, cancelRun, queueRun, readRun, unfinishedRuns } from "../../src/runs/index.js";
import { anyDestination, createPipeline, numbered, stats } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";

let project;
let p;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());
afterEach(async () => expect((await verify(project.store, { pipeline: p.name })).problems).toEqual([]));

const trees = (...names) => names.flatMap((name, at) => (name ? [{ id: at + 1, name }] : []));
const run = (text) => project.database.sql.unsafe(text.replaceAll("@", p.name));

function stoppingAt(stage) {
  const stop = new AbortController();
  return { signal: stop.signal, onProgress: (progress) => progress.stage === stage && stop.abort() };
}

/** A run that a worker has gated, and handed back before delivering. */
async function interrupted(rows) {
  const id = await p.id();
  p.setSource(rows);
  await project.store.sql.begin((tx) => queueRun(tx, id, { triggeredBy: "test", reconcile: false }));
  const stopped = await attemptNextRun(project.store, p.config, stoppingAt("DELIVERING"));
  expect(stopped.status).toBe("QUEUED");
  return stopped;
}

test.each(["STAGING", "DIFFING", "GATING", "DELIVERING"])(
  "a run that is stopped at %s loses nothing",
  async (stage) => {
    p = await createPipeline(project, { to: anyDestination });
    await p.sync(trees("ash", "elm"));
    expect(await p.sync(trees("oak", null, "fir"), stoppingAt(stage))).toMatchObject({ status: "CANCELLED" });
    expect(await p.destination()).toEqual(trees("ash", "elm"));
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(1, 1, 1) });
    expect(await p.destination()).toEqual(trees("oak", null, "fir"));
    expect(await p.rowEvents()).toHaveLength(5);
  },
);

describe.skipIf(!hasPostgres)("cancelling", () => {
  test.each([
    ["reads its source", "lock table @_in", null],
    ["reads the destination", "lock table @_out", 2],
    ["has written part of a delivery", "select from @_out where id = 1 for update", 2],
  ])("ends a run that %s without waiting for the database", async (_when, obstacle, snapshot) => {
    p = await createPipeline(project, { from: "table", to: "table" });
    await run("create table @_in (id int primary key, name text); insert into @_in values (1, 'ash'), (2, 'elm')");
    await p.sync();
    await run("update @_in set name = 'oak' where id = 1; update @_in set id = 3 where id = 2");
    await project.database.sql.begin(async (tx) => {
      await tx.unsafe(obstacle.replaceAll("@", p.name));
      const syncing = p.sync(undefined, { reconcile: true });
      const blocked = () =>
        tx`select from pg_locks where not granted and pg_backend_pid() = any(pg_blocking_pids(pid))`;
      await vi.waitFor(async () => expect(await blocked()).not.toHaveLength(0), { timeout: 20_000 });
      const [running] = await unfinishedRuns(project.store.sql, await p.id());
      await cancelRun(project.store.sql, running.id, "operator");
      expect(await syncing).toMatchObject({ status: "CANCELLED", snapshot });
      expect(await readRun(project.store.sql, running.id)).toMatchObject({ cancelledBy: "operator" });
    });
    expect(await p.destination()).toEqual(trees("ash", "elm"));
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(1, 1, 1) });
    expect(await p.destination()).toEqual(trees("oak", null, "elm"));
  });
});

test("syncs of one pipeline at once take turns, and deliver each change once", async () => {
  p = await createPipeline(project, { to: anyDestination, staging: { chunkSize: 10 } });
  p.setSource(numbered(50));
  const reports = await Promise.all([p.sync(), p.sync(), p.sync()]);
  expect(reports.toSorted((a, b) => a.snapshot - b.snapshot)).toMatchObject([
    { status: "SUCCEEDED", snapshot: 1, stats: stats(50, 0, 0) },
    { status: "SUCCEEDED", snapshot: 2, stats: stats(0, 0, 0) },
    { status: "SUCCEEDED", snapshot: 3, stats: stats(0, 0, 0) },
  ]);
  const turns = (await p.events(["RunStarted", "RunFinished"])).map(({ type }) => type);
  expect(turns).toEqual(reports.flatMap(() => ["RunStarted", "RunFinished"]));
  expect(await p.destination()).toEqual(numbered(50));
});

test.skipIf(!hasPostgres)("an interrupted run's plan never reaches another destination", async () => {
  p = await createPipeline(project, { to: "table", gate: { maxDeletes: 1 } });
  await p.sync(trees("ash", "elm"));
  await interrupted(trees("ash"));
  await run("create table @_other (id int primary key, name text); insert into @_other values (2, 'yew'), (3, 'fir')");
  await p.configure({ destinationConfig: { table: `${p.name}_other` } });
  expect(await p.sync()).toMatchObject({ status: "HELD", stats: stats(1, 0, 2) });
  expect(await run("select * from @_other order by id")).toEqual(trees(null, "yew", "fir"));
});

describe("a restore", () => {
  const restoring = async (snapshot, keys) => ({
    run: (await restore(project.store, p.config, { snapshot, keys, by: "operator" })).id,
  });

  test("is not undone by a run that was interrupted before it", async () => {
    p = await createPipeline(project, { to: anyDestination });
    await p.sync(trees("ash", "elm"));
    await p.sync(trees("bad", "elm"));
    const earlier = await interrupted(trees("bad", "bad"));
    await p.approve(await restoring(1));
    await attemptNextRun(project.store, p.config);
    expect(await p.destination()).toEqual(trees("ash", "elm"));
    expect(await readRun(project.store.sql, earlier.id)).toMatchObject({
      status: "CANCELLED",
      cancelledBy: "operator",
    });
  });

  test("keeps a held sync from being approved while it waits, and for the rows that it has changed", async () => {
    p = await createPipeline(project, { to: anyDestination });
    await p.sync(trees("ash", "elm"));
    await p.sync(trees("oak", "elm"));
    await p.configure({ gate: { mode: "manual" } });
    const held = await p.sync(trees("yew", "fir"));
    const back = await restoring(1);
    await expect(p.approve(held)).rejects.toMatchObject({ code: "RESTORE_PENDING" });
    await p.approve(back);
    await expect(p.approve(held)).rejects.toMatchObject({ code: "DESTINATION_CHANGED" });
    await p.approve(held, { only: { keys: ["2"] } });
    expect(await p.destination()).toEqual(trees("ash", "fir"));
    const again = await p.sync();
    expect(await p.plan(again)).toMatchObject([{ before: { name: "ash" }, after: { name: "yew" }, state: "HELD" }]);
    await p.approve(again);
    expect(await p.destination()).toEqual(trees("yew", "fir"));
  });
});
