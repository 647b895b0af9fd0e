import { expect, onTestFinished, test } from "vitest";
import { syncNow } from "../../../src/runs/index.js";
import { createProject } from "../../support/project.js";
import { items, startApi } from "./api.js";

test("a run counts the rows of each page before it asks for the next", async () => {
  const project = await createProject();
  onTestFinished(project.close);
  let rowsRead = 0;
  const shown = [];
  const api = await startApi(({ query }) => {
    shown.push(rowsRead);
    return items(Number(query.offset), Math.min(Number(query.offset) + 10, 25));
  });
  const { pipelines } = await project.configure({
    sources: [{ name: "api", type: "Rest", connection: { settings: { base_url: api.url } } }],
    sync: [{ name: "items", source: "api", sourceConfig: { listRequest: { pagination: { type: "offset" } } } }],
  });
  const onProgress = (progress) => {
    rowsRead = progress.rowsRead;
  };
  await syncNow(project.store, pipelines[0], { triggeredBy: "test", reconcile: false, onProgress });
  expect([shown, rowsRead]).toEqual([[0, 10, 20, 25], 25]);
});
