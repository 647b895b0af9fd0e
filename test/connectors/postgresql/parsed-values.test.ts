import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { keepsInterval } from "../../../src/connectors/postgresql/intervals.js";
import { parseArray, spellArray } from "../../../src/connectors/postgresql/literals.js";
import { POSTGRES, readOptions, rowsOf, suiteDatabase } from "../database/harness.js";

// A column's type, a value that it keeps with how it reads back, and values that the server would round or cut.
const TYPES = [
  ["numeric(5,2)[]", "{ 1.5, 007 ,NaN,NULL}", "{1.50,7.00,NaN,NULL}", "{1,1.239}", "{{1},{1e-3}}", "[1.239]"],
  ["price[]", "[0:0]={1.5}", "[0:0]={1.50}", "{1.239}"],
  ["real[]", "{0.1,1e-7,-Infinity}", "{0.1,1e-07,-Infinity}", "{0.123456789}"],
  ["double precision[]", "{0.30000000000000004}", "{0.30000000000000004}", "{9007199254740993}"],
  ["money[]", "{1.5,$2}", "{$1.50,$2.00}", "{1.239}", "{$1.239}"],
  ["varchar(2)[]", '{"a ",\\"}', '{"a ","\\""}', '{"a   "}'],
  ["integer[]", "[[1,2],[3,null]]", "{{1,2},{3,NULL}}", "[[],[]]"],
  ["date[]", "{2024/01/05,infinity}", "{2024-01-05,infinity}", '{"2024-01-05 09:30"}', '{"Jan 5 2024 9:30"}'],
  ["timestamp(0)[]", "{2024-01-05T09:30+01:00}", '{"2024-01-05 08:30:00"}', "{2024-01-05T09:30:00.5}"],
  ["tsrange", "[2024-01-05T09:30+01,)", '["2024-01-05 08:30:00",)', "[,2024-01-05 09:30:00.1234567]"],
  [
    "datemultirange",
    "{[2024-01-01,2024-01-02], empty}",
    "{[2024-01-01,2024-01-03)}",
    "{(,2024-01-01),[2024-02-01 12:00,)}",
  ],
  ["line_item", '("a,""b",1.5,"{2}")', '("a,""b",1.50,{2.00})', "(a,1.239,)", '(a,1,"{1.239}")'],
  ["line_item[]", '{"(a,1,)"}', '{"(a,1.00,)"}', '{"(a,1.239,)"}'],
  ["interval", "P1DT0.5H", "1 day 00:30:00", "1.0000001 seconds", "0.1 years"],
  ["interval day[]", "{P2W}", '{"14 days"}', '{"1 day 02:00"}'],
  ["timetz(0)", "09:30", "09:30:00+00", "09:30:00.5+01"],
  ["point", "1.50, 0.10000000000000001", "(1.5,0.1)", "(1,0.12345678901234567890)"],
  ["name", "é".repeat(31), "é".repeat(31), "é".repeat(32)],
  ['"char"', "a", "a", "é"],
];

describe.skipIf(!POSTGRES.available)("values that Postgres parses", () => {
  const db = suiteDatabase(POSTGRES);
  beforeAll(() =>
    db.run("CREATE DOMAIN price AS numeric(5,2); CREATE TYPE line_item AS (name text, price price, earlier price[])"),
  );
  async function copy(query, table, owned = false) {
    const read = await db.source({ query }).read(readOptions);
    await db.deliver(table, read.columns, { upserts: await rowsOf(read), owned });
  }
  const typesOf = async (table) =>
    (await db.source(table).read(readOptions).then(closed)).map(({ native }) => native.type);
  const closed = (read) => read.close().then(() => read.columns.slice(1));

  test.each(TYPES.map((entry, at) => [entry[0], `typed${at}`, ...entry.slice(1)]))(
    "%s takes what it keeps, and nothing that it would alter",
    async (type, table, given, kept, ...altered) => {
      await db.run(`CREATE TABLE ${table} (id int PRIMARY KEY, v ${type})`);
      const deliver = (value) => db.deliver(table, "id:integer v", { upserts: [["1", value]] });
      await deliver(given);
      for (const value of altered) await expect(deliver(value), value).rejects.toThrow(/column "v".*id="1"/);
      expect(await db.read(table)).toEqual([["1", kept]]);
    },
  );

  test("a table of Rowtrail's own is widened for them", async () => {
    await db.run(`CREATE TABLE narrow (id int, a numeric(5,2)[], b int[], c interval day, d bit(2), e timestamp(0)[], f price[]);
      INSERT INTO narrow VALUES (1, '{1.5}', '{1}', '1 day', '10', '{2024-01-05}', '{1}');
      CREATE TABLE wide (id int, a numeric(6,3)[], b numeric[], c interval, d bit(3), e text[], f float8[]);
      INSERT INTO wide VALUES (2, '{1.239}', '{1.5}', '1 day 1 hour', '101', '{soon}', '{0.001}')`);
    await copy("TABLE narrow", "grown");
    await copy("TABLE wide", "grown", true);
    expect(await db.read("grown")).toEqual([
      ["1", "{1.500}", "{1}", "1 day", "10", '{"2024-01-05 00:00:00"}', "{1.00}"],
      ...(await db.read("wide")),
    ]);
    expect(await typesOf("grown")).toEqual([
      "numeric(6,3)[]",
      "numeric[]",
      "interval",
      "bit varying",
      "text[]",
      "numeric[]",
    ]);
  });

  test("the columns created for a query's expressions hold their values", async () => {
    const query = `SELECT 1 AS id, '{ab,cde}'::char(3)[] AS a, B'101'::bit(3) AS b, 'xyz'::char(3) AS c,
      ARRAY[B'10'::bit(2)] AS d, (1, 'a') AS e, ARRAY[(1, 'a')] AS f`;
    await copy(query, "computed");
    expect(await db.read("computed")).toEqual([["1", '{"ab ",cde}', "101", "xyz", "{10}", "(1,a)", '{"(1,a)"}']]);
  });

  test("any texts are spelled in an array, and parsed from one, as the server does", async () => {
    const text = fc.oneof(
      fc.string({ unit: fc.constantFrom(...'\\"{},; \t\n\u00a0a') }),
      fc.constantFrom("null", null),
    );
    const items = fc.sample(text, { seed: 3, numRuns: 500 });
    const spelled = spellArray(items, ",");
    await db.run("CREATE TABLE texts (id int PRIMARY KEY, v text[])");
    await db.deliver("texts", "id:integer v:json", { upserts: [["1", JSON.stringify(items)]] });
    expect(await db.run("SELECT to_json(v), v::text FROM texts")).toEqual([[items, spelled]]);
    expect(parseArray(spelled, ",").items).toEqual(items);
  });

  test("an interval is refused just when the server would change it", async () => {
    const types = ["year", "month", "day", "hour", "day to minute", "minute to second", "second(1)"];
    const texts =
      `2 years|1.5 years|14 mons|0.5 mons|1-2|P1Y2M|P1M|PT1M|P1.5W|36 hours|1.5 days|@ 90 min ago|-1 days +02:00:00
      3 04:05:06|0:00:01.25|1:30.5|PT0.5S|250 ms|P0001-00-00T00:00:00|1 century|0`.split(/\||\n\s*/);
    for (const type of types) {
      const same = texts.map((text) => `interval '${text}' ${type} = interval '${text}'`);
      const [kept] = await db.run(`SELECT ${same.join(", ")}`);
      expect(texts.filter(keepsInterval(`interval ${type}`)), type).toEqual(texts.filter((_text, at) => kept[at]));
    }
  });
});
