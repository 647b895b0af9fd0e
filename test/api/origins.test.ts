import { once } from "node:events";
import { request } from "node:http";
import { afterAll, beforeAll, expect, test } from "vitest";
import { createProvider } from "../support/provider.js";
import { servedProject } from "./helpers.js";

const shared = servedProject();
const [OWN, TOOL, SIBLING] = ["rowtrail", "tool", "blog"].map((host) => `https://${host}.corp.example`);
const TOKEN = { name: "tool", role: "reader", token: "the-tools-token" };
const QUERY = "{ __typename }";
let provider;

beforeAll(async () => {
  provider = await createProvider({ ann: { groups: ["admin"] } });
});
afterAll(() => provider.close());

const serve = (api) => shared.serve([], { tokens: [TOKEN], api: { publicUrl: OWN, ...api } });
const corsOf = ({ headers }) => Object.fromEntries([...headers].filter(([name]) => name.startsWith("access-control")));
const preflight = (server, origin) =>
  server.get("/graphql", { method: "OPTIONS", headers: { origin, "access-control-request-method": "POST" } });

/** Whether a WebSocket with these headers gets an answer. */
const connects = (server, headers) =>
  server
    .as(headers)
    .overWebSocket(QUERY)
    .next()
    .then(
      ({ value }) => "data" in value,
      () => false,
    );

test("by default no other origin gets CORS headers or a WebSocket, even with a token", async () => {
  const server = await serve();
  const authorization = `Bearer ${TOKEN.token}`;
  expect(corsOf(await preflight(server, TOOL))).toEqual({});
  expect(corsOf(await server.as({ authorization, origin: TOOL }).post(QUERY))).toEqual({});
  for (const [headers, expected] of [
    [{ origin: TOOL }, false],
    [{ origin: "null" }, false],
    [{}, true],
    [{ origin: OWN }, true],
    [{ origin: server.url }, true],
    [{ origin: "https://proxy.example", "x-forwarded-host": "proxy.example" }, true],
  ])
    expect(await connects(server, { authorization, ...headers }), JSON.stringify(headers)).toBe(expected);
});

test("a listed origin may call with a token and read refusals, but is never offered cookies", async () => {
  const server = await serve({ allowedOrigins: [TOOL] });
  const allowed = await preflight(server, TOOL);
  const shares = { "access-control-allow-origin": TOOL, "access-control-expose-headers": "Content-Disposition" };
  expect([allowed.status, corsOf(allowed)]).toEqual([
    204,
    {
      ...shares,
      "access-control-allow-methods": "GET, HEAD, POST",
      "access-control-allow-headers": "Authorization, Content-Type, *",
      "access-control-max-age": "600",
    },
  ]);
  const tool = { authorization: `Bearer ${TOKEN.token}`, origin: TOOL };
  for (const [headers, status] of [
    [tool, 200],
    [{ origin: TOOL }, 401],
  ]) {
    const response = await server.as(headers).post(QUERY);
    expect([response.status, corsOf(response), response.headers.get("vary")]).toEqual([status, shares, "Origin"]);
  }
  expect([await connects(server, tool), await connects(server, { ...tool, origin: SIBLING })]).toEqual([true, false]);
  expect(corsOf(await preflight(server, `${TOOL}.else.example`))).toEqual({});
  const open = await shared.serve([], { api: { allowedOrigins: [TOOL] } });
  expect([await connects(open, { origin: TOOL }), await connects(open, { origin: SIBLING })]).toEqual([true, false]);
});

test("a session counts only from the server's own pages", async () => {
  const server = await serve({ oidc: provider.settings(), allowedOrigins: [TOOL] });
  const { cookie } = await provider.signIn(server.url, "ann");
  expect(cookie).toMatch(/^__Host-rowtrail_session=/);
  for (const origin of [TOOL, SIBLING, "null", undefined]) {
    const headers = { cookie, ...(origin && { origin }) };
    const client = server.as(headers);
    const statuses = [await client.post(QUERY), await client.get("/auth/logout", { method: "POST" })].map(
      ({ status }) => status,
    );
    expect([statuses, await connects(server, headers)], origin).toEqual([[403, 403], false]);
  }
  for (const [headers, status] of [
    [{ origin: TOOL }, 403],
    [{ "sec-fetch-site": "same-site", "sec-fetch-dest": "script" }, 403],
    [{ "sec-fetch-site": "cross-site", "sec-fetch-dest": "document" }, 200],
    [{ "sec-fetch-site": "same-origin", "sec-fetch-dest": "empty" }, 200],
  ]) {
    const [response] = await once(
      request(`${server.url}/metrics`, { headers: { cookie, ...headers } }).end(),
      "response",
    );
    expect(response.resume().statusCode, JSON.stringify(headers)).toBe(status);
  }
  expect(await connects(server, { cookie, origin: OWN })).toBe(true);
});

test("under a public path, pages point there, and requests may come with it or without", async () => {
  shared.project.write("index.html", '<script src="./assets/a.js"></script>');
  const server = await shared.serve([], {
    dashboardDirectory: shared.project.directory,
    api: { publicUrl: `${OWN}/a/b/` },
  });
  for (const path of ["/", "/a/b", "/a/b?x", "/a/b/pipelines/x/runs"])
    expect(await (await server.get(path)).text(), path).toBe('<script src="/a/b/assets/a.js"></script>');
  for (const path of ["/health", "/a/b/health"])
    expect(await (await server.get(path)).json()).toEqual({ status: "ok" });
});
