import { once } from "node:events";
import { createServer } from "node:net";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { followWaits } from "../../../src/connectors/index.js";
import { answer, failureOf, idsOf, items, readApi, startApi } from "./api.js";

describe("a rate limit", () => {
  const date = "Mon, 05 Jan 2026 09:30:00 GMT";
  const reset = Date.parse(date) / 1_000 + 90;
  const refusing = (status, headers, body = "") =>
    startApi((_request, response, number) =>
      number > 1 ? items(0, 1) : answer(response, status, { date, ...headers }, body),
    );

  /** The first wait that a read reports, at which it is cancelled. */
  function firstWait(api) {
    const controller = new AbortController();
    followWaits(controller.signal, (what) => controller.abort(what));
    return failureOf(readApi(api, {}, { retries: 1 }, { signal: controller.signal }));
  }

  test.each([
    [403, { "X-RateLimit-Remaining": 0, "X-RateLimit-Reset": reset }],
    [403, { "X-Rate-Limit-Remaining": 0, "X-Rate-Limit-Reset": reset * 1_000 }],
    [403, { "RateLimit-Remaining": 0, "RateLimit-Reset": 90 }],
    [403, { RateLimit: "limit=100, remaining=0, reset=90" }],
    [403, { RateLimit: '"day";r=9;t=600, "hour";r=0;t=90' }],
    [403, { "Retry-After": 90 }],
    [429, { "X-RateLimit-Reset": "2026-01-05T09:31:30Z" }],
    [429, { "X-RateLimit-Remaining": "0.0", "X-RateLimit-Reset": "Mon, 05 Jan 2026 09:31:30 GMT" }],
    [429, { "X-RateLimit-Remaining": 0, "X-RateLimit-Reset-After": 89.5 }],
    [429, { "X-Rate-Limit-Time-Reset-Ms": 90_000 }],
    [429, { "x-ms-retry-after-ms": 90_000 }],
    [
      429,
      {
        "x-ratelimit-remaining-requests": 0,
        "x-ratelimit-reset-requests": "1m30s",
        "x-ratelimit-remaining-tokens": 7,
        "x-ratelimit-reset-tokens": "4m",
      },
    ],
  ])("is waited for, and the run says so: %i with %j", async (status, headers) => {
    const api = await refusing(status, headers);
    expect(await firstWait(api)).toBe(`the rate limit of ${new URL(api.url).host} (90 s)`);
  });

  test("ends, and the read goes on", async () => {
    const api = await refusing(403, { "x-ratelimit-remaining": 0, "x-ratelimit-reset": 0.01 });
    const { signal } = new AbortController();
    const waits = [];
    followWaits(signal, (what) => waits.push(what));
    expect(await idsOf(readApi(api, {}, { retries: 1 }, { signal }))).toEqual(items(0, 1));
    expect(waits).toEqual([expect.stringContaining("rate limit"), null]);
  });

  test("is known by the answer's words too", async () => {
    expect(await firstWait(await refusing(403, {}, '{"message": "User Rate Limit Exceeded"}'))).toContain("rate limit");
  });

  test("that lasts too long fails the run as a passing fault", async () => {
    const api = await refusing(403, { "x-ratelimit-remaining": 0, "x-ratelimit-reset": reset + 3_510 });
    const error = await failureOf(readApi(api, {}, { retries: 1 }));
    expect(error).toMatchObject({
      transient: true,
      message: expect.stringContaining("3600 s, which is over maxRetry"),
    });
  });

  test("that isn't reached leaves a 403 a refusal", async () => {
    const api = await refusing(403, { "x-ratelimit-remaining": 7, "x-ratelimit-reset": reset });
    expect(await firstWait(api)).toMatchObject({
      transient: false,
      message: expect.stringContaining("authentication"),
    });
  });
});

describe("with default settings, on a clock that the test moves", () => {
  /** A read from a bare socket. `pass` sends text, lets it arrive, and moves the clock. */
  async function startRead(scheme = "http") {
    const server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    const { signal } = new AbortController();
    const waits = [];
    followWaits(signal, (what) => waits.push(what));
    const reading = readApi({ url: `${scheme}://127.0.0.1:${server.address().port}` }, {}, { retries: 3 }, { signal });
    const outcome = reading.catch((error) => error);
    const [socket] = await once(server, "connection");
    onTestFinished(() => {
      vi.useRealTimers();
      socket.destroy();
      server.close();
    });
    await once(
      socket.on("error", () => {}),
      "data",
    );
    async function pass(text, seconds) {
      if (text) await new Promise((resolve) => socket.write(text, resolve));
      for (let turn = 0; turn < 5; turn++) await new Promise(setImmediate);
      vi.advanceTimersByTime(seconds * 1_000);
    }
    return { outcome, pass, socket, waits };
  }

  const HEAD = "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n";

  test.each([
    ["while TLS connects", "https", "", ""],
    ["before its headers", "http", "", ""],
    ["but for a drip of headers", "http", "HTTP/1.1 200 OK\r\nx: ", "a"],
    ["in the body", "http", `${HEAD}[{"id": 0}`, ""],
    ["but for a drip of text", "http", `${HEAD}[{"id": "`, "a"],
    ["but for padding", "http", HEAD, " ".repeat(99)],
  ])("an API that is silent %s is a passing fault within a minute", async (_name, scheme, start, drip) => {
    const { outcome, pass, waits } = await startRead(scheme);
    await pass(start, 0);
    for (let seconds = 0; seconds < 60; seconds += 2) await pass(drip, 2);
    expect(await outcome).toMatchObject({ transient: true, message: expect.stringContaining("raise timeoutSeconds") });
    expect(waits).toEqual([expect.stringContaining("an answer from 127.0.0.1"), null]);
  });

  test("an answer that takes five minutes, and keeps coming, is read", async () => {
    const { outcome, pass, socket } = await startRead();
    await pass("", 50);
    await pass(`${HEAD}[`, 5);
    for (const row of items(0, 50)) await pass(`${JSON.stringify(row)},`, 5);
    socket.end('{"id": 50}]');
    expect(await idsOf(outcome)).toEqual(items(0, 51));
  });

  test("an answer that never ends is given up within an hour", async () => {
    const { outcome, pass } = await startRead();
    await pass(HEAD, 0);
    for (let seconds = 0; seconds < 3_600; seconds += 50) await pass("1".repeat(99), 50);
    expect(await outcome).toMatchObject({ transient: true, message: expect.stringContaining("still answering") });
  });
});

test("with timeoutSeconds set, a silence is tried again", async () => {
  const api = await startApi((_request, _response, number) => (number > 1 ? items(0, 1) : undefined));
  expect(await idsOf(readApi(api, {}, { timeoutSeconds: 0.3, retries: 3 }))).toEqual(items(0, 1));
});
