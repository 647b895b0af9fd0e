import { describe, expect, it } from "vitest";
import { csv } from "../../../src/connectors/csv/index.js";
import { keyEncoder } from "../../../src/rows/index.js";
import { columnsOf, endpoint, fileWith, readAll } from "../files/support.js";

const read = (content, settings = {}, options = {}) =>
  readAll(csv.openSource(endpoint(fileWith("t.csv", content), settings)), options);

async function column(values, { delimiter = ",", previous, declared, ...settings } = {}) {
  const lines = [`id${delimiter}v`, ...values.map((value, id) => `${id}${delimiter}${value && `"${value}"`}`)];
  const options = {
    previous: previous && columnsOf({ id: "integer", v: previous }),
    declared: declared && { v: declared },
  };
  const { types, rows } = await read(lines.join("\n"), settings, options);
  return [types.v, rows.map(([, value]) => value)];
}

describe("a first run", () => {
  it.each([
    [["1", "-9007199254740993"], "integer", ["1", "-9007199254740993"]],
    [["1", "2.50", ".5"], "decimal", ["1", "2.50", "0.5"]],
    [["1.234", "2.500"], "decimal", ["1.234", "2.500"]],
    [["1,234", "1,234,567"], "integer", ["1234", "1234567"]],
    [["1,234", "0,5"], "decimal", ["1.234", "0.5"]],
    [["Y", "n"], "boolean", ["true", "false"]],
    [["WAHR", "FALSCH"], "boolean", ["true", "false"]],
    [["03.04.2026"], "date", ["2026-04-03"]],
    [["2026/1/5", "1/13/2026 12:05 AM"], "timestamp", ["2026-01-05T00:00:00", "2026-01-13T00:05:00"]],
    [["2026-01-05 08:00:00.000100+01"], "timestamptz", ["2026-01-05T08:00:00.000100+01:00"]],
    [["9:05", "1:30 PM"], "time", ["09:05:00", "13:30:00"]],
    [["0A1B2C3D-0000-4000-8000-00000000000F"], "uuid", ["0a1b2c3d-0000-4000-8000-00000000000f"]],
  ])("reads %j as %s", async (values, type, cells) => {
    expect(await column(values)).toEqual([type, cells]);
  });

  it.each([
    [["007", "7"]],
    [["1e5"]],
    [["0E8"]],
    [["12E-4"]],
    [["+46701234567"]],
    [["612 345 678", "699 111 222"]],
    [["192.168.100.200"]],
    [["(1)", "(2)"]],
    [["1,5", "2.5"]],
    [["1.2.10", "1.3.11"]],
    [["NO", "NO"]],
    [["1:23", "10:30"]],
    [["2026-02-30"]],
    [["13/04/2026", "04/13/2026"]],
    [["2026-01-05T08:00:00Z", "2026-01-05T08:00:00"]],
    [["03/04/2026", "soon"]],
  ])("leaves %j as text", async (values) => {
    expect(await column(values)).toEqual(["text", values]);
  });

  it("gives blank, blank, blank, hi the same cells however far down the word is", async () => {
    for (const blanks of [3, 90_000]) {
      const values = [...Array(blanks).fill(""), "hi"];
      expect(await column(values)).toEqual(["text", values.map((value) => value || null)]);
    }
  });

  it("lets the last row of a long file decide a type", async () => {
    const [type, cells] = await column([...Array(70_000).fill("1.50"), "n/a"]);
    expect([type, cells[0]]).toEqual(["text", "1.50"]);
  });
});

describe("keys", () => {
  it.each([[["007", "7", "7e0"]], [["1.1", "1.10"]], [["7", "7.0", "7e+0"]], [["Y", "y", "N"]], [["0", "-0"]]])(
    "keeps %j apart, whatever the last run held",
    async (keys) => {
      for (const previous of [[], columnsOf({ code: "integer" })]) {
        const { columns, rows } = await read(`code\n${keys.join("\n")}`, {}, { key: ["code"], previous });
        expect(rows.map(keyEncoder(columns, ["code"]))).toEqual(keys);
      }
    },
  );
});

describe("a value that reads two ways", () => {
  it.each([
    [["03/04/2026"], {}, { dateOrder: "mdy" }, "2026-03-04"],
    [["1,234"], { delimiter: ";" }, { decimal: "." }, "1234"],
    [["1.234"], { delimiter: ";" }, { decimal: "," }, "1234"],
    [["13/04/26"], {}, { centuryStart: 1920 }, "1926-04-13"],
    [["03/04/2026"], { previous: "date" }, { dateOrder: "dmy" }, "2026-04-03"],
    [["03/04/2026"], { declared: "date" }, { dateOrder: "dmy" }, "2026-04-03"],
  ])("stops at %j and names the setting that decides it", async (values, given, setting, cell) => {
    const message = `line 2: the column "v" has "${values[0]}", and nothing tells .* connection.${Object.keys(setting)}`;
    await expect(column(values, given)).rejects.toThrow(new RegExp(message));
    expect((await column(values, { ...given, ...setting }))[1]).toEqual([cell]);
  });

  it("is decided by another column", async () => {
    const { rows } = await read("id;a;b;c;d\n1;03/04/2026;04/13/2026;1.234;0,5\n");
    expect(rows).toEqual([["1", "2026-03-04", "2026-04-13", "1234", "0.5"]]);
  });

  it("isn't turned into thousands by a list elsewhere in a comma-separated file", async () => {
    await expect(read('id,kg,tags\n1,1.234,"1,2"\n')).rejects.toThrow("connection.decimal");
  });

  it("is decided by a row far down, on a later run too", async () => {
    for (const first of ["03/04/2026", ""]) {
      const [, cells] = await column([...Array(80_000).fill(first), "03/04/2026", "04/13/2026"], { previous: "date" });
      expect(cells.at(-2)).toBe("2026-03-04");
    }
  });
});

describe("a known type", () => {
  it("stays, and keeps what doesn't fit it as text", async () => {
    expect(await column(["1", "2.0", "007", "n/a", "1.5"], { previous: "integer" })).toEqual([
      "integer",
      ["1", "2", "007", "n/a", "1.5"],
    ]);
    expect(await column(["1.50"], { previous: "text" })).toEqual(["text", ["1.50"]]);
    expect(await column([""], { previous: "date" })).toEqual(["date", [null]]);
  });

  it("parses what inference wouldn't, when it is declared", async () => {
    expect(await column(["007", "1e5", "+3"], { declared: "integer" })).toEqual(["integer", ["7", "100000", "3"]]);
  });

  it("fails with line and column on what doesn't fit, when it is declared", async () => {
    await expect(column(["1", "1.5"], { declared: "integer" })).rejects.toThrow(
      'line 3: the column "v" is declared as integer, which "1.5" isn\'t',
    );
  });

  it("leaves a V1 cast to check its own values", async () => {
    const { columns, rows } = await read("id,v\n1,abc\n", {}, { declared: { v: { type: "float", cast: "Float64" } } });
    expect([columns[1], rows]).toEqual([{ name: "v", type: "float", inferred: true, decimal: "." }, [["1", "abc"]]]);
  });
});
