import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { beforeEach, onTestFinished, vi } from "vitest";
import { parsedBatches } from "../../../src/connectors/index.js";
import { rest } from "../../../src/connectors/rest/index.js";

beforeEach(() => {
  for (const name of ["http_proxy", "https_proxy", "no_proxy"]) {
    vi.stubEnv(name, undefined);
    vi.stubEnv(name.toUpperCase(), undefined);
  }
  return () => vi.unstubAllEnvs();
});

/**
 * A server on loopback, for one test. What `handle` returns is the JSON body; if it returns nothing, it answers
 * through `response` itself.
 */
export async function startApi(handle, tls = undefined) {
  const requests = [];
  async function listener(incoming, response) {
    const url = new URL(incoming.url, api.url);
    const body = Buffer.concat(await incoming.toArray()).toString();
    const { method, headers } = incoming;
    const query = Object.fromEntries(url.searchParams);
    const request = { target: incoming.url, path: url.pathname, query, method, headers, body, at: performance.now() };
    requests.push(request);
    const result = handle(request, response, requests.length);
    if (result === undefined || result === response) return;
    if (!response.hasHeader("content-type")) response.setHeader("content-type", "application/json");
    response.end(typeof result === "string" || Buffer.isBuffer(result) ? result : JSON.stringify(result));
  }
  const server = tls ? createTlsServer(tls, listener) : createServer(listener);
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const stop = () => {
    server.closeAllConnections();
    return new Promise((resolve) => server.close(resolve));
  };
  onTestFinished(stop);
  const api = { url: `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}`, requests, stop };
  return api;
}

export function answer(response, status, headers = {}, body = "") {
  return response.writeHead(status, headers).end(body);
}

export function items(from, to) {
  return Array.from({ length: Math.max(0, to - from) }, (_item, index) => ({ id: from + index }));
}

export const inData = (pagination = {}) => ({ response: { items: "data" }, pagination });
export const slice = (from, size, total) => items(Number(from), Math.min(Number(from) + Number(size), total));

/** The whole table, as an object for each row. */
export async function readApi(api, listRequest = {}, settings = {}, options = {}) {
  return (await readWithFacts(api, listRequest, settings, options)).rows;
}

export async function readWithFacts(api, listRequest = {}, settings = {}, options = {}) {
  const connection = { settings: { base_url: api.url, retries: 0, ...settings } };
  const config = { listRequest: { path: "/items", ...listRequest } };
  const read = await rest
    .openSource({ name: "api", type: "Rest", connection, config, directory: "." })
    .read({ declared: new Map(), previous: [], key: [], signal: new AbortController().signal, ...options });
  const rows = [];
  for await (const batch of parsedBatches(read)) rows.push(...batch);
  await read.close();
  const named = (row) => Object.fromEntries(row.map((cell, index) => [read.columns[index].name, cell]));
  return { rows: rows.map(named), ...read.facts() };
}

export async function idsOf(reading) {
  return (await reading).map((row) => ({ id: Number(row.id) }));
}

export function failureOf(reading) {
  return reading.then(
    (rows) => Promise.reject(new Error(`The read succeeded, with ${rows.length} rows`)),
    (error) => error,
  );
}
