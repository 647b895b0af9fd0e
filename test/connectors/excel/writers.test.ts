import { describe, expect, it } from "vitest";
import { excel } from "../../../src/connectors/excel/index.js";
import { endpoint, fileWith, readAll } from "../files/support.js";
import { STYLE, workbook } from "./workbook.js";

async function column(cells, { book = {}, config = {}, ...options } = {}) {
  const rows = [["id", "v"], ...cells.map((cell, at) => [at + 1, cell])];
  const source = excel.openSource(endpoint(fileWith("t.xlsx", workbook([{ rows }], book)), {}, config));
  const read = await readAll(source, options);
  return [read.types.v, ...read.rows.map(([, value]) => value)];
}
const styled = (style, value) => ({ xml: `s="${STYLE[style]}"><v>${value}</v>` });

it.each([
  't="inlineStr"><v>0</v><is><t>Ann</t></is>',
  't="inlineStr"><is><r><t>A</t></r><r><t>nn</t></r></is><v>Ann</v>',
  't="s"><v>0</v><is><t>Ann</t></is>',
  "><f>A1</f><v></v><is><t>Ann</t></is>",
  't="inlineStr"><v>Ann</v>',
])("reads the inline string of %s", async (xml) => {
  expect(await column([{ xml }])).toEqual(["text", "Ann"]);
});

describe("formulas", () => {
  const book = { calculation: '<calcPr fullCalcOnLoad="1"/>' };
  const giving = (value) => ({ xml: `><f>A2*2</f><v>${value}</v>` });

  it("are refused if they were never calculated", async () => {
    await expect(column([5, giving(0), giving(0)], { book })).rejects.toThrow(/cell B3: .* never calculated.* save it/);
  });

  it("may give zero", async () => {
    expect(await column([giving(0), giving(0)])).toEqual(["integer", "0", "0"]);
    expect(await column([giving(0), giving(4)], { book })).toEqual(["integer", "0", "4"]);
    expect(await column([0, giving(0)], { book, config: { footerRows: 1 } })).toEqual(["integer", "0"]);
  });
});

describe("a number that has lost its format", () => {
  it.each([
    [
      [45678, styled("date", 45679), 45680],
      ["date", "2025-01-21", "2025-01-22", "2025-01-23"],
    ],
    [
      [styled("date", 45679), 18264],
      ["date", "2025-01-22", "1950-01-01"],
    ],
    [
      [styled("timestamp", 45679.25), 45678.5],
      ["timestamp", "2025-01-22T06:00:00", "2025-01-21T12:00:00"],
    ],
    [
      [styled("time", 0.25), 0.5],
      ["time", "06:00:00", "12:00:00"],
    ],
    [
      [45678, 45679],
      ["integer", "45678", "45679"],
    ],
    [
      [0.25, 0.5],
      ["decimal", "0.25", "0.5"],
    ],
    [
      [styled("date", 45679), 2024],
      ["text", "2025-01-22", "2024"],
    ],
    [
      [styled("date", 45679), 31000, 62000],
      ["text", "2025-01-22", "31000", "62000"],
    ],
  ])("is read by its neighbours, the same on every run: %j", async (cells, expected) => {
    expect(await column(cells)).toEqual(expected);
    expect(await column(cells, { previous: [{ name: "v", type: expected[0] }] })).toEqual(expected);
  });

  it("is a date where one is declared, counted as its workbook counts", async () => {
    expect(await column([45678, 18264], { declared: { v: "date" } })).toEqual(["date", "2025-01-21", "1950-01-01"]);
    const from1904 = { book: { date1904: true }, config: { types: { v: "Date" } } };
    expect(await column([44216], from1904)).toEqual(["date", "2025-01-21"]);
  });
});
