import { afterAll, beforeAll, expect, test } from "vitest";
import {
  askErasable,
  decideRun,
  eraseByKey,
  labelSnapshot,
  pauseSchedule,
  queueSync,
  readmitByKey,
  restoreSnapshot,
  setRetention,
  stopRun,
  storedPipeline,
} from "../../src/app/index.js";
import { createPipeline, numbered } from "../support/pipeline.js";
import { createProject } from "../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

function asker({ config }, viewer = {}) {
  const { store } = project;
  return {
    viewer: { id: "token:ann", name: "ann", role: "admin", ...viewer },
    config: { pipelines: [config], groups: [], order: [] },
    store,
    db: store.sql,
  };
}

async function synced() {
  const pipeline = await createPipeline(project, { key: "id", to: "json" });
  return Object.assign(pipeline, { run: (await pipeline.sync(numbered(2))).run });
}

const key = { text: "1" };
/** Each with the roles that come nearest to being allowed, and what is said of a name outside the scope. */
const USE_CASES = [
  [["approver"], "PIPELINE_NOT_FOUND", (who, { name }) => queueSync(who, name, { reconcile: false })],
  [["approver"], "PIPELINE_NOT_FOUND", (who, { name }) => pauseSchedule(who, name, true)],
  [["approver"], "PIPELINE_NOT_FOUND", (who, { name }) => labelSnapshot(who, name, 1, "kept")],
  [["approver"], "RUN_NOT_FOUND", (who, { run }) => stopRun(who, run)],
  [["operator"], "RUN_NOT_FOUND", (who, { run }) => decideRun(who, run, { verdict: "APPROVED" })],
  [["operator", "approver"], "PIPELINE_NOT_FOUND", (who, { name }) => setRetention(who, name, { snapshots: 1 })],
  [["operator", "approver"], "PIPELINE_NOT_FOUND", (who, { name }) => restoreSnapshot(who, name, { at: 1 })],
  [["operator", "approver"], "PIPELINE_NOT_FOUND", (who, { name }) => eraseByKey(who, name, { key, reason: "asked" })],
  [["operator", "approver"], "PIPELINE_NOT_FOUND", (who, { name }) => readmitByKey(who, name, { key })],
] as const;

test("every use case refuses a role that lacks its permission and a name outside the scope, and changes nothing", async () => {
  const pipeline = await synced();
  const before = await pipeline.events();
  for (const [roles, code, call] of USE_CASES) {
    for (const role of roles)
      await expect(call(asker(pipeline, { role }), pipeline), `${call}`).rejects.toMatchObject({ code: "FORBIDDEN" });
    await expect(call(asker(pipeline, { pipelines: ["other"] }), pipeline), `${call}`).rejects.toMatchObject({ code });
  }
  expect(await pipeline.events()).toEqual(before);
});

test("a pipeline is found under its new name before it has run under that, and is suggested only within the scope", async () => {
  const pipeline = await synced();
  const id = await pipeline.id();
  await pipeline.configure({ name: "customers", renamedFrom: pipeline.name });
  expect(await storedPipeline(asker(pipeline), "customers")).toMatchObject({ id, config: { name: "customers" } });
  await expect(storedPipeline(asker(pipeline), "customer")).rejects.toThrow('Did you mean "customers"?');
  await expect(storedPipeline(asker(pipeline, { pipelines: [] }), "customer")).rejects.toThrow("There are none.");
});

test("a pipeline that hasn't run can be paused, but a server doesn't bring back one that was renamed", async () => {
  const pipeline = await createPipeline(project, { key: "id" });
  const server = { ...asker(pipeline), registered: true };
  await expect(pauseSchedule(server, pipeline.name, true)).rejects.toMatchObject({ code: "PIPELINE_NOT_FOUND" });
  await expect(storedPipeline(asker(pipeline), pipeline.name)).rejects.toMatchObject({ code: "NOT_SYNCED" });
  await pauseSchedule(asker(pipeline), pipeline.name, true);
  expect(await pipeline.events(["SchedulePauseChanged"])).toMatchObject([{ data: { paused: true, by: "ann" } }]);
});

test("asking what a person would agree to erase erases nothing", async () => {
  const pipeline = await synced();
  const request = { pipeline: pipeline.name, key: "1", reason: "asked" };
  const { found } = await askErasable.open(asker(pipeline), request, async (answer) => answer);
  expect([found.versions, await pipeline.rows(), await pipeline.destination()]).toEqual([1, numbered(2), numbered(2)]);
});
