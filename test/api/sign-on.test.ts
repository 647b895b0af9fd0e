import { generateKeyPairSync } from "node:crypto";
import { join } from "node:path";
import { UnsecuredJWT } from "jose";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { exportStore, importStore } from "../../src/store/index.js";
import { createProject } from "../support/project.js";
import { AUDIENCE, createProvider } from "../support/provider.js";
import { createServer } from "../support/server.js";
import { servedProject } from "./helpers.js";

const shared = servedProject();
const WHO = "{ viewer { id name role } }";
const PUBLIC = "https://tools.example/data/rowtrail";
const TOKEN = { name: "ann@example.com", role: "reader", token: "a-static-token" };
let provider;

beforeAll(async () => {
  provider = await createProvider();
});
beforeEach(() => {
  const people = { ann: { groups: ["approver"] }, nobody: { groups: ["sales"] } };
  Object.assign(provider, { people, isDown: false, refreshTokens: true, tokenSeconds: 3_600 });
});
afterAll(() => provider.close());

const serve = (oidc = {}, api = {}) => shared.serve([], { api: { oidc: provider.settings(oidc), ...api } });
const viewerOf = async (server, credential) => (await server.as(credential).data(WHO)).viewer;
const statusOf = async (server, credential) => (await server.as(credential).post(WHO)).status;
const signed = (claims, header, key) => provider.sign({ groups: ["reader"], ...claims }, header, key);

/** As if the provider was last asked that long ago. */
const age = (minutes) =>
  shared.project.store.sql`update rowtrail.sessions set checked_at = now() - make_interval(mins => ${minutes})`;

test("a person is the same by session and by access token, and no token is that person", async () => {
  const server = await serve({}, { tokens: [TOKEN] });
  const ann = { id: `sso:${provider.issuer}#ann`, name: "sso:ann@example.com", role: "approver" };
  for (const credential of [await provider.signIn(server.url, "ann"), await provider.accessToken("ann")]) {
    expect(await viewerOf(server, credential)).toEqual(ann);
    expect((await server.as(credential).overWebSocket(WHO).next()).value.data.viewer).toEqual(ann);
  }
  expect(await viewerOf(server, TOKEN.token)).toEqual({ id: `token:${TOKEN.name}`, name: TOKEN.name, role: "reader" });
});

test("with a provider and no tokens nobody is the local admin, and clients learn how to sign in", async () => {
  const server = await serve();
  expect(await server.code(WHO)).toBe("UNAUTHENTICATED");
  expect(await (await server.get("/auth/config")).json()).toEqual({
    required: true,
    tokens: false,
    oidc: {
      issuer: provider.issuer,
      audience: AUDIENCE,
      scopes: ["openid", "profile", "email", "offline_access"],
      cliClientId: "command-line",
      parameters: { audience: AUDIENCE, resource: AUDIENCE },
      loginUrl: `${server.url}/auth/login`,
    },
  });
  const open = await shared.serve([]);
  expect(await (await open.get("/auth/config")).json()).toEqual({ required: false, tokens: false, oidc: null });
  // The port is out of range, so that nothing could listen even if the refusal were missing.
  await expect(shared.serve([], { api: { oidc: provider.settings() }, host: "0.0.0.0", port: -1 })).rejects.toThrow(
    "Set api.publicUrl",
  );
});

test("a sign-in begins on one server, ends on another and outlasts both, with cookies for the prefix only", async () => {
  const [one, two] = [await serve({}, { publicUrl: PUBLIC }), await serve({}, { publicUrl: PUBLIC })];
  const { begun, answer, finish } = await provider.beginSignIn(one.url, "ann", "?return=/pipelines/a%3Fshow=held");
  expect(Object.fromEntries(new URL(begun.headers.get("location")).searchParams)).toMatchObject({
    code_challenge_method: "S256",
    redirect_uri: `${PUBLIC}/auth/callback`,
  });
  const { headers } = await finish(`${two.url}/data/rowtrail`);
  expect(headers.get("location")).toBe(`${PUBLIC}/pipelines/a?show=held`);
  const line = headers.getSetCookie().at(-1);
  expect(line).toMatch(
    /^__Secure-rowtrail_session=[\w-]{43}; Path=\/data\/rowtrail; Max-Age=28800; HttpOnly; SameSite=Lax; Secure$/,
  );
  await Promise.all([one.stop(), two.stop()]);
  const session = { cookie: line.split(";")[0], origin: answer.origin };
  expect((await viewerOf(await serve({}, { publicUrl: PUBLIC }), session)).role).toBe("approver");
  expect(await statusOf(await serve({ clientId: "another" }, { publicUrl: PUBLIC }), session)).toBe(401);
});

