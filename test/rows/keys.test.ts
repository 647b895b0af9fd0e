import fc from "fast-check";
import { expect, test } from "vitest";
import { describeKey, keyEncoder, keyFromInput, keyParts, keyToJson, parseJson } from "../../src/rows/index.js";
import { columnsOf, SEEDED, trickyText } from "./helpers.js";

const keyOf = (type, cell) => keyEncoder(columnsOf({ id: type }), ["id"])([cell]);
const pair = columnsOf({ shop: "text", bin: "integer" });

test("a separator can't move between the parts of a key", () => {
  const encode = keyEncoder(columnsOf({ a: "text", b: "text" }), ["a", "b"]);
  expect([encode(["p|", "q"]), encode(["p", "|q"])]).toEqual(["p\\||q", "p|\\|q"]);
});

test("parts follow the key's order, not the table's", () => {
  expect(keyEncoder(pair, ["bin", "shop"])(["a", "7"])).toBe("7|a");
});

test.each([
  ["text", ["a", "a ", " a", "A", ""]],
  ["integer", ["9007199254740992", "9007199254740993", "7", "007", "7e0"]],
  ["decimal", ["0.0000000001", "0.0000000002"]],
  ["float", ["0.3", "0.30000000000000004"]],
  ["time", ["08:00:00.000100", "08:00:00.000200"]],
])("%s keys are never trimmed, rounded or case-folded", (type, cells) => {
  expect(new Set(cells.map((cell) => keyOf(type, cell))).size).toBe(cells.length);
});

test("a key is its value, whatever its type or spelling", () => {
  const keys = [keyOf("text", "42"), keyOf("integer", "42"), keyOf("decimal", "42.00"), keyOf("float", "4.2e+1")];
  expect(keys).toEqual(["42", "42", "42", "42"]);
  expect(keyOf("timestamptz", "2026-01-01T01:00:00.50+01:00")).toBe("2026-01-01T00:00:00.5Z");
});

test("a NULL part, an unknown column and an overlong key are named", () => {
  expect(() => keyEncoder(pair, ["shop", "bin"])(["7", null])).toThrow('the key column "bin" is NULL');
  expect(() => keyEncoder(pair, ["shpo"])).toThrow('Did you mean "shop"?');
  expect(keyOf("text", "å".repeat(1000))).toHaveLength(1000);
  expect(() => keyOf("text", `${"å".repeat(1000)}a`)).toThrow("limit of 2,000 bytes");
});

test("any key can be stored as Postgres text, and gives its values back", () => {
  const property = fc.property(fc.array(trickyText, { minLength: 1, maxLength: 3 }), (cells) => {
    const columns = cells.map((_cell, index) => ({ name: "abc"[index], type: "text" }));
    const key = keyEncoder(columns, [..."abc".slice(0, cells.length)])(cells);
    expect(key).not.toContain("\0");
    expect(keyParts(Buffer.from(key).toString())).toEqual(cells);
    expect(keyFromInput(columns, keyToJson(columns, key))).toBe(key);
  });
  fc.assert(property, SEEDED);
});

test.each([
  ["integer", "42", 42],
  ["integer", "9007199254740993", "9007199254740993"],
  ["decimal", "1.50", "1.5"],
  ["float", "1e+21", 1e21],
  ["boolean", "false", false],
  ["timestamptz", "2026-01-01T01:00:00+01:00", "2026-01-01T00:00:00Z"],
  ["binary", "AP8=", "AP8="],
  ["json", '{"b":1,"a":2}', { a: 2, b: 1 }],
  ["json", '"abc"', "abc"],
])("the %s key %s is shown as %j, which finds it again", (type, cell, shown) => {
  const columns = columnsOf({ id: type });
  expect(keyToJson(columns, keyOf(type, cell))).toEqual({ id: shown });
  expect(keyFromInput(columns, { id: shown })).toBe(keyOf(type, cell));
});

test("a user may give a key as a number, as text or as an object", () => {
  const id = columnsOf({ id: "integer" });
  expect([42, "42", "042", { id: 42 }].map((input) => keyFromInput(id, input))).toEqual(["42", "42", "42", "42"]);
  expect(keyFromInput(id, parseJson("9007199254740993"))).toBe("9007199254740993");
  expect(keyFromInput([{ ...id[0], inferred: true }], "007")).toBe("007");
  expect(keyFromInput(pair, { bin: 7, shop: "a" })).toBe("a|7");
  expect(() => keyFromInput(id, 2 ** 53)).toThrow("Give the key as a string");
});

test.each([7, null, { shop: "a" }, { shop: "a", bin: null }, { shop: "a", bin: 7, more: 1 }])(
  "%j is refused as a key of two columns",
  (input) => {
    expect(() => keyFromInput(pair, input)).toThrow('Give the key as {"shop":"…","bin":"…"}.');
  },
);

test("a key in a message shows NULL and control characters", () => {
  expect(describeKey(["a", "b"], ["x\u001b", null])).toBe('a="x\\u001b", b=NULL');
});
