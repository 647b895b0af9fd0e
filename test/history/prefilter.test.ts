import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { rowEncoder } from "../../src/history/layouts.js";
import { filterOn } from "../../src/history/past/filters.js";
import { prefilter } from "../../src/history/past/prefilter.js";
import { parseJson, rowMatcher } from "../../src/rows/index.js";
import { createProject } from "../support/project.js";

const ODD = [
  "",
  " ",
  "null",
  ",null",
  'a",null,"b',
  "x,null,",
  ",",
  "[null",
  "\\",
  "a\\u0041",
  "\0",
  "\ud83d",
  "\n",
  "-",
  ".",
];
const CELLS = {
  text: [
    "Brazil",
    "brazil",
    "BRAZIL ",
    "é",
    "É",
    "straße",
    "ΟΔΟΣ",
    "οδος",
    "K",
    "k",
    "İ",
    "ı",
    "😀",
    "\uffff",
    "10",
    "9",
    "%",
  ],
  integer: ["0", "-1", "1", "9", "10", "100", "-10", "-9", "9007199254740993", "9007199254740992", "007", "1.5", "-0"],
  decimal: [
    "0",
    "0.00",
    "-0.0",
    "-0.01",
    "1.5",
    "1.50",
    "15",
    "150",
    "10.05",
    "-1.5",
    "-10",
    "0.1000000000000000000001",
    "0.1",
    "1e3",
  ],
  float: [
    "0",
    "-0",
    "0.1",
    "0.10000000000000000001",
    "0.30000000000000004",
    "0.3",
    "1e+21",
    "1e-7",
    "-2.5",
    "100",
    "NaN",
    "Infinity",
    "-Infinity",
    "1e+999",
  ],
  boolean: ["true", "false", "yes"],
  date: ["2024-02-29", "2023-02-29", "2024-03-01", "0001-01-01", "2024-12-31", "2024-04-31", "infinity"],
  time: ["00:00:00", "10:00:00", "10:00:00.000", "10:00:00.5", "10:00:10", "10:00:01", "24:00:00"],
  timestamp: [
    "2024-01-01T00:00:00",
    "2024-01-01T00:00:00.000000",
    "2024-01-01T00:00:00.000001",
    "2024-01-10T00:00:00",
    "2023-02-29T10:00:00",
  ],
  timestamptz: [
    "2024-01-01T00:00:00Z",
    "2024-01-01T00:00:00.00+00:00",
    "2024-01-01T05:45:00+05:45",
    "2023-12-31T19:00:00.000000001-05:00",
    "2024-01-01T00:07:00+00:07",
    "2024-01-03T00:00:00+23:59",
    "2023-12-31T23:59:00-23:59",
    "2024-01-02T23:00:00+23:59",
    "2024-01-01T00:00:00-00:00",
    "2024-01-01T01:00:00+02:00",
    "9999-12-31T23:00:00-05:00",
    "0001-01-01T00:00:00+05:00",
    "2024-01-01T00:00:00",
  ],
  uuid: [
    "00000000-0000-0000-0000-000000000000",
    "0b6e4c1e-5d0a-4f3e-9c57-2f1d8a6b7c90",
    "0B6E4C1E-5D0A-4F3E-9C57-2F1D8A6B7C90",
  ],
  binary: ["AA==", "AQ==", "null"],
  json: [
    '{"a":1,"b":"x y"}',
    '{"b":"x y","a":1.0}',
    '{"b":"x \\u0079","a":1}',
    "[null]",
    '"Brazil"',
    "1.50",
    "1.5",
    "12345678901234567890",
    "{",
  ],
};
const columns = Object.keys(CELLS).map((type, slot) => ({ name: type, type, inferred: true, slot }));
const layout = { firstSnapshot: 1, columns, key: ["text"], rules: {} };
const seed = Number(process.env.PROPERTY_SEED ?? 20);

const cellOf = (type, weights) =>
  fc.oneof(
    { arbitrary: fc.constantFrom(...CELLS[type]).filter((cell) => weights.odd > 0 || !cell.includes('"')), weight: 20 },
    { arbitrary: fc.constant(null), weight: weights.none },
    { arbitrary: fc.constantFrom(...ODD), weight: weights.odd },
  );
