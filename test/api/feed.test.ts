import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { WebSocket } from "ws";
import { restore } from "../../src/audit/index.js";
import { erase, HOLD_PAY } from "../audit/support.js";
import { createGroup } from "../support/group.js";
import { createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createServer } from "../support/server.js";
import { allPages, eventually, rowsOf, servedProject, subscribed, take } from "./helpers.js";
import { paid, pruneBefore, thisMoment } from "./story-helpers.js";

const shared = servedProject();

const NODE = "cursor pipeline { name } change { kind key after } restore run { id } decision { decidedBy }";
const listOf = (p, args = "") => `query ($after: String) { pipeline(name: "${p.name}") {
  deliveredChanges(after: $after ${args}) { nodes { ${NODE} } pageInfo { hasNextPage endCursor } } } }`;
const page = async (server, p, args, after) =>
  (await server.data(listOf(p, args), { after })).pipeline.deliveredChanges;
const all = async (server, p, args) =>
  (await allPages(server, listOf(p, args), ({ pipeline }) => pipeline.deliveredChanges)).nodes;
const FEED = `subscription ($pipelines: [String!], $after: String) { deliveredChanges(pipelines: $pipelines, after: $after) { ${NODE} } }`;
const brief = (nodes) => nodes.map(({ change: { kind, key, after } }) => `${kind} ${key.id} ${after?.pay ?? "-"}`);

test("each change is listed once as it arrived: late approvals later, rejections never, and restores too", async () => {
  const p = await createPipeline(shared.project, { key: "id", to: "json", gate: HOLD_PAY });
  const server = await shared.serve([p]);
  const start = (await page(server, p)).pageInfo.endCursor;
  await p.sync(paid(1, 1, 1));
  const held = await p.sync(paid(2, 2, 1, 1));
  await p.reject(held, { only: { keys: ["2"] } });
  await p.approve(await p.sync(paid(2, 2, null, 1)));
  const restoring = await restore(shared.project.store, p.config, { snapshot: 1, keys: ["1"], by: "test" });
  await p.approve({ run: restoring.id });
  const nodes = await all(server, p);
  expect(brief(nodes)).toEqual(["ADD 1 1", "ADD 2 1", "ADD 3 1", "ADD 4 1", "DELETE 3 -", "UPDATE 1 2", "UPDATE 1 1"]);
  expect(nodes.slice(-3).map((node) => [node.restore, node.decision.decidedBy])).toEqual([
    [false, null],
    [false, "reviewer"],
    [true, "reviewer"],
  ]);
  expect(nodes.at(-1).run.id).toBe(restoring.id);
  expect(await all(server, p, "first: 2")).toEqual(nodes);
  expect(brief(await all(server, p, "key: 1, first: 1"))).toEqual(["ADD 1 1", "UPDATE 1 2", "UPDATE 1 1"]);
  expect((await page(server, p, "", start)).nodes).toEqual(nodes);
  expect(await take(server.overWebSocket(FEED, { pipelines: [p.name], after: nodes[1].cursor }), 5)).toEqual(
    nodes.slice(2),
  );
  await erase(shared.project, p, 1);
  expect(brief(await all(server, p))).toEqual(["ADD 2 1", "ADD 3 1", "ADD 4 1", "DELETE 3 -"]);
  const beyond = Buffer.from('["delivered",999999999,0]').toString("base64url");
  for (const after of ["", "x", beyond]) expect(await server.code(listOf(p), { after })).toBe("BAD_CURSOR");
});

describe.each(["overWebSocket", "overEventStream"])("%s", (transport) => {
  test("a subscriber gets the named pipelines' changes from now on, and after its cursor what it missed", async () => {
    const [gated, plain, other] = [
      await createPipeline(shared.project, { key: "id", to: "json" }),
      await createPipeline(shared.project, { key: "id" }),
      await createPipeline(shared.project, { key: "id" }),
    ];
    const server = await shared.serve([gated, plain, other]);
    await plain.sync(paid(1));
    const pipelines = [gated.name, plain.name];
    const live = server[transport](FEED, { pipelines });
    await subscribed(server, 1);
    for (const p of [other, plain, gated]) await p.sync(paid(2, 2));
    const got = await take(live, 3);
    expect(got.map(({ pipeline, decision }) => [pipeline.name, decision])).toEqual([
      [plain.name, null],
      [plain.name, null],
      [gated.name, { decidedBy: null }],
    ]);
    expect(brief(got)).toEqual(["UPDATE 1 2", "ADD 2 2", "ADD 1 2"]);
    await live.return();
    await subscribed(server, 0);
    await plain.sync(paid(2, 3));
    expect(brief(await take(server[transport](FEED, { pipelines, after: got[2].cursor }), 2))).toEqual([
      "ADD 2 2",
      "UPDATE 2 3",
    ]);
    expect(brief(await all(server, plain, "key: 2"))).toEqual(["ADD 2 2", "UPDATE 2 3"]);
  });
});

