import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { csv } from "../../../src/connectors/csv/index.js";
import { parquet } from "../../../src/connectors/parquet/index.js";
import { folderWith, readAll, readOptions, sourceIn } from "../files/support.js";

const fixture = (name) => readFileSync(new URL(`../../fixtures/parquet/${name}.parquet`, import.meta.url));
const readFiles = (files, path, options = {}, settings = {}) =>
  readAll(sourceIn(folderWith(files), parquet, path, settings), options);
const read = (content, options = {}) => readFiles({ "t.parquet": content }, "t.parquet", options);

/** Each column's type, and then its cells. */
async function columnsIn(name, options = {}) {
  const { columns, rows } = await read(fixture(name), options);
  return Object.fromEntries(columns.map(({ name, type }, at) => [name, [type, ...rows.map((row) => row[at])]]));
}

describe("values", () => {
  it("are exact at the ends of each type's range", async () => {
    expect(await columnsIn("arrow-types")).toEqual({
      i64: ["integer", "-9223372036854775808", "9223372036854775807", null],
      u64: ["integer", "0", "18446744073709551615", null],
      u32: ["integer", "0", "4294967295", null],
      i8: ["integer", "-128", "127", null],
      small: ["decimal", "-0.05", "999.90", null],
      medium: ["decimal", "-0.0001", "99999999999999.9999", null],
      large: ["decimal", "-1234567890123456789012345678.0123456789", "0.0000000000", null],
      half: ["float", "1.5", "-2", null],
      single: ["float", "0.1", "NaN", null],
      double: ["float", "0.30000000000000004", "-Infinity", null],
      flag: ["boolean", "true", "false", null],
      text: ["text", "\ufeffé😀\ufffd", "", null],
      bytes: ["binary", "Y2Fmw6k=", "", null],
      raw: ["binary", "/wA=", "YWI=", null],
      day: ["date", "1969-12-31", "2024-02-29", null],
      time_ms: ["time", "00:00:00.001", "23:59:59.999", null],
      time_us: ["time", "00:00:00.000001", "00:00:00", null],
      time_ns: ["time", "00:00:00.000000001", "23:59:59.999999999", null],
      at_ms: ["timestamp", "1969-12-31T23:59:59.999", "9999-12-31T23:59:59.999", null],
      at_us: ["timestamptz", "1969-12-31T23:59:59.999999Z", "2024-02-29T12:34:56.123456Z", null],
      at_ns: ["timestamp", "1969-12-31T23:59:59.999999999", "2024-02-29T12:34:56.123456789", null],
      nothing: ["text", null, null, null],
    });
  });

  it("in INT96 keep their nanoseconds, in any year", async () => {
    expect(await columnsIn("arrow-int96")).toEqual({
      at: ["timestamp", "1969-12-31T23:59:59.999999999", "2024-02-29T12:34:56.123456789", null],
      far: ["timestamp", "0001-01-01T00:00:00", "9999-12-31T23:59:59.999999", null],
    });
  });

  it("that are nested become JSON, and far dates are spelled as in Postgres", async () => {
    expect(await columnsIn("duckdb-types")).toEqual({
      uuid: ["uuid", "00112233-4455-6677-8899-aabbccddeeff", null, null],
      doc: ["json", '{"n": 12345678901234567890}', null, null],
      span: ["text", "P14M3DT1.5S", null, null],
      day: ["date", "infinity", "0044-03-15 BC", null],
      moment: ["timestamp", "-infinity", "0044-03-15 12:00:00 BC", null],
      zoned: ["timestamptz", "12000-01-01 10:00:00+00", null, null],
      level: ["text", "low", "high", null],
      list: ["json", "[9007199254740993,null]", "[]", null],
      struct: [
        "json",
        '{"price":12345678901234567890.12,"on":"2024-02-29","tags":["a\\"b"],"ratio":"NaN"}',
        '{"price":null,"on":null,"tags":[],"ratio":0.5}',
        null,
      ],
      map: ["json", '{"__proto__":[1],"b":null}', "{}", null],
      numbered: ["json", '{"1":true}', null, null],
      lists: ["json", "[[1,2],[],null,[3]]", "[]", null],
    });
  });

  it("in bare bytes are text where that is declared, if they are UTF-8", async () => {
    expect((await columnsIn("arrow-types", { declared: { bytes: "text" } })).bytes).toEqual(["text", "café", "", null]);
    await expect(columnsIn("arrow-types", { declared: { raw: "text" } })).rejects.toThrow(
      `t.parquet, column "raw": a value isn't valid UTF-8`,
    );
  });

  it("that are all NULL keep the column's last type", async () => {
    const { nothing } = await columnsIn("arrow-types", { previous: [{ name: "nothing", type: "date" }] });
    expect(nothing).toEqual(["date", null, null, null]);
  });
});

