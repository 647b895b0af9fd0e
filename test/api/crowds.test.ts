import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { beforeAll, expect, test } from "vitest";
import { WebSocket } from "ws";
import { createPipeline } from "../support/pipeline.js";
import { eventually, rowsOf, servedProject, subscribed } from "./helpers.js";

const shared = servedProject();
const EVENTS = "subscription { pipelineEvents { at } }";
let pipeline;
let csv;

beforeAll(async () => {
  pipeline = await createPipeline(shared.project, { key: "id", staging: { chunkSize: 1 } });
  // More than the buffers between server and client hold.
  await pipeline.sync(rowsOf(25, () => ({ name: "x".repeat(800_000) })));
  csv = `/pipelines/${pipeline.name}/snapshots/1.csv`;
});

const unread = async (server) => (await once(request(server.url + csv).end(), "response"))[0];
const exportStatus = (server, status) =>
  eventually(async () => expect((await server.get(csv, { method: "HEAD" })).status).toBe(status));

test("WebSockets and event streams share a limit, which a stranger takes nothing of and queries ignore", async () => {
  const tokens = [{ name: "reader", role: "reader", token: "reader-token" }];
  const server = await shared.serve([pipeline], { tokens, limits: { openConnections: 2 } });
  const client = server.as("reader-token");
  await once(new WebSocket(`${server.url.replace("http", "ws")}/graphql`, "graphql-transport-ws"), "open");
  const socket = client.socket();
  socket.iterate({ query: EVENTS });
  socket.iterate({ query: EVENTS });
  const stream = new AbortController();
  // Any type that a client accepts may make a subscription a stream.
  client.post(EVENTS, {}, { headers: { accept: "*/*" }, signal: stream.signal }).catch(() => {});
  await subscribed(server, 3);

  const message = "The server is at its limit of 2 open connections. Close some, or try again later.";
  await expect(client.overWebSocket(EVENTS).next()).rejects.toMatchObject({ code: 1013, reason: message });
  expect((await client.overEventStream(EVENTS).next()).value.errors).toMatchObject([
    { message, extensions: { code: "TOO_MANY_CONNECTIONS" } },
  ]);
  expect(await client.code("{ pipelines { name } }")).toBeUndefined();

  stream.abort();
  await socket.dispose();
  await subscribed(server, 0);
  client.overWebSocket(EVENTS);
  client.overEventStream(EVENTS);
  await subscribed(server, 2);
  expect(server.log).toEqual([]);
});

test("exports past the limit are refused until one ends", async () => {
  const server = await shared.serve([pipeline], { limits: { exports: 2 } });
  const [first] = [await unread(server), await unread(server)];
  const refused = await server.get(csv);
  expect([refused.status, (await refused.json()).errors]).toMatchObject([
    503,
    [{ message: expect.stringContaining("limit of 2 exports"), extensions: { code: "TOO_MANY_EXPORTS" } }],
  ]);
  first.destroy();
  await exportStatus(server, 200);
});

test("an export that waits behind another on a connection gives up its place when that closes", async () => {
  const server = await shared.serve([pipeline], { limits: { exports: 2 } });
  const socket = connect(Number(new URL(server.url).port), "127.0.0.1");
  socket.write(`GET ${csv} HTTP/1.1\r\nHost: localhost\r\n\r\n`.repeat(2));
  await once(socket, "readable");
  await exportStatus(server, 503);
  socket.destroy();
  await exportStatus(server, 200);
  expect((await unread(server)).statusCode).toBe(200);
  await exportStatus(server, 200);
});

test("an export whose client takes nothing is cut, and makes room", async () => {
  const server = await shared.serve([pipeline], { limits: { exports: 1, stalledExportMilliseconds: 1000 } });
  const stalled = await unread(server);
  await exportStatus(server, 200);
  await expect(stalled.toArray()).rejects.toThrow("aborted");
});

test("the list of pipelines costs by how many the token may see", async () => {
  const others = [];
  for (let count = 0; count < 11; count++) others.push(await createPipeline(shared.project));
  const tokens = [
    { name: "all", role: "reader", token: "all-token" },
    { name: "one", role: "reader", token: "one-token", pipelines: [pipeline.name] },
  ];
  const server = await shared.serve([pipeline, ...others], { tokens, limits: { cost: 1 } });
  const refusal = async (token) => (await server.as(token).ask("{ pipelines { name } }")).errors[0].message;
  expect(await refusal("all-token")).toMatch(/^The query costs 24,/);
  expect(await refusal("one-token")).toMatch(/^The query costs 2,/);
});
