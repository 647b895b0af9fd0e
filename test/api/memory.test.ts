import { spawn } from "node:child_process";
import { once } from "node:events";
import { createClient } from "graphql-ws";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { WebSocket } from "ws";
import { createQueue } from "../../src/api/queue.js";
import { createPipeline } from "../support/pipeline.js";
import { eventually, rowsOf, servedProject, subscribed, take } from "./helpers.js";

const MB = 1024 * 1024;
const shared = servedProject();
let tall;
let wide;

const times = (count, text) => Array.from({ length: count }, (_, n) => text(n)).join(" ");
const on = ({ name }, fields) => `{ pipeline(name: "${name}") { ${fields} } }`;
const page = (first) => `rowEvents(first: ${first}) { nodes { change { after } } }`;
const pin = (label) => `pinSnapshot(pipeline: "${tall.name}", snapshot: 1, label: "${label}")`;
const codeOf = ({ errors }) => errors?.[0].extensions.code;

beforeAll(async () => {
  tall = await createPipeline(shared.project, { key: "id" });
  for (const round of [1, 2, 3]) await tall.sync(rowsOf(60, () => ({ round, same: "x".repeat(30_000) })));
  wide = await createPipeline(shared.project, { key: "id", from: "csv" });
  const line = (id, cell) => [id, ...Array.from({ length: 1_000 }, (_, n) => cell(n))].join();
  const lines = rowsOf(1_000).map(({ id }) => line(id, () => (id <= 200 ? "a" : "")));
  await wide.sync(`${[line("id", (n) => `c${n}`), ...lines].join("\n")}\n`);
});

describe("a server with a heap of 96 MB outlives", () => {
  let child;
  let url;
  const ask = async (query) => {
    const headers = { "content-type": "application/json" };
    return (await fetch(url, { method: "POST", headers, body: JSON.stringify({ query }) })).json();
  };

  beforeAll(async () => {
    const { directory, env } = shared.project;
    const settings = JSON.stringify({ directory, limits: { resultBytes: 12 * MB, serverBytes: 24 * MB } });
    const script = `${import.meta.dirname}/small-server.js`;
    child = spawn(process.execPath, ["--max-old-space-size=96", script, settings], { env });
    url = `${String((await once(child.stdout, "data"))[0]).trim()}/graphql`;
  });
  afterAll(() => child.kill("SIGKILL"));

  const scan = 'compare(from: 1, to: 3) { changes(column: "same") { nodes { key } } }';

  test("forty filters that scan much and find nothing, and answers them", async () => {
    const { data } = await ask(
      on(
        tall,
        times(40, (n) => `a${n}: ${scan}`),
      ),
    );
    expect(Object.values(data.pipeline)).toEqual(Array(40).fill({ changes: { nodes: [] } }));
  });

  test("the same as operations of one WebSocket", async () => {
    const socket = createClient({ url: url.replace("http", "ws"), webSocketImpl: WebSocket, retryAttempts: 0 });
    const all = Array.from({ length: 40 }, () => take(socket.iterate({ query: on(tall, scan) }), 1));
    expect(await Promise.all(all)).toEqual(Array(40).fill([{ compare: { changes: { nodes: [] } } }]));
  });

  test.each([
    [
      "aliased pages",
      () =>
        on(
          tall,
          times(100, (n) => `a${n}: ${page(1000)}`),
        ),
    ],
    [
      "aliased rows",
      () => on(tall, `snapshots(first: 3) { nodes { ${times(99, (n) => `a${n}: rows { nodes { key } }`)} } }`),
    ],
    [
      "a cycle through fragments",
      () =>
        `${on(tall, "rowEvents(first: 100) { nodes { run { pipeline { ...f } } } }")} fragment f on Pipeline { ${page(60)} }`,
    ],
    ["every field of wide rows", () => on(wide, "rowEvents(first: 200) { nodes { change { fields { after } } } }")],
    [
      "wide rows of NULLs",
      () => on(wide, `snapshot { ${times(30, (n) => `a${n}: rows(first: 1000) { nodes { key } }`)} }`),
    ],
    [
      "long aliases of what has no resolver",
      () => {
        const names = times(99, (n) => `${"a".repeat(190)}${n}: __typename`);
        return on(wide, `rowEvents(first: 20) { nodes { change { fields { ${names} } } } }`);
      },
    ],
  ])("%s, and refuses them with one error", async (_shape, query) => {
    expect(await ask(query())).toMatchObject({ data: null, errors: [{ extensions: { code: "RESULT_TOO_LARGE" } }] });
  });

  test("many mutations with large payloads, and tells that each was done", async () => {
    const each = (n) => `m${n}: ${pin(n)} { pipeline { ${page(60)} } userErrors { code } }`;
    const result = await ask(`mutation { ${times(20, each)} }`);
    expect(codeOf(result)).toBe("RESULT_TOO_LARGE");
    expect(result.data.m0.pipeline.rowEvents.nodes).toHaveLength(60);
    expect(result.data.m19).toEqual({ pipeline: null, userErrors: [] });
    expect((await ask(on(tall, "snapshot(number: 1) { label }"))).data).toEqual({
      pipeline: { snapshot: { label: "19" } },
    });
  });
});

test("each event of a subscription has the whole allowance", async () => {
  const server = await shared.serve([tall], { limits: { resultBytes: 5 * MB, serverBytes: 5 * MB } });
  const results = server.overWebSocket(`subscription { pipelineEvents { pipeline { ${page(60)} } } }`);
  await subscribed(server, 1);
  for (const label of ["a", "b", "c"]) await server.data(`mutation { ${pin(label)} { __typename } }`);
  expect(await take(results, 3)).toHaveLength(3);
});

test("what other operations hold refuses a large result until they end, and never a small one", async () => {
  const server = await shared.serve([tall], { limits: { serverBytes: 8 * MB } });
  const socket = server.socket();
  const hold = () =>
    socket.iterate({ query: "subscription { pipelineEvents { at } }", variables: { a: "x".repeat(MB) } });
  const held = [hold(), hold(), hold()];
  await subscribed(server, 3);
  await expect(hold().next()).resolves.toMatchObject({ value: { errors: [{ extensions: { code: "SERVER_BUSY" } }] } });
  expect(await server.code(on(tall, page(60)))).toBe("SERVER_BUSY");
  expect(await server.code(on(tall, page(10)))).toBeUndefined();
  for (const results of held) await results.return();
  await subscribed(server, 0);
  for (const _again of [1, 2, 3])
    await eventually(async () => expect(await server.code(on(tall, page(60)))).toBeUndefined());
});

test("a batch of operations in one body is refused", async () => {
  const server = await shared.serve([tall]);
  const response = await server.post("", {}, { body: JSON.stringify([{ query: "{ __typename }" }]) });
  expect(response.status).toBe(400);
});

test("a read that gives up its place in the queue leaves it to the next", async () => {
  const queue = createQueue(1);
  const [staying, leaving] = [new AbortController(), new AbortController()];
  let finish;
  const first = queue(
    staying.signal,
    () =>
      new Promise((resolve) => {
        finish = resolve;
      }),
  );
  const second = queue(leaving.signal, async () => "second");
  const third = queue(staying.signal, async () => "third");
  leaving.abort(new Error("left"));
  await expect(second).rejects.toThrow("left");
  finish("first");
  expect([await first, await third]).toEqual(["first", "third"]);
});
