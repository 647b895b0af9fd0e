import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { csv } from "../../../src/connectors/csv/index.js";
import { columnsOf, delivery, endpoint, fileWith, readAll, signal } from "../files/support.js";

const read = async (content, settings = {}, options = {}) =>
  (await readAll(csv.openSource(endpoint(fileWith("t.csv", content), settings)), options)).rows;

describe("a file whose writer never quotes", () => {
  it.each([
    'id\titem\n1\t"6 inch\n2\tpipe 8"\n3\tcap\n',
    'id,item\r\n1,"6 inch\r\n2,cap\r\n3,pipe 8"\r\n',
    'id|item|price\nA|"6 inch|5\nB|pipe 8"|7\nC|cap|1\n',
    'id;item;note\nA;"6 inch;new\nB;pipe;for 8"\nC;cap;old\n',
    'id\tditto\n1\t"\n2\t"\n',
    'id\n"6 inch\npipe 8"\ncap\n',
    'id\titem\n1\t"6 inch\n2\tcap\n',
    'id\titem\n1\t"Best" pipe\n2\tcap\n',
  ])("names the setting, and is read with it: %j", async (content) => {
    const lines = content.trim().split(/\r?\n/).slice(1);
    const { columns } = await readAll(csv.openSource(endpoint(fileWith("t.csv", content), { quote: "none" })));
    await expect(read(content)).rejects.toThrow(/line 2: .*set connection.quote to none/);
    await expect(read(content, {}, { previous: columns })).rejects.toThrow(/line 2: .*set connection.quote to none/);
    expect(await read(content, { quote: "none" })).toEqual(lines.map((line) => line.split(/[\t,|;]/)));
  });

  it.each(["two\nlines", "12 Main St\nSpringfield, IL", "Dear Ann,\nthanks,really", 'a "b"\n2,c'])(
    "isn't suspected for the cell %j",
    async (cell) => {
      expect(await read(`id,note\n1,"${cell.replaceAll('"', '""')}"\n`)).toEqual([["1", cell]]);
    },
  );

  it("isn't suspected once the quote is set", async () => {
    expect(await read('id,note\n1,"a\n2,b"\n', { quote: '"' })).toEqual([["1", "a\n2,b"]]);
  });
});

describe("backslash escapes", () => {
  it.each([
    ['id,note\n1,"say \\"hi\\""\n', 'say "hi"'],
    ["id,note\n1,a\\,b\n", "a,b"],
    ["code,note\n1,a\\,b\n", "a,b"],
    ['id,note\n1,"6\\""\n', '6"'],
    ["id\tnote\n1\ta\\\tb\\nc\\\\\n", "a\tb\nc\\"],
    ["id,note\n1,a\\\nb\n", "a\nb"],
  ])("name the setting, and are read with it: %j", async (content, cell) => {
    await expect(read(content)).rejects.toThrow("set connection.escape to '\\'");
    expect(await read(content, { escape: "\\" })).toEqual([["1", cell]]);
  });

  it("give NULL for \\N, and leave a path alone", async () => {
    const rows = await read("id,note\n1,\\N\n2,\\\\N\n3,C:\\data\n", { escape: "\\" });
    expect(rows.map(([, note]) => note)).toEqual([null, "\\N", "C:\\data"]);
  });

  it("are text without the setting", async () => {
    expect(await read('id,path\n1,"C:\\new\\"\n')).toEqual([["1", "C:\\new\\"]]);
  });
});

it("reads cells in single quotes with the setting that the message names", async () => {
  const content = "id,note\n1,'a, it''s'\n";
  await expect(read(content)).rejects.toThrow(`set connection.quote to "'"`);
  expect(await read(content, { quote: "'" })).toEqual([["1", "a, it's"]]);
});

describe("a destination", () => {
  const columns = columnsOf({ id: "integer", a: "text", b: "text" });
  const pieces = fc.constantFrom(...`"',;\t\\\n\r é😀Nn2`, "\r\n", "\\N", "\n2,x,");
  const cell = fc.option(fc.string({ unit: pieces, minLength: 1, maxLength: 4 }));

  it.each([
    {},
    { quote: "'" },
    { escape: "\\" },
    { quote: "none", escape: "\\" },
    { quote: "none", escape: "\\", delimiter: "\t" },
  ])("reads back what it wrote with %j, and so does a source", async (settings) => {
    const rows = fc.sample(fc.tuple(cell, cell), { seed: 3, numRuns: 1500 }).map((cells, id) => [`${id}`, ...cells]);
    const file = endpoint(fileWith("t.csv"), settings);
    const destination = csv.openDestination(file);
    await destination.deliver(delivery({ columns }, [{ upserts: rows.slice(0, 700) }]));
    await destination.deliver(delivery({ columns }, [{ upserts: rows.slice(500) }]));
    expect((await readAll(destination, { previous: columns })).rows).toEqual(rows);
    expect((await readAll(csv.openSource(file), { declared: { a: "text", b: "text" } })).rows).toEqual(rows);
  });

  it("refuses a cell that needs the quotes that it may not use", async () => {
    const path = fileWith("t.csv");
    const destination = csv.openDestination(endpoint(path, { quote: "none" }));
    await destination.deliver(delivery({ columns }, [{ upserts: [["1", '"6 inch', null]] }]));
    await expect(destination.deliver(delivery({ columns }, [{ upserts: [["2", "a,b", null]] }]))).rejects.toThrow(
      /the row with id="2": "a,b" can't be written without quotes/,
    );
    expect(readFileSync(path, "utf8")).toBe('id,a,b\n1,"6 inch,\n');
  });

  it("keeps to the decimal mark that another of its columns shows", async () => {
    const path = fileWith("t.tsv", "id\ta\tb\n1\t0,5\t1,234\n");
    const previous = columnsOf({ id: "integer", a: "decimal", b: "decimal" });
    const destination = csv.openDestination(endpoint(path));
    await destination.deliver(delivery({ columns: previous }, [{ upserts: [["2", "1.5", "2.345"]] }]));
    expect(readFileSync(path, "utf8")).toBe("id\ta\tb\n1\t0,5\t1,234\n2\t1,5\t2,345\n");
    expect((await readAll(destination, { previous })).rows.map((row) => row[2])).toEqual(["1.234", "2.345"]);
  });

  it("finds the diff documents that it wrote with escapes", async () => {
    const path = fileWith("t.csv");
    const diffs = csv.openDiffDestination(endpoint(path, { escape: "\\" }));
    const inserts = [{ note: 'say "hi", \\' }];
    const document = { uuid: "u", name: "p", date: "d", version: "v", updates: [], inserts, deletes: [], stats: {} };
    for (const _ of [1, 2]) await diffs.write(document, { signal });
    const rows = await read(readFileSync(path), { escape: "\\" });
    expect(rows.map((row) => JSON.parse(row[5]))).toEqual([inserts]);
  });
});
