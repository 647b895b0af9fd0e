import { describe, expect, it } from "vitest";
import { excel } from "../../../src/connectors/excel/index.js";
import { endpoint, fileWith, readAll } from "../files/support.js";
import { STYLE, workbook } from "./workbook.js";

const readBytes = (bytes, config = {}) => readAll(excel.openSource(endpoint(fileWith("t.xlsx", bytes), {}, config)));
const read = (rows, config = {}) => readBytes(workbook([{ rows }]), config);
const styled = (style, value) => ({ xml: `s="${STYLE[style]}"><v>${value}</v>` });

describe("a cell", () => {
  it.each([
    ["a number", 1.234, "decimal", "1.234"],
    ["binary noise", { xml: "><v>0.30000000000000004</v>" }, "decimal", "0.3"],
    ["an exponent", { xml: "><v>1E-7</v>" }, "decimal", "0.0000001"],
    ["a long integer", { xml: "><v>9007199254740993</v>" }, "integer", "9007199254740993"],
    ["a boolean", true, "boolean", "true"],
    ["a date", styled("date", 46037), "date", "2026-01-15"],
    ["a date before the leap day that never was", styled("date", 59), "date", "1900-02-28"],
    ["a date that hides a time", styled("date", 46037.5), "timestamp", "2026-01-15T12:00:00"],
    ["a timestamp", styled("timestamp", 46037.395833333336), "timestamp", "2026-01-15T09:30:00"],
    ["an ISO date", { xml: 't="d" s="1"><v>2026-01-15T00:00:00Z</v>' }, "date", "2026-01-15"],
    ["a time", styled("time", 0.75), "time", "18:00:00"],
    ["a duration", styled("duration", 1.5), "text", "36:00:00"],
    ["a duration in minutes", styled("minutes", 0.0625), "time", "01:30:00"],
    ["a padded code", styled("zip", 123), "text", "00123"],
    ["a format with words in it", styled("money", 12.5), "decimal", "12.5"],
    ["a formula", { xml: "><f>1+1</f><v>2</v>" }, "integer", "2"],
    ["a formula's text", { xml: 't="str"><f>A1</f><v>a &amp; b</v>' }, "text", "a & b"],
    ["a formula's empty text", { xml: 't="str"><f>""</f><v></v>' }, "text", null],
    ["an error", { xml: 't="e"><f>1/0</f><v>#DIV/0!</v>' }, "text", "#DIV/0!"],
    ["inline text", { xml: 't="inlineStr"><is><t> a_x000D_\nb </t></is>' }, "text", "a\nb"],
    ["rich text", { shared: "<r><t>東</t></r><r><t>京</t></r><rPh><t>トウキョウ</t></rPh>" }, "text", "東京"],
    ["a number typed as text", "1.234,5", "decimal", "1234.5"],
    ["a date typed as text", "15/01/2026", "date", "2026-01-15"],
  ])("holds %s", async (_, cell, type, value) => {
    const { types, rows } = await read([
      ["id", "v"],
      [1, cell],
    ]);
    expect([types.v, rows]).toEqual([type, [["1", value]]]);
  });

  it("counts days from 1904 when the workbook does", async () => {
    const bytes = workbook([{ rows: [["id"], [styled("date", 44575)]] }], { date1904: true });
    expect((await readBytes(bytes)).rows).toEqual([["2026-01-15"]]);
  });

  it("is read as a number whatever decimal mark the texts beside it have", async () => {
    expect(
      (
        await read([
          ["id", "v"],
          [1, 1.234],
          [2, "2,5"],
        ])
      ).rows.flat(),
    ).toEqual(["1", "1.234", "2", "2.5"]);
  });
});