test("the store has neither the cookie nor anything readable of the person, and a backup has no session", async () => {
  const { cookie } = await provider.signIn((await serve()).url, "ann");
  const { store, directory } = shared.project;
  const rows = await store.sql`select encode(hash, 'escape') as hash, sealed from rowtrail.sessions`;
  const stored = rows.flatMap(({ hash, sealed }) => [
    hash,
    ...sealed.split(".").map((part) => Buffer.from(part, "base64url")),
  ]);
  expect(stored.length).toBeGreaterThan(0);
  for (const secret of [cookie.split("=")[1], "example.com"]) expect(stored.join()).not.toContain(secret);
  const [path, copy] = [join(directory, "backup"), await createProject()];
  await exportStore(store, path);
  try {
    await importStore(copy.store, path);
    expect(await copy.store.sql`select from rowtrail.sessions`).toHaveLength(0);
  } finally {
    await copy.close();
  }
});

test("a sign-in returns only to this server's pages, once, and in the browser that began it", async () => {
  const server = await serve({}, { publicUrl: PUBLIC });
  for (const back of [
    "https://else.example",
    "//else.example",
    "/\\else.example",
    "/../x",
    ".else.example",
    "/auth/login",
  ]) {
    const { finish } = await provider.beginSignIn(server.url, "ann", `?${new URLSearchParams({ return: back })}`);
    expect((await finish()).headers.get("location"), back).toMatch(new RegExp(`^${PUBLIC}/(/else.example)?$`));
  }
  const { answer, finish } = await provider.beginSignIn(server.url, "ann");
  const elsewhere = await server.get(`/auth/callback${answer.search}`, { redirect: "manual" });
  expect((await finish()).headers.get("location")).toBe(`${PUBLIC}/`);
  for (const { headers } of [elsewhere, await finish()]) {
    expect([headers.get("location"), headers.getSetCookie()]).toEqual([`${PUBLIC}/?sign-in=SIGN_IN_EXPIRED`, []]);
  }
});

test("a code from another attempt signs nobody in", async () => {
  const server = await serve();
  const [own, other] = [await provider.beginSignIn(server.url, "ann"), await provider.beginSignIn(server.url, "ann")];
  own.answer.searchParams.set("code", other.answer.searchParams.get("code"));
  const { headers } = await own.finish();
  expect(headers.get("location")).toBe(`${server.url}/?sign-in=SIGN_IN_REFUSED`);
  expect(headers.getSetCookie().join()).not.toContain("rowtrail_session");
});

test("someone without a role gets no session and no answer, and the log says what they had", async () => {
  const server = await serve();
  await expect(provider.signIn(server.url, "nobody")).rejects.toThrow("?sign-in=NO_ROLE");
  expect(server.log.at(-1)).toMatchObject({ code: "NO_ROLE", claims: { groups: ["sales"] } });
  const client = server.as(await provider.accessToken("nobody"));
  expect([await client.code(WHO), (await client.get("/metrics")).status]).toEqual(["NO_ROLE", 403]);
});

test("an access token needs the right issuer, audience, time, key, algorithm and kind", async () => {
  const server = await serve();
  const now = Math.floor(Date.now() / 1_000);
  const otherKey = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey;
  const refused = {
    "another issuer": signed({ iss: "https://else.example" }),
    "another audience": (await provider.tokens("ann", "https://else.example/api")).access_token,
    expired: signed({ exp: now - 60 }),
    endless: signed({ exp: undefined }),
    early: signed({ nbf: now + 60 }),
    "nobody's": signed({ sub: undefined }),
    "another key": signed({}, {}, otherKey),
    "an unknown key": signed({}, { kid: "unknown" }, otherKey),
    "a shared secret": signed({}, { alg: "HS256" }, Buffer.from(provider.settings().clientSecret)),
    unsigned: new UnsecuredJWT({
      iss: provider.issuer,
      aud: AUDIENCE,
      sub: "ann",
      groups: ["admin"],
      exp: now + 60,
    }).encode(),
    "an ID token": signed({ nonce: "n" }, { typ: "JWT" }),
    "Keycloak's ID token": signed({ typ: "ID" }, { typ: "JWT" }),
    "a logout token": signed({}, { typ: "logout+jwt" }),
    "bound to a key": signed({ cnf: { jkt: "x" } }),
  };
  for (const [name, token] of Object.entries(refused)) expect(await statusOf(server, await token), name).toBe(401);
  for (const token of [signed({}), signed({}, { typ: "JWT" }), signed({ typ: "Bearer", nonce: "n" }, { typ: "JWT" })])
    expect(await statusOf(server, await token)).toBe(200);
  expect(await statusOf(await serve({ audience: undefined }), await signed({}))).toBe(401);
});

