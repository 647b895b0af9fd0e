import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { csv } from "../../../src/connectors/csv/index.js";
import { excel } from "../../../src/connectors/excel/index.js";
import { workbook } from "../excel/workbook.js";
import { endpoint, fileWith, readAll } from "../files/support.js";

const read = (content, options = {}, settings = {}) =>
  readAll(csv.openSource(endpoint(fileWith("t.csv", content), settings)), options);
const readSheet = (rows, options = {}, config = {}) =>
  readAll(excel.openSource(endpoint(fileWith("t.xlsx", workbook([{ rows }])), {}, config)), options);
const last = ({ rows }) => rows.map((row) => row.at(-1));

/** Reads each file with what the one before found out, and gives the last read. */
async function runs(contents, options = {}) {
  let result = { columns: options.previous ?? [] };
  for (const content of contents) result = await read(content, { ...options, previous: result.columns });
  return result;
}

describe("what one column shows", () => {
  const LISTS = 'id,sizes,price\n1,"2,2","12,500"\n2,"3,5","1,250"\n';

  it.each([
    [LISTS, "decimal"],
    ["id\tsizes\tprice\n1\t2,2\t12,500\n", "decimal"],
    ["id|sizes|kg\n1|2,2|12.500\n", "decimal"],
    ["id;version;people\n1;10.1;6.718\n", "decimal"],
    ["id;price;kg\n1;12.50;6,718\n", "decimal"],
    ["id,shipped,due\n1,13.04.2026,03/04/2026\n", "dateOrder"],
    ["id,shipped,due\n1,4/13/2026,03/04/2026\n", "dateOrder"],
  ])("doesn't decide another against the file's dialect: %j", async (content, setting) => {
    await expect(read(content)).rejects.toThrow(
      new RegExp(`the column "(price|kg|people|due)".*connection.${setting}`),
    );
  });

  it("doesn't decide another in a sheet", async () => {
    const rows = [
      ["id", "sizes", "price"],
      [1, "2,2", "12,500"],
    ];
    await expect(readSheet(rows)).rejects.toThrow(/the column "price".*connection.decimal/);
  });

  it("gives way to the setting", async () => {
    expect((await read(LISTS, {}, { decimal: "." })).rows[0]).toEqual(["1", "2,2", "12500"]);
  });

  it("doesn't change a column that earlier runs have read", async () => {
    const result = await runs(['id,price\n1,"12,500"\n', LISTS]);
    expect(last(result)).toEqual(["12500", "1250"]);
  });

  it("doesn't turn dates with dots around", async () => {
    expect(last(await read("id,a,b\n1,04/13/2026,03.04.2026\n"))).toEqual(["2026-04-03"]);
  });

  it.each([
    ["id;a;b\n1;2,2;12,500\n", "12.500"],
    ["id;a;b\n1;12.50;1.250\n", "1.250"],
    ["id\ta\tb\n1\t2.25\t12,500\n", "12500"],
    ["id,a,b\n1,13/04/2026,03/04/2026\n", "2026-04-03"],
  ])("decides another where the dialect agrees: %j", async (content, cell) => {
    expect(last(await read(content))).toEqual([cell]);
  });

  it("goes on deciding where release 1.0 let it", async () => {
    const previous = ["sizes", "price"].map((name) => ({ name, type: "decimal", inferred: true, decimal: "," }));
    expect(last(await runs([LISTS, LISTS], { previous }))).toEqual(["12.500", "1.250"]);
  });
});

describe("a comma in a number, where commas separate the cells", () => {
  const PEOPLE = 'id,people\n1,"6,718"\n2,950\n';

  it.each([[{}], [{ declared: { people: "integer" } }], [{ declared: { people: "decimal" } }]])(
    "separates thousands, on every run: %j",
    async (options) => {
      expect(last(await read(PEOPLE, options))).toEqual(["6718", "950"]);
      expect(last(await runs([PEOPLE, PEOPLE], options))).toEqual(["6718", "950"]);
    },
  );

  it("is in doubt in a column that had fractions and shows none", async () => {
    await expect(runs(["id,people\n1,6.718\n2,950\n", PEOPLE])).rejects.toThrow("connection.decimal");
  });
});

