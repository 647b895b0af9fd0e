// A real OpenID Connect provider on this machine, and a person who clicks through its pages.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { SignJWT } from "jose";
import Provider from "oidc-provider";

export const AUDIENCE = "https://rowtrail.test/api";
const DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code";
const SCOPES = ["openid", "profile", "email", "offline_access"];
const ROLES = ["monitor", "reader", "operator", "approver", "admin"];

const page = (body) => `<!doctype html><html lang="en"><title>Provider</title><link rel="icon" href="data:,">${body}`;
const LOGIN_PAGE = page(
  '<form method="post"><label>Login <input name="login"></label><button>Continue</button></form>',
);

function newKey() {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return { privateKey, jwk: { ...privateKey.export({ format: "jwk" }), kid: randomUUID(), alg: "ES256", use: "sig" } };
}

/** `fetch` with cookies of its own, which follows no redirect. */
export function cookieJar() {
  const cookies = new Map();
  const header = () => [...cookies].map((pair) => pair.join("=")).join("; ");
  return async (url, options = {}) => {
    const response = await fetch(url, { redirect: "manual", ...options, headers: { cookie: header() } });
    for (const line of response.headers.getSetCookie()) {
      const [, name, value] = /^([^=]+)=([^;]*)/.exec(line);
      if (value) cookies.set(name, value);
      else cookies.delete(name);
    }
    return response;
  };
}

/** Goes through the provider's pages as `login`. Gives the address that it sends the browser on to, if any. */
async function clickThrough(visit, start, login) {
  let url = new URL(start);
  for (let response = await visit(url); ; ) {
    const [location, html] = [response.headers.get("location"), await response.text()];
    if (!location && !html.includes("<form")) return response.ok ? undefined : Promise.reject(new Error(html));
    url = new URL(location ?? /action="([^"]+)"/.exec(html)?.[1] ?? url, url);
    if (url.origin !== new URL(start).origin) return url;
    const hidden = [...html.matchAll(/type="hidden" name="(\w+)" value="([^"]*)"/g)].map((match) => match.slice(1));
    const form = { method: "POST", body: new URLSearchParams([...hidden, ["login", login]]) };
    response = await visit(url, location ? {} : form);
  }
}

function configuration(self, keys) {
  const claimsOf = (login) => ({ email: `${login}@example.com`, email_verified: true, ...self.people[login] });
  const client = { id_token_signed_response_alg: "ES256" };
  const show = (context, body) => {
    context.body = page(body);
  };
  return {
    jwks: { keys: keys.map(({ jwk }) => jwk) },
    cookies: { keys: ["only for tests"] },
    clients: [
      {
        ...client,
        client_id: "dashboard",
        client_secret: "the-client-s3cret",
        grant_types: ["authorization_code", "refresh_token"],
        redirect_uris: ["http://127.0.0.1/auth/callback"],
      },
      {
        ...client,
        client_id: "command-line",
        token_endpoint_auth_method: "none",
        grant_types: [DEVICE_GRANT, "refresh_token"],
        response_types: [],
      },
    ],
    claims: { email: ["email", "email_verified"], profile: ["name", "preferred_username", "groups"] },
    findAccount: (_context, sub) => self.people[sub] && { accountId: sub, claims: () => ({ ...claimsOf(sub), sub }) },
    extraTokenClaims: (_context, { accountId }) => claimsOf(accountId),
    pkce: { required: () => true },
    issueRefreshToken: () => self.refreshTokens,
    rotateRefreshToken: true,
    expiresWithSession: () => false,
    ttl: {
      ...Object.fromEntries(["DeviceCode", "Grant", "Interaction", "RefreshToken", "Session"].map((of) => [of, 3_600])),
      AccessToken: () => self.tokenSeconds,
      IdToken: () => self.tokenSeconds,
    },
    // Its own pages load fonts from the internet.
    renderError: (context, out) => show(context, JSON.stringify(out)),
    features: {
      devInteractions: { enabled: false },
      revocation: { enabled: true },
      deviceFlow: {
        enabled: true,
        userCodeInputSource: (context, _form, _out, error) => show(context, `Code refused: ${error}`),
        userCodeConfirmSource: show,
        successSource: (context) => show(context, "Signed in"),
      },
      resourceIndicators: {
        enabled: true,
        useGrantedResource: () => true,
        getResourceServerInfo: (_context, audience) => ({
          scope: "",
          audience,
          accessTokenFormat: "jwt",
          jwt: { sign: { alg: "ES256" } },
        }),
      },
    },
  };
}

