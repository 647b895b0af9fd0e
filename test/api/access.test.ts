import { once } from "node:events";
import { request } from "node:http";
import { afterAll, beforeAll, expect, test } from "vitest";
import { WebSocket } from "ws";
import { ROLES } from "../../src/config/index.js";
import { createPipeline } from "../support/pipeline.js";
import { createServer } from "../support/server.js";
import { configWith } from "../worker/support.js";
import { rowsOf, servedProject, subscribed, take } from "./helpers.js";

const shared = servedProject();
const tokenOf = (name) => `${name}-s3cret-t0ken`;
const READERS = ["reader", "operator", "approver", "admin"];
const PRIVATE = "Private";
let main;
let other;
let held;
let server;

beforeAll(async () => {
  const rules = [{ name: "names", action: "hold", kinds: ["UPDATE"] }];
  main = await createPipeline(shared.project, { key: "id", to: "json", gate: { rules } });
  other = await createPipeline(shared.project, { key: "id" });
  const rows = (name) => [1, 2].map((n) => ({ id: `${PRIVATE}${n}`, name: `${PRIVATE} ${name}` }));
  await main.sync(rows("ash"));
  await main.sync([...rows("ash"), ...rows("elm")]);
  held = await main.sync(rows("elm"));
  await main.reject(held, { only: { keys: [`${PRIVATE}1`] }, comment: `${PRIVATE}1 is wrong` });
  await other.sync(rowsOf(1));
  const outsider = { name: "outsider", role: "admin", pipelines: [other.name] };
  const grants = [...ROLES.map((role) => ({ name: role, role })), outsider];
  const tokens = grants.map((each) => ({ ...each, token: tokenOf(each.name) }));
  server = await createServer(shared.project, configWith(shared.project, [main, other], { tokens }));
});
afterAll(() => server.close());

test("each role may verify", async () => {
  const query = `mutation { verify(pipeline: "${main.name}") { intact } }`;
  for (const role of ROLES) expect(await server.as(tokenOf(role)).data(query)).toEqual({ verify: { intact: true } });
});

test("a token's scope hides other pipelines from lists, metrics, advice and live events", async () => {
  const [outsider, admin] = [server.as(tokenOf("outsider")), server.as(tokenOf("admin"))];
  expect(
    await outsider.data(`{ pipelines { name } pipeline(name: "${main.name}") { name } run(id: "${held.run}") { id } }`),
  ).toEqual({
    pipelines: [{ name: other.name }],
    pipeline: null,
    run: null,
  });
  const metrics = await (await outsider.get("/metrics")).text();
  expect([...new Set(metrics.match(/pipeline="\w+"/g))]).toEqual([`pipeline="${other.name}"`]);
  expect(await (await outsider.get(`/pipelines/${main.name}x/snapshots/1.csv`)).text()).not.toContain(
    `${main.name}\\"`,
  );
  const events = outsider.overWebSocket("subscription { pipelineEvents { pipeline { name } } }");
  await subscribed(server, 1);
  for (const { name } of [main, other])
    await admin.data(`mutation { setSchedulePaused(pipeline: "${name}", paused: true) { userErrors { code } } }`);
  expect(await take(events, 1)).toEqual([{ pipeline: { name: other.name } }]);
});

test("what is asked of all pipelines at once has only those of the token, and no rows for a monitor", async () => {
  const [outsider, reader, monitor] = ["outsider", "reader", "monitor"].map((name) => server.as(tokenOf(name)));
  const namesIn = async (client, list) =>
    new Set(
      (await client.data(`{ list: ${list} { nodes { pipeline { name } } } }`)).list.nodes.map(
        (node) => node.pipeline.name,
      ),
    );
  expect(await namesIn(reader, "rowEvents")).toEqual(new Set([main.name, other.name]));
  expect(await namesIn(outsider, "rowEvents")).toEqual(new Set([other.name]));
  expect(await namesIn(monitor, "decisions")).toEqual(new Set([main.name]));
  expect(await namesIn(outsider, "decisions")).toEqual(new Set());
  expect(await monitor.code("{ rowEvents { nodes { id } } }")).toBe("FORBIDDEN");
  for (const list of ["rowEvents", "decisions"]) {
    const { errors } = await outsider.ask(`{ ${list}(pipelines: ["${main.name}"]) { __typename } }`);
    expect(errors[0].extensions.code).toBe("PIPELINE_NOT_FOUND");
  }
  const { pipeline } = await reader.data(
    `{ pipeline(name: "${main.name}") { deliveredChanges(first: 0) { pageInfo { endCursor } } } }`,
  );
  const feed = `subscription { deliveredChanges(after: "${pipeline.deliveredChanges.pageInfo.endCursor}") { pipeline { name } } }`;
  expect(await take(reader.overWebSocket(feed), 1)).toEqual([{ pipeline: { name: main.name } }]);
  expect(await take(outsider.overWebSocket(feed), 1)).toEqual([{ pipeline: { name: other.name } }]);
});