test("an ID token is no access token where the audience is the client's id", async () => {
  const server = await serve({ audience: "command-line" });
  const { errors } = await server.as((await provider.tokens("ann")).id_token).ask(WHO);
  expect(errors[0].message).toContain("It is an ID token");
  const plain = (claims) => signed({ aud: "command-line", ...claims }, { typ: "JWT" });
  expect([await statusOf(server, await plain({})), await statusOf(server, await plain({ scp: "api" }))]).toEqual([
    401, 200,
  ]);
});

test("a new key works at once, and a withdrawn one stops working", async () => {
  const server = await serve();
  const first = await provider.accessToken("ann");
  expect(await statusOf(server, first)).toBe(200);
  provider.rotateKeys({ keepOld: true });
  expect([await statusOf(server, await provider.accessToken("ann")), await statusOf(server, first)]).toEqual([
    200, 200,
  ]);
  provider.rotateKeys({ keepOld: false });
  expect(await statusOf(server, await provider.signIn(server.url, "ann"))).toBe(200);
  expect(await statusOf(server, first)).toBe(401);
});

test("without the provider a server starts, serves its tokens and says what is wrong", async () => {
  const token = await provider.accessToken("ann");
  provider.isDown = true;
  const server = await serve({}, { tokens: [TOKEN] });
  expect([await statusOf(server, TOKEN.token), await statusOf(server, token)]).toEqual([200, 503]);
  expect((await server.as(token).ask(WHO)).errors[0].message).toMatch(`provider at ${provider.issuer} can't be used`);
  const { headers } = await server.get("/auth/login", { redirect: "manual" });
  expect(headers.get("location")).toBe(`${server.url}/?sign-in=PROVIDER_UNAVAILABLE`);
  provider.isDown = false;
  expect(await statusOf(server, token)).toBe(200);
  provider.isDown = true;
  await server.reconfigure(structuredClone(server.config));
  expect(await statusOf(server, token)).toBe(200);
});

test("roles come from nested, URL-named and scope claims, and from an email only if it is verified", async () => {
  const rules = [
    ["realm_access.roles", { realm_access: { roles: ["x", "yes"] } }, { realm_access: { roles: ["yes!"] } }],
    ["https://a.example/v1.0/roles", { "https://a.example/v1.0/roles": "yes" }, { roles: "yes" }],
    ["resource_access.my.app.roles", { resource_access: { "my.app": { roles: ["yes"] } } }, { resource_access: null }],
    ["scope", { scope: "openid yes" }, { scope: "eyes" }],
    ["projects", { projects: { yes: {} } }, { projects: "no yes" }],
    ["email", { email: "yes", email_verified: true }, { email: "yes", email_verified: false }],
  ];
  const server = await serve({ roles: rules.map(([claim]) => ({ claim, value: "yes", role: "reader" })) });
  for (const [claim, has, lacks] of rules) {
    expect([await statusOf(server, await signed(has)), await statusOf(server, await signed(lacks))], claim).toEqual([
      200, 403,
    ]);
  }
});

test("a name that a person could choose doesn't pass for another's", async () => {
  const [server, entra] = [await serve(), await serve({ nameClaim: "upn", subjectClaim: "oid" })];
  const nameFor = async (claims) => (await viewerOf(server, await signed({ sub: "u7", ...claims }))).name;
  expect(await nameFor({ email: "ann@example.com" })).toBe("sso:u7 (unverified: ann@example.com)");
  expect(await nameFor({ name: "\u202eann\n" })).toBe("sso:u7 (unverified: \\u{202e}ann\\u{a})");
  expect(await nameFor({})).toBe("sso:u7");
  expect(await viewerOf(entra, await signed({ upn: "bo@example.com", oid: "o1" }))).toMatchObject({
    id: `sso:${provider.issuer}#o1`,
    name: "sso:bo@example.com",
  });
});

