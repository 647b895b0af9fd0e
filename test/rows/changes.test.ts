import { expect, test } from "vitest";
import { createDiffer } from "../../src/history/index.js";
import { changeToJson, columnChanges, sumChanges, totalChanges } from "../../src/rows/index.js";
import { columnsOf, DEFAULT_RULES } from "./helpers.js";

test.each([
  [null, [null], "ADD"],
  [["a"], null, "DELETE"],
  [[null], [""], "UPDATE"],
  [["a"], [" a "], undefined],
  [null, null, undefined],
])("from %j to %j is %s", (before, after, kind) => {
  const layout = { columns: [{ name: "v", type: "text", slot: 0 }], key: [], rules: DEFAULT_RULES };
  const stored = (row) => row && JSON.stringify(row);
  expect(createDiffer(layout, layout)("", stored(before), stored(after))?.kind).toBe(kind);
});

test("each side of a change is shown under the columns that it was stored with", () => {
  const change = {
    kind: "UPDATE",
    key: "42",
    keyColumns: columnsOf({ id: "integer" }),
    before: { columns: columnsOf({ id: "integer", zip: "integer" }), cells: ["42", "7"] },
    after: { columns: columnsOf({ zip: "text", id: "integer", vip: "boolean" }), cells: ["007", "42", "true"] },
    columns: ["zip", "vip"],
    beforePruned: false,
  };
  expect(changeToJson(change)).toEqual({
    kind: "UPDATE",
    key: { id: 42 },
    before: { id: 42, zip: 7 },
    after: { id: 42, zip: "007", vip: true },
    fields: [
      { column: "zip", before: 7, after: "007" },
      { column: "vip", before: null, after: true },
    ],
    beforePruned: false,
  });
});

test("changes add up by kind", () => {
  const stats = sumChanges([
    { kind: "ADD", count: 1 },
    { kind: "DELETE", count: 2 },
    { kind: "ADD", count: 4 },
  ]);
  expect([stats, totalChanges(stats)]).toEqual([{ inserts: 5, updates: 0, deletes: 2 }, 7]);
});

test("a dropped, retyped or added column is a column change, and a moved one isn't", () => {
  const [before, after] = [
    { a: "text", b: "text", c: "text" },
    { c: "text", b: "date", d: "uuid" },
  ].map(columnsOf);
  expect(columnChanges(before, after)).toEqual([
    { column: "a", typeBefore: "text", typeAfter: null },
    { column: "b", typeBefore: "text", typeAfter: "date" },
    { column: "d", typeBefore: null, typeAfter: "uuid" },
  ]);
});
