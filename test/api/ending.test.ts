import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { WebSocket } from "ws";
import { createPipeline } from "../support/pipeline.js";
import { createProvider } from "../support/provider.js";
import { rowsOf, servedProject, subscribed, take } from "./helpers.js";

const shared = servedProject();
const EVENTS = "subscription { pipelineEvents { __typename } }";
const publicUrl = "http://rowtrail.example";
const tokenOf = (name, changes) => ({ name, role: "reader", token: `${name}-s3cret-t0ken`, ...changes });
let provider;
let pipeline;

beforeAll(async () => {
  provider = await createProvider({ ann: { groups: ["reader"] }, bo: { groups: ["admin"] } });
  pipeline = await createPipeline(shared.project, { key: "id", staging: { chunkSize: 1 } });
  // Far more than the buffers between server and client hold.
  await pipeline.sync(rowsOf(20, () => ({ name: "x".repeat(800_000) })));
});
afterAll(() => provider.close());

const serve = (oidc, tokens) => shared.serve([pipeline], { tokens, api: { oidc: provider.settings(oidc), publicUrl } });
const withApi = (server, changes) =>
  server.reconfigure({ ...server.config, api: { ...server.config.api, ...changes } });

/** Opens both kinds of subscription and an export. Gives a function that waits until all three are cut. */
async function openAll(server, credential) {
  const [client, before] = [server.as(credential), server.subscribers()];
  const ends = [client.overWebSocket(EVENTS), client.overEventStream(EVENTS)].map((each) =>
    each.next().catch((end) => end),
  );
  const headers = typeof credential === "string" ? { authorization: `Bearer ${credential}` } : credential;
  const [download] = await once(
    request(`${server.url}/pipelines/${pipeline.name}/snapshots/1.csv`, { headers }).end(),
    "response",
  );
  await subscribed(server, before + 2);
  return async () => {
    expect(await Promise.all(ends)).toMatchObject([{ code: 4403 }, { message: "terminated" }]);
    await expect(text(download)).rejects.toThrow("aborted");
  };
}

test("signing out closes what the session has open on every server, and nobody else's", async () => {
  const [one, two] = [await serve(), await serve()];
  const [ann, bo] = [await provider.signIn(one.url, "ann"), await provider.signIn(one.url, "bo")];
  const others = two.as(bo).overWebSocket(EVENTS);
  await subscribed(two, 1);
  const cuts = [await openAll(one, ann), await openAll(two, ann)];
  const { status, headers } = await one.as(ann).get("/auth/logout", { method: "POST" });
  expect([status, headers.get("set-cookie")]).toEqual([204, expect.stringMatching(/^rowtrail_session=; .*Max-Age=0/)]);
  for (const cut of cuts) await cut();
  expect(await two.as(ann).code("{ __typename }")).toBe("UNAUTHENTICATED");
  expect(provider.requests).toContain("/token/revocation");
  await two.as(bo).data(`mutation { setSchedulePaused(pipeline: "${pipeline.name}", paused: true) { __typename } }`);
  expect(await take(others, 1)).toEqual([{ __typename: "SchedulePauseChanged" }]);
});

test("so does the end of a session or an access token, and a role that the provider takes away", async () => {
  const { sql } = shared.project.store;
  const server = await serve();
  const expiring = await openAll(server, await provider.signIn(server.url, "ann"));
  await sql`update rowtrail.sessions set expires_at = now()`;
  await expiring();
  await subscribed(server, 0);
  const demoted = await openAll(server, await provider.signIn(server.url, "bo"));
  // Five seconds past its time are allowed for, as clocks differ.
  const lapsing = await openAll(
    server,
    await provider.sign({ groups: ["reader"], exp: Math.floor(Date.now() / 1_000) }),
  );
  provider.people.bo.groups = ["reader"];
  await sql`update rowtrail.sessions set checked_at = now() - interval '5 minutes'`;
  await Promise.all([demoted(), lapsing()]);
});

test("a new configuration closes what it removes or narrows, and keeps what it leaves or widens", async () => {
  const server = await serve(
    {},
    ["removed", "demoted", "scoped", "widened"].map((name) => tokenOf(name)),
  );
  const kept = server.as(tokenOf("widened").token).socket({ lazy: false });
  const roleNow = async () => (await take(kept.iterate({ query: "{ viewer { role } }" }), 1))[0].role;
  expect(await roleNow()).toBe("reader");
  const cuts = [await openAll(server, await provider.signIn(server.url, "ann"))];
  for (const name of ["removed", "demoted", "scoped"]) cuts.push(await openAll(server, tokenOf(name).token));
  await withApi(server, {
    tokens: [
      tokenOf("demoted", { role: "monitor" }),
      tokenOf("scoped", { pipelines: ["x"] }),
      tokenOf("widened", { role: "admin" }),
    ],
    oidc: provider.settings({ roles: [{ claim: "groups", value: "admin", role: "admin" }] }),
  });
  for (const cut of cuts) await cut();
  expect(await roleNow()).toBe("admin");
});

test("a first token shuts an open server, and removing the last doesn't open it", async () => {
  const server = await shared.serve([pipeline]);
  const cut = await openAll(server, undefined);
  await withApi(server, { tokens: [tokenOf("only")] });
  await cut();
  await withApi(server, { tokens: [] });
  for (const client of [server, server.as(tokenOf("only").token)])
    expect(await client.code("{ __typename }")).toBe("UNAUTHENTICATED");
});

test("a client that doesn't answer the closing of its socket can do nothing more through it", async () => {
  const { token } = tokenOf("slow");
  const server = await shared.serve([pipeline], { tokens: [tokenOf("slow", { role: "admin" }), tokenOf("other")] });
  const socket = new WebSocket(`${server.url.replace("http", "ws")}/graphql`, "graphql-transport-ws");
  const send = (type, payload, id) => socket.send(JSON.stringify({ type, payload, id }));
  await once(socket, "open");
  send("connection_init", { authorization: token });
  send("subscribe", { query: EVENTS }, "1");
  await subscribed(server, 1);
  socket.pause();
  await withApi(server, { tokens: [tokenOf("other")] });
  await subscribed(server, 0);
  send("subscribe", { query: `mutation { triggerSync(pipeline: "${pipeline.name}") { __typename } }` }, "2");
  socket.resume();
  await once(socket, "close");
  await server.stop();
  expect(
    await shared.project.store.sql`select from rowtrail.events where type = 'RunQueued' and data::text like '%slow%'`,
  ).toHaveLength(0);
});
