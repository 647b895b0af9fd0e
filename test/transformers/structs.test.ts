import { describe, expect, test } from "vitest";
import { parseJson } from "../../src/rows/index.js";
import { mapped, shaped, step, transformed } from "./helpers.js";

describe("structs.jsonpath", () => {
  const document = '{"a":[{"b":1},{"b":9007199254740993},{}],"none":null}';

  test.each([
    ["$.a.0.b", "1"],
    ["a[1].b", "9007199254740993"],
    ["a.-2.b", "9007199254740993"],
    ["a.*.b", '[1,9007199254740993,"?"]'],
    ["none", null],
    ["a.7", '"?"'],
    ["constructor", '"?"'],
    ["a.length", '"?"'],
  ])("follows %s", async (jsonPath, expected) => {
    const cells = await mapped("structs.jsonpath", { jsonPath, defaultValue: "?" }, [document, null]);
    expect(cells).toEqual([expected, '"?"']);
  });

  test("takes the documented spellings, and NULL as a default", async () => {
    expect(await mapped("structs.jsonpath", { path: "x", defaultVal: 0 }, ["{}"])).toEqual(["0"]);
    expect(await mapped("structs.jsonpath", { path: "x", defaultValue: null }, ["{}"])).toEqual([null]);
  });

  test("names text that isn't JSON", async () => {
    await expect(mapped("structs.jsonpath", { path: "x" }, ["{oops"])).rejects.toThrow(/"{oops" isn't JSON/);
  });

  test("its result can be used by the next step", async () => {
    const rows = await transformed(
      [{ d: { n: 25, s: "a" } }, { d: { n: 5, s: "b" } }],
      step("structs.jsonpath", { inField: "d", outField: "n", jsonPath: "n" }),
      step("structs.jsonpath", { inField: "d", jsonPath: "s" }),
      step("frames.filter", { filter: { n: 25 } }),
      step("int.divide", { inField: "n", factor: 10 }),
      step("strings.uppercase", { inField: "d" }),
    );
    expect(rows).toEqual([{ d: "A", n: 3 }]);
  });
});

test("compose_struct names members freely, and keeps numbers exact", async () => {
  const compose = step("structs.compose_struct", { map: { big: "a", price: "b" }, outField: "a" });
  const { rows } = await shaped([parseJson('{"a":9007199254740993,"b":0.1}')], [compose]);
  expect(rows[0][0]).toBe('{"big":9007199254740993,"price":0.1}');
});

test("compose_list_of_structs pads each row to its own longest list", async () => {
  const rows = await transformed(
    [
      { a: [1], b: [] },
      { a: [1, 2], b: null },
    ],
    step("structs.compose_list_of_structs", { map: { x: "a", y: "b" }, outField: "out" }),
  );
  expect(rows.map(({ out }) => out)).toEqual([
    [{ x: 1, y: null }],
    [
      { x: 1, y: null },
      { x: 2, y: null },
    ],
  ]);
});

describe("frames.extract_nested_rows", () => {
  const extract = (rows, config) => transformed(rows, step("frames.extract_nested_rows", config));

  test("reads JSON text into the column value, and NULL as no rows", async () => {
    expect(await extract([{ l: "[1,2]" }, { l: null }], { iterField: "l" })).toEqual([{ value: 1 }, { value: 2 }]);
  });

  test("takes a path as iterField, and colMap either way round", async () => {
    const rows = [{ id: 1, d: { tags: ["a"] } }];
    for (const colMap of [{ parent: "id" }, { id: "parent" }]) {
      const config = { iterField: "d.tags", fieldMap: { tag: "tag" }, colMap };
      expect(await extract(rows, config)).toEqual([{ tag: "a", parent: 1 }]);
    }
  });
});

test("list_columns_to_key_value_rows reads the first row only", async () => {
  const rows = [{ a: ["x", "y"], b: "z", c: 0, d: false, e: "", f: null }, { a: ["later"] }];
  const spread = (config) =>
    transformed(rows, step("structs.list_columns_to_key_value_rows", { keyField: "k", listField: "v", ...config }));
  expect(await spread({})).toEqual([
    { k: "a", v: "x" },
    { k: "a", v: "y" },
    { k: "b", v: "z" },
  ]);
  expect(await spread({ objSource: "b" })).toEqual([{ k: "b", v: "z" }]);
});
