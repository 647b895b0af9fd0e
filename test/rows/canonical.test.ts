import { createHash } from "node:crypto";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { createHasher } from "../../src/rows/index.js";
import { columnsOf, DEFAULT_RULES, SEEDED, trickyText } from "./helpers.js";

const hasherOf = (types, rules = {}) => createHasher(columnsOf(types), { ...DEFAULT_RULES, ...rules });
const formOf = (type, cell, rules) => hasherOf({ v: type }, rules).canonical([cell]).slice("v=".length);

test("the hash is SHA-256 of the sorted, trimmed fields that aren't NULL", () => {
  const hasher = hasherOf({ name: "text", id: "integer", note: "text" });
  expect(hasher.canonical([" test2 ", "2", null])).toBe("id=2|name=test2");
  // printf 'id=2|name=test2' | sha256sum
  expect(hasher.hash([" test2 ", "2", null])).toBe("6af42ebf95face5f0856611f8f1ab79eb9f612dba077955907b968ee3e4c5804");
});

test("the string is hashed as UTF-8", () => {
  const bytes = Buffer.from([0x76, 0x3d, 0xc3, 0xa5, 0x00, 0xf0, 0x9f, 0x98, 0x80]);
  expect(hasherOf({ v: "text" }).hash(["å\0😀"])).toBe(createHash("sha256").update(bytes).digest("hex"));
});

test.each([
  ["text", " \ta  b\r\n", "a  b"],
  ["text", "1.50", "1.50"],
  ["integer", "-9007199254740993", "-9007199254740993"],
  ["decimal", "100.500", "100.5"],
  ["decimal", "100.00", "100"],
  ["decimal", "100", "100"],
  ["decimal", "-0.00", "0"],
  ["decimal", "1234567890123456789012345678.0000000001", "1234567890123456789012345678.0000000001"],
  ["float", "0.30000000000000004", "0.3"],
  ["float", "0.1234567890123456", "0.123456789012346"],
  ["float", "1e+21", "1000000000000000000000"],
  ["float", "-1.5e-7", "-0.00000015"],
  ["float", "-0", "0"],
  ["float", "NaN", "NaN"],
  ["float", "Infinity", "Infinity"],
  ["float", "-Infinity", "-Infinity"],
  ["boolean", "true", "true"],
  ["boolean", "false", "false"],
  ["date", "2020-10-20", "2020-10-20"],
  ["time", "08:00:00", "08:00:00"],
  ["time", "08:00:00.000", "08:00:00"],
  ["time", "08:00:00.1234567000", "08:00:00.1234567"],
  ["timestamp", "2026-01-05T09:30:10.500000", "2026-01-05T09:30:10.5"],
  ["timestamptz", "2026-01-01T00:30:00.1234567+01:00", "2025-12-31T23:30:00.1234567Z"],
  ["timestamptz", "2024-02-28T23:00:00.00-05:45", "2024-02-29T04:45:00Z"],
  ["timestamptz", "0050-01-01T12:00:00-00:00", "0050-01-01T12:00:00Z"],
  ["timestamptz", "2026-01-05T09:30:00.10Z", "2026-01-05T09:30:00.1Z"],
  ["uuid", "6ba7b810-9dad-11d1-80b4-00c04fd430c8", "6ba7b810-9dad-11d1-80b4-00c04fd430c8"],
  ["binary", "AP8=", "AP8\\="],
  [
    "json",
    '{ "b": [1.50, 1e2, " x "], "a": {"2": null, "10": true} }',
    '{"a":{"10":true,"2":null},"b":[1.5,100," x "]}',
  ],
  ["json", "[9007199254740993, 0.10000000000000000001]", "[9007199254740993,0.10000000000000000001]"],
])("the %s %j is written %j", (type, cell, expected) => {
  expect(formOf(type, cell)).toBe(expected);
});

test.each([
  ["integer", "007"],
  ["decimal", "1e5"],
  ["float", "1.0.0"],
  ["time", "25:00:00.10"],
  ["timestamptz", "soon"],
  ["json", "{ oops }"],
])("in a column of type %s, %j is compared as text", (type, cell) => {
  expect(formOf(type, ` ${cell} `, { precision: 0 })).toBe(cell);
});

describe("telling rows apart", () => {
  test("separators in names and values are escaped", () => {
    const hasher = hasherOf({ a: "text", b: "text" });
    const [before, after] = [
      ["x|b=y", "z"],
      ["x", "y|b=z"],
    ];
    expect([before, after].map(hasher.canonical)).toEqual(["a=x\\|b\\=y|b=z", "a=x|b=y\\|b\\=z"]);
    expect(hasher.differing(before, after)).toEqual([0, 1]);
    expect(hasherOf({ "a=|\\": "text" }).canonical(["\\"])).toBe("a\\=\\|\\\\=\\\\");
  });

  test("NULL, empty text and the word NULL differ", () => {
    const hasher = hasherOf({ note: "text" });
    expect([[null], [""], ["NULL"]].map(hasher.canonical)).toEqual(["", "note=", "note=NULL"]);
    expect([hasher.same([null], [""]), hasher.same([""], ["NULL"]), hasher.same(["NULL"], [null])]).not.toContain(true);
  });

  test.each([
    ["integer", "9007199254740992", "9007199254740993"],
    ["decimal", "1234567890123456789012345678.0123456788", "1234567890123456789012345678.0123456789"],
    ["time", "08:00:00.000100", "08:00:00.000200"],
    ["timestamp", "2026-01-05T08:00:00.0000001", "2026-01-05T08:00:00.0000002"],
    ["timestamptz", "2026-01-05T08:00:00.000100+02:00", "2026-01-05T08:00:00.000200+02:00"],
    ["json", '{"id":9007199254740992}', '{"id":9007199254740993}'],
    ["text", "\ud800", "\ud801"],
    ["text", "\ud800", "\ufffd"],
    ["text", "\ud800", "\\ud800"],
  ])("the %s values %j and %j differ", (type, a, b) => {
    const hasher = hasherOf({ v: type });
    expect(hasher.same([a], [b])).toBe(false);
    expect(hasher.hash([a])).not.toBe(hasher.hash([b]));
  });

  test("fields are sorted by code point", () => {
    const hasher = hasherOf({ "😀": "text", "\uff5e": "text", ab: "text", a: "text", B: "text" });
    expect(hasher.canonical(["1", "2", "3", "4", "5"])).toBe("B=5|a=4|ab=3|\uff5e=2|😀=1");
  });

  test("a missing row differs wherever the other has a value", () => {
    expect(hasherOf({ a: "text", b: "text", c: "text" }).differing(null, ["", null, "x"])).toEqual([0, 2]);
  });
});