/** Asks for a login, and consents to everything. */
async function interact(provider, request, response) {
  const { prompt, params, session, grantId } = await provider.interactionDetails(request, response);
  if (prompt.name === "login") {
    if (request.method === "GET") return response.setHeader("Content-Type", "text/html").end(LOGIN_PAGE);
    const accountId = new URLSearchParams(await text(request)).get("login");
    return provider.interactionFinished(request, response, { login: { accountId } });
  }
  const grant = grantId
    ? await provider.Grant.find(grantId)
    : new provider.Grant({ accountId: session.accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  return provider.interactionFinished(request, response, { consent: { grantId: await grant.save() } });
}

/**
 * `people` has each login's claims, such as `{ann: {groups: ["approver"]}}`, and may be changed at any time. Ann is then
 * recorded as sso:ann@example.com. An access token is a JWT if it is asked for with `resource`. Refresh tokens are good
 * for one use.
 */
export async function createProvider(people = {}, { pairwise = false } = {}) {
  let keys = [newKey()];
  let handle;
  let provider;
  const server = createServer((request, response) => {
    self.requests.push(request.url);
    if (self.isDown) return response.writeHead(503).end();
    if (!request.url.startsWith("/interaction/")) return handle(request, response);
    interact(provider, request, response).catch((error) => response.writeHead(500).end(String(error)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const post = async (path, fields) =>
    (await fetch(issuer + path, { method: "POST", body: new URLSearchParams(fields) })).json();

  function start() {
    provider = new Provider(issuer, {
      ...configuration(self, keys),
      ...(pairwise && { subjectTypes: ["public", "pairwise"] }),
    });
    // Servers under test have ports that nobody knows beforehand.
    provider.Client.prototype.redirectUriAllowed = (uri) => uri.endsWith("/auth/callback");
    handle = provider.callback();
  }

  const self = {
    issuer,
    people,
    requests: [],
    /** These three may be changed at any time too. */
    isDown: false,
    refreshTokens: true,
    tokenSeconds: 3_600,
    /** `api.oidc`, fit for a file and for a loaded configuration. A group gives the role of its name. */
    settings: (changes = {}) => ({
      issuer,
      clientId: "dashboard",
      clientSecret: "the-client-s3cret",
      cliClientId: "command-line",
      audience: AUDIENCE,
      roles: ROLES.map((role) => ({ claim: "groups", value: role, role })),
      scopes: SCOPES,
      sessionHours: 8,
      recheckMinutes: 5,
      ...changes,
    }),
    /** Does what a person does with the code that the device flow shows. */
    approveDevice: (userCode, login) => clickThrough(cookieJar(), `${issuer}/device?user_code=${userCode}`, login),
    /** The token endpoint's answer, through the device flow. */
    async tokens(login, resource = AUDIENCE) {
      const client = { client_id: "command-line", resource };
      const { user_code, device_code } = await post("/device/auth", { ...client, scope: SCOPES.join(" ") });
      await self.approveDevice(user_code, login);
      return post("/token", { ...client, grant_type: DEVICE_GRANT, device_code });
    },
    accessToken: async (login) => (await self.tokens(login)).access_token,
    /** Begins a sign-in at a Rowtrail server. `finish` takes the provider's answer to any, and gives its response. */
    async beginSignIn(serverUrl, login, query = "") {
      const visit = cookieJar();
      const begun = await visit(`${serverUrl}/auth/login${query}`);
      const answer = await clickThrough(cookieJar(), begun.headers.get("location"), login);
      return { begun, answer, finish: (url = serverUrl) => visit(`${url}/auth/callback${answer.search}`) };
    },
    /** The headers with which a signed-in page calls the API. `callbackUrl` is the server that finishes the sign-in. */
    async signIn(serverUrl, login, callbackUrl = serverUrl) {
      const { answer, finish } = await self.beginSignIn(serverUrl, login);
      const { headers } = await finish(callbackUrl);
      const cookie = headers.getSetCookie().find((line) => line.includes("rowtrail_session="));
      if (!cookie) throw new Error(`The sign-in failed: ${headers.get("location")}`);
      return { cookie: cookie.split(";")[0], origin: answer.origin };
    },
    /** An access token with the present key, for claims and headers that this provider wouldn't give. */
    sign: (claims, header = {}, key = keys[0].privateKey) =>
      new SignJWT({ iss: issuer, aud: AUDIENCE, sub: "someone", exp: Math.floor(Date.now() / 1_000) + 600, ...claims })
        .setProtectedHeader({ alg: "ES256", kid: keys[0].jwk.kid, typ: "at+jwt", ...header })
        .sign(key),
    /** Signs with a new key from now on. */
    rotateKeys({ keepOld }) {
      keys = [newKey(), ...(keepOld ? keys : [])];
      start();
    },
    async close() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
  start();
  return self;
}
