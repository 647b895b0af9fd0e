import { appendFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { csv } from "../../../src/connectors/csv/index.js";
import { excel } from "../../../src/connectors/excel/index.js";
import { json } from "../../../src/connectors/json/index.js";
import { workbook } from "../excel/workbook.js";
import { endpoint, folderWith, readAll, readOptions, sourceIn } from "./support.js";

const read = (files, path, connector = csv, settings = {}) =>
  readAll(sourceIn(folderWith(files), connector, path, settings));

/** Files whose one row is their own name. */
const named = (names) => Object.fromEntries(names.map((name) => [name, `${JSON.stringify({ id: name })}\n`]));
const matched = async (names, path, settings = {}) => (await read(named(names), path, json, settings)).rows.flat();

describe("a pattern", () => {
  const NAMES = ["o-10.j", "o-2.j", "o-2.j.part", "p-1.j", ".o-3.j", "~$o-2.j", "a/o-4.j", "a/b/o-5.j", "_SUCCESS"];

  it.each([
    ["o-*.j", ["o-2.j", "o-10.j"]],
    ["*", ["o-2.j", "o-2.j.part", "o-10.j", "p-1.j"]],
    ["?-?.j", ["o-2.j", "p-1.j"]],
    ["[!o]-[0-9].j", ["p-1.j"]],
    ["*/o-*", ["a/o-4.j"]],
    ["a/**/*.j", ["a/b/o-5.j", "a/o-4.j"]],
    ["a/**", ["a/b/o-5.j", "a/o-4.j"]],
    [".o-*", [".o-3.j"]],
  ])("%s matches its files, in the order of their numbers", async (path, expected) => {
    expect(await matched(NAMES, path)).toEqual(expected);
  });

  it("is a plain name where a file or folder has that name", async () => {
    expect(await matched(["o[1].j", "o1.j"], "o[1].j")).toEqual(["o[1].j"]);
    expect(await matched(["[ab]/o.j", "a/o.j"], "[ab]/*.j")).toEqual(["[ab]/o.j"]);
  });

  it.each([{}, { pick: "newest" }])("that matches nothing is an error, with %o", async (settings) => {
    for (const path of ["x-*.j", "gone/*.j", "a*"]) {
      await expect(matched(NAMES, path, settings)).rejects.toThrow(`No file matches "${path}"`);
    }
  });

  it("is suggested for a folder", async () => {
    await expect(matched(NAMES, "a")).rejects.toThrow("end it with /*");
  });

  it("can't be a destination, and is fed by one that it would match", () => {
    const at = (path, settings = {}) => endpoint(join("/data", path), settings);
    expect(() => csv.openDestination(at("o-*.csv"))).toThrow("can't be a pattern");
    expect(() => csv.openDestination(at("o.csv", { pick: "newest" }))).toThrow("can't have pick");
    expect(["o-1.csv", "p-1.csv"].map((name) => csv.feeds(at(name), at("o-*.csv")))).toEqual([true, false]);
  });
});

const asCsv = (rows) => rows.map((row) => `${row.join(",")}\n`).join("");
const asJson = ([names, ...rows]) =>
  JSON.stringify(rows.map((row) => Object.fromEntries(names.map((name, at) => [name, row[at]]))));

describe.each([
  ["Csv", csv, asCsv],
  ["Json", json, asJson],
  ["Excel", excel, (rows) => workbook([{ rows }])],
])("the parts of a %s table", (type, connector, save) => {
  const table = (...lines) =>
    save(lines.map((line) => line.split(" ").map((cell) => (/^[1-9]/.test(cell) ? +cell : cell))));
  const first = table("id price", "1 5");

  it("get their types from all, whatever the order of their columns, packed or not, with rows or not", async () => {
    const files = { a: first, b: table("id price"), c: gzipSync(table("price id", "2.5 2")) };
    const { types, rows } = await read(files, "*", connector);
    expect(types).toEqual((await read({ a: table("id price", "1 5", "2 2.5") }, "a", connector)).types);
    expect(rows).toEqual([
      ["1", "5"],
      ["2", "2.5"],
    ]);
  });

  const differing = () => read({ a: first, b: table("id cost", "2 6") }, "*", connector);
  if (type === "Json") {
    it("may differ in their members, as the objects of one file may", async () => {
      expect((await differing()).canonical).toEqual(["id=1|price=5", "cost=6|id=2"]);
    });
  } else {
    it("are refused if their columns differ", async () => {
      await expect(differing()).rejects.toThrow(
        /^b.*: its columns differ from those of a.* lacks "price" and has "cost"/,
      );
    });
  }

  it("are refused if one is empty or cut off", async () => {
    for (const b of ["", gzipSync(first).subarray(0, -3)]) {
      await expect(read({ a: first, b }, "*", connector)).rejects.toThrow(/^b /);
    }
  });

  it.each([
    ["is added", (folder) => writeFileSync(join(folder, "c"), first)],
    ["is removed", (folder) => rmSync(join(folder, "a"))],
    ["grows", (folder) => appendFileSync(join(folder, "a"), "\n")],
  ])("fail as a passing fault if one %s during the read", async (_, meddle) => {
    const folder = folderWith({ a: first, b: table("id price", "2 6") });
    const opened = await sourceIn(folder, connector, "*").read(readOptions());
    async function drain() {
      let batches = 0;
      for await (const _ of opened.batches) if (++batches === 2) meddle(folder);
    }
    await expect(drain().finally(opened.close)).rejects.toMatchObject({ code: "FILE_CHANGED", transient: true });
  });
});

it("reads CSV parts with one set of conventions, and with their own delimiters", async () => {
  const files = { a: "id,day,zip\n1,01/02/2026,12345\n", b: "id;day;zip\n2;31/01/2026;01234\n" };
  const { types, rows } = await read(files, "*");
  expect(types).toEqual({ id: "integer", day: "date", zip: "text" });
  expect(rows).toEqual([
    ["1", "2026-02-01", "12345"],
    ["2", "2026-01-31", "01234"],
  ]);
});

describe("pick: newest", () => {
  const newest = { pick: "newest" };

  // Each list is in the order of the files' times.
  it.each([
    ["*", ["o-b", "o-c", "o-a"], "o-a"],
    ["*", ["o-2026-02-01", "o-2026-01-31"], "o-2026-02-01"],
    ["*", ["o-2026-1-10", "o-2026-1-9"], "o-2026-1-10"],
    ["*", ["o-2026-10-1", "o-2026-9-30"], "o-2026-10-1"],
    ["**/o", ["year=2026/month=10/day=1/o", "year=2026/month=9/day=30/o"], "year=2026/month=10/day=1/o"],
    ["*", ["o_20260131_1700", "o_20260131_0900"], "o_20260131_1700"],
    ["*", ["o-2026-02.j", "o-2026-01.j"], "o-2026-02.j"],
    ["*", ["o-2026-01-31 (1)", "o-2026-01-31"], "o-2026-01-31"],
    ["*", ["o-30-01-2026_11", "o-31-01-2026_09"], "o-31-01-2026_09"],
    ["*", ["o-old", "o-2026-02-01", "o-2026-01-31"], "o-2026-02-01"],
    ["*", ["o-2026-02-01", "o-corrected"], "o-corrected"],
    ["*/*/*/o", ["2026/02/01/o", "2026/01/31/o"], "2026/02/01/o"],
    ["20270101/*", ["20270101/20260201", "20270101/20260131"], "20270101/20260201"],
  ])("with %s takes of %j the file %s", async (path, names, expected) => {
    expect(await matched(names, path, newest)).toEqual([expected]);
  });

  it.each([
    [["o-a", "o-b"], "o-b"],
    [["o-2026-02-01", "o-2026-01-31"], "o-2026-02-01"],
  ])("has an earlier position once the newest of %j is gone", async (names, last) => {
    const folder = folderWith(named(names));
    const position = async () => (await readAll(sourceIn(folder, json, "o-*", newest))).facts.position;
    const before = await position();
    expect(await position()).toEqual(before);
    rmSync(join(folder, last));
    const after = await position();
    expect(after.lineage).toBe(before.lineage);
    expect(BigInt(after.order)).toBeLessThan(BigInt(before.order));
  });

  it("doesn't fall back when the newest is cut off", async () => {
    await expect(read({ a: '[{"id":1}]', b: '[{"id":1},' }, "*", json, newest)).rejects.toThrow(/^b, .* cut off/);
  });
});

describe("the last line end", () => {
  const endsLine = async (files, connector) => (await read(files, "*", connector)).facts.endsLine;

  it.each([
    ["Csv", csv, "id,a\n1,x"],
    ["JSON Lines", json, '{"id":1}\n{"id":2}'],
  ])("of %s is reported, also inside gzip and for any part", async (_, connector, cut) => {
    const whole = `${cut}\r\n`;
    expect(await endsLine({ a: whole }, connector)).toBe(true);
    expect(await endsLine({ a: cut }, connector)).toBe(false);
    expect(await endsLine({ a: gzipSync(whole), b: whole }, connector)).toBe(true);
    expect(await endsLine({ a: gzipSync(cut) }, connector)).toBe(false);
    expect(await endsLine({ a: cut, b: whole }, connector)).toBe(false);
  });

  it("says nothing about JSON that has a closing bracket", async () => {
    expect(await endsLine({ a: '[{"id":1}]', b: '{"data":[{"id":2}]}' }, json)).toBeUndefined();
  });
});