describe("keys that were whole numbers", () => {
  const keys = (...ids) => `id;n\n${ids.map((id) => `${id};x\n`).join("")}`;
  const first = ({ rows }) => rows.map(([id]) => id);

  it.each([[["1.0", "2.0", "3.0"]], [["1,00", "2,00", "3,00"]], [["1.0", "2.0", "3"]]])(
    "are the same keys as %j, on that run and the next",
    async (ids) => {
      expect(first(await runs([keys(1, 2, 3), keys(...ids)]))).toEqual(["1", "2", "3"]);
      expect(first(await runs([keys(1, 2, 3), keys(...ids), keys(...ids, 4, 5, 6, 7)])).join("")).toBe("1234567");
    },
  );

  it("are the same in a sheet's text cells", async () => {
    const { columns } = await readSheet([["id"], [1], [2]]);
    expect(first(await readSheet([["id"], ["1.0"], ["2.0"]], { previous: columns }))).toEqual(["1", "2"]);
  });

  it("don't swallow a new key with a fraction", async () => {
    expect(first(await runs([keys(1, 2, 3), keys(1, 2, 3, "3.0")]))).toEqual(["1", "2", "3", "3.0"]);
    expect(first(await runs([keys(1, 2), keys("1.0", "2.0", "2.10")]))).toEqual(["1", "2", "2.10"]);
  });

  it("aren't assumed of keys that were text", async () => {
    expect(first(await runs([keys(1, 2, "a"), keys("1.0", "2.0")]))).toEqual(["1.0", "2.0"]);
  });
});

it("keeps the zero of 2.10 among whole numbers, unless they have all gained a fraction", async () => {
  const file = (a, b) => `id,version\n1,${a}\n2,${b}\n`;
  expect(last(await runs([file(1, 2), file(1, "2.10")]))).toEqual(["1", "2.10"]);
  expect(last(await runs([file(1, 2), file("1.00", "2.10")]))).toEqual(["1", "2.1"]);
});

it.each([
  ["windows-1252", 0xa0],
  ["macintosh", 0xca],
  ["cp850", 0xff],
])("trims the no-break space of %s, and never takes it for a letter", async (encoding, byte) => {
  const content = Buffer.concat([Buffer.from("id,name\n1,Ann"), Buffer.from([byte, 10])]);
  await expect(read(content)).rejects.toThrow("encoding");
  expect((await read(content, {}, { encoding })).canonical).toEqual(["id=1|name=Ann"]);
});

it.each(["\u00a0", "\u202f", "\u2007", "\u3000"])("takes %j around a value for a space", async (space) => {
  const clean = ["id=1|n=5|name=Ann"];
  expect((await read(`id,n,name${space}\n1${space},${space}5,Ann${space}\n`)).canonical).toEqual(clean);
  expect((await read(`id,n,name\n1,"5${space}","${space}Ann${space}"\n`)).canonical).toEqual(clean);
  expect(
    (
      await readSheet([
        ["id", "n", "name"],
        [1, `5${space}`, `Ann${space}`],
      ])
    ).canonical,
  ).toEqual(clean);
});

describe("line breaks in a column that is declared as text", () => {
  const options = { declared: { note: "text" } };
  const file = (end, inside, before = "") => `id,note${end}${before.replaceAll("\n", end)}1,"a${inside}b"${end}`;
  const ENDS = ["\r\n", "\n", "\r"];

  it.each(ENDS.flatMap((end) => ENDS.map((inside) => [end, inside])))(
    "are kept, whatever the file is saved with later: lines end in %j, and the cell has %j",
    async (end, inside) => {
      const kept = [`a${inside}b`];
      expect(last(await read(file(end, inside), options))).toEqual(kept);
      for (const other of ENDS.filter((each) => each !== end)) {
        expect(last(await runs([file(end, inside), file(other, other), file(other, other)], options))).toEqual(kept);
        expect(last(await runs([file(end, inside), file(other, inside), file(end, inside)], options))).toEqual(kept);
        expect(last(await runs([file(end, inside), file(other, inside)], options))).toEqual(kept);
      }
    },
  );

  it("are kept when the first comes later, far down", async () => {
    const top = `0,${"x".repeat(700_000)}\n`.repeat(2);
    const result = await runs(["id,note\r\n1,a\r\n", file("\r\n", "\n", top), file("\n", "\n", top)], options);
    expect(last(result).at(-1)).toBe("a\nb");
  });

  it("are kept when the first comes after the file was saved with other line ends", async () => {
    expect(last(await runs(["id,note\r\n1,a\r\n", file("\n", "\n")], options))).toEqual(["a\nb"]);
  });

  it("stay line feeds where release 1.0 stored them so", async () => {
    const previous = [{ name: "note", type: "text" }];
    expect(last(await runs([file("\r\n", "\r\n"), file("\r\n", "\r\n")], { ...options, previous }))).toEqual(["a\nb"]);
  });
});

