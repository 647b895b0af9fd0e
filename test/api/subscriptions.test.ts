import { execFile } from "node:child_process";
import { channel } from "node:diagnostics_channel";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { historyEvent } from "../../src/history/index.js";
import { attemptNextRun, syncNow } from "../../src/runs/index.js";
import { append } from "../../src/store/index.js";
import { createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { eventually, rowsOf, servedProject, subscribed, take } from "./helpers.js";

const shared = servedProject();

const PINS = `subscription ($after: String, $pipeline: String) {
  pipelineEvents(after: $after, pipeline: $pipeline) { cursor pipeline { name } ... on SnapshotPinned { label } } }`;
const pin = (pipelineId, label) => historyEvent("SnapshotPinned", { pipelineId }, { number: 1, label, by: "test" });
const labelsOf = (events) => events.map(({ label }) => label);
const numbered = (from, count) => Array.from({ length: count }, (_, index) => String(from + index));

async function appendPins(pipeline, labels) {
  const id = await pipeline.id();
  await shared.project.store.sql.begin((tx) =>
    append(
      tx,
      labels.map((label) => pin(id, label)),
    ),
  );
}

async function twoPipelines(options) {
  const [a, b] = [await createPipeline(shared.project), await createPipeline(shared.project)];
  return { a, b, server: await shared.serve([a, b], options) };
}

describe.each(["overWebSocket", "overEventStream"])("%s", (transport) => {
  test("decisions arrive as they are made, and a client that was away gets each missed one once", async () => {
    const pipeline = await createPipeline(shared.project, { key: "id", to: "json", gate: { mode: "manual" } });
    const server = await shared.serve([pipeline]);
    const query = `subscription ($after: String) { gateDecisions(pipeline: "${pipeline.name}", after: $after) {
      cursor verdict decidedBy run { status } } }`;
    const live = server[transport](query);
    await subscribed(server, 1);
    const report = await pipeline.sync(rowsOf(2));
    const [held] = await take(live, 1);
    expect(held).toMatchObject({ verdict: "HELD", decidedBy: null });
    await live.return();
    await subscribed(server, 0);
    await pipeline.approve(report, { only: { keys: ["1"] } });
    const again = server[transport](query, { after: held.cursor });
    expect(await take(again, 1)).toMatchObject([
      { verdict: "APPROVED", decidedBy: "reviewer", run: { status: "HELD" } },
    ]);
    await pipeline.reject(report);
    expect(await take(again, 1)).toMatchObject([{ verdict: "REJECTED", run: { status: "REJECTED" } }]);
  });

  test("a run's progress starts with its present state, and completes when it ends", async () => {
    const pipeline = await createPipeline(shared.project, { key: "id", staging: { chunkSize: 2 } });
    pipeline.setSource(rowsOf(5));
    const server = await shared.serve([pipeline]);
    const { id } = (await server.data(`mutation { triggerSync(pipeline: "${pipeline.name}") { run { id } } }`))
      .triggerSync.run;
    const query = `subscription { syncProgress(run: "${id}") { stage rowsRead chunksStaged run { status } } }`;
    const progress = server[transport](query);
    expect(await take(progress, 1)).toEqual([
      { stage: "WAITING", rowsRead: 0, chunksStaged: 0, run: { status: "QUEUED" } },
    ]);
    await attemptNextRun(shared.project.store, pipeline.config);
    const end = {
      data: { syncProgress: { stage: "DONE", rowsRead: 5, chunksStaged: 3, run: { status: "SUCCEEDED" } } },
    };
    for (const results of [progress, server[transport](query)]) {
      const seen = [];
      for await (const result of results) seen.push(result);
      expect(seen.at(-1)).toEqual(end);
      expect(new Set(seen.map((result) => JSON.stringify(result))).size).toBe(seen.length);
    }
  });

  test("a bad cursor, pipeline or run is refused with a code", async () => {
    const { server } = await twoPipelines();
    const fromAnotherStore = Buffer.from('["events",999999]').toString("base64url");
    for (const [field, code] of [
      ['gateDecisions(after: "x") { at }', "BAD_CURSOR"],
      [`pipelineEvents(after: "${fromAnotherStore}") { at }`, "BAD_CURSOR"],
      ['pipelineEvents(pipeline: "none") { at }', "PIPELINE_NOT_FOUND"],
      ['syncProgress(run: "none") { stage }', "RUN_NOT_FOUND"],
    ]) {
      const { value } = await server[transport](`subscription { ${field} }`).next();
      expect(value.errors[0].extensions).toEqual({ code });
    }
  });

  test("a client that stops reading is dropped with a reason, and others go on", async () => {
    const { a, server } = await twoPipelines({ limits: { backlog: 20 } });
    let socket;
    const on = {
      opened: (opened) => {
        socket = opened;
      },
    };
    const aliases = numbered(0, 50).map((n) => `l${n}: label`);
    const query = `subscription { pipelineEvents { ... on SnapshotPinned { ${aliases.join(" ")} } } }`;
    const slow =
      transport === "overWebSocket" ? server.socket({ on }).iterate({ query }) : server.overEventStream(query);
    const quick = server.overWebSocket(PINS);
    await subscribed(server, 2);
    socket?.pause();
    // Enough to fill the buffers of both ends, a few events at a time.
    for (let round = 0; round < 16; round++) {
      await appendPins(a, Array(5).fill("x".repeat(10_000)));
      await take(quick, 5);
    }
    socket?.resume();
    const errors = await (async () => {
      for await (const result of slow) if (result.errors) return result.errors;
    })().catch((thrown) => thrown);
    expect(errors).toMatchObject([
      { message: expect.stringContaining("Subscribe again"), extensions: { code: "SLOW_CLIENT" } },
    ]);
    await subscribed(server, 1);
  });

  test("stopping the server cuts a subscription, so that its client knows to connect again", async () => {
    const { server } = await twoPipelines();
    const next = server[transport](PINS)
      .next()
      .catch((error) => error.code ?? error.message);
    await subscribed(server, 1);
    await server.stop();
    expect(await next).toBe(transport === "overWebSocket" ? 1001 : "terminated");
    await subscribed(server, 0);
  });
});

test("a pipeline's progress shows a run in the middle of its work, and goes on to the next run", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id" });
  const server = await shared.serve([pipeline]);
  const progress = server.overWebSocket(
    `subscription { syncProgress(pipeline: "${pipeline.name}") { stage run { id status } } }`,
  );
  await subscribed(server, 1);
  const statuses = [];
  for (const count of [3000, 1]) {
    pipeline.setSource(rowsOf(count));
    const { id } = await syncNow(shared.project.store, pipeline.config, { triggeredBy: "test", reconcile: false });
    let state;
    do {
      [state] = await take(progress, 1);
      expect(state.run.id).toBe(id);
      statuses.push(`${state.run.status} ${state.stage}`);
    } while (state.stage !== "DONE");
  }
  expect(statuses).toContain("RUNNING STAGING");
  expect(statuses.filter((status) => status === "SUCCEEDED DONE")).toHaveLength(2);
});

