import { expect, onTestFinished, test, vi } from "vitest";
import { attemptNextRun } from "../../src/runs/index.js";
import { withLease } from "../../src/store/index.js";
import { createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { eventually, rowsOf, servedProject } from "./helpers.js";

const shared = servedProject();
const tokens = ["ann", "bob"].map((name) => ({ name, role: "admin", token: `${name}-s3cret-t0ken` }));

async function mutate(client, call, fields) {
  const { result } = await client.data(`mutation { result: ${call} { ${fields} userErrors { code message } } }`);
  return result.userErrors[0]?.code ?? result.run ?? result.pipeline;
}

const pay = { name: "pay", action: "hold", columns: ["pay"], kinds: ["UPDATE"] };

/** Rows 1 and 2 are held by the rule, and the update of row 3 is delivered. */
async function heldRun() {
  const pipeline = await createPipeline(shared.project, { key: "id", to: "json", gate: { rules: [pay] } });
  await pipeline.sync(rowsOf(4, () => ({ pay: 1 })));
  const rows = rowsOf(4, (id) => ({ pay: id <= 2 ? 2 : 1, ...(id % 2 === 1 && { name: "new" }) }));
  const { run } = await pipeline.sync(rows);
  const server = await shared.serve([pipeline], { tokens });
  const [ann, bob] = tokens.map(({ token }) => server.as(token));
  return { pipeline, rows, run, server, ann, bob };
}

/** Keeps the pipeline busy, as a running sync does, until the returned function is called. */
async function occupy(pipeline) {
  const id = await pipeline.id();
  return new Promise((taken) => {
    const done = withLease(shared.project.store, id, {}, () => new Promise((end) => taken(() => end() ?? done)));
  });
}

async function someoneWaitsFor(pipeline) {
  const id = await pipeline.id();
  await eventually(async () => {
    const [{ wantedUntil }] = await shared.project.store.sql`select * from rowtrail.leases where pipeline_id = ${id}`;
    expect(wantedUntil).not.toBeNull();
  });
}

test("a held run shows why, and its plan is counted and filtered", async () => {
  const { ann, run } = await heldRun();
  const reasons = ['Rule "pay" holds it: pay changed'];
  expect(
    await ann.data(`{ run(id: "${run}") { status reasons pipeline { heldRun { id } status { held } }
      plan(state: HELD, only: {column: "name"}) { nodes { state risk rule reasons change { key } } }
      planSummary { total held withheld approved delivered byRisk { risk count } byKind(state: HELD) { kind count }
        byRule { rule count } byColumn(state: HELD) { column count } } } }`),
  ).toEqual({
    run: {
      status: "HELD",
      reasons,
      pipeline: { heldRun: { id: run }, status: { held: 2 } },
      plan: { nodes: [{ state: "HELD", risk: "HIGH", rule: "pay", reasons, change: { key: { id: 1 } } }] },
      planSummary: {
        total: 3,
        held: 2,
        withheld: 0,
        approved: 0,
        delivered: 1,
        byRisk: [
          { risk: "HIGH", count: 2 },
          { risk: "LOW", count: 1 },
        ],
        byKind: [{ kind: "UPDATE", count: 2 }],
        byRule: [{ rule: "pay", count: 2 }],
        byColumn: [
          { column: "pay", count: 2 },
          { column: "name", count: 1 },
        ],
      },
    },
  });
});

test("a run that a column guard holds without any change says why", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id", to: "json" });
  await pipeline.sync(rowsOf(2, () => ({ pay: 1 })));
  const { run } = await pipeline.sync(rowsOf(2));
  const server = await shared.serve([pipeline]);
  expect((await server.data(`{ run(id: "${run}") { reasons } }`)).run.reasons).toEqual([
    'The column "pay" is gone from the source',
  ]);
  expect(await mutate(server, `approveChanges(run: "${run}")`, "run { status reasons }")).toEqual({
    status: "SUCCEEDED",
    reasons: [],
  });
});

