// A small API with records of its own, that a test can make misbehave.

import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";
import { parseJson, stringifyJson } from "../../src/rows/index.js";

/**
 * `/items` lists in pages and creates, and `/items/ID` is patched, put and deleted. It gives each record an `id`, and
 * creates whatever it is sent, twice if it is sent twice. `api.before(request)` may wait, and may answer in its place
 * with `{status, headers, body}`. `api.after(request)` may do the same once the work is done. `{cut: true}` hangs up.
 */
export async function startItemsApi(records = []) {
  let lastId = 1000;
  const api = {
    url: "",
    records: records.map((record) => ({ id: ++lastId, ...record })),
    requests: [],
    before: undefined,
    after: undefined,
    /** What is stored of a body. */
    keep: (record) => record,
    lists: (_record) => true,
    writes: () => api.requests.filter(({ method }) => method !== "GET"),
    /** The records without their ids, in the order of `code`. */
    rows: () => api.records.map(({ id: _id, ...row }) => row).sort((a, b) => (a.code < b.code ? -1 : 1)),
    create: (record) => api.records[api.records.push({ ...api.keep(record), id: ++lastId }) - 1],
  };

  function work({ method, path, query, body }) {
    const id = /^\/items\/(\d+)$/.exec(path)?.[1];
    const at = api.records.findIndex((record) => String(record.id) === id);
    if (path === "/items" && method === "POST") return { status: 201, body: api.create(body) };
    if (path === "/items" && method === "GET") {
      const [all, size] = [api.records.filter(api.lists), Number(query.pageSize ?? 1e9)];
      const start = Number(query.page ?? 0) * size;
      return { status: 200, body: { data: all.slice(start, start + size), page: { count: all.length } } };
    }
    if (at < 0) return { status: 404, body: { message: "no such item" } };
    if (method === "DELETE") return { status: 204, body: void api.records.splice(at, 1) };
    api.records[at] = { ...(method === "PATCH" && api.records[at]), ...api.keep(body), id: Number(id) };
    return { status: 200, body: api.records[at] };
  }

  const server = createServer(async (incoming, response) => {
    const pieces = await incoming.toArray().catch(() => undefined);
    if (!pieces) return;
    const [url, text] = [new URL(incoming.url, api.url), Buffer.concat(pieces).toString()];
    const { method, headers } = incoming;
    const body = headers["content-type"] === "application/json" ? parseJson(text) : undefined;
    const query = Object.fromEntries(url.searchParams);
    const request = {
      method,
      target: incoming.url,
      path: url.pathname,
      query,
      headers,
      text,
      body,
      at: performance.now(),
    };
    api.requests.push(request);
    let answer = await api.before?.(request);
    if (!answer) {
      const done = work(request);
      answer = (await api.after?.(request)) || done;
    }
    if (answer.cut) return void incoming.socket.destroy();
    response.writeHead(answer.status, { "content-type": "application/json", ...answer.headers });
    response.end(answer.body === undefined ? undefined : stringifyJson(answer.body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  api.url = `http://127.0.0.1:${server.address().port}`;
  return api;
}

export const ITEM_REQUESTS = {
  listRequest: { path: "/items", response: { items: "data" } },
  createRequest: { path: "/items" },
  updateRequest: { path: "/items/{id}" },
  deleteRequest: { path: "/items/{id}" },
};

/** The settings of `createPipeline` for a pipeline that writes such an API, by the key `code`. */
export function toItems(api, { settings = {}, requests = {}, ...more } = {}) {
  const connection = { settings: { base_url: api.url, retries: 0, settleSeconds: 0, ...settings } };
  return {
    sources: [{ name: "api", type: "Rest", connection }],
    destination: "api",
    destinationConfig: { ...ITEM_REQUESTS, ...requests },
    key: "code",
    ...more,
  };
}