test.each([
  ["in its tokens", {}],
  ["at userinfo", { audience: undefined }],
])("a session follows what the provider says %s, and several servers ask it once", async (_where, oidc) => {
  const servers = [await serve(oidc, { publicUrl: PUBLIC }), await serve(oidc, { publicUrl: PUBLIC })];
  const session = await provider.signIn(servers[0].url, "ann");
  const roles = () => Promise.all([...servers, ...servers].map(async (each) => (await viewerOf(each, session)).role));
  provider.people.ann.groups = ["reader"];
  expect(new Set(await roles())).toEqual(new Set(["approver"]));
  provider.requests.length = 0;
  await age(11);
  expect(new Set(await roles())).toEqual(new Set(["reader"]));
  expect(provider.requests.filter((path) => path === "/token")).toHaveLength(1);
  provider.people.ann.groups = [];
  await age(6);
  expect(await servers[1].as(session).code(WHO)).toBe("NO_ROLE");
  delete provider.people.ann;
  await age(6);
  expect(await statusOf(servers[0], session)).toBe(401);
});

test("a session outlasts a short absence of the provider, waits out a long one, and has an end", async () => {
  const server = await serve();
  const session = await provider.signIn(server.url, "ann");
  const { sql } = shared.project.store;
  provider.isDown = true;
  await age(6);
  expect(await statusOf(server, session)).toBe(200);
  await sql`update rowtrail.sessions set claimed_until = null`;
  await age(11);
  expect(await server.as(session).code(WHO)).toBe("PROVIDER_UNAVAILABLE");
  provider.isDown = false;
  expect(await statusOf(server, session)).toBe(200);
  await sql`update rowtrail.sessions set started_at = now() - interval '8 hours'`;
  expect(await statusOf(server, session)).toBe(401);
});

test("without a refresh token a session lasts as long as the ID token, on the embedded store too", async () => {
  Object.assign(provider, { refreshTokens: false, tokenSeconds: 600 });
  const project = await createProject({ embedded: true });
  const { directory, configPath: path, store } = project;
  const api = { tokens: [], oidc: provider.settings() };
  const server = await createServer(project, { path, directory, pipelines: [], groups: [], order: [], api });
  try {
    const session = await provider.signIn(server.url, "ann");
    expect(await statusOf(server, session)).toBe(200);
    await store.sql`update rowtrail.sessions set expires_at = expires_at - interval '601 seconds'`;
    expect(await statusOf(server, session)).toBe(401);
  } finally {
    await server.close();
    await project.close();
  }
});

test("the settings have defaults, and refuse what would be unsafe", async () => {
  const base = {
    sources: [{ name: "in", type: "Json", connection: { path: "a.json" } }],
    sync: [{ name: "a", source: "in" }],
  };
  const oidc = { issuer: "https://id.example", clientId: "c", roles: [{ value: 7, role: "reader", pipelines: ["a"] }] };
  const load = async (api) => (await shared.project.configure({ ...base, api })).api;
  expect(await load({ oidc, allowedOrigins: ["https://Tools.example:443/"] })).toMatchObject({
    oidc: { roles: [{ claim: "groups", value: "7" }], sessionHours: 8, recheckMinutes: 5 },
    allowedOrigins: ["https://tools.example"],
  });
  for (const [api, problem] of [
    [{ oidc: { ...oidc, issuer: "http://localhost.example" } }, "must start with https://"],
    [{ oidc: { ...oidc, roles: [{ value: "v", role: "reader", pipelines: ["b"] }] } }, 'no pipeline named "b"'],
    [{ oidc, tokens: [{ ...TOKEN, name: "SSO:ann@example.com" }] }, "marks people in the log"],
    [{ allowedOrigins: ["*"] }, "without a path or a wildcard"],
    [{ allowedOrigins: ["https://tools.example/app"] }, "without a path or a wildcard"],
  ])
    await expect(load(api)).rejects.toThrow(problem);
});
