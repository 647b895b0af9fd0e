import { afterAll, beforeAll, expect, test } from "vitest";
import { attemptNextRun, cancelRun, queueRun, readRun, runFinished, runStarted } from "../../src/runs/index.js";
import { append } from "../../src/store/index.js";
import { erase, expectIntact, HOLD_PAY, whileRefusing } from "../audit/support.js";
import { createPipeline, numbered } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => expectIntact(project).finally(project.close));

const paid = (...pays) => numbered(pays.length, (id) => ({ pay: pays[id - 1] }));
const STATUS_AFTER = { RunQueued: "QUEUED", RunStarted: "RUNNING", RunTakenOver: "RUNNING", RunRequeued: "QUEUED" };

/** The statuses that each of a pipeline's runs has had. The table of runs must have the last. */
async function paths(p) {
  const byRun = new Map();
  for (const { runId, type, data } of await p.events([...Object.keys(STATUS_AFTER), "RunFinished"])) {
    byRun.set(runId, [...(byRun.get(runId) ?? []), STATUS_AFTER[type] ?? data.status]);
  }
  for (const [id, path] of byRun) expect((await readRun(project.store.sql, id)).status).toBe(path.at(-1));
  return [...byRun.values()].map((path) => path.join(" "));
}

test("a held run is superseded, rejected, set going again by an approval, or emptied by an erasure", async () => {
  const p = await createPipeline(project, { to: "json", gate: HOLD_PAY });
  await p.sync(paid(1, 1));
  await p.sync(paid(2, 1));
  const rejected = await p.reject(await p.sync());
  await p.approve(rejected, { only: { keys: ["1"] } });
  await p.sync(paid(2, 2));
  await erase(project, p, 2);
  expect(await paths(p)).toEqual([
    "QUEUED RUNNING SUCCEEDED",
    "QUEUED RUNNING HELD SUPERSEDED",
    "QUEUED RUNNING HELD REJECTED RUNNING SUCCEEDED",
    "QUEUED RUNNING HELD SUCCEEDED",
  ]);
});

test("a run is cancelled, handed back, taken over, or fails", async () => {
  const { store } = project;
  const p = await createPipeline(project, { key: "id" });
  await p.sync([{ id: 1 }, { id: 1 }]);
  const pipelineId = await p.id();
  const queue = () => store.sql.begin((tx) => queueRun(tx, pipelineId, { triggeredBy: "test", reconcile: false }));
  await cancelRun(store.sql, await queue(), "ann");
  const id = await queue();
  const stopping = new AbortController();
  await attemptNextRun(store, p.config, { signal: stopping.signal, onStart: () => stopping.abort() });
  const started = runStarted(await readRun(store.sql, id));
  await store.sql.begin((tx) => append(tx, [started]));
  await cancelRun(store.sql, id, "bob");
  expect(await attemptNextRun(store, p.config)).toMatchObject({ attempts: 2, cancelledBy: "bob" });
  expect(await paths(p)).toEqual([
    "QUEUED RUNNING FAILED",
    "QUEUED CANCELLED",
    "QUEUED RUNNING QUEUED RUNNING RUNNING CANCELLED",
  ]);
  await expect(cancelRun(store.sql, id, "bob")).rejects.toMatchObject({ code: "NOT_CANCELLABLE" });
});

test.each([
  ["QUEUED", "SUCCEEDED"],
  ["RUNNING", "SUPERSEDED"],
  ["HELD", "FAILED"],
  ["SUCCEEDED", "FAILED"],
  ["SUPERSEDED", "SUCCEEDED"],
])("no event takes a run from %s to %s", async (from, status) => {
  const ending = runFinished(project.store.sql, { id: "any", pipelineId: 1, status: from }, { status });
  await expect(ending).rejects.toThrow(`a run can't go from ${from} to ${status}`);
});

test.skipIf(!hasPostgres)("a plan that fails to deliver again and again is stored once", async () => {
  const p = await createPipeline(project, { to: "table" });
  await p.sync(numbered(1));
  p.setSource(numbered(2_000));
  const id = await p.id();
  const sizes = [];
  await whileRefusing(project, p, async () => {
    for (const _ of [1, 2, 3]) {
      expect((await p.sync()).status).toBe("FAILED");
      const [size] = await project.store.sql`
        select (select count(*) from rowtrail.plan_entries where pipeline_id = ${id}) as entries,
          (select count(*) from rowtrail.plan_groups where pipeline_id = ${id}) as groups,
          (select sum(length(data::text)) from rowtrail.events where pipeline_id = ${id}) as logged`;
      sizes.push(size);
    }
  });
  expect(sizes).toMatchObject(Array(3).fill({ entries: 1_999, groups: 2 }));
  // That is less than 2 bytes for each of its changes.
  expect(sizes[2].logged - sizes[1].logged).toBeLessThan(4_000);
  expect((await p.sync()).status).toBe("SUCCEEDED");
  expect(await p.destination()).toHaveLength(2_000);
});
