import { afterAll, beforeAll, expect, test } from "vitest";
import { renderMetrics } from "../../src/worker/index.js";
import { createPipeline } from "../support/pipeline.js";
import { createProject } from "../support/project.js";
import { configWith, people, runsOf } from "./support.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

/** A pipeline's samples, such as `runs_total held`. */
async function samples(pipeline, configured = [pipeline]) {
  const { name } = pipeline;
  const { body } = await renderMetrics(project.store, configWith(project, configured), [name]);
  const lines = body.matchAll(/^rowtrail_(\w+)\{pipeline="(\w+)"(?:,\w+="(\w+)")?\} (.+)$/gm);
  return Object.fromEntries(
    [...lines].map(([, metric, pipeline, label, value]) => {
      expect(pipeline).toBe(name);
      return [label ? `${metric} ${label}` : metric, Number(value)];
    }),
  );
}

test("metrics add up what the runs did, and count nothing twice", async () => {
  const pipeline = await createPipeline(project, { to: "json" });
  await (await createPipeline(project)).sync(people(1));
  await pipeline.sync([{ id: 1 }, { id: 1 }]);
  expect(await samples(pipeline)).not.toHaveProperty("seconds_since_last_success");
  await pipeline.sync(people(40));
  const held = await pipeline.sync(people(10));
  const [whileHeld] = await Promise.all([samples(pipeline), samples(pipeline), samples(pipeline)]);
  expect(whileHeld).toMatchObject({
    "runs_total failed": 1,
    "runs_total succeeded": 1,
    "runs_total held": 1,
    "runs_total cancelled": 0,
    rows_read_total: 50,
    snapshot_rows: 10,
    "source_changes_total deletes": 30,
    "delivered_changes_total inserts": 40,
    "delivered_changes_total deletes": 0,
    held_runs: 1,
    held_changes: 30,
  });
  expect(whileHeld.held_seconds).toBeGreaterThan(0);
  expect(whileHeld.seconds_since_last_success).toBeGreaterThan(whileHeld.held_seconds);

  await pipeline.approve(held);
  const staging = (await runsOf(project, pipeline)).reduce((sum, run) => sum + run.stageMilliseconds.STAGING, 0);
  const expected = {
    "runs_total succeeded": 2,
    "runs_total held": 1,
    "delivered_changes_total deletes": 30,
    "stage_runs_total staging": 3,
    "stage_seconds_total staging": staging / 1000,
    held_runs: 0,
    held_seconds: 0,
  };
  expect(await samples(pipeline)).toMatchObject(expected);
  await project.store.sql`delete from rowtrail.totals`;
  expect(await samples(pipeline)).toMatchObject(expected);
});

test("a pipeline that has left the configuration keeps its counters, and raises no alert", async () => {
  const pipeline = await createPipeline(project, { to: "json" });
  await pipeline.sync(people(40));
  await pipeline.sync(people(1));
  expect(await samples(pipeline)).toMatchObject({ held_runs: 1, seconds_since_last_success: expect.any(Number) });
  const left = await samples(pipeline, []);
  expect(left).toHaveProperty("runs_total succeeded", 1);
  expect(Object.keys(left).filter((name) => !name.includes("_total"))).toEqual([]);
});

test("metrics are in Prometheus's text format", async () => {
  const { contentType, body } = await renderMetrics(project.store, configWith(project, []));
  expect(contentType).toMatch(/^text\/plain; version=0\.0\.4/);
  expect(body).toContain("# TYPE rowtrail_runs_total counter\n");
  expect(body).toContain("# TYPE rowtrail_held_runs gauge\n");
});
