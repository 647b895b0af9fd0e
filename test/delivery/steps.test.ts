// A destination without transactions: whatever happens on the way, the log says what arrived, and nothing comes twice.

import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { eraseRow, rebuildStore, restore, revert, verify } from "../../src/audit/index.js";
import { findPipeline } from "../../src/history/index.js";
import { reportOn } from "../../src/runs/index.js";
import { contentsOf } from "../support/answers.js";
import { createPipeline, stats } from "../support/pipeline.js";
import { createProject } from "../support/project.js";
import { startItemsApi, toItems } from "../support/rest-api.js";
import { createServer } from "../support/server.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

const rows = (codes, name = "first") => [...codes].map((code) => ({ code, name }));
const creates = (api) => api.requests.filter(({ method }) => method === "POST").map(({ body }) => body.code);
const refusing = (code) => (request) =>
  request.body?.code === code && { status: 422, body: { message: "no such name" } };
const goingBack = async (p, way, request) =>
  p.approve(await reportOn(project.store.sql, await way(project.store, p.config, { ...request, by: "test" })));

async function setUp(records, options) {
  const api = await startItemsApi(records);
  return [api, await createPipeline(project, toItems(api, { gate: { mode: "off" }, ...options }))];
}

/** What the log says has arrived, and that the destination has or had. */
async function told(p, at = undefined) {
  const config = {
    path: project.configPath,
    directory: project.directory,
    pipelines: [p.config],
    groups: [],
    order: [],
    api: { tokens: [] },
  };
  const server = await createServer(project, config);
  try {
    const { pipeline } = await server.data(
      `query ($name: String!, $at: Moment) { pipeline(name: $name) {
        deliveredChanges { nodes { change { kind key } } }
        state(side: DESTINATION, at: $at) { rows { nodes { data } } } } }`,
      { name: p.name, at },
    );
    return {
      feed: pipeline.deliveredChanges.nodes.map(({ change }) => `${change.kind} ${change.key.code}`).sort(),
      rows: pipeline.state.rows.nodes.map(({ data }) => data),
    };
  } finally {
    await server.close();
  }
}

test("a refused row is named, stays planned and stops no other, and the log has only what arrived", async () => {
  const [api, p] = await setUp();
  await p.sync(rows("abc"));
  api.before = (request) => refusing("b")(request) || refusing("e")(request);
  const failed = await p.sync([...rows("ab", "second"), ...rows("def")]);
  expect(failed).toMatchObject({ status: "FAILED", warnings: [] });
  expect(failed.error).toMatch(
    /2 of 6 changes didn't arrive.* code="[be]"; code="[be]": the API answered 422 .*no such name/,
  );
  const then = [...rows("a", "second"), ...rows("bdf")];
  expect(api.rows()).toEqual(then);
  const planned = (await p.plan(failed)).filter(({ state }) => state === "APPROVED");
  expect(planned.map(({ key }) => key.code).sort()).toEqual(["b", "e"]);
  expect((await p.documents(failed)).map((document) => document.stats)).toEqual([stats(2, 1, 1)]);
  const feed = ["ADD a", "ADD b", "ADD c", "ADD d", "ADD f", "DELETE c", "UPDATE a"];
  expect(await told(p)).toEqual({ feed, rows: then });
  expect(JSON.stringify((await p.events(["ChangesSent", "DeliveryNarrowed"])).map(({ data }) => data))).not.toMatch(
    /second|code/,
  );

  expect((await p.sync()).error).toMatch(/2 of 2 changes/);
  api.before = undefined;
  expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(1, 1, 0) });
  expect((await told(p)).rows).toEqual(api.rows());
  expect((await told(p, 2)).rows).toEqual(then);

  const before = await contentsOf(project.store);
  await rebuildStore(project.store);
  expect(await contentsOf(project.store)).toEqual(before);
  expect((await verify(project.store, {})).problems).toEqual([]);
});

test("a revert undoes what a failed run did deliver, and no more", async () => {
  const [api, p] = await setUp();
  await p.sync(rows("abc"));
  api.before = refusing("b");
  const { run } = await p.sync([...rows("ab", "second"), ...rows("d")]);
  expect(await goingBack(p, revert, { run })).toMatchObject({ status: "SUCCEEDED", stats: stats(1, 1, 1) });
  expect(api.rows()).toEqual(rows("abc"));
});

