import { describe, expect, test } from "vitest";
import { redact } from "../../../src/base/index.js";
import { answer, failureOf, idsOf, items, readApi, startApi } from "./api.js";

const base64 = (text) => Buffer.from(text).toString("base64");
const bearer = {
  authentication: { bearer: true, bearer_token: "bearer-secret" },
  headers: { "X-Key": "header-secret" },
};

function oauth2(server, settings = {}) {
  const token_body = { client_id: "app", client_secret: "s3cret&more" };
  return {
    authentication: { oauth2: true, oauth2_settings: { token_url: `${server.url}/token`, token_body, ...settings } },
  };
}

test.each([
  [{ basic: true, basic_user: "åsa", basic_pass: "p:w" }, `Basic ${base64("åsa:p:w")}`],
  [{ bearer: true, bearer_token: "abcd\n" }, "Bearer abcd"],
  [{ bearer: true, bearer_token: "abcd", bearer_prefix: "Token" }, "Token abcd"],
  [{ bearer: true, bearer_token: "abcd", bearer_prefix: "" }, "abcd"],
])("%o is sent as %s", async (authentication, header) => {
  const api = await startApi(() => []);
  await readApi(api, {}, { authentication });
  expect(api.requests[0].headers.authorization).toBe(header);
});

test("a user in base_url is sent as basic, and no message shows it or the query", async () => {
  const api = await startApi((_request, response) => answer(response, 401));
  const base_url = api.url.replace("//", "//ann:p%40ss@");
  const { message } = await failureOf(readApi(api, { query: { k: "private" } }, { base_url }));
  expect(api.requests[0].headers.authorization).toBe(`Basic ${base64("ann:p@ss")}`);
  expect(message).toBe(
    `${api.url}/items: the API answered 401 Unauthorized. Check authentication, and that it may read this path.`,
  );
});

describe("OAuth2", () => {
  test("gets a token once, and again when it expires in mid-read", async () => {
    const issuer = await startApi((_request, _response, number) => ({ auth: { token: `issued-${number}` } }));
    const api = await startApi(({ query, headers }, response) => {
      if (headers.authorization !== `Bearer issued-${query.page < 2 ? 1 : 2}`) return answer(response, 401);
      return query.page < 3 ? [{ id: Number(query.page) }] : [];
    });
    const settings = { ...oauth2(issuer, { token_path: "auth.token" }), headers: { "X-Key": "header-secret" } };
    expect(await idsOf(readApi(api, { pagination: { enabled: true } }, settings))).toEqual(items(0, 3));
    expect(issuer.requests).toHaveLength(2);
    expect(issuer.requests[0].body).toBe("grant_type=client_credentials&client_id=app&client_secret=s3cret%26more");
    expect(issuer.requests[0].headers["x-key"]).toBeUndefined();
    expect(redact("issued-1 issued-2")).toBe("*** ***");
  });

  test("can send the client's secret as basic", async () => {
    const api = await startApi(({ path }) => (path === "/token" ? { access_token: "issued" } : []));
    await readApi(api, {}, oauth2(api, { clientAuthentication: "basic" }));
    expect(api.requests[0].headers.authorization).toBe(`Basic ${base64("app:s3cret%26more")}`);
    expect(api.requests[0].body).toBe("grant_type=client_credentials");
  });

  test("gives up when a new token is refused too, and hides the token that the API echoes", async () => {
    const token = "t".repeat(200);
    const api = await startApi(({ path }, response) =>
      path === "/token"
        ? { access_token: token }
        : answer(response, 401, {}, JSON.stringify({ error: `bad ${token}` })),
    );
    await expect(readApi(api, {}, oauth2(api))).rejects.toThrow('401 Unauthorized ("bad ***")');
    expect(api.requests).toHaveLength(4);
  });

  test.each([
    [400, '{"error": "invalid_client"}', 'it answered 400 Bad Request ("invalid_client"). Check token_url'],
    [200, '{"token": "elsewhere"}', 'the answer has no token at "access_token". Check token_path.'],
  ])("explains an answer of %i %s", async (status, body, message) => {
    const api = await startApi((_request, response) => answer(response, status, {}, body));
    await expect(readApi(api, {}, oauth2(api))).rejects.toThrow(`getting a token from ${api.url}/token: ${message}`);
  });
});

describe("another origin", () => {
  const query = { api_key: "query-secret" };

  test.each([301, 302, 303, 307, 308])("gets no credentials through a %i redirect", async (status) => {
    const other = await startApi(() => items(0, 2));
    const api = await startApi(({ path }, response) =>
      answer(response, status, { location: path === "/items" ? "/moved" : `${other.url}/file` }),
    );
    expect(await idsOf(readApi(api, { query }, bearer))).toEqual(items(0, 2));
    expect(api.requests[1].headers).toMatchObject({ authorization: "Bearer bearer-secret", "x-key": "header-secret" });
    expect(JSON.stringify(other.requests)).not.toContain("secret");
  });

  test("gets none through a next link, while the API's own links get the key that they leave out", async () => {
    const other = await startApi((_request, response) => answer(response, 401));
    const api = await startApi((_request, response, number) => {
      response.setHeader("link", `<${number === 1 ? "" : other.url}/more?n=${number}>; rel="next"`);
      return [{ id: number }];
    });
    const read = readApi(api, { query: { ...query, sort_key: "id" }, pagination: { type: "link" } }, bearer);
    await expect(read).rejects.toThrow("Credentials go only to base_url's origin");
    expect(api.requests[1].target).toBe("/more?n=1&api_key=query-secret");
    expect(other.requests).toHaveLength(1);
    expect(JSON.stringify(other.requests)).not.toContain("secret");
  });

  test("is never sent a body, a token request's least of all", async () => {
    const other = await startApi(() => []);
    const api = await startApi((_request, response) => answer(response, 307, { location: other.url }));
    await expect(readApi(api, {}, oauth2(api))).rejects.toThrow("a request's body isn't sent there");
    await expect(readApi(api, { method: "POST", body: { a: 1 } })).rejects.toThrow("a request's body isn't sent there");
    expect(other.requests).toEqual([]);
  });

  test("can't be reached by a path that runs into the host's name", async () => {
    const other = await startApi(() => []);
    const api = await startApi(() => []);
    await expect(readApi(api, { path: `@${new URL(other.url).host}/` }, bearer)).rejects.toThrow(
      "start it with a slash",
    );
    expect(other.requests).toEqual([]);
  });
});
