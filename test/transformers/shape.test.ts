import { describe, expect, test, vi } from "vitest";
import { shapeRead } from "../../src/history/index.js";
import { readOptions, rowsOf, shaped, step } from "./helpers.js";

const COLUMNS = [
  { name: "id", type: "text" },
  { name: "doc", type: "text" },
];

function tableRead(batches, overrides = {}) {
  const pulled = { batches: 0 };
  async function* pull() {
    for (const batch of batches) {
      pulled.batches++;
      yield batch;
    }
  }
  const close = vi.fn(async () => {});
  return { place: "table t", columns: COLUMNS, primaryKey: ["id"], batches: pull(), close, pulled, ...overrides };
}

const declaring = (types) => readOptions({ declared: new Map(Object.entries(types)) });
const bigBatches = (count) => Array.from({ length: count }, () => Array(2000).fill(["1", '{"n":1}']));

test("a read with nothing to do is returned as it is", async () => {
  const read = tableRead([]);
  expect(await shapeRead(read, [], declaring({ id: { type: "text" } }))).toBe(read);
});

test("transformed rows come before the source has ended", async () => {
  const read = tableRead(bigBatches(5));
  const { batches } = await shapeRead(read, [step("strings.uppercase", { inField: "doc" })], readOptions());
  expect((await batches[Symbol.asyncIterator]().next()).value[0]).toEqual(["1", '{"N":1}']);
  expect(read.pulled.batches).toBe(1);
});

test("a bad value is reported with its row, step and column", async () => {
  const read = tableRead([[["1", ""]], [["x", ""]]]);
  const result = await shapeRead(read, [step("int.to_int64", { inField: "id" })], readOptions());
  await expect(rowsOf(result)).rejects.toThrow(
    'table t, row 2: Transformer 1 (int.to_int64): column "id": "x" doesn\'t fit',
  );
  expect(read.close).toHaveBeenCalled();
});

test("the source is closed when a step doesn't fit its columns", async () => {
  const read = tableRead([]);
  await expect(shapeRead(read, [step("strings.cast", { inField: "no" })], readOptions())).rejects.toThrow('"no"');
  expect(read.close).toHaveBeenCalled();
});

test("a cancelled run stops reading", async () => {
  const options = readOptions({ signal: AbortSignal.abort(new Error("cancelled")) });
  const result = await shapeRead(tableRead(bigBatches(2)), [step("strings.cast", { inField: "id" })], options);
  await expect(rowsOf(result)).rejects.toThrow("cancelled");
});

test.each([
  [step("frames.rename_columns", { columns: { id: "no" } }), ["no"]],
  [step("strings.uppercase", { inField: "doc" }), ["id"]],
  [step("strings.uppercase", { inField: "id" }), undefined],
  [step("frames.drop_columns", { columns: ["id"] }), undefined],
  [step("frames.extract_nested_rows", { iterField: "doc", colMap: { id: "id" } }), undefined],
])("the primary key after %j is %j", async (change, key) => {
  expect((await shapeRead(tableRead([]), [change], readOptions())).primaryKey).toEqual(key);
});

describe("declared types", () => {
  test("apply after the transformers, and refuse a value that would lose anything", async () => {
    const options = { declared: new Map([["n", { type: "integer" }]]) };
    const steps = [step("frames.rename_columns", { columns: { a: "n" } })];
    expect(await shaped([{ a: "02" }], steps, options)).toEqual({
      columns: [{ name: "n", type: "integer" }],
      rows: [["2"]],
    });
    await expect(shaped([{ a: "2.5" }], steps, options)).rejects.toThrow(/row 1: column "n": "2.5" doesn't fit/);
  });

  test.each([
    ["Int8", "integer", "-128.9", "-128"],
    ["UInt64", "integer", "18446744073709551615", "18446744073709551615"],
    ["Float32", "float", "0.1000000001", "0.1"],
    ["Boolean", "boolean", "-2", "true"],
  ])("V1's %s casts", async (cast, type, cell, expected) => {
    const read = await shapeRead(tableRead([[[cell, null]]]), [], declaring({ id: { type, cast } }));
    expect(await rowsOf(read)).toEqual([[expected, null]]);
  });

  test("leave raw rows raw, to be converted wherever they are decoded", async () => {
    const raw = { bytes: Buffer.from("02,a300,b"), ends: Uint32Array.of(4, 9), lines: Uint32Array.of(2, 3) };
    const module = `data:text/javascript,export const createDecoder = ({ by }) => (raw) => raw.split(by)`;
    const shape = (cast) =>
      shapeRead(
        tableRead([raw], { decoder: { module, settings: { by: "," } } }),
        [],
        declaring({ id: { type: "integer", cast } }),
      );
    expect((await (await shape("Int16")).batches[Symbol.asyncIterator]().next()).value).toBe(raw);
    expect(await rowsOf(await shape("Int16"))).toEqual([
      ["2", "a"],
      ["300", "b"],
    ]);
    await expect(rowsOf(await shape("Int8"))).rejects.toThrow('table t, line 3: column "id": "300" doesn\'t fit Int8');
  });
});

describe("values taken out of JSON", () => {
  const steps = [step("structs.jsonpath", { inField: "doc", jsonPath: "n", defaultValue: null })];
  const documents = (...values) => values.map((n) => ({ doc: { n } }));

  test.each([
    [[1, null, 2], "integer", ["1", null, "2"]],
    [[1, 2.5], "decimal", ["1", "2.5"]],
    [["007", 7], "text", ["007", "7"]],
    [[null], "text", [null]],
    [["a", [1]], "json", ['"a"', "[1]"]],
  ])("%j get the type %s", async (values, type, cells) => {
    const { columns, rows } = await shaped(documents(...values), steps);
    expect([columns, rows.flat()]).toEqual([[{ name: "doc", type, inferred: true }], cells]);
  });

  test("get a type that the last row has a say in, however many there are", async () => {
    const wide = Array.from({ length: 6 }, () => Array(1000).fill(["x".repeat(1000), '{"n":1}']));
    const read = await shapeRead(tableRead([...wide, [["last", '{"n":0.5}']]]), steps, readOptions());
    const rows = await rowsOf(read);
    expect([read.columns[1].type, rows.length, rows.at(-1)]).toEqual(["decimal", 6001, ["last", "0.5"]]);
  });

  test("keep the last snapshot's type, without reading ahead", async () => {
    const source = tableRead([[["1", '{"n":"many"}']]]);
    const read = await shapeRead(source, steps, readOptions({ previous: [{ name: "doc", type: "integer" }] }));
    expect([read.columns[1].type, source.pulled.batches]).toEqual(["integer", 0]);
    expect(await rowsOf(read)).toEqual([["1", "many"]]);
  });

  test("take a declared type", async () => {
    const { rows } = await shaped(documents("2026-03-04"), steps, { declared: new Map([["doc", { type: "date" }]]) });
    expect(rows).toEqual([["2026-03-04"]]);
  });
});