test("a refusal fails a run that also holds something, and an approval goes through the same way", async () => {
  const [api, p] = await setUp([], { gate: { rules: [{ name: "deletes", action: "hold", kinds: ["DELETE"] }] } });
  await p.sync(rows("abc"));
  api.before = refusing("d");
  const failed = await p.sync(rows("abde"));
  expect(failed).toMatchObject({ status: "FAILED", held: 1, error: expect.stringContaining('code="d"') });
  api.before = undefined;
  expect(await p.approve(failed)).toMatchObject({ status: "SUCCEEDED" });
  expect(api.rows()).toEqual(rows("abde"));
});

test("erasing a refused row takes it out of the error, and erasing another deletes it in the destination", async () => {
  const [api, p] = await setUp();
  api.before = refusing("ann@example.com");
  await p.sync(rows(["ann@example.com", "bob@example.com", "cy@example.com"]));
  const pipeline = await findPipeline(project.store.sql, p.name);
  for (const key of ["ann@example.com", "bob@example.com"]) {
    await eraseRow(project.store, pipeline, { key, reason: "Asked", by: "test", config: p.config });
  }
  expect(api.rows()).toEqual(rows(["cy@example.com"]));
  expect(JSON.stringify(await contentsOf(project.store))).not.toMatch(/(ann|bob)@/);
  expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0) });
  expect((await verify(project.store, { pipeline: p.name })).problems).toEqual([]);
});

test("a filled API is adopted, and can be put back as it was found or as a snapshot had it", async () => {
  const found = [
    { code: "a", name: "theirs", note: "kept" },
    { code: "z", name: "theirs", note: "gone" },
  ];
  const [api, p] = await setUp(found, { gate: { mode: "manual" } });
  const held = await p.sync(rows("ab"));
  expect([held.status, api.writes()]).toEqual(["HELD", []]);
  expect(await p.approve(held)).toMatchObject({ status: "SUCCEEDED", stats: stats(1, 1, 1) });
  expect(api.rows()).toEqual([{ code: "a", name: "first", note: "kept" }, ...rows("b")]);
  expect(await goingBack(p, restore, { snapshot: 0 })).toMatchObject({ status: "SUCCEEDED", error: null });
  expect(api.rows()).toEqual(found);

  api.before = refusing("b");
  const partly = await goingBack(p, restore, { snapshot: 1 });
  expect(partly).toMatchObject({ status: "HELD", held: 1, error: expect.stringContaining('code="b"') });
  api.before = undefined;
  expect(await p.approve(partly)).toMatchObject({ status: "SUCCEEDED" });
  expect(api.rows()).toEqual([{ code: "a", name: "first", note: "kept" }, ...rows("b")]);
});

test.each([
  ["a hang-up", { cut: true }],
  ["500", { status: 500 }],
  ["503 with Retry-After", { status: 503, headers: { "retry-after": "0" } }],
  ["302", { status: 302, headers: { location: "/items" } }],
])("a create that is done and then meets %s isn't sent again", async (_, answer) => {
  const [api, p] = await setUp([], { settings: { retries: 3 } });
  api.after = ({ body }) => body?.code === "b" && answer;
  expect(await p.sync(rows("abc"))).toMatchObject({ status: "SUCCEEDED" });
  expect(creates(api)).toEqual(["a", "b", "c"]);
});

test("a create that failed is sent again, under the same key, once a read has shown no trace of it", async () => {
  const [api, p] = await setUp();
  api.before = ({ body }) => body?.code === "b" && creates(api).length === 2 && { status: 500 };
  expect(await p.sync(rows("abc"))).toMatchObject({ status: "SUCCEEDED" });
  expect(api.requests.map(({ method, body }) => body?.code ?? method).join(" ")).toMatch(/a b c( GET)+ b GET/);
  const keys = api.writes().map(({ headers }) => headers["idempotency-key"]);
  expect([new Set(keys).size, keys[3]]).toEqual([3, keys[1]]);
});