test("a sync in another process is followed", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id", to: "json" });
  pipeline.setSource(rowsOf(3));
  const server = await shared.serve([pipeline]);
  const decisions = server.overWebSocket("subscription { gateDecisions { verdict stats { inserts } } }");
  const progress = server.overWebSocket("subscription { syncProgress { stage rowsRead } }");
  await subscribed(server, 2);
  const { configPath, env } = shared.project;
  await promisify(execFile)(process.execPath, [`${process.env.ROWTRAIL_BUILD}/cli/main.js`, "sync", "-c", configPath], {
    env,
  });
  expect(await take(decisions, 1)).toEqual([{ verdict: "APPROVED", stats: { inserts: 3 } }]);
  let state;
  do [state] = await take(progress, 1);
  while (state.stage !== "DONE");
  expect(state.rowsRead).toBe(3);
});

test("a long replay joins the live events without a gap or a repeat", async () => {
  const { a, b, server } = await twoPipelines();
  const { endCursor: after } = (
    await server.data(`{ pipeline(name: "${a.name}") { events { pageInfo { endCursor } } } }`)
  ).pipeline.events.pageInfo;
  await appendPins(a, numbered(0, 700));
  await appendPins(b, ["other"]);
  const events = server.overWebSocket(PINS, { after, pipeline: a.name });
  for (let from = 700; from < 800; from += 5) await appendPins(a, numbered(from, 5));
  expect(labelsOf(await take(events, 800))).toEqual(numbered(0, 800));
});