describe("rules", () => {
  test.each([
    ["decimal", "2.675", 2, "2.68"],
    ["float", "2.675", 2, "2.68"],
    ["float", "1.005", 2, "1.01"],
    ["decimal", "2.665", 2, "2.67"],
    ["decimal", "-2.5", 0, "-3"],
    ["decimal", "0.4999999999999999999999", 0, "0"],
    ["decimal", "-0.004", 2, "0"],
    ["decimal", "99.995", 2, "100"],
    ["float", "NaN", 2, "NaN"],
    ["text", "2.675", 2, "2.675"],
  ])("the %s %s to %i places is %s", (type, cell, precision, expected) => {
    expect(formOf(type, cell, { precision })).toBe(expected);
  });

  test("precision by column leaves other columns exact", () => {
    const hasher = hasherOf({ score: "decimal", toString: "decimal" }, { precision: { score: 1 } });
    expect(hasher.canonical(["0.25", "0.25"])).toBe("score=0.3|toString=0.25");
  });

  test("spaces count when trimming is off", () => {
    expect(formOf("text", " a ", { trim: false })).toBe(" a ");
  });

  test("ignored columns are left out", () => {
    const hasher = hasherOf({ id: "integer", seen: "text" }, { ignored: ["seen"] });
    const [a, b] = [
      ["1", "x"],
      ["1", "y"],
    ];
    expect([hasher.canonical(a), hasher.same(a, b), hasher.differing(a, b)]).toEqual(["id=1", true, []]);
  });
});

describe("for any rows", () => {
  const spellings = {
    text: ["a", " a", "", " ", "a|b=", "\ud800", "\udc00"],
    decimal: ["1.5", "1.50", "1.54", "2", " 2", "x"],
    float: ["0.3", "0.30000000000000004", "3e-1", "NaN"],
    timestamptz: ["2026-01-01T01:00:00+01:00", "2026-01-01T00:00:00.0Z", "2026-01-01T00:00:00.1Z"],
    json: ['{"a":1,"b":2}', '{"b":2.0,"a":1}', "null", "{"],
  };

  test("same, differing, the canonical string and the hash agree", () => {
    const cell = (type) => fc.constantFrom(null, ...spellings[type]);
    const column = fc
      .constantFrom(...Object.keys(spellings))
      .chain((type) => fc.tuple(fc.constant(type), cell(type), cell(type)));
    const rules = fc.record({
      trim: fc.boolean(),
      precision: fc.constantFrom(null, 0, 1),
      ignored: fc.subarray(["b"]),
    });
    const seen = new Set();
    const property = fc.property(fc.array(column, { minLength: 1, maxLength: 3 }), rules, (table, rules) => {
      const hasher = createHasher(
        table.map(([type], index) => ({ name: "abc"[index], type })),
        rules,
      );
      const [a, b] = [1, 2].map((side) => table.map((cells) => cells[side]));
      const equal = hasher.canonical(a) === hasher.canonical(b);
      seen.add(equal);
      expect([hasher.same(a, b), hasher.differing(a, b).length === 0, hasher.hash(a) === hasher.hash(b)]).toEqual([
        equal,
        equal,
        equal,
      ]);
    });
    fc.assert(property, { ...SEEDED, numRuns: 3000 });
    expect(seen.size).toBe(2);
  });

  const fields = fc.uniqueArray(fc.tuple(trickyText, trickyText), { selector: ([name]) => name, maxLength: 4 });
  const hasherFor = (pairs) =>
    createHasher(
      pairs.map(([name]) => ({ name, type: "text" })),
      { ...DEFAULT_RULES, trim: false },
    );
  const cellsOf = (pairs) => pairs.map(([, cell]) => cell);

  test("the hashed bytes can be read back into the row, so no two rows share them", () => {
    const part = String.raw`((?:\\.|[^\\|=])*)`;
    const plain = (text) =>
      text.replace(
        /\\u(\w{4})|\\(.)/gs,
        (_all, code, itself) => itself ?? String.fromCharCode(Number.parseInt(code, 16)),
      );
    const property = fc.property(fields, (pairs) => {
      const text = Buffer.from(hasherFor(pairs).canonical(cellsOf(pairs))).toString();
      const read = [...text.matchAll(new RegExp(`${part}=${part}(?:\\||$)`, "gsy"))];
      expect(new Map(read.map(([, name, value]) => [plain(name), plain(value)]))).toEqual(new Map(pairs));
    });
    fc.assert(property, SEEDED);
  });

  test("column order and a new empty column change nothing", () => {
    const property = fc.property(fields, (pairs) => {
      const other = [["new", null], ...pairs.toReversed()];
      expect(hasherFor(other).hash(cellsOf(other))).toBe(hasherFor(pairs).hash(cellsOf(pairs)));
    });
    fc.assert(property, SEEDED);
  });
});