test("each mutation of a request shows the state right after it, and records who decided what", async () => {
  const { pipeline, ann, run } = await heldRun();
  const state = "run { status planSummary { held withheld } pipeline { status { held withheld } } }";
  const { approved, rejected, again } = await ann.data(`mutation {
    approved: approveChanges(run: "${run}", only: {keys: [1], risks: [HIGH]}, comment: "agreed") { ${state} }
    rejected: rejectChanges(run: "${run}") { ${state} }
    again: rejectChanges(run: "${run}") { run { id } userErrors { code } } }`);
  const counts = (held, withheld) => ({ planSummary: { held, withheld }, pipeline: { status: { held, withheld } } });
  expect(approved.run).toEqual({ status: "HELD", ...counts(1, 0) });
  expect(rejected.run).toEqual({ status: "REJECTED", ...counts(0, 1) });
  expect(again).toEqual({ run: null, userErrors: [{ code: "NOTHING_TO_DECIDE" }] });
  expect((await pipeline.destination()).map((row) => row.pay)).toEqual([2, 1, 1, 1]);
  const { decisions } = (
    await ann.data(`{ pipeline(name: "${pipeline.name}") { decisions(first: 2) { nodes {
    verdict decidedBy comment selection { keyCount risks kinds } } } } }`)
  ).pipeline;
  expect(decisions.nodes).toEqual([
    { verdict: "REJECTED", decidedBy: "ann", comment: null, selection: null },
    {
      verdict: "APPROVED",
      decidedBy: "ann",
      comment: "agreed",
      selection: { keyCount: 1, risks: ["HIGH"], kinds: null },
    },
  ]);
});

test("a decision through a superseded run belongs to both runs, once each", async () => {
  const { pipeline, ann, run } = await heldRun();
  const later = await pipeline.sync();
  expect(await mutate(ann, `approveChanges(run: "${run}")`, "run { id }")).toEqual({ id: later.run });
  const { runs } = (
    await ann.data(`{ pipeline(name: "${pipeline.name}") { runs(first: 2) { nodes {
    supersededBy { id } decisions { decidedBy } } } } }`)
  ).pipeline;
  expect(runs.nodes.map(({ supersededBy }) => supersededBy)).toEqual([null, { id: later.run }]);
  expect(runs.nodes.map(({ decisions }) => decisions.flatMap(({ decidedBy }) => decidedBy ?? []))).toEqual([
    ["ann"],
    ["ann"],
  ]);
});

test("when two people approve one run, it is delivered once and the other is told", async () => {
  const { pipeline, rows, ann, bob, run } = await heldRun();
  const before = (await pipeline.events(["Delivered"])).length;
  const results = await Promise.all(
    [ann, bob].map((each) => mutate(each, `approveChanges(run: "${run}")`, "run { status }")),
  );
  expect(results).toEqual(expect.arrayContaining([{ status: "SUCCEEDED" }, "NOTHING_TO_DECIDE"]));
  expect(await pipeline.events(["Delivered"])).toHaveLength(before + 1);
  expect(await pipeline.destination()).toEqual(rows);
});

test("an approval waits its turn, and is delivered although its client has gone", async () => {
  const { pipeline, rows, ann, run } = await heldRun();
  const release = await occupy(pipeline);
  const leave = new AbortController();
  const asked = ann.post(`mutation { approveChanges(run: "${run}") { run { id } } }`, {}, { signal: leave.signal });
  await someoneWaitsFor(pipeline);
  leave.abort();
  await expect(asked).rejects.toThrow("aborted");
  await release();
  await eventually(async () => expect(await pipeline.destination()).toEqual(rows));
});

test("an approval that is still waiting when the server stops is refused, not dropped", async () => {
  const { pipeline, server, ann, run } = await heldRun();
  const release = await occupy(pipeline);
  const asked = mutate(ann, `approveChanges(run: "${run}")`, "run { id }");
  await someoneWaitsFor(pipeline);
  await server.stop();
  expect(await asked).toBe("SHUTTING_DOWN");
  await release();
  expect((await pipeline.holds()).held).toBe(2);
});

test.skipIf(!hasPostgres)(
  "an approval that is being delivered when the server stops is left for a worker",
  async () => {
    const { store, database } = shared.project;
    const pipeline = await createPipeline(shared.project, { key: "id", to: "table", gate: { rules: [pay] } });
    await pipeline.sync(rowsOf(2, () => ({ pay: 1 })));
    const rows = rowsOf(2, () => ({ pay: 2 }));
    const { run } = await pipeline.sync(rows);
    const server = await shared.serve([pipeline]);
    await database.sql.begin(async (tx) => {
      await tx`lock table ${tx(`${pipeline.name}_out`)}`;
      const asked = mutate(server, `approveChanges(run: "${run}")`, "run { status }");
      await eventually(async () =>
        expect(
          await tx`select from pg_locks where relation = ${`${pipeline.name}_out`}::text::regclass and not granted`,
        ).toHaveLength(1),
      );
      await server.stop();
      expect(await asked).toEqual({ status: "QUEUED" });
    });
    expect(await attemptNextRun(store, pipeline.config)).toMatchObject({ id: run, status: "SUCCEEDED" });
    expect(await pipeline.destination()).toEqual(rows);
  },
);

