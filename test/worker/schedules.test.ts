import { pino } from "pino";
import { afterAll, beforeAll, expect, test } from "vitest";
import { restore } from "../../src/audit/index.js";
import { nextTime, prepareQueue, registerSchedules, setSchedulePaused } from "../../src/worker/index.js";
import { fireSchedules } from "../../src/worker/schedules.js";
import { until } from "../crash/processes.js";
import { createPipeline } from "../support/pipeline.js";
import { createProject } from "../support/project.js";
import { people, runsOf, workOn } from "./support.js";

let project;
beforeAll(async () => {
  project = await createProject();
  await prepareQueue(project.store);
});
afterAll(() => project.close());

test.each([
  ["skipped", "30 2 * * *", "Europe/Stockholm", "03-28T00:00", ["03-28T01:30", "03-29T01:00", "03-30T00:30"]],
  ["repeated", "30 2 * * *", "Europe/Stockholm", "10-24T00:00", ["10-24T00:30", "10-25T00:30", "10-26T01:30"]],
  ["repeated", "30 1 * * *", "America/New_York", "11-01T06:10", ["11-02T06:30"]],
  ["skipped", "*/30 * * * *", "Europe/Stockholm", "03-29T00:00", ["03-29T00:30", "03-29T01:00", "03-29T01:30"]],
  ["repeated", "0 * * * *", "Europe/Stockholm", "10-24T23:10", ["10-25T00:00", "10-25T01:00", "10-25T02:00"]],
  ["repeated", "*/30 * * * *", "Europe/Stockholm", "10-25T01:10", ["10-25T01:30", "10-25T02:00"]],
  ["skipped", "0 9 * * *", "Australia/Lord_Howe", "10-02T00:00", ["10-02T22:30", "10-03T22:00"]],
])("across a %s hour, %s in %s", (_, cron, timezone, from, expected) => {
  let time = new Date(`2026-${from}Z`);
  for (const next of expected) {
    time = nextTime({ cron, timezone }, time);
    expect(time).toEqual(new Date(`2026-${next}Z`));
  }
});

const NEW_YEAR = { cron: "0 0 1 1 *", timezone: "UTC" };
const nextNewYear = () => new Date(Date.UTC(new Date().getUTCFullYear() + 1, 0, 1));

async function scheduled(settings) {
  const { store } = project;
  const pipeline = await createPipeline(project, { schedule: NEW_YEAR, ...settings });
  pipeline.setSource(people(3));
  const register = () => registerSchedules(store, [pipeline.config]);
  await register();
  return Object.assign(pipeline, {
    register,
    next: async () =>
      (await store.sql`select next_run_at from rowtrail.timers where pipeline_id = ${await pipeline.id()}`)[0]
        .nextRunAt,
    fire: () => fireSchedules(store, [pipeline.name], pino({ level: "silent" })),
    makeDue: async () =>
      store.sql`update rowtrail.timers set next_run_at = now() - interval '3 years' where pipeline_id = ${await pipeline.id()}`,
    statuses: async () => (await runsOf(project, pipeline)).map(({ status }) => status),
  });
}

test("the next time follows the configuration", async () => {
  const pipeline = await scheduled();
  expect(await pipeline.next()).toEqual(nextNewYear());
  await pipeline.configure({ schedule: { ...NEW_YEAR, timezone: "America/Lima" } });
  await pipeline.register();
  expect((await pipeline.next()).toISOString()).toMatch(/-01-01T05:00:00/);
  await pipeline.configure({ schedule: undefined });
  await pipeline.register();
  expect(await pipeline.next()).toBeNull();
});

test("the times that were missed make one run, however many workers notice", async () => {
  const pipeline = await scheduled();
  await pipeline.makeDue();
  await pipeline.register();
  await Promise.all([1, 2, 3, 4].map(pipeline.fire));
  expect(await runsOf(project, pipeline)).toMatchObject([{ status: "QUEUED", triggeredBy: "schedule" }]);
  expect(await pipeline.next()).toEqual(nextNewYear());
});

test("at most one run waits behind one that is running", async () => {
  const pipeline = await scheduled();
  for (let times = 0; times < 4; times++) {
    await pipeline.makeDue();
    await pipeline.fire();
    if (times === 0)
      await project.store.sql`update rowtrail.runs set status = 'RUNNING' where pipeline_id = ${await pipeline.id()}`;
  }
  expect(await pipeline.statuses()).toEqual(["RUNNING", "QUEUED"]);
});

test("a paused schedule has no next time, and resuming doesn't catch up", async () => {
  const pipeline = await scheduled();
  const pause = async (paused) => setSchedulePaused(project.store, await pipeline.id(), paused, "ops");
  await pipeline.makeDue();
  await pause(true);
  await pause(true);
  await pipeline.configure({ schedule: { ...NEW_YEAR, cron: "0 0 1 JAN *" } });
  await pipeline.register();
  expect(await pipeline.next()).toBeNull();
  await pause(false);
  await pipeline.fire();
  expect(await pipeline.next()).toEqual(nextNewYear());
  expect((await pipeline.events()).slice(1).map(({ data }) => data)).toEqual([
    { paused: true, by: "ops" },
    { paused: false, by: "ops" },
  ]);
});

test("a restore pauses the schedule, which starts no run before that is decided even if it is resumed", async () => {
  const pipeline = await scheduled({ to: "json" });
  await pipeline.sync();
  await pipeline.sync(people(4));
  await restore(project.store, pipeline.config, { snapshot: 1, by: "ops" });
  await pipeline.makeDue();
  await pipeline.fire();
  expect(await pipeline.next()).toBeNull();
  await setSchedulePaused(project.store, await pipeline.id(), false, "ops");
  await pipeline.makeDue();
  await pipeline.fire();
  expect(await pipeline.statuses()).toEqual(["SUCCEEDED", "SUCCEEDED", "HELD"]);
  expect(await pipeline.next()).toEqual(nextNewYear());
});

test("two workers run a schedule once each time, one run after the other", async () => {
  const pipeline = await scheduled({ schedule: { cron: "* * * * * *" } });
  const workers = [await workOn(project, [pipeline]), await workOn(project, [pipeline])];
  await until("three runs", async () => (await pipeline.statuses())[2] === "SUCCEEDED");
  await Promise.all(workers.map(({ stop }) => stop()));
  const runs = (await runsOf(project, pipeline)).slice(0, 3);
  expect(runs.map(({ snapshot }) => snapshot)).toEqual([1, 2, 3]);
  const seconds = (await pipeline.events(["RunQueued"])).map(({ at }) => Math.floor(at / 1000));
  expect(new Set(seconds).size).toBe(seconds.length);
  for (const at of [1, 2]) expect(runs[at].startedAt >= runs[at - 1].finishedAt).toBe(true);
});
