import fc from "fast-check";
import { expect, test } from "vitest";
import {
  COLUMN_TYPES,
  cellToJson,
  convertCell,
  fits,
  parseValue,
  rowConverter,
  rowToJson,
  stringifyJson,
} from "../../src/rows/index.js";
import { columnsOf, SEEDED } from "./helpers.js";

const UUID = "6ba7b810-9dad-11d1-80b4-00c04fd430c8";

test.each([
  ["text", " 42 ", '" 42 "'],
  ["integer", "-9007199254740991", "-9007199254740991"],
  ["integer", "9007199254740992", '"9007199254740992"'],
  ["integer", "007", '"007"'],
  ["decimal", "1.50", '"1.50"'],
  ["float", "0.30000000000000004", "0.30000000000000004"],
  ["float", "NaN", '"NaN"'],
  ["float", "Infinity", '"Infinity"'],
  ["float", "-Infinity", '"-Infinity"'],
  ["boolean", "false", "false"],
  ["boolean", "maybe", '"maybe"'],
  ["date", "2026-01-05", '"2026-01-05"'],
  ["time", "08:00:00.000100", '"08:00:00.000100"'],
  ["timestamp", "2026-01-05T08:00:00.1234560", '"2026-01-05T08:00:00.1234560"'],
  ["timestamptz", "2026-01-05T08:00:00+05:30", '"2026-01-05T08:00:00+05:30"'],
  ["uuid", UUID, `"${UUID}"`],
  ["binary", "AP8=", '"AP8="'],
  ["json", '{"n": 9007199254740993}', '{"n":9007199254740993}'],
  ["json", "{oops", '"{oops"'],
  ["integer", null, "null"],
])("the %s %j is %s in JSON", (type, cell, expected) => {
  expect(stringifyJson(cellToJson(type, cell))).toBe(expected);
});

test.each([
  ["text", " a ", " a "],
  ["integer", " +02 ", "2"],
  ["integer", "3.00", "3"],
  ["integer", "3.5", undefined],
  ["integer", "", undefined],
  ["integer", "0x10", undefined],
  ["decimal", ".50", "0.50"],
  ["decimal", "1.5E3", "1500"],
  ["decimal", "1e999999999", undefined],
  ["float", "1.50", "1.5"],
  ["float", "1e999", undefined],
  ["boolean", "YES", "true"],
  ["boolean", "2", undefined],
  ["date", "2024-02-29", "2024-02-29"],
  ["date", "2100-02-29", undefined],
  ["date", "2026-01-05 00:00:00.000", "2026-01-05"],
  ["date", "2026-01-05 00:00:01", undefined],
  ["time", "8:05", "08:05:00"],
  ["time", "08:60", undefined],
  ["timestamp", "2026-01-05 09:30:00,1234567", "2026-01-05T09:30:00.1234567"],
  ["timestamp", "2026-01-05T00:30:00+01", "2026-01-04T23:30:00"],
  ["timestamptz", "2026-01-05 09:30:00 +0530", "2026-01-05T09:30:00+05:30"],
  ["timestamptz", "2026-01-05 09:30", "2026-01-05T09:30:00Z"],
  ["uuid", `{${UUID.toUpperCase()}}`, UUID],
  ["uuid", UUID.slice(1), undefined],
  ["binary", "AP8", undefined],
  ["json", '{ "a": 1e400 }', '{"a":1e400}'],
])("as %s, %j is %j", (type, text, expected) => {
  expect(parseValue(type, text)).toBe(expected);
});

test("a parsed value fits its type, and parses to itself", () => {
  const pieces = [
    "0",
    "12",
    "-",
    ".",
    "e",
    " ",
    "t",
    "2024-02-29",
    "T",
    "23:59",
    ":00",
    "+01",
    "Z",
    UUID,
    "[]",
    "AP8=",
  ];
  const property = fc.property(fc.string({ unit: fc.constantFrom(...pieces), maxLength: 4 }), (text) => {
    for (const type of COLUMN_TYPES) {
      const cell = parseValue(type, text);
      if (cell !== undefined) expect([fits(type, cell), parseValue(type, cell)]).toEqual([true, cell]);
    }
  });
  fc.assert(property, { ...SEEDED, numRuns: 3000 });
});

test.each([
  ["007", "text", { type: "integer" }, "7"],
  ["007", "text", { type: "integer", inferred: true }, "007"],
  ["007", "integer", { type: "decimal", inferred: true }, "007"],
  ["2.5", "decimal", { type: "integer" }, "2.5"],
  ["true", "boolean", { type: "integer" }, "1"],
  ["maybe", "boolean", { type: "integer" }, "maybe"],
  ["1", "integer", { type: "boolean" }, "true"],
  ['"a"', "json", { type: "text" }, "a"],
  ["2026-01-05", "date", { type: "timestamp" }, "2026-01-05T00:00:00"],
  [null, "text", { type: "integer" }, null],
])("%j of type %s becomes, in a column %j, %j", (cell, from, to, expected) => {
  expect(convertCell(cell, from, { name: "v", ...to })).toBe(expected);
});

test("rows are converted by column name", () => {
  const convert = rowConverter(columnsOf({ a: "text", b: "text" }), columnsOf({ b: "integer", c: "text", a: "text" }));
  expect(convert(["x", "02"])).toEqual(["2", null, "x"]);
});

test("a column may be called __proto__", () => {
  expect(stringifyJson(rowToJson([{ name: "__proto__", type: "json" }], ['{"a":1}']))).toBe('{"__proto__":{"a":1}}');
});
