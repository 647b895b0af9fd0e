import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { createPipeline } from "../support/pipeline.js";
import { rowsOf, servedProject } from "./helpers.js";

const shared = servedProject();
const sha256 = (text) => createHash("sha256").update(text).digest("hex");

async function threeDays(settings) {
  const pipeline = await createPipeline(shared.project, { key: "id", staging: { chunkSize: 2 }, ...settings });
  await pipeline.sync([
    { id: 1, name: "ash" },
    { id: 2, name: "elm" },
    { id: 3, name: "fir" },
  ]);
  await pipeline.sync([
    { id: 1, name: "ash" },
    { id: 2, name: "oak" },
    { id: 3, name: "fir" },
  ]);
  await pipeline.sync([
    { id: 1, name: " ash " },
    { id: 2, name: "yew" },
    { id: 4, name: "box" },
  ]);
  const server = await shared.serve([pipeline]);
  const read = async (fields) => (await server.data(`{ pipeline(name: "${pipeline.name}") { ${fields} } }`)).pipeline;
  return { pipeline, server, read };
}

test("a pipeline describes itself without its connections", async () => {
  const schedule = { cron: "0 3 * * *", timezone: "Europe/Stockholm" };
  const { read } = await threeDays({ to: "json", schedule, staging: { keep: { daily: 7 } } });
  const shown = await read(`configured keyColumns chunkSize source { name type } destination { name type }
    schedule { cron timezone } retention { snapshots historyDays keep { daily } } storageBytes
    status { lastSuccessAt paused held withheld heldSince } lastRun { status finishedAt } activeRun { id } heldRun { id }`);
  expect(shown).toEqual({
    configured: true,
    keyColumns: ["id"],
    chunkSize: 5000,
    source: { name: "in", type: "Json" },
    destination: { name: "out", type: "Json" },
    schedule,
    retention: { snapshots: 10, historyDays: null, keep: { daily: 7 } },
    storageBytes: expect.any(Number),
    status: { lastSuccessAt: shown.lastRun.finishedAt, paused: false, held: 0, withheld: 0, heldSince: null },
    lastRun: { status: "SUCCEEDED", finishedAt: expect.stringMatching(/Z$/) },
    activeRun: null,
    heldRun: null,
  });
});

test("storage follows the size of the rows", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id" });
  await pipeline.sync(rowsOf(200, () => ({ name: "x".repeat(1000) })));
  const server = await shared.serve([pipeline]);
  const { storageBytes } = (await server.data(`{ pipeline(name: "${pipeline.name}") { storageBytes } }`)).pipeline;
  expect(storageBytes).toBeGreaterThan(200_000);
  expect(storageBytes).toBeLessThan(280_000);
});

test("a snapshot shows its chunks and rows as the source gave them, with what was hashed", async () => {
  const { read, pipeline } = await threeDays();
  const { snapshot } = await read(`snapshot { number connectorId rowCount chunkCount csvUrl columns { name type }
    stats { inserts updates deletes } run { snapshotNumber snapshot { number } progress { stage rowsRead chunksStaged } }
    chunks { nodes { number firstRow lastRow rows { nodes { key } } } } chunk(number: 3) { number }
    row(key: "1") { key data canonical hash } gone: row(key: 3) { key } rows(keyPrefix: "4") { nodes { data } } }`);
  expect(snapshot).toEqual({
    number: 3,
    connectorId: "in",
    rowCount: 3,
    chunkCount: 2,
    csvUrl: `/pipelines/${pipeline.name}/snapshots/3.csv`,
    columns: [
      { name: "id", type: "integer" },
      { name: "name", type: "text" },
    ],
    stats: { inserts: 1, updates: 1, deletes: 1 },
    run: { snapshotNumber: 3, snapshot: { number: 3 }, progress: { stage: "DONE", rowsRead: 3, chunksStaged: 2 } },
    chunks: {
      nodes: [
        { number: 1, firstRow: 1, lastRow: 2, rows: { nodes: [{ key: { id: 1 } }, { key: { id: 2 } }] } },
        { number: 2, firstRow: 3, lastRow: 3, rows: { nodes: [{ key: { id: 4 } }] } },
      ],
    },
    chunk: null,
    row: { key: { id: 1 }, data: { id: 1, name: " ash " }, canonical: "id=1|name=ash", hash: sha256("id=1|name=ash") },
    gone: null,
    rows: { nodes: [{ data: { id: 4, name: "box" } }] },
  });
});

test("a snapshot is found by the time it was sealed, and a bad time is refused", async () => {
  const { read, server, pipeline } = await threeDays();
  const { createdAt } = (await read("snapshot(number: 2) { createdAt }")).snapshot;
  expect(
    await read(`snapshot(asOf: "${createdAt}") { number } early: snapshot(asOf: "2001-01-01") { number }`),
  ).toEqual({
    snapshot: { number: 2 },
    early: null,
  });
  for (const time of ["yesterday", "2026-02-30T00:00:00Z", "2026-01-01T10:00:00", "0000-01-01"]) {
    const { errors } = await server.ask(
      `{ pipeline(name: "${pipeline.name}") { snapshot(asOf: "${time}") { number } } }`,
    );
    expect(errors[0].message).toContain("ISO 8601");
  }
});

