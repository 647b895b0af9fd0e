import { expect, onTestFinished, test } from "vitest";
import { inData, startApi } from "../connectors/rest/api.js";
import { createPipeline, numbered, stats } from "../support/pipeline.js";
import { createProject } from "../support/project.js";

test("a row that paging skips doesn't lose a column that only it has", async () => {
  const project = await createProject();
  onTestFinished(() => project.close());
  let rows = numbered(8);
  let moving = false;
  const api = await startApi(({ query }) => {
    const from = Number(query.offset ?? 0);
    if (moving && from > 0) [rows, moving] = [rows.slice(1), false];
    return { data: rows.slice(from, from + 5) };
  });
  const p = await createPipeline(project, {
    sources: [{ name: "api", type: "Rest", connection: { settings: { base_url: api.url, retries: 0 } } }],
    source: "api",
    sourceConfig: { listRequest: { path: "/items", ...inData({ type: "offset", pageSize: 5 }) } },
  });
  await p.sync();

  rows[5].extra = "new";
  moving = true;
  expect(await p.sync()).toMatchObject({ status: "FAILED", snapshot: null, error: expect.stringContaining('"extra"') });
  expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 1, 1) });
  expect(await p.rows(2)).toContainEqual({ id: 6, extra: "new" });
});