test("a create that the server finishes after we gave up on it is waited for", async () => {
  const [api, p] = await setUp([], { settings: { timeoutSeconds: 2, settleSeconds: 600 } });
  const reads = () => api.requests.filter(({ method }) => method === "GET").length;
  api.before = async ({ body }) => {
    // Not until a read has found it missing.
    for (const earlier = reads(); body?.code === "b" && reads() < earlier + 1; ) await sleep(20);
  };
  expect(await p.sync(rows("abc"))).toMatchObject({ status: "SUCCEEDED" });
  expect([creates(api), api.rows()]).toEqual([["a", "b", "c"], rows("abc")]);
});

test("if the API goes down, what it took is delivered, and what is in doubt is settled by the next run", async () => {
  const [api, p] = await setUp();
  api.after = ({ body }) => {
    if (body?.code !== "c") return undefined;
    api.before = () => ({ status: 401 });
    return { cut: true };
  };
  expect((await p.sync(rows("abcde"))).error).toMatch(/401.* 2 of 5 changes had arrived/);
  expect((await told(p)).feed).toEqual(["ADD a", "ADD b"]);
  [api.before, api.after] = [];
  expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(2, 0, 0) });
  expect(await told(p)).toEqual({ feed: [..."abcde"].map((code) => `ADD ${code}`), rows: api.rows() });
  expect((await verify(project.store, { pipeline: p.name })).problems).toEqual([]);
});

test("a cancelled run has delivered what was taken", async () => {
  const [api, p] = await setUp();
  const cancel = new AbortController();
  api.after = ({ body }) => void (body?.code === "b" && cancel.abort());
  expect(await p.sync(rows("abc"), { signal: cancel.signal })).toMatchObject({ status: "CANCELLED" });
  expect((await told(p)).feed).toEqual(["ADD a"]);
  expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(1, 0, 0) });
  expect([creates(api), (await told(p)).feed]).toEqual([[..."abc"], ["ADD a", "ADD b", "ADD c"]]);
});

test.each([
  ["respells", ({ name, ...row }) => ({ ...row, name: name.toUpperCase() })],
  ["drops", ({ name, ...row }) => (name === "FIRST" ? { ...row, name } : row)],
])("an API that %s a value gives no success, and isn't sent it for ever", async (_, keep) => {
  const [api, p] = await setUp();
  api.keep = keep;
  const source = [...rows("a", "FIRST"), ...rows("b")];
  for (const _run of [1, 2, 3])
    expect((await p.sync(source)).error).toMatch(/code="b": .*another value in column "name"/);
  expect(api.writes().map(({ method }) => method)).toEqual(["POST", "POST", "PATCH"]);
  api.keep = (row) => row;
  expect(await p.sync(source, { reconcile: true })).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 1, 0) });
});

test("a row that is accepted and not listed isn't delivered, and isn't created again", async () => {
  const [api, p] = await setUp();
  api.lists = ({ code }) => code !== "b";
  for (const name of ["first", "first", "second"]) {
    expect((await p.sync([...rows("a"), ...rows("b", name)])).error).toMatch(/code="b": .*doesn't list it/);
  }
  expect([creates(api), (await told(p)).feed]).toEqual([["a", "b"], ["ADD a"]]);
});

test("a delete that is ignored isn't delivered, and a change to another row is noticed", async () => {
  const [api, p] = await setUp();
  await p.sync(rows("abc"));
  api.before = ({ method }) => method === "DELETE" && { status: 204 };
  expect((await p.sync(rows("ab"))).error).toMatch(/code="c": .*still lists the row/);
  api.before = ({ method }) => void (method === "DELETE" && Object.assign(api.records[0], { name: "touched" }));
  expect((await p.sync()).error).toMatch(/now differs in 1 row/);
  expect((await told(p)).feed).toContain("DELETE c");
});

test("a new key, in a new column, reaches the rows by the former one", async () => {
  const [api, p] = await setUp();
  await p.sync(rows("ab"));
  const ids = api.records.map(({ id }) => id);
  await p.configure({ key: "sku" });
  const source = rows("ab").map((row) => ({ ...row, sku: `x${row.code}` }));
  const report = await p.sync(source);
  expect(report.status === "HELD" ? await p.approve(report) : report).toMatchObject({ status: "SUCCEEDED" });
  expect([api.rows(), api.records.map(({ id }) => id)]).toEqual([source, ids]);
});