it("reads a spreadsheet's day numbers in a declared column on the first run", async () => {
  const { rows } = await read("id,day,at\n1,45678,45678.5\n2,18264,\n", { declared: { day: "date", at: "timestamp" } });
  expect(rows).toEqual([
    ["1", "2025-01-21", "2025-01-21T12:00:00"],
    ["2", "1950-01-01", null],
  ]);
});

it.each([
  ["id,note,note", ["id", "note", "note_2"]],
  ["id,note,note ,note", ["id", "note", "note_2", "note_3"]],
  ["id,note,note,note_2", ["id", "note", "note_3", "note_2"]],
])("numbers the repeated names of %j, on every run", async (header, names) => {
  const cells = names.map((_, at) => `${at}`);
  const content = `${header}\n${cells}\n`;
  for (const result of [await runs([content, content]), await readSheet([header.split(","), cells])]) {
    expect([Object.keys(result.types), result.rows]).toEqual([names, [cells]]);
  }
});

describe("a row under the header", () => {
  const file = (row) => `id,weight,height\n${row}\nA,5,2\nB,6,3\n`;

  it.each([
    ",kg,m",
    "-,[kg],[m]",
    "code,kg,-",
    "text,kilograms,metres",
    "#,(lbs),",
    "code,kg/m3,",
    "code,grams,",
    "-,stone,",
    "code,%,",
  ])("names firstRow if it holds units: %j", async (row) => {
    const message = "t.csv, line 2: this looks like a row of units, not of data. Set connection.firstRow to 3";
    await expect(read(file(row))).rejects.toThrow(message);
    await expect(read(file(row), { declared: { weight: "decimal", height: "decimal" } })).rejects.toThrow(message);
    await expect(runs([file(""), file(row)])).rejects.toThrow(message);
    expect(last(await read(file(row), {}, { firstRow: 3 }))).toEqual(["2", "3"]);
  });

  it("names firstRow in a sheet", async () => {
    const rows = [["Weights"], ["id", "weight"], [null, "kg"], [1, 5], [2, 6]];
    await expect(readSheet(rows)).rejects.toThrow(/row 3: this looks like a row of units.*sourceConfig.firstRow to 4/);
    expect(last(await readSheet(rows, {}, { firstRow: 4 }))).toEqual(["5", "6"]);
  });

  it.each(["C,n/a,n/a", "C,absent,absent", "C,,", "C,-,?", "C,kg,4", "C,(none),", "C,#DIV/0!,#N/A"])(
    "is data: %j",
    async (row) => {
      expect((await read(file(row))).rows).toHaveLength(3);
    },
  );

  it.each([
    ["id,size\nshirt,M\nshoe,42\nboot,43\n", "M"],
    ["id,score,due\nA1,pending,asap\nA2,5,2026-01-01\nA3,6,2026-01-02\n", "asap"],
    ["id,age\nadmin,none\n2,30\n3,31\n", "none"],
    ["id,visits\nhome,(not set)\nshop,30\nhelp,31\n", "(not set)"],
  ])("is data, with words among numbers: %j", async (content, cell) => {
    expect(last(await read(content))[0]).toBe(cell);
  });
});

it("infers dates from day numbers in the columns that are said to hold them", async () => {
  const [options, expected] = [{ dated: ["day", "at"] }, [["1", "2025-01-21", "2025-01-21T12:00:00", "45678"]]];
  const rows = [
    ["id", "day", "at", "n"],
    [1, 45678, 45678.5, 45678],
  ];
  expect((await read(rows.join("\n"), options)).rows).toEqual(expected);
  expect((await readSheet(rows, options)).rows).toEqual(expected);
});

it("decides the types of a table in parts over all of them", async () => {
  const path = fileWith("t-1.csv", "id,n,day\n1,5,03/04/2026\n");
  writeFileSync(join(dirname(path), "t-2.csv"), "day,id,N\n13/04/2026,2,1.5\n");
  const { types, rows } = await readAll(csv.openSource(endpoint(path, { path: "t-*.csv" })));
  expect([types.n, ...rows]).toEqual(["decimal", ["1", "5", "2026-04-03"], ["2", "1.5", "2026-04-13"]]);
});
