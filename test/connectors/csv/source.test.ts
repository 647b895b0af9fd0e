import iconv from "iconv-lite";
import { describe, expect, it } from "vitest";
import { csv } from "../../../src/connectors/csv/index.js";
import { endpoint, fileWith, readAll, readOptions } from "../files/support.js";

const open = (content, settings = {}) => csv.openSource(endpoint(fileWith("t.csv", content), settings));
const read = (content, settings = {}, options = {}) => readAll(open(content, settings), options);

const TABLE = [
  ["id", "name", "joined", "balance", "active", "note"],
  ["1", "Åsa €", "2026-01-15", "1234.5", "true", 'a "b", c; d'],
  ["2", "José", "2025-03-04", "-20.25", "false", ""],
  ["3", "Ann", "2024-12-31", "1000000.75", "true", "two\nlines"],
];
const quoted = (cell) => `"${cell.replaceAll('"', '""')}"`;
const save = (rows, delimiter = ",", write = (cell) => (/[",;\n]/.test(cell) ? quoted(cell) : cell)) =>
  rows.map((row) => `${row.map(write).join(delimiter)}\n`).join("");
const withColumn = (index, values) => TABLE.map((row, at) => (at === 0 ? row : row.with(index, values[at - 1])));
const CLEAN = save(TABLE);
const EXPECTED = [
  'active=true|balance=1234.5|id=1|joined=2026-01-15|name=Åsa €|note=a "b", c; d',
  "active=false|balance=-20.25|id=2|joined=2025-03-04|name=José",
  "active=true|balance=1000000.75|id=3|joined=2024-12-31|name=Ann|note=two\nlines",
];

describe("the same table saved another way", () => {
  it.each(
    Object.entries({
      clean: CLEAN,
      semicolons: save(TABLE, ";"),
      tabs: save(TABLE, "\t"),
      pipes: save(TABLE, "|"),
      "a sep= line": `sep=^\n${save(TABLE, "^")}`,
      "a byte-order mark": `\ufeff${CLEAN}`,
      "UTF-16LE": iconv.encode(`\ufeff${CLEAN}`, "utf-16le"),
      "UTF-16BE": iconv.encode(`\ufeff${CLEAN}`, "utf-16be"),
      CRLF: CLEAN.replaceAll("\n", "\r\n"),
      "CRLF between rows only": CLEAN.replace(/(?<!two)\n/g, "\r\n"),
      CR: CLEAN.replaceAll("\n", "\r"),
      "no final line end": CLEAN.trimEnd(),
      "a DOS end mark": `${CLEAN}\x1a`,
      "title rows": `Customers, by name\n\nExported,2026-01-05\n${CLEAN}`,
      "padded title rows": `Customers;;;;;\n;;;;;\nPerson;;;Account;;\n${save(TABLE, ";")}`,
      "empty rows": `\n${CLEAN.replace("\n2,", "\n\n,,,,,\n  \n2,")}\n\n`,
      "spaces around cells": save(TABLE, " , "),
      "every cell quoted": save(TABLE, ",", quoted),
      "a delimiter after every line": save(TABLE.map((row) => [...row, ""])),
      "a delimiter after every row": save(TABLE.map((row, at) => (at === 0 ? row : [...row, ""]))),
      "a delimiter after the header": CLEAN.replace("note", "note,"),
      "an empty first column": save(TABLE.map((row) => ["", ...row])),
      "another column order": save(TABLE.map((row) => row.toReversed())),
      "decimal commas": save(withColumn(3, ["1234,5", "-20,25", "1000000,75"]), ";"),
      "points between thousands": save(withColumn(3, ["1.234,50", "-20,25", "1.000.000,75"]), ";"),
      "commas between thousands": save(withColumn(3, ["1,234.50", "(20.25)", "10,00,000.75"])),
      "spaces between thousands": save(withColumn(3, ["1 234,5", "−20,25", "1\u00a0000\u00a0000,75"]), ";"),
      "other number forms": save(withColumn(3, ["1.2345E+03", "20.25-", "１００００００．７５"])),
      "day first": save(withColumn(2, ["15/01/2026", "04/03/2025", "31/12/2024"])),
      "month first": save(withColumn(2, ["1/15/2026", "3/4/2025", "12/31/2024"])),
      "dotted dates": save(withColumn(2, ["15.01.2026", "4.3.2025", "31.12.2024"])),
      "month names": save(withColumn(2, ["15-Jan-2026", "March 4th, 2025", "Tue, 31 December 2024"])),
      "TRUE and FALSE": save(withColumn(4, ["TRUE", "FALSE", "True"])),
      "yes and no": save(withColumn(4, ["Yes", "no", "YES"])),
    }),
  )("gives the same rows, on a first run and a later one: %s", async (_, content) => {
    const { columns } = await read(CLEAN);
    expect((await read(content)).canonical).toEqual(EXPECTED);
    expect((await read(content, {}, { previous: columns, key: ["id"] })).canonical).toEqual(EXPECTED);
  });

  it.each(
    Object.entries({
      "header case": CLEAN.replace(/.*/, (header) => header.toUpperCase()),
      "1 and 0": save(withColumn(4, ["1", "0", "1"])),
      "serial and compact dates": save(withColumn(2, ["46037", "20250304", "2024-12-31 00:00:00"])),
    }),
  )("gives the same rows once the columns are known: %s", async (_, content) => {
    const { columns } = await read(CLEAN);
    expect((await read(content, {}, { previous: columns })).canonical).toEqual(EXPECTED);
  });
});

describe("cells", () => {
  it("tells NULL from empty text and from the word, and keeps quoted padding", async () => {
    const { rows } = await read('id,note\n1,\n2,""\n3,NULL\n4," a "\n5,5" disk\n');
    expect(rows.map(([, note]) => note)).toEqual([null, "", "NULL", " a ", '5" disk']);
  });

  it("follows nullValues and quotedEmptyIsNull", async () => {
    const { rows } = await read('id,n\n1,NA\n2,"NA"\n3,""\n', { nullValues: ["NA"], quotedEmptyIsNull: true });
    expect(rows.map(([, n]) => n)).toEqual([null, "NA", null]);
  });

  it("names a column that the header leaves blank by its position", async () => {
    expect((await read(",id,name\n0,1,a\n1,2,b\n")).types).toEqual({
      column_1: "integer",
      id: "integer",
      name: "text",
    });
  });

  it("reads one column, whatever punctuation its values have", async () => {
    expect((await read("id\na;b\nc;d\n")).rows).toEqual([["a;b"], ["c;d"]]);
  });

  it("doesn't take a row for the header because a value is spelled like the key", async () => {
    expect((await read("state,name\nHI,Hawaii\nID,Idaho\nIL,Illinois\n")).rows).toHaveLength(3);
  });

  it("finds the header below titles that are as wide as the table, by the key", async () => {
    expect((await read("Report,Sales\nBy,Ann\ncode,n\na,1\n", {}, { key: ["code"] })).canonical).toEqual([
      "code=a|n=1",
    ]);
  });

  it("gives the columns of a file with only a header", async () => {
    expect(await read("a;b\n")).toMatchObject({ types: { a: "text", b: "text" }, rows: [] });
  });

  it("takes the table's extent from the settings", async () => {
    const settings = { headerRow: 2, firstRow: 4, footerRows: 2 };
    const { rows, types } = await read("id,x\nid,kg\n,-\n1,5\n2,6\nTotal,11\nPrinted today\n", settings);
    expect([types, rows.flat()]).toEqual([{ id: "integer", kg: "integer" }, ["1", "5", "2", "6"]]);
  });
});

describe("a faulty file", () => {
  it.each([
    ["id,a,b\n1,x,y\n2,x\n3,x,y\n", /t\.csv, line 3: the row has 2 cells where the table has 3/],
    ['id,a\r\n1,"x\r\ny"\r\n\r\n2,x,y\r\n', /line 5: the row has 3 cells.*Put quotes around/],
    ["id,a,b\n1,x,y\n2,Smith, J,\n", /line 3: the row has 4 cells/],
    ["a,b,c\n1,2\n3,4\n5,6\n", /line 2: the row has 2 cells where the table has 3/],
    ['id,a\n1,x\n2,"cut o', /line 3: a quote opens here and never closes/],
    ['id,a\n1,"say "hi""\n', /line 2: text follows the closing quote/],
    ["id,a\n1,x\nid,a\n2,y\n", /line 3: the header appears again/],
    ["id,a,n\n1,x,5\nTotal,,5\n", /line 3: the last row looks like a total. Set connection.footerRows/],
    ["a;b,c\nd;e,f\n", /"," and ";" both make a table.*connection.delimiter/],
    ["Report\n1,x,y\n2,x,y\n", /line 2 looks like data.*connection.headerRow/],
    ["", /t\.csv is empty/],
    [Buffer.from("PK\x03\x04abc"), /use the type Excel/],
    [Buffer.concat([Buffer.from("id,a\n1,é\n2,"), Buffer.from([0xe9, 10])]), /line 3: the text isn't valid utf-8/],
  ])("fails with the place and the cause: %j", async (content, message) => {
    await expect(read(content)).rejects.toThrow(message);
    await expect(read(content, {}, { previous: [{ name: "z", type: "text" }] })).rejects.toThrow(message);
  });

  it("keeps a row named Total that is like the others, or when told to", async () => {
    expect((await read("firm,n\nShell,4\nTotal,5\n")).rows).toHaveLength(2);
    expect((await read("id,a,n\n1,x,5\nTotal,,5\n", { footerRows: 0 })).rows).toHaveLength(2);
  });
});

describe("a large file", () => {
  const body = Array.from({ length: 40_000 }, (_, id) => `${id},"é ""${id}""\r\nx",${id}.5\r\n`).join("");
  const content = `id,note,n\r\n${body}`;

  it("keeps rows and line numbers across the pieces that it is read in", async () => {
    const { rows, columns } = await read(content);
    expect(rows).toEqual(Array.from({ length: 40_000 }, (_, id) => [`${id}`, `é "${id}"\nx`, `${id}.5`]));
    await expect(read(`${content}1,2\r\n`, {}, { previous: columns })).rejects.toThrow("line 80002: the row has 2");
  });

  it("leaves out a footer that spans two pieces", async () => {
    const { rows } = await read(`id,a\n1,x\n2,${"y".repeat(600_000)}\n3,z\n`, { footerRows: 2 });
    expect(rows).toEqual([["1", "x"]]);
  });

  it("is parsed only at the top before its rows are given, once its types are known", async () => {
    const { columns } = await read(content);
    const broken = `${content}ragged\r\n`;
    await expect(open(broken).read(readOptions())).rejects.toThrow("line 80002");
    const later = await open(broken).read(readOptions({ previous: columns }));
    let count = 0;
    for await (const { ends } of later.batches) count += ends.length;
    await later.close();
    expect(count).toBe(40_001);
  });

  it("refuses a row past the limit", async () => {
    await expect(read(`id,a\n1,"${"x".repeat(34_000_000)}`)).rejects.toThrow(
      "line 2: the row passes the limit of 32 MB",
    );
  });
});