const rowsWith = (weights) =>
  fc.sample(fc.tuple(...columns.map(({ type }) => cellOf(type, weights))), { seed, numRuns: 120 });
const plain = [...rowsWith({ none: 0, odd: 0 }), ...rowsWith({ none: 12, odd: 0 })];
const nullLike = ODD.filter((cell) => !/["\\\0\n\p{Cs}]/u.test(cell)).flatMap((cell, at) =>
  [0, 1, 2, 5].map((slot) => plain[120 + 4 * at + slot].with(slot, cell)),
);
const rows = [...plain, ...nullLike, ...rowsWith({ none: 5, odd: 2 })];

const leaf = fc.constantFrom(...Object.keys(CELLS)).chain((column) => {
  const texts = fc.oneof({ arbitrary: fc.constantFrom(...CELLS[column]), weight: 6 }, fc.constantFrom(...ODD));
  const value =
    column === "json" ? texts.map((text) => (CELLS.json.slice(0, -1).includes(text) ? parseJson(text) : text)) : texts;
  return fc
    .oneof(
      ...["eq", "lt", "lte", "gt", "gte"].map((operator) => fc.record({ [operator]: value })),
      fc.record({ in: fc.array(value, { maxLength: 6 }) }),
      fc.record({ contains: fc.oneof(texts, fc.constantFrom("s", "Σ", "k", "i", "RAZ", "\ude00", "0")) }),
      fc.record({ isNull: fc.boolean() }),
    )
    .map((tests) => ({ column, ...tests }));
});
const { filter } = fc.letrec((tie) => ({
  filter: fc.oneof(
    { maxDepth: 2 },
    { arbitrary: leaf, weight: 3 },
    { arbitrary: fc.record({ not: tie("filter") }), weight: 3 },
    fc.record({ and: fc.array(tie("filter"), { maxLength: 2 }) }),
    fc.record({ or: fc.array(tie("filter"), { maxLength: 2 }) }),
  ),
}));

let project;
let history;
beforeAll(async () => {
  project = await createProject();
  const db = project.store.sql;
  history = { db, pipelineId: 1, layouts: [layout], newest: { number: 1, lastVersion: 0 } };
  await db`insert into rowtrail.row_versions (pipeline_id, id, snapshot, kind, data, digest)
    select 1, n - 1, 1, 'A', data, '' from unnest(${rows.map(rowEncoder(columns))}::text[]) with ordinality as s(data, n)`;
});
afterAll(() => project.close());

async function judged(where) {
  const bound = filterOn(history, where);
  const { versions, mayMatch } = prefilter(history, bound);
  const found = await history.db`select id as n from (${versions(history.db``, rows.length)}) v where ${mayMatch}`;
  const matches = rowMatcher(bound);
  return {
    kept: found.map(({ n }) => n),
    matching: rows.flatMap((cells, n) => (matches({ columns, cells }) ? n : [])),
  };
}

test("the store never leaves out a row that matches", async () => {
  const property = fc.asyncProperty(filter, async (where) => {
    const { kept, matching } = await judged(where).catch((error) => {
      fc.pre(error.code !== "BAD_FILTER");
      throw error;
    });
    const passed = new Set(kept);
    expect(matching.filter((n) => !passed.has(n)).map((n) => rows[n])).toEqual([]);
  });
  await fc.assert(property, { seed, numRuns: Number(process.env.PROPERTY_RUNS ?? 400) });
});

test.each([
  { column: "text", eq: "Brazil" },
  { column: "text", contains: "Σ" },
  { not: { column: "text", gte: "é" } },
  { column: "integer", in: ["9007199254740993", 10] },
  { column: "decimal", lt: 0 },
  { column: "decimal", eq: 1.5 },
  { column: "date", lt: "2000-01-01" },
  { column: "time", eq: "10:00" },
  { column: "timestamp", gt: "2024-01-01" },
  { column: "uuid", isNull: true },
])("and on ordinary values it leaves out nearly all others: %j", async (where) => {
  const { kept, matching } = await judged(where);
  const column = columns.findIndex(({ name }) => name === (where.not ?? where).column);
  const extra = kept.filter((n) => n < plain.length && !matching.includes(n)).map((n) => rows[n][column]);
  expect(matching.length).toBeGreaterThan(0);
  expect(extra.filter((cell) => cell !== "1e3")).toEqual([]);
});
