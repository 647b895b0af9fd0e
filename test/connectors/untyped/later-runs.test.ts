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

const file = (...values) => `id;a\n${values.map((value, at) => `${at + 1};${value}\n`).join("")}`;

test.each([
  ["decimal", ["1.234", "2.345", "1.5"], ["1,234", "2,345", "1,5"], ","],
  ["dateOrder", ["03/04/2026", "05/06/2026", "13/04/2026"], ["04/03/2026", "06/05/2026", "04/13/2026"], "mdy"],
])("one value doesn't overturn the %s that other values rest on", async (setting, usual, respelled, other) => {
  const p = await createPipeline(project, { from: "csv" });
  await p.sync(file(...usual));
  const { status, error } = await p.sync(file(usual[0], usual[1], respelled[2]));
  expect(status).toBe("FAILED");
  expect(error).toContain(`_in.csv: "${respelled[2]}" has another`);
  expect(error).toContain(`"${usual[0]}" means in the column "a"`);
  expect(error).toContain(`set connection.${setting} to "${other}"`);
  const resaved = await p.sync(file(...respelled, respelled[2]));
  expect(resaved).toMatchObject({ status: "SUCCEEDED", snapshot: 2, stats: stats(1, 0, 0) });
});
