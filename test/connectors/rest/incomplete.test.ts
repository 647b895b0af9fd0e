import { afterAll, beforeAll, expect, test } from "vitest";
import { createPipeline, stats } from "../../support/pipeline.js";
import { createProject } from "../../support/project.js";
import { answer, items, startApi } from "./api.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

const TOTAL = 130;
const cappedPage = (offset) => ({ total: TOTAL, rows: items(offset, Math.min(offset + 40, TOTAL)) });

function cutOff(_offset, response) {
  response.writeHead(200, { "content-type": "application/json", "content-length": 999 });
  response.write('{"rows": [{"id": 40}', () => response.destroy());
}

test.each([
  ["status 500", (_offset, response) => answer(response, 500), /500/],
  ["a web page", (_offset, response) => answer(response, 200, { "content-type": "text/html" }, "<html>"), /HTML|JSON/],
  ["a cut connection", cutOff, /connection|closed/],
  ["an early end", () => ({ total: TOTAL, rows: [] }), /130/],
  ["the first page again", () => cappedPage(0), /advanc/],
])("%s after the first page fails the run, which seals and deletes nothing", async (_name, fault, cause) => {
  let later = cappedPage;
  const api = await startApi(({ query }, response) => (+query.offset ? later : cappedPage)(+query.offset, response));
  const pagination = { type: "offset", pageSize: 100, totalQuery: "total" };
  const p = await createPipeline(project, {
    to: "json",
    sources: [{ name: "api", type: "Rest", connection: { settings: { base_url: api.url, retries: 0 } } }],
    source: "api",
    sourceConfig: { listRequest: { path: "/items", response: { items: "rows" }, pagination } },
    gate: { mode: "off" },
  });
  expect(await p.sync()).toMatchObject({ snapshot: 1, stats: stats(TOTAL, 0, 0) });
  later = fault;
  expect(await p.sync()).toMatchObject({ status: "FAILED", snapshot: null, error: expect.stringMatching(cause) });
  expect(await p.destination()).toEqual(items(0, TOTAL));
  later = cappedPage;
  expect(await p.sync()).toMatchObject({ snapshot: 2, stats: stats(0, 0, 0) });
});
