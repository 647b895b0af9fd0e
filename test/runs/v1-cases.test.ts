import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { groupsOfRun, plannedChanges } from "../../src/delivery/index.js";
import { layoutAt, openHistory } from "../../src/history/index.js";
import { rowToJson } from "../../src/rows/index.js";
import { syncNow } from "../../src/runs/index.js";
import { compileTransform } from "../../src/transformers/index.js";
import { collect } from "../support/pipeline.js";
import { createProject } from "../support/project.js";

// Model-written configurations, each with the rows that BeETL's dry run gave for it.
const cases = JSON.parse(readFileSync(new URL("../fixtures/v1-cases.json", import.meta.url), "utf8"));

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

test.each(cases)("plans the rows that V1 did: $name", async ({ name, config, expected }) => {
  const { sql } = project.store;
  const [pipeline] = (await project.configure(JSON.stringify(config))).pipelines;
  const run = await syncNow(project.store, pipeline, { triggeredBy: "test", reconcile: false });
  // V1 had no gate. Ours holds the plan of an empty source.
  expect(run).toMatchObject({ status: name.startsWith("empty-source") ? "HELD" : "SUCCEEDED", error: null });
  const history = await openHistory(sql, run.pipelineId);
  const groups = await groupsOfRun(sql, run.id);
  async function written(kind, side, steps) {
    const transform = await compileTransform(steps, layoutAt(history, 1).columns);
    const planned = await collect(plannedChanges(history, groups, { kinds: [kind] }));
    return transform
      .apply(planned.map(({ change }) => change[side].cells))
      .map((row) => rowToJson(transform.columns, row));
  }
  const { insertion, deletion } = pipeline.transformers;
  expect({
    inserts: await written("ADD", "after", insertion),
    updates: await written("UPDATE", "after", insertion),
    deletes: await written("DELETE", "before", deletion),
  }).toEqual(expected);
});
