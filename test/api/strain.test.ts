import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { beforeAll, expect, test } from "vitest";
import { createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { eventually, rowsOf, servedProject, subscribed, take } from "./helpers.js";

const shared = servedProject();
let pipeline;

beforeAll(async () => {
  pipeline = await createPipeline(shared.project, { key: "id", to: "json" });
  await pipeline.sync(rowsOf(20, () => ({ note: "x".repeat(1000) })));
});

const times = (count, text) => Array.from({ length: count }, (_, n) => text(n)).join(" ");

const blockedReads = (count) =>
  eventually(async () =>
    expect(
      await shared.project.store.sql`
        select from pg_stat_activity where datname = current_database() and wait_event = 'relation'`,
    ).toHaveLength(count),
  );

const whileLocked = (table, work) =>
  shared.project.store.sql.begin(async (tx) => {
    await tx`lock table rowtrail.${tx(table)}`;
    await work();
  });

test.skipIf(!hasPostgres)("a query stops reading when its client goes away, or says that it is done", async () => {
  const server = await shared.serve([pipeline]);
  const query = "{ pipelines { rowEvents { nodes { id } } } }";
  await whileLocked("row_versions", async () => {
    const leaving = new AbortController();
    server.post(query, {}, { signal: leaving.signal }).catch(() => {});
    await blockedReads(1);
    leaving.abort();
    await blockedReads(0);

    const socket = server.socket({ lazy: false, onNonLazyError() {} });
    const sink = { next() {}, error() {}, complete() {} };
    const complete = socket.subscribe({ query }, sink);
    socket.subscribe({ query }, sink);
    await blockedReads(2);
    complete();
    await blockedReads(1);
    await socket.dispose();
    await blockedReads(0);
  });
  expect(await server.code(query)).toBeUndefined();
  expect(server.log).toEqual([]);
});

test.skipIf(!hasPostgres).each(["overWebSocket", "overEventStream"])(
  "a subscription ends rather than go past an event that it can't read: %s",
  async (transport) => {
    const server = await shared.serve([pipeline], { limits: { readMilliseconds: 500 } });
    const query =
      "subscription ($after: String) { pipelineEvents(after: $after) { __typename pipeline { storageBytes } } }";
    const { endCursor: after } = (await server.data("{ pipelines { events(first: 1000) { pageInfo { endCursor } } } }"))
      .pipelines[0].events.pageInfo;
    const results = server[transport](query);
    const first = results.next().catch((errors) => ({ value: { errors } }));
    await subscribed(server, 1);
    const pause = (paused) =>
      server.data(`mutation { setSchedulePaused(pipeline: "${pipeline.name}", paused: ${paused}) { __typename } }`);
    await whileLocked("manifests", async () => {
      await pause(true);
      expect((await first).value.errors).toMatchObject([{ extensions: { code: "TOO_SLOW" } }]);
    });
    await pause(false);
    expect(await results.next().catch(() => ({ done: true }))).toMatchObject({ done: true });
    await subscribed(server, 0);
    expect(await take(server[transport](query, { after }), 2)).toHaveLength(2);
  },
);

test("a value counts towards the result's size each time that it is shown", async () => {
  const server = await shared.serve([pipeline], { limits: { resultBytes: 300_000 } });
  const row = (fields) => `{ pipelines { snapshot { rows { nodes { ${fields} } } } } }`;
  const change = (fields) => `{ pipelines { rowEvents { nodes { change { ${fields} } } } } }`;
  const many = (field) => times(20, (n) => `a${n}: ${field}`);
  expect(await server.code(row("key data canonical hash"))).toBeUndefined();
  expect(await server.code(change("key after canonicalAfter hashAfter fields { column after }"))).toBeUndefined();
  for (const query of [
    ...["data", "canonical", "hash"].map((field) => row(many(field))),
    ...["after", "canonicalAfter", "hashAfter"].map((field) => change(many(field))),
    change(`fields { ${many("after")} }`),
  ]) {
    const { errors } = await server.ask(query);
    expect(errors, query).toMatchObject([{ extensions: { code: "RESULT_TOO_LARGE" } }]);
  }
});

test("a long argument costs for each time that it is read", async () => {
  const server = await shared.serve([pipeline]);
  const only = { keys: Array.from({ length: 20_000 }, (_, n) => n) };
  const query = (first) =>
    `query ($only: ChangeSelection!) { pipeline(name: "${pipeline.name}") {
      runs(first: ${first}) { nodes { plan(only: $only) { nodes { risk } } } } } }`;
  expect(await server.code(query(50), { only })).toBeUndefined();
  expect(await server.code(query(1000), { only })).toBe("QUERY_TOO_COSTLY");
});

test("a client that offers to switch to HTTP/2, as Java's does, is answered in HTTP/1.1", async () => {
  const server = await shared.serve([pipeline]);
  const headers = { connection: "Upgrade, HTTP2-Settings", upgrade: "h2c", "content-type": "application/json" };
  const ask = async (path, method, body) =>
    text((await once(request(server.url + path, { method, headers }).end(body), "response"))[0]);
  expect(await ask("/graphql", "POST", '{"query":"{ __typename }"}')).toBe('{"data":{"__typename":"Query"}}');
  expect(await ask("/health", "GET")).toBe('{"status":"ok"}');
});

test("odd text and numbers in arguments are never an unexpected error", async () => {
  const server = await shared.serve([pipeline]);
  const name = `"${pipeline.name}"`;
  const pin = `mutation ($t: String!) { pinSnapshot(pipeline: ${name}, snapshot: 1, label: $t) { userErrors { code } } }`;
  const reads = `query ($t: String!, $k: RowKey!) { pipeline(name: ${name}) {
    rowEvents(column: $t) { nodes { id } } rowHistory(key: $k, column: $t) { nodes { id } }
    snapshot { row(key: $k) { key } rows(keyPrefix: $t) { nodes { key } } }
    lastRun { planStats(only: {column: $t, rules: [$t], keys: [$k]}) { inserts } plan(only: {column: $t}) { nodes { risk } } } } }`;
  for (const t of ["\0", "\ud800", "", "x".repeat(20_000)])
    for (const query of [pin, reads]) await server.ask(query, { t, k: t });
  for (const n of [2 ** 31 - 1, -(2 ** 31)]) {
    await server.ask(`{ pipelines { snapshot { chunk(number: ${n}) { number } } s: snapshot(number: ${n}) { number }
      rowEvents(afterSnapshot: ${n}) { nodes { id } } retention { wouldPurge(snapshots: ${n}) { number } } } }`);
    await server.ask(`mutation { setRetention(pipeline: ${name}, snapshots: ${n}, historyDays: ${n}) { __typename } }`);
  }
  for (const at of ["0001-01-01", "9999-12-31T23:59:59-23:00"]) {
    await server.ask(`{ pipelines { snapshot(asOf: "${at}") { number } rowEvents(since: "${at}") { nodes { id } } } }`);
  }
  expect(server.log.map(({ err }) => err.message)).toEqual([]);
});
