import { afterAll, beforeAll, expect, test } from "vitest";
import { eraseRow } from "../../../src/audit/index.js";
import { findPipeline } from "../../../src/history/index.js";
import { checkPipeline } from "../../../src/runs/index.js";
import { createPipeline, stats } from "../../support/pipeline.js";
import { createProject } from "../../support/project.js";
import { startItemsApi, toItems } from "../../support/rest-api.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

const rows = (codes, name = "first") => [...codes].map((code) => ({ code, name }));
const sent = (api) => api.writes().map(({ method, target, text }) => `${method} ${target} ${text}`.trim());
const SUCCEEDED = { status: "SUCCEEDED", error: null };

async function setUp(options, records) {
  const api = await startItemsApi(records);
  return [api, await createPipeline(project, toItems(api, { gate: { mode: "off" }, ...options }))];
}

test("rows go nested and with exact numbers, by the server's id, and a second run sends nothing", async () => {
  const listRequest = { path: "/items", response: { items: "data" }, pagination: { enabled: true, pageSize: 1 } };
  const [api, p] = await setUp({ requests: { listRequest }, columns: { extra: "json" } });
  const row = (code, city) =>
    `{"code":"${code}","big":12345678901234567890,"price":0.1000000000000000055,"extra":{"x":[1]},"to.city":${city},"to.zip":null}`;
  expect(await p.sync(`[${row("a", '"Oslo"')}, ${row("b", "null")}]`)).toMatchObject(SUCCEEDED);
  api.records[0].to.floor = 3;
  expect(await p.sync(`[${row("a", "null")}]`)).toMatchObject({ ...SUCCEEDED, stats: stats(0, 1, 1) });
  const own = '"big":12345678901234567890,"price":0.1000000000000000055,"extra":{"x":[1]}';
  expect(sent(api)).toEqual([
    `POST /items {"code":"a",${own},"to":{"city":"Oslo","zip":null}}`,
    `POST /items {"code":"b",${own},"to":null}`,
    "DELETE /items/1002",
    `PATCH /items/1001 {"to":{"city":null,"zip":null},"code":"a",${own}}`,
  ]);
  api.requests.length = 0;
  expect(await p.sync()).toMatchObject({ ...SUCCEEDED, stats: stats(0, 0, 0), warnings: [] });
  expect(sent(api)).toEqual([]);
});

test("PUT keeps the members that aren't ours, and skipColumns", async () => {
  const requests = { updateRequest: { path: "/items/{id}", method: "PUT" }, skipColumns: ["born"] };
  const [api, p] = await setUp({ requests }, [{ code: "a", name: "old", born: 1, note: "theirs" }]);
  expect(await p.sync([{ code: "a", name: "new", born: 2 }])).toMatchObject(SUCCEEDED);
  expect(api.rows()).toEqual([{ code: "a", name: "new", born: 1, note: "theirs" }]);
});

