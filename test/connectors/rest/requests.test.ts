import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { answer, failureOf, idsOf, items, readApi, startApi } from "./api.js";

test("the path is appended as it is, and the query and a form are encoded", async () => {
  const api = await startApi(() => []);
  const query = { tag: ["a b", "c&d"], on: true, absent: null };
  const form = { method: "post", body: { q: "å=1" }, body_type: "application/x-www-form-urlencoded" };
  await readApi(api, { path: "/items?$top=5", query, ...form }, { base_url: `${api.url}/v2` });
  expect(api.requests[0]).toMatchObject({
    target: "/v2/items?$top=5&tag=a%20b&tag=c%26d&on=true",
    method: "POST",
    body: "q=%C3%A5%3D1",
    headers: { accept: "application/json", "content-type": form.body_type },
  });
});

test("a proxy in the environment is used", async () => {
  const api = await startApi(() => []);
  const proxy = await startApi(() => items(0, 1));
  vi.stubEnv("HTTP_PROXY", proxy.url);
  expect(await idsOf(readApi(api))).toEqual(items(0, 1));
  expect(proxy.requests[0].target).toBe(`${api.url}/items`);
});

test("a loop of redirects fails", async () => {
  const api = await startApi((_request, response) => answer(response, 302, { location: "/items" }));
  await expect(readApi(api)).rejects.toThrow("redirected more than 10 times");
});

describe("retries", () => {
  const now = "Mon, 05 Jan 2026 09:30:00 GMT";
  test.each([
    [429, { "retry-after": "1" }],
    [503, { "retry-after": "Mon, 05 Jan 2026 09:30:01 GMT", date: now }],
  ])("wait as long as %i with %o asks", async (status, headers) => {
    const api = await startApi((_request, response, number) => (number === 1 ? answer(response, status, headers) : []));
    await readApi(api, {}, { retries: 1 });
    expect(api.requests[1].at - api.requests[0].at).toBeGreaterThan(990);
  });

  test("mend a cut connection without repeating rows", async () => {
    const api = await startApi(({ query }, response, number) =>
      number === 2 ? void response.destroy() : items(Number(query.offset), Math.min(Number(query.offset) + 2, 4)),
    );
    expect(await idsOf(readApi(api, { pagination: { type: "offset" } }, { retries: 1 }))).toEqual(items(0, 4));
  });

  test.each([
    [503, { "retry-after": "0" }, 3, "after 3 tries", true],
    [429, { "retry-after": "3600" }, 1, "a wait of 3600 s, which is over maxRetryAfterSeconds", true],
    [400, {}, 1, "400 Bad Request", false],
  ])("end for %i with %o after %i", async (status, headers, tries, message, transient) => {
    const api = await startApi((_request, response) => answer(response, status, headers));
    const error = await failureOf(readApi(api, {}, { retries: 2 }));
    expect(error).toMatchObject({ transient, message: expect.stringContaining(message) });
    expect(api.requests).toHaveLength(tries);
  });
});

describe("a read stops", () => {
  test("when nothing listens", async () => {
    const api = await startApi(() => []);
    await api.stop();
    await expect(readApi(api)).rejects.toThrow("refused the connection");
  });

  test.each([
    ["never answers", () => undefined],
    [
      "trickles",
      (_request, response) => {
        const timer = setInterval(() => response.write(" "), 10);
        response.on("close", () => clearInterval(timer));
      },
    ],
  ])("when the API %s", async (_name, handle) => {
    const error = await failureOf(readApi(await startApi(handle), {}, { timeoutSeconds: 0.2 }));
    expect(error).toMatchObject({ transient: true, message: expect.stringContaining("no whole answer within 0.2 s") });
  });

  test.each([
    ["an answer", () => undefined],
    ["a retry", (response) => answer(response, 429, { "retry-after": "290" })],
  ])("when it is cancelled while waiting for %s", async (_name, respond) => {
    const controller = new AbortController();
    const reason = new Error("cancelled");
    const api = await startApi((_request, response) => {
      setTimeout(() => controller.abort(reason), 50);
      return respond(response);
    });
    const settings = { retries: 3, timeoutSeconds: 600 };
    expect(await failureOf(readApi(api, {}, settings, { signal: controller.signal }))).toBe(reason);
  });

  test.each([
    ["identity", (text) => text],
    ["gzip", gzipSync],
    ["br", brotliCompressSync],
  ])("past the size limit, and not before, with %s", async (encoding, encode) => {
    const api = await startApi(({ query }, response) =>
      answer(response, 200, { "content-encoding": encoding }, encode('[{"id": 0}]'.padEnd(Number(query.size)))),
    );
    const read = (size) => readApi(api, { query: { size } }, { maxResponseMegabytes: 1 });
    expect(await idsOf(read(2 ** 20))).toEqual(items(0, 1));
    await expect(read(2 ** 20 + 1)).rejects.toThrow("larger than 1 MB");
  });

  test("at compressed data that is cut off", async () => {
    const body = gzipSync(JSON.stringify(items(0, 99))).subarray(0, -4);
    const api = await startApi((_request, response) => answer(response, 200, { "content-encoding": "gzip" }, body));
    await expect(readApi(api)).rejects.toThrow("gzip data is damaged or cut off");
  });
});

describe.skipIf(spawnSync("openssl", ["version"]).error)("over TLS, with a certificate from openssl", () => {
  function selfSigned() {
    const folder = mkdtempSync(join(tmpdir(), "rowtrail-tls-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out cert";
    execFileSync("openssl", request.split(" "), { cwd: folder, stdio: "ignore" });
    return { key: readFileSync(join(folder, "key")), cert: readFileSync(join(folder, "cert")) };
  }

  test("an untrusted server is refused unless ignore_certificates is set", async () => {
    const api = await startApi(() => items(0, 1), selfSigned());
    expect(await failureOf(readApi(api))).toMatchObject({
      transient: false,
      message: expect.stringMatching("trusted"),
    });
    expect(await idsOf(readApi(api, {}, { ignore_certificates: true }))).toEqual(items(0, 1));
  });

  test("a redirect to plain HTTP is refused", async () => {
    const plain = await startApi(() => []);
    const api = await startApi((_request, response) => answer(response, 302, { location: plain.url }), selfSigned());
    await expect(readApi(api, {}, { ignore_certificates: true })).rejects.toThrow("which isn't encrypted");
    expect(plain.requests).toEqual([]);
  });
});
