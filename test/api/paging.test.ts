import { channel } from "node:diagnostics_channel";
import { beforeAll, expect, test } from "vitest";
import { applyRetention } from "../../src/runs/index.js";
import { createPipeline } from "../support/pipeline.js";
import { allPages, rowsOf, servedProject } from "./helpers.js";

const shared = servedProject();
let small;

beforeAll(async () => {
  const settings = { key: "id", to: "json", gate: { mode: "off" }, staging: { chunkSize: 3 } };
  small = await createPipeline(shared.project, settings);
  for (const day of [1, 2, 3]) await small.sync(rowsOf(11, () => ({ day })));
});

const LISTS = [
  ["snapshots", "snapshots(PAGE) BODY", "number", 3],
  ["runs", "runs(PAGE) BODY", "id", 3],
  ["decisions", "decisions(PAGE) BODY", "cursor", 3],
  ["events", "events(PAGE) BODY", "cursor", 29],
  ["row events", "rowEvents(PAGE) BODY", "id", 33],
  ["a row's history", "rowHistory(key: 4, PAGE) BODY", "id", 3],
  ["chunks", "snapshot { chunks(PAGE) BODY }", "number", 4],
  ["rows", "snapshot { rows(PAGE) BODY }", "key", 11],
  ["rows by prefix", 'snapshot { rows(keyPrefix: "1", PAGE) BODY }', "key", 3],
  ["a chunk's rows", "snapshot { chunk(number: 2) { rows(PAGE) BODY } }", "key", 3],
  ["a diff", "snapshot { diff { changes(PAGE) BODY } }", "key", 11],
  ["a comparison", "compare(from: 3, to: 1) { changes(PAGE) BODY }", "key", 11],
  ["a plan", "lastRun { plan(PAGE) BODY }", "change { key }", 11],
];

const connectionIn = (data) => (data.pageInfo ? data : connectionIn(Object.values(data)[0]));

function queryOf(list, field, first) {
  const body = `{ nodes { ${field} } edges { cursor node { ${field} } } pageInfo { hasNextPage startCursor endCursor } }`;
  const selection = list.replace("PAGE", `first: ${first}, after: $after`).replace("BODY", body);
  return `query ($after: String) { pipeline(name: "${small.name}") { ${selection} } }`;
}

test("every list pages without a gap or a repeat, from any edge", async () => {
  const server = await shared.serve([small]);
  for (const [name, list, field, count] of LISTS) {
    const { nodes, edges, pageInfo } = connectionIn(await server.data(queryOf(list, field, 100)));
    expect(nodes, name).toHaveLength(count);
    expect(
      edges.map(({ node }) => node),
      name,
    ).toEqual(nodes);
    expect(pageInfo, name).toEqual({
      hasNextPage: false,
      startCursor: edges[0].cursor,
      endCursor: edges.at(-1).cursor,
    });
    expect(await allPages(server, queryOf(list, field, 2), connectionIn), name).toEqual({
      nodes,
      pages: Math.ceil(count / 2),
    });
    const rest = await server.data(queryOf(list, field, 100), { after: edges[0].cursor });
    expect(connectionIn(rest).nodes, name).toEqual(nodes.slice(1));
  }
});

test("every list refuses a made-up cursor, another list's, and a page size out of range", async () => {
  const server = await shared.serve([small]);
  const cursorOf = async ([, list, field]) =>
    connectionIn(await server.data(queryOf(list, field, 1))).pageInfo.endCursor;
  const [ofSnapshots, ofRuns] = [await cursorOf(LISTS[0]), await cursorOf(LISTS[1])];
  for (const entry of LISTS) {
    const [name, list, field] = entry;
    const [own, ...place] = JSON.parse(Buffer.from(await cursorOf(entry), "base64url").toString());
    const edited = (part) => Buffer.from(JSON.stringify([own, part, ...place.slice(1)])).toString("base64url");
    for (const after of ["", "nonsense", name === "snapshots" ? ofRuns : ofSnapshots, edited(1e300), edited("\0")]) {
      expect(await server.code(queryOf(list, field, 2), { after }), `${name} after ${after}`).toBe("BAD_CURSOR");
    }
    for (const first of [-1, name === "a chunk's rows" ? 5001 : 1001]) {
      expect(await server.code(queryOf(list, field, first)), name).toBe("BAD_PAGE_SIZE");
    }
  }
});

const poller =
  (server, { name }, list, fields) =>
  async (filter, after) => {
    const query = `query ($after: String) { pipeline(name: "${name}") {
    ${list}(${filter} after: $after) { nodes { ${fields} } pageInfo { endCursor } } } }`;
    const { data, errors } = await server.ask(query, { after });
    const page = data.pipeline?.[list];
    return { nodes: page?.nodes, cursor: page?.pageInfo.endCursor, code: errors?.[0].extensions.code };
  };

