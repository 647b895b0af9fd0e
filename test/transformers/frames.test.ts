import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { compileTransform, transformerSchemas } from "../../src/transformers/index.js";
import { step, transformed } from "./helpers.js";

const text = (...names) => names.map((name) => ({ name, type: "text" }));

describe("columns", () => {
  test.each([
    [
      [
        { from: "name", to: "full_name" },
        { from: "id", to: "identifier" },
      ],
    ],
    [{ name: "full_name", id: "identifier" }],
    [[{ name: "full_name" }, { id: "identifier" }]],
  ])("rename_columns takes %j", async (columns) => {
    const rows = await transformed([{ id: 1, name: "ash" }], step("frames.rename_columns", { columns }));
    expect(rows).toEqual([{ identifier: 1, full_name: "ash" }]);
  });

  test("renames and copies follow one another", async () => {
    const pairs = (...list) => ({ columns: list.map(([from, to]) => ({ from, to })) });
    const rows = [{ a: 1, b: "x" }];
    expect(await transformed(rows, step("frames.rename_columns", pairs("at", "ba", "tb")))).toEqual([{ b: 1, a: "x" }]);
    expect(await transformed(rows, step("frames.copy_columns", pairs("ab", "bc")))).toEqual([{ a: 1, b: 1, c: 1 }]);
  });

  test.each(["frames.project_columns", "structs.project_columns"])("%s keeps the order given", async (name) => {
    const transform = await compileTransform([step(name, { columns: ["c", "a"] })], text("a", "b", "c"));
    expect([transform.columns, transform.apply([["1", "2", "3"]])]).toEqual([text("c", "a"), [["3", "1"]]]);
  });
});

describe("frames.filter", () => {
  const rows = [
    { id: 1, n: 5, s: "5" },
    { id: 2, n: 6, s: "5" },
    { id: 3, n: null, s: "x" },
    { id: 4, n: 7, s: "x" },
  ];
  test.each([
    [{ filter: { n: "5" } }, [1]],
    [{ filter: { s: 5 } }, [1, 2]],
    [{ filter: { s: 5, n: 6 } }, [2]],
    [{ filter: { n: null } }, [3]],
    [{ filter: { n: null }, reverse: true }, [1, 2, 4]],
    [{ filter: { n: 5 }, reverse: true }, [2, 4]],
    [{ filter: { n: 5, s: "x" }, reverse: true }, [2]],
  ])("%j", async (config, ids) => {
    expect((await transformed(rows, step("frames.filter", config))).map(({ id }) => id)).toEqual(ids);
  });

  test("compares a decimal by its value", async () => {
    const filter = await compileTransform(
      [step("frames.filter", { filter: { v: 1.5 } })],
      [{ name: "v", type: "decimal" }],
    );
    expect(filter.apply([["1.50"], ["1.51"]])).toEqual([["1.50"]]);
  });
});

describe("choosing values", () => {
  const rows = [
    { flag: true, a: "", b: "b1", n: 1 },
    { flag: false, a: null, b: "b2", n: 2 },
    { flag: null, a: null, b: null, n: null },
  ];
  const out = async (transformer, config) => (await transformed(rows, step(transformer, config))).map((row) => row.out);

  test("conditional picks columns, or else values", async () => {
    const choose = (ifTrue, ifFalse) =>
      out("frames.conditional", { conditionField: "flag", ifTrue, ifFalse, targetField: "out" });
    expect(await choose("a", "b")).toEqual(["", "b2", null]);
    expect(await choose("open", "shut")).toEqual(["open", "shut", "shut"]);
    expect(await choose("n", 0)).toEqual([1, 0, 0]);
  });

  test("coalesce counts empty text as a value, and joins types as text", async () => {
    expect(await out("frames.coalesce", { fields: ["a", "b"], outField: "out" })).toEqual(["", "b2", null]);
    expect(await out("frames.coalesce", { fields: ["a", "n"], outField: "out" })).toEqual(["", "2", null]);
  });

  test("coalesce_if tests for a value, or for NULL", async () => {
    const config = { conditionField: "n", trueField: "b", falseField: "a", outField: "out" };
    expect(await out("frames.coalesce_if", { ...config, conditionValue: 2 })).toEqual(["", "b2", null]);
    expect(await out("frames.coalesce_if", { ...config, conditionField: "a", conditionValue: null })).toEqual([
      "",
      "b2",
      null,
    ]);
  });
});

describe("streaming", () => {
  test("distinct remembers thousands of rows from one batch to the next", async () => {
    const distinct = await compileTransform([step("frames.distinct", { columns: ["a"] })], text("a"));
    const rows = Array.from({ length: 5000 }, (_, index) => [String(index)]);
    expect(distinct.apply(rows)).toEqual(rows);
    expect(distinct.apply([...rows, [null], ["null"], [null]])).toEqual([[null], ["null"]]);
  });

  test("rows give the same result one at a time as all at once, and are never changed", async () => {
    const steps = [
      step("strings.uppercase", { inField: "a" }),
      step("frames.distinct", { columns: ["a", "b"] }),
      step("strings.split_into_listfield", { inField: "b", separator: "," }),
      step("frames.extract_nested_rows", { iterField: "b", colMap: { a: "a" } }),
      step("frames.filter", { filter: { value: "x" }, reverse: true }),
    ];
    const cell = fc.constantFrom(null, "", "x", "X", "x,y", "y,z");
    const property = fc.asyncProperty(fc.array(fc.tuple(cell, cell).map(Object.freeze)), async (rows) => {
      const [whole, single] = [
        await compileTransform(steps, text("a", "b")),
        await compileTransform(steps, text("a", "b")),
      ];
      expect(rows.flatMap((row) => single.apply([row]))).toEqual(whole.apply(rows));
    });
    await fc.assert(property, { seed: 7 });
  });
});

describe("mistakes", () => {
  test.each([
    ["strings.lowercas", {}, 'no transformer "strings.lowercas". Did you mean "strings.lowercase"?'],
    ["toString", {}, 'no transformer "toString"'],
    [
      "strings.cast",
      { inField: "emial" },
      'inField names the column "emial", which doesn\'t exist. Did you mean "email"?',
    ],
    ["strings.cast", {}, "config.inField"],
    ["structs.staticfield", { field: "a" }, "config.value"],
    ["frames.rename_columns", { columns: { id: "email" } }, '"id" can\'t be renamed to "email", which exists'],
    ["frames.drop_columns", { columns: ["id", "email"] }, "no column would be left"],
    ["frames.project_columns", { columns: ["id", "id"] }, 'two columns would be named "id"'],
  ])("%s with %j says what is wrong, and in which step", async (transformer, config, message) => {
    const steps = [step("strings.cast", { inField: "id" }), step(transformer, config)];
    const error = await compileTransform(steps, text("id", "email")).catch((thrown) => thrown);
    expect(error.message).toMatch(/^Transformer 2\b/);
    expect(error.message).toContain(message);
  });

  test("every transformer refuses a setting that it doesn't know", () => {
    const strict = ([, schema]) =>
      schema.safeParse({ surplus: 1 }).error?.issues.some(({ code }) => code === "unrecognized_keys");
    expect(Object.entries(transformerSchemas).filter((entry) => !strict(entry))).toEqual([]);
  });
});
