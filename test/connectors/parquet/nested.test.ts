import { expect, it } from "vitest";
import { leafPaths, nestedReader } from "../../../src/connectors/parquet/nested.js";

// Today's writers no longer make these layouts, so the schemas and levels are spelled out.

const group = (name, repetition_type, children, converted_type?) => ({
  element: { name, repetition_type, converted_type },
  children,
});
const number = (name, repetition_type = "REQUIRED") => ({
  element: { name, repetition_type, type: "INT32" },
  children: [],
});
const list = (entries) => group("v", "REQUIRED", [entries], "LIST");

/** One row, in which each leaf holds 1 and then 2. */
function cellOf(column) {
  const leaves = leafPaths(column).map((path) => {
    const cells = ["1", "2"];
    const cursor = { definition: () => 9, repetition: () => cells.length % 2, take: () => cells.shift() };
    return [path.at(-1), { cursor, type: "integer" }];
  });
  return nestedReader(column, new Map(leaves))();
}

it.each([
  ["a repeated value", number("v", "REPEATED"), "[1,2]"],
  ["a list of bare values", list(number("item", "REPEATED")), "[1,2]"],
  ["Hive's list", list(group("bag", "REPEATED", [number("array_element", "OPTIONAL")])), "[1,2]"],
  ["Avro's list", list(group("array", "REPEATED", [number("a")])), '[{"a":1},{"a":2}]'],
  ["Thrift's list", list(group("v_tuple", "REPEATED", [number("a")])), '[{"a":1},{"a":2}]'],
  [
    "a list of bare structs",
    list(group("item", "REPEATED", [number("a"), number("b")])),
    '[{"a":1,"b":1},{"a":2,"b":2}]',
  ],
  [
    "an old map",
    group("v", "REQUIRED", [group("map", "REPEATED", [number("k"), number("v")])], "MAP_KEY_VALUE"),
    '{"1":1,"2":2}',
  ],
])("reads %s", (_, column, json) => {
  expect(cellOf(column)).toBe(json);
});
