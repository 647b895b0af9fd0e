import { expect, test } from "vitest";
import { createPipeline } from "../support/pipeline.js";
import { rowsOf, servedProject } from "./helpers.js";

const shared = servedProject();

/** Row 1's delete is withheld. Row 2's delete and the updates of rows 3 and 4 are held. */
async function heldAndWithheld() {
  const rules = [{ name: "edits", action: "hold", kinds: ["UPDATE", "DELETE"] }];
  const pipeline = await createPipeline(shared.project, { to: "json", key: "id", gate: { rules } });
  const rows = rowsOf(4, () => ({ size: 1 }));
  await pipeline.sync(rows);
  await pipeline.reject(await pipeline.sync(rows.slice(1)));
  const { run } = await pipeline.sync([
    { ...rows[2], name: "oak" },
    { ...rows[3], size: 2 },
  ]);
  const tokens = [
    { name: "boss", role: "admin", token: "admin-token" },
    { name: "wall", role: "monitor", token: "monitor-token" },
  ];
  return { pipeline, run, server: await shared.serve([pipeline], { tokens }) };
}

test("planStats counts what a selection picks, and keys only for those who may read rows", async () => {
  const { run, server } = await heldAndWithheld();
  const query =
    "query ($run: ID!, $only: ChangeSelection!) { run(id: $run) { planStats(only: $only) { updates deletes } } }";
  const count = async (only) => (await server.as("admin-token").data(query, { run, only })).run.planStats;
  expect(await count({})).toEqual({ updates: 2, deletes: 2 });
  expect(await count({ state: "HELD" })).toEqual({ updates: 2, deletes: 1 });
  expect(await count({ state: "HELD", column: "size" })).toEqual({ updates: 1, deletes: 0 });
  expect(await count({ state: "HELD", keys: [1, 2, 3] })).toEqual({ updates: 1, deletes: 1 });
  expect(await server.as("monitor-token").code(query, { run, only: { keys: [1] } })).toBe("FORBIDDEN");
});

test.each([
  ["HELD", [1, 3, 4]],
  ["WITHHELD", [2, 3, 4]],
])("approving the deletes that are %s leaves the others alone", async (state, remaining) => {
  const { pipeline, run, server } = await heldAndWithheld();
  const admin = server.as("admin-token");
  expect((await admin.data(`{ pipeline(name: "${pipeline.name}") { gatedRun { id } } }`)).pipeline.gatedRun.id).toBe(
    run,
  );
  await admin.data(
    `mutation { approveChanges(run: "${run}", only: {kinds: [DELETE], state: ${state}}) { run { id } } }`,
  );
  expect((await pipeline.destination()).map(({ id }) => id)).toEqual(remaining);
});