describe("the table", () => {
  it("is found below titles and beside empty columns, and merged cells fill their rows", async () => {
    const rows = [["Report"], [], [null, "code", "team"], [null, "a", "red"], [], [null, "b"], [null, "c"]];
    expect(await readBytes(workbook([{ rows, merged: ["A1:C1", "C4:C6"] }]))).toMatchObject({
      canonical: ["code=a|team=red", "code=b|team=red", "code=c"],
    });
  });

  it("follows types, headerRow, firstRow and footerRows", async () => {
    const rows = [
      ["id", "x"],
      ["id", "n"],
      [null, "kg"],
      [1, "007"],
      ["Total", 7],
    ];
    const config = { types: { id: "Utf8", n: "integer" }, headerRow: 2, firstRow: 4, footerRows: 1 };
    expect(await read(rows, config)).toMatchObject({ types: { id: "text", n: "integer" }, rows: [["1", "7"]] });
  });

  it("may have many rows and texts", async () => {
    const rows = Array.from({ length: 5000 }, (_, id) => [id, `é${id}`]);
    expect((await read([["id", "v"], ...rows])).rows).toEqual(rows.map((row) => row.map(String)));
  });

  it.each([
    [
      [
        ["id", "v"],
        [1, { xml: "><f>1+1</f><v/>" }],
      ],
      {},
      "sheet \"Data\", cell B2: the formula's result wasn't saved",
    ],
    [
      [
        ["id", "v"],
        [1, "03/04/2026"],
      ],
      {},
      /row 2: .*connection.dateOrder/,
    ],
    [
      [
        ["id", "v"],
        [1, 5],
        ["Total", 5],
      ],
      {},
      /row 3: .*sourceConfig.footerRows/,
    ],
    [
      [
        ["id", "v"],
        [1, "x"],
      ],
      { types: { v: "Int64" } },
      'row 2: the column "v" is declared as integer',
    ],
    [[["id", "email"]], { types: { emial: "text" } }, 'Did you mean "email"?'],
    [[], {}, 'sheet "Data" is empty'],
  ])("fails with the place and the cause: %j", async (rows, config, message) => {
    await expect(read(rows, config)).rejects.toThrow(message);
  });
});

describe("the workbook", () => {
  const sheet = (name, more = {}) => ({ name, rows: [["id"], [name]], ...more });
  const bytes = workbook([sheet("Old", { state: "hidden" }), sheet("People"), sheet("Orders")]);

  it("gives its first visible sheet, or the one that is named", async () => {
    expect((await readBytes(bytes)).rows).toEqual([["People"]]);
    expect((await readBytes(bytes, { sheet_name: "orders" })).rows).toEqual([["Orders"]]);
    await expect(readBytes(bytes, { sheet_name: "Ordres" })).rejects.toThrow('Did you mean "Orders"?');
  });

  it("asks for sheet_name when its first sheet is a cover", async () => {
    const covered = workbook([{ name: "About", rows: [["Exported today"], ["By the shop"]] }, sheet("People")]);
    await expect(readBytes(covered)).rejects.toThrow(/doesn't look like a table.*sheet_name.*"People"/);
  });

  it("is refused if damage has changed a value and left the XML whole", async () => {
    const stored = Buffer.from(workbook([{ rows: [["id"], [12345]] }], { level: 0 }));
    expect((await readBytes(stored)).rows).toEqual([["12345"]]);
    stored.write("9", stored.indexOf("12345"));
    await expect(readBytes(stored)).rejects.toThrow(/is damaged or cut off: .*0\.xml fails its checksum/);
  });

  it.each([
    ["is cut off", bytes.subarray(0, bytes.length / 2), "is damaged or cut off"],
    ["has broken XML", workbook([{ rows: [[{ xml: "><v>1" }]] }]), "is damaged or cut off"],
    ["is an .xls file", Buffer.from("d0cf11e0a1b11ae1", "hex"), "old .xls workbook, or has a password"],
    ["is text", "id,name\n", "use the type Csv"],
  ])("is refused if it %s", async (_, content, message) => {
    await expect(readBytes(content)).rejects.toThrow(message);
  });
});