test("many subscribers share one read of the store", async () => {
  const { a, server } = await twoPipelines();
  const socket = server.socket();
  const all = numbered(0, 50).map(() => socket.iterate({ query: PINS }));
  await subscribed(server, 50);
  const statements = [];
  const record = ({ query }) => statements.push(query);
  channel("tracing:postgres:query:asyncEnd").subscribe(record);
  await appendPins(a, ["one"]);
  const received = await Promise.all(all.map((events) => take(events, 1)));
  channel("tracing:postgres:query:asyncEnd").unsubscribe(record);
  expect(labelsOf(received.flat())).toEqual(Array(50).fill("one"));
  expect(statements.length).toBeGreaterThan(2);
  expect(statements.length).toBeLessThan(12);
});

test.skipIf(!hasPostgres)("an append that stalls is never skipped, whatever commits beside it", async () => {
  const { a, b, server } = await twoPipelines();
  const { sql } = shared.project.store;
  const events = server.overWebSocket(PINS);
  await subscribed(server, 1);
  await appendPins(a, ["first"]);
  const [{ cursor }] = await take(events, 1);
  const id = await a.id();
  const commit = await new Promise((stalled) => {
    sql.begin(async (tx) => {
      await append(tx, [pin(id, "stalled")]);
      await new Promise(stalled);
    });
  });
  const beside = appendPins(b, ["beside"]);
  await eventually(async () =>
    expect(
      await sql`select from pg_stat_activity where datname = current_database() and wait_event = 'advisory'`,
    ).toHaveLength(1),
  );
  const reconnected = server.overWebSocket(PINS, { after: cursor });
  await subscribed(server, 2);
  commit();
  await beside;
  for (const client of [events, reconnected, server.overWebSocket(PINS, { after: cursor })]) {
    expect(labelsOf(await take(client, 2))).toEqual(["stalled", "beside"]);
  }
});

test.skipIf(!hasPostgres)(
  "a large event and a small one both arrive when the listening connection drops between them",
  async () => {
    const { a, server } = await twoPipelines();
    const events = server.overWebSocket(PINS);
    await subscribed(server, 1);
    const large = "x".repeat(20_000);
    await appendPins(a, [large]);
    const dropped = await shared.project.store.sql`
    select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = current_database() and query ilike 'listen %'`;
    expect(dropped).toHaveLength(1);
    await appendPins(a, ["small"]);
    expect(labelsOf(await take(events, 2))).toEqual([large, "small"]);
  },
);

test("an event whose notice is lost still arrives", async () => {
  const { a, server } = await twoPipelines();
  const events = server.overWebSocket(PINS);
  await subscribed(server, 1);
  await shared.project.store.sql`
    insert into rowtrail.events (position, pipeline_id, type, at, data, hash)
    select coalesce(max(position), 0) + 1, ${await a.id()}, 'SnapshotPinned', now(), '{"label":"unannounced"}', '' from rowtrail.events`;
  expect(labelsOf(await take(events, 1))).toEqual(["unannounced"]);
});