test("a monitor sees status and counts, and never a key or a value", async () => {
  const ask = (role, fields) => server.as(tokenOf(role)).ask(`{ pipeline(name: "${main.name}") { ${fields} } }`);
  const rows = "{ nodes { key data } }";
  for (const fields of [
    `snapshot { rows ${rows} }`,
    `snapshot { rows(keyPrefix: "P") ${rows} }`,
    `snapshot { row(key: "${PRIVATE}1") { key } }`,
    `snapshot { chunk(number: 1) { rows ${rows} } }`,
    "snapshot { diff { changes { nodes { key } } } }",
    `rowHistory(key: "${PRIVATE}1") { nodes { change { key } } }`,
    "rowEvents { nodes { change { key } } }",
    `rowHistory(key: "${PRIVATE}1") { nodes { decisions { comment } restores { change { key } } } }`,
    `rowEvents(whereAfter: {column: "name", contains: "elm"}) { nodes { change { key } } }`,
    `snapshot { row(key: "${PRIVATE}1") { blame { event { change { key } } delivery { change { key } } } } }`,
    ...["SOURCE", "DESTINATION"].flatMap((side) => [
      `state(side: ${side}) { rows ${rows} }`,
      `state(side: ${side}) { rows(where: {column: "name", isNull: false}) ${rows} }`,
      `state(at: 1, side: ${side}) { row(key: "${PRIVATE}1") { blame { event { change { key } } } } }`,
    ]),
    'state(at: 1) { compare(to: 2) { changes(whereAfter: {column: "name", contains: "elm"}) { nodes { key newNames } } } }',
    "deliveredChanges { nodes { change { key } } }",
    `deliveredChanges(key: "${PRIVATE}1") { nodes { change { key } } }`,
    "decisions { nodes { changes { nodes { key } } } }",
    "events { nodes { ... on GateDecided { decision { changes { nodes { key } } } } } }",
    "heldRun { plan { nodes { change { key } } } }",
    "runs { nodes { diffDocuments { document } } }",
  ]) {
    for (const role of READERS) expect(JSON.stringify(await ask(role, fields)), fields).toContain(PRIVATE);
    const refused = await ask("monitor", fields);
    expect(refused.errors[0].extensions.code, fields).toBe("FORBIDDEN");
    expect(JSON.stringify(refused)).not.toContain(PRIVATE);
  }
  for (const fields of [
    "runs { nodes { error } }",
    "decisions { nodes { id changesNoLongerKept comment reasons selection { keyCount } } }",
    "events { nodes { ... on RunFinished { error } } }",
  ]) {
    expect(JSON.stringify(await ask("reader", fields)), fields).toContain(PRIVATE);
    expect(JSON.stringify(await ask("monitor", fields)), fields).not.toMatch(/Private|"errors"/);
  }
  const counts = "status { held withheld } heldRun { planSummary { held } } snapshot { diff { stats { updates } } }";
  expect((await ask("monitor", counts)).data.pipeline).toEqual({
    status: { held: 1, withheld: 1 },
    heldRun: { planSummary: { held: 1 } },
    snapshot: { diff: { stats: { updates: 2 } } },
  });
});