test("a Static diff destination prints no terminal controls", async () => {
  const printed = vi.spyOn(console, "log").mockImplementation(() => {});
  onTestFinished(() => printed.mockRestore());
  const pipeline = await createPipeline(shared.project, {
    key: "id",
    to: "json",
    gate: { mode: "manual" },
    sources: [{ name: "shown", type: "Static", connection: { static: [] } }],
    diff: { destination: { type: "Static", name: "shown" } },
  });
  const rows = [{ id: 1, name: "a\u009b2J\u202eb\u007f" }];
  const { run } = await pipeline.sync(rows);
  await mutate(await shared.serve([pipeline]), `approveChanges(run: "${run}")`, "run { id }");
  const [line] = printed.mock.lastCall;
  expect(line).toMatch(/^[ -~]+$/);
  expect(JSON.parse(line).inserts).toEqual(rows);
});

test("a sync is queued once, can be cancelled, and runs on a worker", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id" });
  pipeline.setSource(rowsOf(2));
  const ann = (await shared.serve([pipeline], { tokens })).as(tokens[0].token);
  const trigger = (more = "") =>
    mutate(
      ann,
      `triggerSync(pipeline: "${pipeline.name}" ${more})`,
      "run { id status triggeredBy reconcile pipeline { activeRun { id } } }",
    );
  const queued = await trigger();
  expect(queued).toMatchObject({
    status: "QUEUED",
    triggeredBy: "ann",
    reconcile: false,
    pipeline: { activeRun: { id: queued.id } },
  });
  expect(await trigger("reconcile: true")).toMatchObject({ id: queued.id, reconcile: true });
  expect(await mutate(ann, `cancelRun(run: "${queued.id}")`, "run { status }")).toEqual({ status: "CANCELLED" });
  expect(await mutate(ann, `cancelRun(run: "${queued.id}")`, "run { status }")).toBe("NOT_CANCELLABLE");
  const { id } = await trigger();
  expect(await attemptNextRun(shared.project.store, pipeline.config)).toMatchObject({ id, status: "SUCCEEDED" });
  expect(await mutate(ann, 'cancelRun(run: "7")', "run { id }")).toBe("RUN_NOT_FOUND");
  expect(await mutate(ann, 'triggerSync(pipeline: "none")', "run { id }")).toBe("PIPELINE_NOT_FOUND");
});

test("retention purges what it said it would, apart from pinned snapshots", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id" });
  for (const count of [1, 2, 3]) await pipeline.sync(rowsOf(count));
  const server = await shared.serve([pipeline]);
  const change = (name, args) =>
    mutate(
      server,
      `${name}(pipeline: "${pipeline.name}", ${args})`,
      `pipeline {
      retention { snapshots historyDays wouldPurge(snapshots: 1) { number } } snapshots { nodes { number label } } }`,
    );
  expect((await change("pinSnapshot", 'snapshot: 1, label: "year end"')).retention.wouldPurge).toEqual([{ number: 2 }]);
  expect(await change("setRetention", "snapshots: 1, historyDays: 30")).toEqual({
    retention: { snapshots: 1, historyDays: 30, wouldPurge: [] },
    snapshots: {
      nodes: [
        { number: 3, label: null },
        { number: 1, label: "year end" },
      ],
    },
  });
  expect((await change("setRetention", "snapshots: 1")).retention.historyDays).toBe(30);
  expect((await change("setRetention", "historyDays: null")).retention).toMatchObject({
    snapshots: 1,
    historyDays: null,
  });
  expect((await change("pinSnapshot", "snapshot: 1")).snapshots.nodes).toEqual([{ number: 3, label: null }]);
  expect((await change("setRetention", "historyDays: 2147483647")).retention.historyDays).toBe(2147483647);
  expect(await change("setRetention", "snapshots: 0")).toBe("BAD_RETENTION");
  expect(await change("pinSnapshot", 'snapshot: 2, label: "late"')).toBe("SNAPSHOT_PURGED");
});

test("a restore is held and pauses the schedule, until a person resumes it", async () => {
  const { pipeline, ann } = await heldRun();
  const name = `pipeline: "${pipeline.name}"`;
  const restore = await mutate(
    ann,
    `restoreSnapshot(${name}, snapshot: 1, keys: [3])`,
    "run { id status restoredSnapshot planSummary { held } pipeline { status { paused } } }",
  );
  expect(restore).toMatchObject({
    status: "HELD",
    restoredSnapshot: 1,
    planSummary: { held: 1 },
    pipeline: { status: { paused: true } },
  });
  expect(await mutate(ann, `triggerSync(${name})`, "run { id }")).toBe("RESTORE_PENDING");
  await mutate(ann, `approveChanges(run: "${restore.id}", only: {keys: [3]})`, "run { id }");
  expect((await pipeline.destination())[2].name).toBe("row 3");
  expect(await mutate(ann, `setSchedulePaused(${name}, paused: false)`, "pipeline { status { paused } }")).toEqual({
    status: { paused: false },
  });
});

