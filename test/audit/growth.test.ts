import { afterAll, beforeAll, expect, test } from "vitest";
import { rebuildStore } from "../../src/audit/index.js";
import { contentsOf } from "../support/answers.js";
import { createPipeline, numbered, stats } from "../support/pipeline.js";
import { createProject } from "../support/project.js";
import { erase, expectIntact, HOLD_PAY } from "./support.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

async function loggedBytes({ run }) {
  const events = await project.store
    .sql`select data::text from rowtrail.events where run_id = ${run} and type <> 'RunFinished'`;
  return events.map(({ data }) => data).join("").length;
}

test("a run logs no more for the changes that earlier runs have left held", async () => {
  const p = await createPipeline(project, { to: "json", gate: HOLD_PAY });
  const raised = (count) => p.sync(numbered(8, (id) => ({ pay: id <= count ? 2 : 1 })));
  const runs = [];
  for (let count = 0; count <= 8; count++) runs.push(await raised(count));
  expect(await loggedBytes(runs[8])).toBeLessThan((await loggedBytes(runs[3])) + 30);
  expect((await p.events(["GateDecided"])).at(-1).data).toMatchObject({ verdict: "HELD", stats: stats(0, 8, 0) });

  const before = await contentsOf(project.store);
  await rebuildStore(project.store);
  expect(await contentsOf(project.store)).toEqual(before);
  expect(await p.approve(runs[8])).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 8, 0) });
  await expectIntact(project, p);
});

test("a run logs no more for the files that earlier runs have read, and none of their names", async () => {
  const sources = [{ name: "people", type: "Csv", connection: { path: "of-*.csv" } }];
  const p = await createPipeline(project, { sources, source: "people", key: "id", to: "json" });
  const add = ({ id }) => project.write(`of-person${id}.csv`, `id,pay\nperson${id},1\n`);
  const oneMore = (id) => {
    add({ id });
    return p.sync();
  };
  await oneMore(1);
  const few = await loggedBytes(await oneMore(2));
  numbered(40).forEach(add);
  await p.sync();
  expect(await loggedBytes(await oneMore(41))).toBeLessThan(few + 100);

  await erase(project, p, "person41");
  expect(JSON.stringify(await contentsOf(project.store))).not.toContain("person41");
  await expectIntact(project, p);
});