test("a monitor may count a past table, and can't test a value or a label through it", async () => {
  const on = (fields) => `{ pipeline(name: "${main.name}") { ${fields} } }`;
  const [monitor, reader] = ["monitor", "reader"].map((role) => server.as(tokenOf(role)));
  const shown = await monitor.data(
    on(`state(at: 1) { rowCount columns { name } csvUrl compare(to: 2) { stats { updates } csvUrl } }
      there: state(side: DESTINATION) { rowCount } changedSnapshots { nodes { number retained keyColumns } }
      runs { nodes { backfilled takenAlong warnings revertedRun { id } columnChanges { column renamedFrom } } }`),
  );
  expect(shown.pipeline).toMatchObject({
    state: { rowCount: 2, compare: { stats: { updates: 2 } } },
    there: { rowCount: 2 },
  });
  expect(JSON.stringify(shown)).not.toContain(PRIVATE);
  for (const fields of [
    `state { rowCount(where: {column: "id", eq: "${PRIVATE}1"}) }`,
    `state(side: DESTINATION) { rowCount(where: {column: "id", eq: "${PRIVATE}1"}) }`,
    'state(at: "a guess") { rowCount }',
    'state { compare(to: "a guess") { stats { updates } } }',
    `rowHistory(key: "${PRIVATE}1", related: true) { pageInfo { hasNextPage } }`,
    `deliveredChanges(key: "${PRIVATE}1", first: 0) { pageInfo { hasNextPage } }`,
  ]) {
    expect(await monitor.code(on(fields)), fields).toBe("FORBIDDEN");
    expect(await reader.code(on(fields)), fields).not.toBe("FORBIDDEN");
  }
});

test("the viewer says who is asking and what they may do", async () => {
  const query = "{ viewer { name role permissions tokensInUse } }";
  expect((await server.as(tokenOf("approver")).data(query)).viewer).toEqual({
    name: "approver",
    role: "approver",
    permissions: ["READ_ROWS", "DECIDE"],
    tokensInUse: true,
  });
  expect((await (await shared.serve([main])).data(query)).viewer).toMatchObject({
    name: "local",
    role: "admin",
    tokensInUse: false,
  });
});

/** fetch doesn't let its caller choose the Host header. */
async function statusWith(server, headers) {
  const [response] = await once(request(`${server.url}/graphql?query={__typename}`, { headers }).end(), "response");
  return response.resume().statusCode;
}

function upgradeWith(server, headers) {
  const socket = new WebSocket(`${server.url.replace("http", "ws")}/graphql`, "graphql-transport-ws", { headers });
  return new Promise((resolve) => {
    socket.on("open", () => resolve(200)).on("error", (error) => resolve(Number(error.message.slice(-3))));
  }).finally(() => socket.terminate());
}

test("without tokens, only this machine's names and the server's own pages are answered", async () => {
  const open = await shared.serve([main]);
  for (const [headers, status] of [
    [{}, 200],
    [{ origin: open.url }, 200],
    [{ host: "localhost:8080", origin: "http://localhost:8080" }, 200],
    [{ host: "[::1]:4000" }, 200],
    [{ host: "site.example" }, 403],
    [{ host: "127.0.0.1.site.example", origin: "http://127.0.0.1.site.example" }, 403],
    [{ origin: "http://site.example" }, 403],
    [{ origin: "http://127.0.0.1:1" }, 403],
    [{ origin: "null" }, 403],
  ]) {
    expect([await statusWith(open, headers), await upgradeWith(open, headers)], JSON.stringify(headers)).toEqual([
      status,
      status,
    ]);
  }
  expect(await statusWith(server, { host: "rowtrail.example", authorization: `Bearer ${tokenOf("reader")}` })).toBe(
    200,
  );
});

test("neither a form nor a link can make a mutation", async () => {
  const server = await shared.serve([main]);
  const query = `mutation { setRetention(pipeline: "${main.name}", snapshots: 7) { userErrors { code } } }`;
  const form = new FormData();
  form.set("operations", JSON.stringify({ query }));
  for (const body of [new URLSearchParams({ query }), form, JSON.stringify({ query })]) {
    expect((await server.get("/graphql", { method: "POST", body })).status).toBe(415);
  }
  expect((await server.get(`/graphql?${new URLSearchParams({ query })}`)).status).toBe(405);
  expect(
    (await server.data(`{ pipeline(name: "${main.name}") { retention { snapshots } } }`)).pipeline.retention.snapshots,
  ).toBe(10);
});

test("without tokens the server refuses to listen beyond this machine", async () => {
  // The port is out of range, so that nothing could listen even if the refusal were missing.
  await expect(shared.serve([main], { host: "0.0.0.0", port: -1 })).rejects.toMatchObject({
    code: "BAD_CONFIG",
    message: expect.stringContaining("api.tokens"),
  });
});