/** The events that a fragment matched. */
const selected = ({ nodes }) => nodes.filter((node) => Object.keys(node).length > 0);

test("an erasure is tried out, kept from the destination, done there, and its key readmitted", async () => {
  const pipeline = await createPipeline(shared.project, { to: "json" });
  await pipeline.sync(rowsOf(2));
  const server = await shared.serve([pipeline]);
  const row = `pipeline: "${pipeline.name}", key: 2`;
  const counts = "erasure { versions repeated destinationRows }";
  const erase = async (more) =>
    (await server.data(`mutation { eraseRow(${row}, reason: "asked" ${more}) { ${counts} } }`)).eraseRow.erasure;
  expect(await erase("dryRun: true")).toEqual({ versions: 1, repeated: false, destinationRows: 1 });
  expect(await erase("keepDestination: true")).toEqual({ versions: 1, repeated: false, destinationRows: null });
  expect(await pipeline.destination()).toEqual(rowsOf(2));
  expect(await erase("")).toEqual({ versions: 0, repeated: true, destinationRows: 1 });
  expect(await pipeline.destination()).toEqual(rowsOf(1));
  const fields =
    "... on RowErased { keepDestination } ... on ErasedRowsDeleted { rowCount } ... on RowReadmitted { by }";
  const { events } = await mutate(server, `readmitRow(${row})`, `pipeline { events { nodes { ${fields} } } }`);
  expect(selected(events)).toEqual([
    { keepDestination: true },
    { keepDestination: false },
    { rowCount: 1 },
    { by: "local" },
  ]);
  await pipeline.sync();
  expect(await pipeline.destination()).toEqual(rowsOf(2));
});

test("a run warns of the erased rows that it deleted, as its report on the command line does", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id", to: "json" });
  await pipeline.sync(rowsOf(3));
  const server = await shared.serve([pipeline]);
  const erase = `eraseRow(pipeline: "${pipeline.name}", key: 3, reason: "asked", keepDestination: true)`;
  await mutate(server, erase, "pipeline { name }");
  const { run, warnings } = await pipeline.sync(rowsOf(2));
  expect(warnings).toEqual(["It also deleted 1 erased row in the destination."]);
  expect(await server.data(`{ run(id: "${run}") { warnings } }`)).toEqual({ run: { warnings } });
});

test("a pipeline that left the configuration can be read and erased, but not synced", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id" });
  await pipeline.sync(rowsOf(2));
  const server = await shared.serve([]);
  const name = `pipeline: "${pipeline.name}"`;
  expect(await mutate(server, `triggerSync(${name})`, "run { id }")).toBe("NOT_CONFIGURED");
  const erased = await mutate(
    server,
    `eraseRow(${name}, key: 1, reason: "asked")`,
    "pipeline { configured source { name } snapshot { rows { nodes { key } } } events { nodes { ... on RowErased { by reason versions } } } }",
  );
  expect(erased).toMatchObject({
    configured: false,
    source: null,
    snapshot: { rows: { nodes: [{ key: { id: 2 } }] } },
  });
  expect(selected(erased.events)).toEqual([{ by: "local", reason: "asked", versions: 1 }]);
});

test("a restore takes a moment, and a revert names its run", async () => {
  const pipeline = await createPipeline(shared.project, { to: "json" });
  await pipeline.sync(rowsOf(2));
  const { run } = await pipeline.sync(rowsOf(3));
  const server = await shared.serve([pipeline]);
  const name = `pipeline: "${pipeline.name}"`;
  const fields = "run { id status restoredSnapshot revertedRun { id } stats { deletes } }";
  for (const given of ["", "at: 1, snapshot: 1"])
    expect(await mutate(server, `restoreSnapshot(${name} ${given})`, fields)).toBe("BAD_USAGE");
  expect(await mutate(server, `restoreSnapshot(${name}, at: "2001-01-01")`, fields)).toBe("SNAPSHOT_NOT_FOUND");
  expect(await mutate(server, `restoreSnapshot(${name}, at: "2999-01-01")`, fields)).toMatchObject({
    status: "SUCCEEDED",
    restoredSnapshot: 2,
    revertedRun: null,
  });
  const reverting = await mutate(server, `revertRun(run: "${run}")`, fields);
  expect(reverting).toMatchObject({ status: "HELD", restoredSnapshot: null, revertedRun: { id: run } });
  await mutate(server, `approveChanges(run: "${reverting.id}")`, "run { id }");
  expect(await pipeline.destination()).toEqual(rowsOf(2));
});
