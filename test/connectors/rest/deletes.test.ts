import { expect, onTestFinished, test } from "vitest";
import { createPipeline } from "../../support/pipeline.js";
import { createProject } from "../../support/project.js";
import { items, startApi } from "./api.js";

test("while an API removes a row at every request, a run deletes none that is still there", async () => {
  const project = await createProject();
  onTestFinished(project.close);
  const rows = items(0, 100);
  let isRemoving = false;
  const api = await startApi(({ query }) => {
    if (isRemoving) rows.shift();
    return rows.slice(query.page * 20, query.page * 20 + 20);
  });
  const p = await createPipeline(project, {
    to: "json",
    sources: [{ name: "api", type: "Rest", connection: { settings: { base_url: api.url } } }],
    source: "api",
    sourceConfig: { listRequest: { pagination: { type: "page", pageSize: 20 } } },
    gate: { mode: "off" },
  });
  await p.sync();
  isRemoving = true;
  expect(await p.sync()).toMatchObject({ snapshot: 2, stats: { deletes: 1 } });
  expect(rows.length).toBeGreaterThan(50);
  expect(await p.destination()).toEqual(items(1, 100));
});