test("a subscription answers any selection as the query does", async () => {
  const p = await createPipeline(shared.project, { key: "id", to: "json" });
  const server = await shared.serve([p]);
  const after = (await page(server, p)).pageInfo.endCursor;
  await p.sync('[{"id": 12345678901234567890, "doc": {"n": 1.00000000000000000001}}, {"id": 2, "doc": null}]');
  const part = "fragment Part on DeliveredChange { change { hashAfter before fields { column after } } }";
  for (const fields of [
    "__typename at ...Part again: cursor change { kind key } ... on DeliveredChange { ...Part run { status } }",
    "...Part decision { reasons run { id } } pipeline { status { held } }",
    "...Part cursor @skip(if: true) pipeline { snapshot(number: 1) { number } }",
    "...Part __proto__: cursor",
  ]) {
    const listed = await server.data(
      `{ pipeline(name: "${p.name}") { deliveredChanges { nodes { ${fields} } } } } ${part}`,
    );
    const live = server.overEventStream(`subscription { deliveredChanges(after: "${after}") { ${fields} } } ${part}`);
    expect(await take(live, 2), fields).toEqual(listed.pipeline.deliveredChanges.nodes);
    await live.return();
  }
});

test("pruning expires the cursors that would miss a change, and no others", async () => {
  const p = await createPipeline(shared.project, { key: "id", to: "json", staging: { retention: 1, historyDays: 1 } });
  const server = await shared.serve([p]);
  await p.sync(paid(1, 1));
  await p.sync(paid(2, 2));
  const old = await all(server, p);
  await p.sync();
  const cutoff = await thisMoment();
  await p.sync(paid(3, 2));
  await pruneBefore(shared.project, p, cutoff);
  expect(brief(await all(server, p))).toEqual(["UPDATE 1 3"]);
  const start = (await page(server, p, "first: 0")).pageInfo.endCursor;
  for (const after of [start, old[3].cursor])
    expect(brief((await page(server, p, "", after)).nodes)).toEqual(["UPDATE 1 3"]);
  for (const { cursor: after } of old.slice(0, 3))
    expect(await server.code(listOf(p), { after })).toBe("CURSOR_EXPIRED");
  for (const transport of ["overWebSocket", "overEventStream"]) {
    const { value } = await server[transport](FEED, { pipelines: [p.name], after: old[0].cursor }).next();
    expect(value.errors[0].extensions.code).toBe("CURSOR_EXPIRED");
  }
});

test("a subscriber that stops reading holds nothing back, and later gets the rest without what was erased", async () => {
  const p = await createPipeline(shared.project, { key: "id" });
  const server = await shared.serve([p], { limits: { backlog: 5 } });
  const socket = new WebSocket(`${server.url.replace("http", "ws")}/graphql`, "graphql-transport-ws");
  await once(socket, "open");
  socket.send(JSON.stringify({ type: "connection_init" }));
  await once(socket, "message");
  const ids = [];
  socket.on("message", (text) => ids.push(JSON.parse(text).payload.data.deliveredChanges.change.key.id));
  // Each message has the row many times, so that they are far more than the sockets' buffers hold.
  const fields = Array.from({ length: 30 }, (_, at) => `a${at}: after`).join(" ");
  const query = `subscription { deliveredChanges(pipelines: ["${p.name}"]) { change { key ${fields} } } }`;
  socket.send(JSON.stringify({ type: "subscribe", id: "1", payload: { query } }));
  await subscribed(server, 1);
  socket.pause();
  await p.sync(rowsOf(200, () => ({ text: "x".repeat(4_000) })));
  await sleep(200);
  await erase(shared.project, p, 199);
  await sleep(1_000);
  socket.resume();
  await eventually(() => expect(ids.at(-1)).toBe(200));
  expect(ids).toEqual(rowsOf(200).flatMap(({ id }) => (id === 199 ? [] : id)));
  socket.terminate();
});

test.skipIf(!hasPostgres)("a group's name follows its tables, also one that joins later", async () => {
  const g = await createGroup(shared.project, "create table a (id int primary key); insert into a values (1)");
  const server = await createServer(shared.project, g.all);
  const live = server.overWebSocket(FEED, { pipelines: [g.name] });
  await subscribed(server, 1);
  await g.sync();
  const joined = await g.sync("create table b (id int primary key); insert into b values (2)");
  if (joined.status === "HELD") await g.approve(joined);
  expect((await take(live, 2)).map(({ pipeline }) => pipeline.name)).toEqual([`${g.name}.a`, `${g.name}.b`]);
  await server.close();
  await g.close();
});