const TABLE = Array.from({ length: 120 }, (_, id) => [
  String(id),
  id % 7 === 0 ? null : `name ${id % 40}`,
  JSON.stringify([0, 1, 2].slice(0, id % 4)),
]);

it.each(["none", "snappy", "gzip", "brotli", "zstd", "lz4"])("reads every page with the codec %s", async (codec) => {
  expect((await read(fixture(`codec-${codec}`))).rows).toEqual(TABLE);
});

it("reads LZ4 without Hadoop's frame", async () => {
  const names = ["the first name of many", "the second name of many", null];
  expect(await columnsIn("fastparquet-lz4")).toEqual({ name: ["text", ...names, ...names] });
});

it("reads a file inside gzip, and one without rows", async () => {
  expect((await read(gzipSync(fixture("codec-none")))).rows).toEqual(TABLE);
  expect(await columnsIn("part-empty")).toEqual({ id: ["integer"], amount: ["integer"], note: ["boolean"] });
});

describe("parts", () => {
  const [whole, fraction, text, empty] = ["whole", "fraction", "text", "empty"].map((name) => fixture(`part-${name}`));

  it("get types that hold the values of all, whatever the order of their columns", async () => {
    const { types, rows } = await readFiles({ a: whole, b: empty, c: fraction, _SUCCESS: "" }, "*");
    expect(types).toEqual({ id: "integer", amount: "decimal", note: "boolean" });
    expect(rows).toEqual([
      ["1", "10", null],
      ["2", "9007199254740993", null],
      ["3", "2.5", "true"],
    ]);
  });

  it("are refused if their columns differ, or their types do and none is declared", async () => {
    await expect(readFiles({ a: whole, b: fixture("codec-none") }, "*")).rejects.toThrow('it lacks "amount"');
    await expect(readFiles({ a: whole, b: text }, "*")).rejects.toThrow('"amount" is integer in a and text in b');
    const { rows } = await readFiles({ a: whole, b: text }, "*", { declared: { amount: "integer" } });
    expect(rows.map(([, amount]) => amount)).toEqual(["10", "9007199254740993", "7"]);
  });

  it("take columns from the folders that tell them apart", async () => {
    const files = { "v=1/region=a%2Fb/p": fraction, "v=1/region=__HIVE_DEFAULT_PARTITION__/p": fraction };
    const { columns, rows } = await readFiles(files, "./v=1/**/*");
    expect(columns.map(({ name }) => name)).toEqual(["note", "amount", "id", "region"]);
    expect(rows.map((row) => row[3])).toEqual([null, "a/b"]);
    expect((await readFiles(files, "v=1/*/p", {}, { pick: "newest" })).rows).toEqual([["true", "2.5", "3"]]);
  });

  it("of a Delta table are refused", async () => {
    await expect(readFiles({ "t/_delta_log/0.json": "", "t/a=1/p": whole }, "t/*/p")).rejects.toThrow("Delta table");
  });
});

describe("a file that can't be read", () => {
  const good = fixture("codec-snappy");

  it.each([
    ["encrypted", "t.parquet is encrypted"],
    ["encrypted-column", "t.parquet: a column is encrypted"],
    ["duckdb-variant", 'the column "v" holds VARIANT values. Cast it to JSON'],
  ])("says so: %s", async (name, message) => {
    await expect(read(fixture(name))).rejects.toThrow(message);
  });

  it("is told from a file of another type", async () => {
    await expect(read("id,a\n1,x\n")).rejects.toThrow("t.parquet is not a Parquet file");
    await expect(readAll(sourceIn(folderWith({ t: good }), csv, "t"))).rejects.toThrow("Use the type Parquet");
  });

  it.each([0, 3, 4, 1000, -8, -1])("is cut off at %i", async (end) => {
    await expect(read(good.subarray(0, end))).rejects.toThrow("cut off or still being written");
  });

  it("never gives other rows for a damaged byte, if it has checksums", async () => {
    const faults = new Set();
    for (let at = 0; at < good.length; at += 41) {
      const result = await read(good.map((byte, index) => (index === at ? byte ^ 0x81 : byte))).catch((error) => error);
      if (result.rows) expect(result.rows).toEqual(TABLE);
      else expect(result.code).toBe("BAD_FILE");
      faults.add(result.message);
    }
    expect(faults).toContain('t.parquet, column "name" is damaged (a page fails its checksum). Get the file again.');
  });

  it("has changed since it was opened", async () => {
    const folder = folderWith({ t: good });
    const opened = await sourceIn(folder, parquet, "t").read(readOptions());
    appendFileSync(join(folder, "t"), "more");
    await expect(opened.batches.next()).rejects.toMatchObject({ code: "FILE_CHANGED", transient: true });
    await opened.close();
  });
});