test("an empty poll gives a cursor that later finds exactly what is new", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id" });
  const server = await shared.serve([pipeline]);
  const changes = poller(server, pipeline, "rowEvents", "change { key }");
  const events = poller(server, pipeline, "events", "__typename");
  const [noChanges, noEvents] = [await changes(""), await events("")];
  expect([noChanges.nodes, noEvents.nodes]).toEqual([[], [{ __typename: "PipelineCreated" }]]);
  await pipeline.sync(rowsOf(1));
  expect((await changes("", noChanges.cursor)).nodes).toEqual([{ change: { key: { id: 1 } } }]);
  const first = await events("", noEvents.cursor);
  expect(first.nodes[0]).toEqual({ __typename: "RunQueued" });
  expect(await events("", first.cursor)).toEqual({ nodes: [], cursor: first.cursor });
  const [fromNow, unread] = [await changes("afterSnapshot: 1"), await changes("first: 0")];
  await pipeline.sync(rowsOf(2));
  expect((await changes("", fromNow.cursor)).nodes).toEqual([{ change: { key: { id: 2 } } }]);
  expect((await changes("", unread.cursor)).nodes).toHaveLength(2);
  expect((await changes('until: "2001-01-01"')).nodes).toEqual([]);
  expect((await changes('since: "2001-01-01", kinds: [ADD], column: "name"')).nodes).toHaveLength(2);
});

test("a cursor expires when changes after it are pruned, and what is left can still be paged", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id", staging: { retention: 1, historyDays: 1 } });
  for (const day of [1, 2, 3]) await pipeline.sync(rowsOf(3, (id) => ({ day: id === 3 ? day : 0 })));
  const server = await shared.serve([pipeline]);
  const changes = poller(server, pipeline, "rowEvents", "change { key beforePruned }");
  const [behind, caughtUp] = [await changes("first: 1"), await changes("")];
  await applyRetention(shared.project.store, await pipeline.id(), new Date(Date.now() + 3 * 86_400_000));
  expect((await changes("", behind.cursor)).code).toBe("CURSOR_EXPIRED");
  expect(await changes("", caughtUp.cursor)).toMatchObject({ nodes: [], code: undefined });
  const rest = await changes("", (await changes("first: 1")).cursor);
  expect(rest.nodes.map(({ change }) => change.key.id)).toContain(2);
  expect(rest.nodes.at(-1).change.key).toEqual({ id: 3 });
});

test("a page of 1,000 costs a handful of statements, and a full chunk passes", async () => {
  const pipeline = await createPipeline(shared.project, { key: "id", to: "json", gate: { mode: "off" } });
  await pipeline.sync(rowsOf(5000, () => ({ day: 0 })));
  for (const day of [1, 2, 3, 4]) await pipeline.sync(rowsOf(5000, (id) => ({ day: id <= day * 250 ? 1 : 0 })));
  const server = await shared.serve([pipeline]);
  const change = "kind key before after hashAfter fields { column before after }";
  const run = "id status pipeline { name } snapshot { number } decisions { verdict }";
  const pages = [
    [
      `rowEvents(afterSnapshot: 1, first: 1000) { nodes { at change { ${change} } run { ${run} }
      outcome { state deliveredAt decision { verdict decidedBy run { id } } } } pageInfo { hasNextPage } }`,
      1000,
      12,
    ],
    [`compare(from: 1, to: 5) { changes(first: 1000) { nodes { ${change} } pageInfo { hasNextPage } } }`, 1000, 7],
    [
      "snapshot { chunk(number: 1) { rows(first: 5000) { nodes { key hash canonical data } pageInfo { hasNextPage } } } }",
      5000,
      8,
    ],
  ];
  for (const [selection, count, most] of pages) {
    const statements = [];
    // The server's own look for new events goes on beside the query, as may any run's for its cancellation.
    const record = ({ query }) => /where position > |^select cancelled_by/.test(query) || statements.push(query);
    channel("tracing:postgres:query:asyncEnd").subscribe(record);
    const data = await server.data(`{ pipeline(name: "${pipeline.name}") { ${selection} } }`);
    channel("tracing:postgres:query:asyncEnd").unsubscribe(record);
    expect(connectionIn(data).nodes).toHaveLength(count);
    expect(statements.length, statements.join("\n")).toBeLessThanOrEqual(most);
    expect(statements.length).toBeGreaterThan(2);
  }
});
