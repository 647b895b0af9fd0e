import { once } from "node:events";
import { beforeAll, expect, test } from "vitest";
import { WebSocket } from "ws";
import { createPipeline } from "../support/pipeline.js";
import { servedProject } from "./helpers.js";

const shared = servedProject();
const [EVEN, ODD, LONG] = ["9007199254740992", "9007199254740993", "0.12345678901234567890123"];
const EXACT = `"data":{"id":"${ODD}","extra":{"share":${LONG}}}`;
let pipeline;

beforeAll(async () => {
  pipeline = await createPipeline(shared.project, { key: "id" });
  await pipeline.sync(`[{"id":${EVEN},"extra":{"share":1}},{"id":${ODD},"extra":{"share":${LONG}}}]`);
});

const rowBy = (key) => `pipeline(name: "${pipeline.name}") { snapshot { row(key: ${key}) { data } } }`;

/** Each transport as text, since JSON.parse would hide what is tested. */
const TRANSPORTS = {
  async POST(server, query, variables, accept = "application/json") {
    const body = `{"query":${JSON.stringify(query)},"variables":${variables}}`;
    return (await server.post(query, {}, { body, headers: { accept } })).text();
  },
  GET: async (server, query, variables) =>
    (await server.get(`/graphql?${new URLSearchParams({ query, variables })}`)).text(),
  "server-sent events": (server, query, variables) => TRANSPORTS.POST(server, query, variables, "text/event-stream"),
  async WebSocket(server, query, variables) {
    const socket = new WebSocket(`${server.url.replace("http", "ws")}/graphql`, "graphql-transport-ws");
    await once(socket, "open");
    socket.send('{"type":"connection_init"}');
    await once(socket, "message");
    socket.send(`{"type":"subscribe","id":"1","payload":{"query":${JSON.stringify(query)},"variables":${variables}}}`);
    const [message] = await once(socket, "message");
    socket.close();
    return String(message);
  },
};

test.each(Object.entries(TRANSPORTS))("keys and values keep every digit over %s", async (_name, send) => {
  const server = await shared.serve([pipeline]);
  for (const key of [ODD, `"${ODD}"`, `{id: ${ODD}}`])
    expect(await send(server, `{ ${rowBy(key)} }`, "{}")).toContain(EXACT);
  for (const key of [ODD, `{"id":${ODD}}`]) {
    expect(await send(server, `query ($key: RowKey!) { ${rowBy("$key")} }`, `{"key":${key}}`)).toContain(EXACT);
  }
  expect(await send(server, `query ($id: RowKey!) { ${rowBy("{id: $id}")} }`, `{"id":${ODD}}`)).toContain(EXACT);
  const misplaced = await send(
    server,
    `query ($n: Int) { pipelines { snapshot(number: $n) { number } } }`,
    `{"n":${ODD}}`,
  );
  expect(misplaced).toContain(`got invalid value ${ODD};`);
});

test("a subscription's events keep every digit", async () => {
  const server = await shared.serve([pipeline]);
  const { id } = (await server.data(`{ pipeline(name: "${pipeline.name}") { lastRun { id } } }`)).pipeline.lastRun;
  const query = `subscription { syncProgress(run: "${id}") { run { snapshot { row(key: ${ODD}) { data } } } } }`;
  expect(await TRANSPORTS["server-sent events"](server, query, "{}")).toContain(EXACT);
  expect(await TRANSPORTS.WebSocket(server, query, "{}")).toContain(EXACT);
});
