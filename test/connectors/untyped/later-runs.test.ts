import { afterAll, beforeAll, expect, test } from "vitest";
import { createPipeline, numbered, stats } from "../../support/pipeline.js";
import { createProject } from "../../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

test("a member that only some objects had is NULL, not a dropped column, once none has it", async () => {
  const p = await createPipeline(project, { to: "json", columns: { closed: "date" } });
  await p.sync([{ id: 1, closed: "2026-01-15" }, { id: 2 }]);
  expect(await p.sync(numbered(2))).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 1, 0) });
  expect(await p.destination()).toEqual(numbered(2, () => ({ closed: null })));
  expect(await p.sync(numbered(2))).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0) });
  expect([await p.columnChanges(2), await p.columnChanges(3)]).toEqual([[], []]);
});

test("a member that every object had is a dropped column once none has it", async () => {
  const p = await createPipeline(project);
  await p.sync([{ id: 1, note: "a" }, { id: 2 }]);
  await p.sync(numbered(2, (id) => ({ note: id === 1 ? "a" : null })));
  await p.sync(numbered(2));
  expect([await p.changes(3), await p.columnChanges(3)]).toMatchObject([[], [{ column: "note", typeAfter: null }]]);
});

test("a source without rows keeps all its columns, whichever were optional", async () => {
  const p = await createPipeline(project);
  await p.sync([{ id: 1, note: "a" }, { id: 2 }]);
  await p.sync([]);
  expect([await p.stats(2), await p.columnChanges(2)]).toMatchObject([stats(0, 0, 2), []]);
});

const longTop = (cells) => numbered(300).map(({ id }) => `${id},${cells},${"x".repeat(2000)}\n`);

test.each([
  ["decimal comma", ",", '301,,"1,5",x\n302,,"1,234",x\n'],
  ["own date order", "13/04/2026,", "301,,03/04/2026,x\n302,,04/13/2026,x\n"],
])("a CSV file has no changes on a second run when a column shows its %s only far down", async (_, top, end) => {
  const p = await createPipeline(project, { from: "csv" });
  await p.sync(["id,a,b,filler\n", ...longTop(top), end].join(""));
  await p.sync();
  expect(await p.changes(2)).toEqual([]);
});