test("any two snapshots compare, in either direction", async () => {
  const { read, server, pipeline } = await threeDays();
  const { forward, back } = await read(`
    forward: compare(from: 1, to: 3) { stats { inserts updates deletes } columnChanges { column } changes(kinds: [UPDATE]) {
      nodes { kind key before after fields { column before after } beforePruned canonicalBefore canonicalAfter hashAfter } } }
    back: compare(from: 3, to: 1) { changes(kinds: [ADD]) { nodes { key hashBefore } } }`);
  expect(forward).toEqual({
    stats: { inserts: 1, updates: 1, deletes: 1 },
    columnChanges: [],
    changes: {
      nodes: [
        {
          kind: "UPDATE",
          key: { id: 2 },
          before: { id: 2, name: "elm" },
          after: { id: 2, name: "yew" },
          fields: [{ column: "name", before: "elm", after: "yew" }],
          beforePruned: false,
          canonicalBefore: "id=2|name=elm",
          canonicalAfter: "id=2|name=yew",
          hashAfter: sha256("id=2|name=yew"),
        },
      ],
    },
  });
  expect(back.changes.nodes).toEqual([{ key: { id: 3 }, hashBefore: null }]);
  const missing = `{ pipeline(name: "${pipeline.name}") { compare(from: 1, to: 9) { stats { inserts } } } }`;
  expect(await server.code(missing)).toBe("SNAPSHOT_NOT_FOUND");
});

test("a row's history outlives its snapshots, and says what became of each change", async () => {
  const { read } = await threeDays({ to: "json", staging: { retention: 1 } });
  const { rowHistory, snapshot } = await read(`snapshot(number: 1) { number } rowHistory(key: {id: 2}) { nodes {
    snapshotNumber run { snapshot { number } } change { after } outcome { state decision { verdict decidedBy } } } }`);
  const outcome = { state: "DELIVERED", decision: { verdict: "APPROVED", decidedBy: null } };
  expect(snapshot).toBeNull();
  expect(rowHistory.nodes).toEqual([
    { snapshotNumber: 1, run: { snapshot: null }, change: { after: { id: 2, name: "elm" } }, outcome },
    { snapshotNumber: 2, run: { snapshot: null }, change: { after: { id: 2, name: "oak" } }, outcome },
    { snapshotNumber: 3, run: { snapshot: { number: 3 } }, change: { after: { id: 2, name: "yew" } }, outcome },
  ]);
});

test("a run gives its diff document, and the log its events by type", async () => {
  const { read } = await threeDays({ to: "json" });
  const { lastRun, events } = await read(`lastRun { warnings diffDocuments { uuid part parts document } }
    events { nodes { __typename ... on SnapshotSealed { snapshotNumber rowCount } ... on RunFinished { status } } }`);
  const [{ uuid, document }] = lastRun.diffDocuments;
  expect(lastRun.warnings).toEqual([]);
  expect(document).toMatchObject({ uuid, inserts: [{ id: 4, name: "box" }], deletes: [{ id: 3 }] });
  expect(events.nodes.slice(-9)).toEqual([
    { __typename: "RunQueued" },
    { __typename: "RunStarted" },
    { __typename: "SnapshotSealed", snapshotNumber: 3, rowCount: 3 },
    { __typename: "PlanMade" },
    { __typename: "BaselineChanged" },
    { __typename: "GateDecided" },
    { __typename: "DeliveryStarted" },
    { __typename: "Delivered" },
    { __typename: "RunFinished", status: "SUCCEEDED" },
  ]);
});

test("a pipeline that has never run is empty, and what doesn't exist is null", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id" });
  const server = await shared.serve([pipeline]);
  const none = { nodes: [] };
  expect(
    await server.data(`{ other: pipeline(name: "a\\u0000") { name } run(id: "7") { id } pipeline(name: "${pipeline.name}") {
      keyColumns storageBytes snapshot { number } rowHistory(key: 1) { nodes { id } } rowEvents { nodes { id } } } }`),
  ).toEqual({
    other: null,
    run: null,
    pipeline: { keyColumns: ["id"], storageBytes: 0, snapshot: null, rowHistory: none, rowEvents: none },
  });
});

test("a key of the wrong shape is refused with the right one", async () => {
  const { server, pipeline } = await threeDays({ key: ["id", "name"] });
  const { errors } = await server.ask(`{ pipeline(name: "${pipeline.name}") { rowHistory(key: 1) { nodes { id } } } }`);
  expect(errors).toMatchObject([
    { message: 'Give the key as {"id":"…","name":"…"}.', extensions: { code: "BAD_KEY" } },
  ]);
});
