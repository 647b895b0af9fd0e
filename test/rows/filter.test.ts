import { describe, expect, test } from "vitest";
import { bindFilter, parseFilter, rowMatcher } from "../../src/rows/index.js";

function matching(type, cells, where, more = {}) {
  const columns = [{ name: "x", type, ...more }];
  const filter = typeof where === "string" ? parseFilter(where) : where;
  const matches = rowMatcher(bindFilter(filter, () => ({ column: columns[0], among: columns })));
  return cells.filter((cell) => matches({ columns, cells: [cell] }));
}

test.each([
  ["integer", ["9007199254740992", "9007199254740993"], "x = 9007199254740993", ["9007199254740993"]],
  ["integer", ["-10", "-9", "9", "10", null], "x > -10 and x <= 9", ["-9", "9"]],
  ["decimal", ["0.1", "0.10", "0.1000000000000000000001"], "x = 0.1", ["0.1", "0.10"]],
  ["decimal", ["999.99", "1000.00", "1000.000000000000000001"], "x > 1e3", ["1000.000000000000000001"]],
  ["decimal", ["-0.00", "-0.01"], "x >= 0", ["-0.00"]],
  ["float", ["1e+21", "5", "NaN", "Infinity", "-Infinity"], "x > 5", ["1e+21", "Infinity"]],
  ["float", ["5", "NaN"], "x = 'NaN'", ["NaN"]],
  ["boolean", ["true", "false", null], "x != true", ["false", null]],
  ["date", ["2024-02-29", "2024-03-01", "infinity"], "x >= 2024-03-01", ["2024-03-01", "infinity"]],
  ["timestamp", ["-infinity", "infinity"], "x < 2024-03-01 and x = '-infinity'", ["-infinity"]],
  ["decimal", ["NaN", "Infinity", "-Infinity"], "x > 0", ["Infinity"]],
  ["time", ["09:30:00.000", "09:30:00.001"], "x = 9:30", ["09:30:00.000"]],
  [
    "timestamptz",
    ["2024-01-01T02:00:00+02:00", "2024-01-01T02:00:00Z"],
    "x = 2024-01-01",
    ["2024-01-01T02:00:00+02:00"],
  ],
  [
    "timestamptz",
    ["2023-12-31T19:00:00.000000001-05:00", "2024-01-01T00:00:00Z"],
    "x > '2024-01-01 00:00Z'",
    ["2023-12-31T19:00:00.000000001-05:00"],
  ],
  ["text", ["Z", "a", "\uffff", "😀"], "x > 'Z' and x < '😀'", ["a", "\uffff"]],
  ["text", ["Brazil", "brazil", "Brazil "], "x = 'Brazil'", ["Brazil"]],
  ["text", ["1.10", "1.1", "007", "7"], "x in (1.10, 007)", ["1.10", "007"]],
  ["text", ["ΟΔΟΣ", "Οδοστρωτήρας", "%", null], "x contains 'οδος'", ["ΟΔΟΣ", "Οδοστρωτήρας"]],
  ["text", ["it's", "", null], "not (x is null or x = 'it''s')", [""]],
  ["text", ["a", "b", "c", null], `x = 'c' OR "x" not in ('a', 'c') AND x IS NOT NULL`, ["b", "c"]],
  ["json", ['{"b":1.0,"a":[]}', '{"a":[]}'], '{"column": "x", "eq": {"a": [], "b": 1}}', ['{"b":1.0,"a":[]}']],
  ["json", ['{"a": 1}', '"1"', "1"], `x in ('{"a":1}', '1')`, ['{"a": 1}', '"1"']],
])("a %s among %j: %s", (type, cells, where, expected) => {
  expect(matching(type, cells, where)).toEqual(expected);
});

test("a value that doesn't fit an inferred type is found as text, and has no order", () => {
  const cells = ["7", "007", "n/a"];
  expect(matching("integer", cells, "x in ('007', 'n/a')", { inferred: true })).toEqual(["007", "n/a"]);
  expect(matching("integer", cells, "x = '7'", { inferred: true })).toEqual(["7"]);
  expect(matching("integer", cells, "x > 0", { inferred: true })).toEqual(["7"]);
  expect(() => matching("integer", cells, "x > 'n/a'", { inferred: true })).toThrow("has the type integer");
});

describe("is refused", () => {
  const nested = (depth) => (depth === 0 ? { column: "x", eq: 1 } : { not: nested(depth - 1) });
  test.each([
    ["x = 'n/a'", 'has the type integer, which "n/a" isn\'t'],
    ["x = null", "Find NULLs with isNull"],
    ["x in (1, null)", "Find NULLs with isNull"],
    ["x = Brazil", 'needs a value, with text in single quotes, where it has "Brazil"'],
    ["x = 'open", "never closed"],
    ["x = 1; drop table t", 'needs "and" or "or"'],
    ["(x = 1", 'needs ")" at its end'],
    ["", "needs a column's name"],
    ["{x: 1}", "isn't valid JSON"],
    ["(".repeat(100_000), "nested more than 16 deep"],
    [{ column: "x", equals: 1 }, 'has no "equals"'],
    [{ column: "x" }, 'Give "x" a test'],
    [{ eq: 1 }, "Name the column"],
    [{ not: {} }, "is empty"],
    [{ column: "x", eq: [1] }, "has the type integer"],
    [nested(16), "nested more than 16 deep"],
    [{ or: Array(100).fill(nested(0)) }, "more than 100 parts"],
    [{ column: "x", in: Array(10_001).fill(1) }, "more than 10,000 values"],
  ])("case %#", (where, message) => {
    expect(() => matching("integer", [], where)).toThrow(message);
  });
});