test("a key in a path or query stays one value, and can't lead to another address", async () => {
  const codes = ["a/b?c#d e%", "..", ".", "x/../y", "{id}"];
  const deleteRequest = { path: "/by-code/{code}", query: { also: "{code}" } };
  const [api, p] = await setUp({ requests: { deleteRequest } }, rows([...codes, "stays"]));
  api.before = ({ method, query }) => {
    if (method !== "DELETE") return undefined;
    api.records = api.records.filter(({ code }) => code !== query.also);
    return { status: 204 };
  };
  expect((await p.sync(rows(["stays"]))).error).toMatch(/3 of 5 changes.*can't be part of a path/);
  expect(sent(api).sort()).toEqual([
    "DELETE /by-code/%7Bid%7D?also=%7Bid%7D",
    "DELETE /by-code/a%2Fb%3Fc%23d%20e%25?also=a%2Fb%3Fc%23d%20e%25",
  ]);
});

test.each([
  [{ body: { v: 1 } }, '{"v":1,"code":"a","name":"first"}'],
  [
    { body: { d: { t: "{code}" } }, body_options: { object_path: "d.row" } },
    '{"d":{"t":"a","row":{"code":"a","name":"first"}}}',
  ],
  [{ body_options: { object_path: "rows.0" } }, '{"rows":[{"code":"a","name":"first"}]}'],
  [{ body_options: { accepts_multiple: true } }, '[{"code":"a","name":"first"}]'],
  [
    { body_type: "application/x-www-form-urlencoded", body_options: { object_path: "item" } },
    "item%5Bcode%5D=a&item%5Bname%5D=first",
  ],
])("the body for %j", async (request, text) => {
  const [api, p] = await setUp({ requests: { createRequest: { path: "/items", ...request } } });
  api.before = ({ method }) => method === "POST" && { status: 201, body: api.create(rows("a")[0]) };
  expect(await p.sync(rows("a"))).toMatchObject(SUCCEEDED);
  expect(sent(api)).toEqual([`POST /items ${text}`]);
});

test("when a list of rows is refused halfway, the rest go one by one, and none twice", async () => {
  const createRequest = { path: "/bulk", body_options: { accepts_multiple: true, object_path: "rows", batchSize: 4 } };
  const [api, p] = await setUp({ requests: { createRequest } });
  api.before = ({ path, body }) => {
    for (const row of path === "/bulk" ? body.rows : []) {
      if (row.code === "c") return { status: 422, body: { errors: { name: ["is taken"] } } };
      api.create(row);
    }
    return path === "/bulk" && { status: 200 };
  };
  expect((await p.sync(rows("abcdef"))).error).toMatch(/1 of 6 changes.* code="c": .*'name':\['is taken'\]/);
  expect(api.writes().map(({ body }) => body.rows.map(({ code }) => code).join(""))).toEqual(["abcd", "ef", "c", "d"]);
  expect(api.rows()).toEqual(rows("abdef"));
});

test("soft delete marks a row once, revives it, and lets an erasure really delete it", async () => {
  const [api, p] = await setUp({ settings: { soft_delete: true, deleted_field: "gone" } });
  await p.sync(rows(["ann", "bob"]));
  expect(await p.sync(rows(["ann"]))).toMatchObject({ ...SUCCEEDED, stats: stats(0, 0, 1) });
  expect(await p.sync()).toMatchObject({ stats: stats(0, 0, 0) });
  expect(api.records[1]).toEqual({ id: 1002, code: "bob", name: "first", gone: true });
  expect(await p.sync([...rows(["ann"]), ...rows(["bob"], "back")])).toMatchObject(SUCCEEDED);
  expect(api.records.slice(1)).toEqual([{ id: 1002, code: "bob", name: "back", gone: false }]);
  await p.sync(rows(["ann"]));
  const request = { key: "bob", reason: "Asked", by: "test", config: p.config };
  await eraseRow(project.store, await findPipeline(project.store.sql, p.name), request);
  expect(api.rows()).toEqual(rows(["ann"]));
});

test.each([
  [{ deleteRequest: null }, /has no deleteRequest, so rows can't be deleted/],
  [{ updateRequest: null }, /has no updateRequest/],
  [{ deleteRequest: { path: "/items" } }, /doesn't say which row it means/],
  [{ createRequest: { path: "/{shop}/items" } }, /placeholder for column "shop"/],
  [{ createRequest: { path: "0/items" } }, /start it with a slash/],
])("with %j, check warns, and a run that needs it sends nothing", async (requests, message) => {
  const [api, p] = await setUp({ requests }, rows("ab", "old"));
  p.setSource(rows("ac"));
  const { warnings } = await checkPipeline(project.store.sql, p.config, [p.config], new AbortController().signal);
  expect(warnings).toEqual([expect.stringMatching(message)]);
  expect((await p.sync()).error).toMatch(message);
  expect(sent(api)).toEqual([]);
});

test("a rate limit is waited for, both when it refuses and when it says that nothing remains", async () => {
  const [api, p] = await setUp({ settings: { retries: 1 } });
  api.before = ({ method }) =>
    method === "POST" && api.writes().length === 1 && { status: 429, headers: { "retry-after": "0.2" } };
  api.after = ({ body }) =>
    body?.code === "a" && { status: 201, headers: { "ratelimit-remaining": "0", "ratelimit-reset": "0.2" } };
  expect(await p.sync(rows("ab"))).toMatchObject(SUCCEEDED);
  const [refused, first, second] = api.writes().map(({ at }) => at);
  expect(Math.min(first - refused, second - first)).toBeGreaterThan(190);
  expect(api.rows()).toEqual(rows("ab"));

  api.before = ({ body }) => body?.code === "d" && { status: 429, headers: { "retry-after": "9999" } };
  expect((await p.sync(rows("abcde"))).error).toMatch(/over maxRetryAfterSeconds\. 1 of 3 changes had arrived/);
});

test("an OAuth2 token that runs out is fetched again, and no secret shows in a refusal", async () => {
  const api = await startItemsApi();
  const authentication = { oauth2: true, oauth2_settings: { token_url: `${api.url}/token` } };
  const p = await createPipeline(project, toItems(api, { settings: { authentication } }));
  let tokens = 0;
  const spent = new Set();
  api.before = ({ path, method, headers: { authorization }, body }) => {
    if (path === "/token") return { status: 200, body: { access_token: `very-secret-token-${++tokens}` } };
    if (!authorization || spent.has(authorization)) return { status: 401 };
    if (method === "POST") spent.add(authorization);
    return body?.code === "c" && { status: 400, body: { message: `bad, for ${authorization}` } };
  };
  const { error } = await p.sync(rows("abc"));
  expect([error, api.rows()]).toEqual([expect.stringMatching(/1 of 3 .*bad, for/), rows("ab")]);
  expect(error).not.toContain("very-secret");
});

test("a write follows 307 within the origin, and no redirect to another", async () => {
  const other = await startItemsApi();
  const [api, p] = await setUp({ requests: { createRequest: { path: "/old" } } });
  api.before = ({ path, body }) =>
    path === "/old" && { status: 307, headers: { location: `${body.code === "a" ? "" : other.url}/items` } };
  expect((await p.sync(rows("ab"))).error).toMatch(/rows aren't sent on/);
  expect([api.rows(), other.requests]).toEqual([rows("a"), []]);
});

test("200 with an error in its body is a refusal, unless it echoes the row", async () => {
  const [api, p] = await setUp();
  api.before = ({ body }) => body?.code === "a" && { status: 200, body: { success: false, message: "too short" } };
  const source = rows("ab").map((row) => ({ ...row, status: row.code === "b" ? "failed" : "fine" }));
  expect((await p.sync(source)).error).toMatch(/1 of 2 changes.* code="a": the API answered 200 OK \("too short"\)/);
  expect(api.writes()).toHaveLength(2);
});
