import { afterAll, beforeAll, expect, test } from "vitest";
import { findImplied, spellOut } from "../../src/delivery/plans/implied.js";
import { erase, expectIntact, pruneLater, tamperWith } from "../audit/support.js";
import { everyAnswer } from "../support/answers.js";
import { createPipeline, numbered, stats } from "../support/pipeline.js";
import { createProject } from "../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

const HOLD_ADDS = { rules: [{ name: "new", action: "hold", kinds: ["ADD"] }] };

async function firstGroup(p) {
  const [group] = await project.store.sql`
    select * from rowtrail.plan_groups where pipeline_id = ${await p.id()} order by id limit 1`;
  return { group, implied: await findImplied(project.store.sql, group) };
}

test("a first load stores no entries, and everything reads as if it had", async () => {
  const p = await createPipeline(project, { to: "json", gate: { mode: "off" } });
  await p.sync(numbered(4, () => ({ v: "a" })));
  await p.sync(numbered(3, (id) => ({ v: id === 1 ? "b" : "a" })));
  await erase(project, p, 2);
  const { group, implied } = await firstGroup(p);
  expect(implied).toMatchObject({ lastId: 4 });
  expect(await project.store.sql`select from rowtrail.plan_entries where group_id = ${group.id}`).toHaveLength(0);
  const before = await everyAnswer(project, [p.config]);
  await expectIntact(project, p);
  await project.store.sql.begin((tx) => spellOut(tx, group));
  expect(await project.store.sql`select from rowtrail.plan_entries where group_id = ${group.id}`).toHaveLength(4);
  expect(await everyAnswer(project, [p.config])).toEqual(before);
  await expectIntact(project, p);
});

test("a held first load keeps its rows from pruning, and can be approved in part", async () => {
  const p = await createPipeline(project, { to: "json", gate: HOLD_ADDS, staging: { retention: 1, historyDays: 1 } });
  await p.sync(numbered(3));
  const held = await p.sync(numbered(4));
  await pruneLater(project, p);
  expect((await firstGroup(p)).implied).toMatchObject({ lastId: 3 });
  await p.approve(held, { only: { keys: ["2"] } });
  expect(await p.destination()).toEqual([{ id: 2 }]);
  await p.approve(held);
  expect(await p.destination()).toEqual(numbered(4));
  await expectIntact(project, p);
});

test("large rows among small ones all arrive, in documents of a bounded size", async () => {
  const p = await createPipeline(project, { to: "json" });
  const rows = numbered(2_005, (id) => ({ v: id > 2_001 ? "x".repeat(3_000_000) : "a" }));
  const report = await p.sync(rows);
  expect(await p.destination()).toEqual(rows);
  expect((await p.documents(report)).map((document) => document.stats)).toEqual([stats(2_003, 0, 0), stats(2, 0, 0)]);
});

test("a row that someone has taken from the log fails the delivery", async () => {
  const p = await createPipeline(project, { to: "json", gate: HOLD_ADDS });
  const held = await p.sync(numbered(3));
  await tamperWith(project, `delete from row_versions where pipeline_id = ${await p.id()} and id = 2`);
  expect((await p.approve(held).catch(() => ({ status: "FAILED" }))).status).toBe("FAILED");
  expect(await p.destination()).toBeUndefined();
});
