import { gzipSync } from "node:zlib";
import iconv from "iconv-lite";
import { describe, expect, it } from "vitest";
import { xml } from "../../../src/connectors/xml/index.js";
import { rowToJson } from "../../../src/rows/index.js";
import { endpoint, fileWith, folderWith, readAll, sourceIn } from "../files/support.js";

const read = (content, config = {}, options = {}, settings = {}) =>
  readAll(xml.openSource(endpoint(fileWith("t.xml", content), settings, config)), options);

async function records(...given) {
  const { columns, rows } = await read(...given);
  return rows.map((row) => rowToJson(columns, row));
}

const idsOf = async (content, xpath, namespaces?) =>
  (await records(content, { xpath, namespaces })).map(({ id }) => id);

describe("columns", () => {
  it("have one name in all rows, and in later runs", async () => {
    const file = (rows) => `<r xmlns:a="urn:a" xmlns:i="http://www.w3.org/2001/XMLSchema-instance">${rows}</r>`;
    const lone = '<x id="2" i:type="Cat"><a:link>d</a:link></x>';
    const { columns, rows } = await read(file(`<x id="1"><id>a</id><link>b</link><a:link>c</a:link></x>${lone}`));
    const expected = { "@id": 2, id: null, link: null, "a:link": "d", type: "Cat" };
    expect(rowToJson(columns, rows[1])).toEqual(expected);
    expect(await records(file(lone), {}, { previous: columns })).toEqual([expected]);
  });

  it("are a row's attributes and children, with inferred types and exact values", async () => {
    const { types, rows } = await read(`<?xml version="1.0"?><!-- c --><root>
      <row id="9007199254740993"><zip>007</zip><price>1.250</price><on>2026-01-31</on><note><![CDATA[a <b> & ]]>c<!-- x -->&#13;
d</note></row>
      <row id="2"><note> é&#x1F600; </note><price>0.12345678901234567890</price></row></root>`);
    expect(types).toEqual({ id: "integer", zip: "text", price: "decimal", on: "date", note: "text" });
    expect(rows).toEqual([
      ["9007199254740993", "007", "1.250", "2026-01-31", "a <b> & c\r\nd"],
      ["2", null, "0.12345678901234567890", null, " é😀 "],
    ]);
  });

  it("tell NULL from empty text", async () => {
    const content = `<r xmlns:i="http://www.w3.org/2001/XMLSchema-instance">
      <x id="1" a=""><b/><c></c><d i:nil="true"/><e xml:space="preserve"/><f> </f></x></r>`;
    expect(await records(content)).toEqual([{ id: 1, a: "", b: null, c: null, d: null, e: "", f: " " }]);
  });

  it("lose nothing of what is nested, repeated or named alike", async () => {
    const content = `<r xmlns:a="urn:a">
      <x id="1" n="a"><n>b</n><at><city>Oslo</city></at><tag>red</tag><price unit="EUR">5</price><link>l</link><a:link>m</a:link></x>
      <x id="2"><at/><tag>red</tag><tag k="1">blue</tag><First_x0020_Name>Ann</First_x0020_Name></x></r>`;
    const [first, second] = await records(content);
    expect(first).toEqual({
      ...{ id: 1, "@n": "a", n: "b", "at.city": "Oslo", tag: ["red"], price: 5, "price.unit": "EUR" },
      ...{ link: "l", "a:link": "m", "First Name": null },
    });
    expect(second).toMatchObject({ tag: ["red", { "@k": "1", "#text": "blue" }], "First Name": "Ann" });
  });

  it("stay as the last run had them, when a list has one element or a column no value", async () => {
    const { columns } = await read('<r><x id="1"><t>a</t><t>b</t><n>5</n></x><x id="2"/></r>');
    expect(await records('<r><x id="1"><t>a</t></x></r>', {}, { previous: columns })).toEqual([
      { id: 1, t: ["a"], n: null },
    ]);
  });

  it("take their types from types", async () => {
    const content = "<r><x><id>1</id><n>5</n><t>a</t></x></r>";
    expect(await records(content, { types: { n: "Utf8", t: "List" } })).toEqual([{ id: 1, n: "5", t: ["a"] }]);
    await expect(read(content, { types: { t: "Int64" } })).rejects.toThrow('"t" is declared as integer');
    await expect(read(content, { types: { nn: "Int64" } })).rejects.toThrow('Did you mean "n"?');
  });
});

describe("xpath", () => {
  const SHOP = `<shop><a><item id="1" kind="x"><p>5</p><item id="2"/></item></a><item id="3" kind="y"><p>20</p></item></shop>`;
  const SPACED = '<feed xmlns="urn:f"><title>T</title><entry><id>1</id></entry></feed>';

  it.each([
    ["item", [3]],
    ["./a/item", [1]],
    ["/shop/*/item", [1]],
    ["//item", [1, 2, 3]],
    [".//item[@kind]", [1, 3]],
    ["//item[@kind='y']", [3]],
    ["//item[p > 9]", [3]],
    ["(//item)[2] | /shop/item[last()]", [2, 3]],
    ["//p[text()='5']/..", [1]],
    ["//*[starts-with(@kind, 'x')]", [1]],
    ["./none", []],
  ])("%s selects %j", async (xpath, ids) => {
    expect(await idsOf(SHOP, xpath)).toEqual(ids);
  });

  it.each(["./%entry", "//%entry[%id = 1]"])("%s finds a namespace by a prefix, and says so without", async (xpath) => {
    const [bare, prefixed] = ["", "n:"].map((prefix) => xpath.replaceAll("%", prefix));
    expect(await idsOf(SPACED, prefixed, { n: "urn:f" })).toEqual([1]);
    await expect(idsOf(SPACED, bare)).rejects.toThrow('has <entry> in the namespace "urn:f"');
    await expect(idsOf(SPACED, prefixed, { n: "urn:old" })).rejects.toThrow('namespaces: {n: "urn:f"}');
    await expect(idsOf(SPACED, prefixed)).rejects.toThrow("lacks");
  });

  it.each([
    ["//item/@id", "something other than elements"],
    ["count(//item)", "isn't an XPath 1.0 that selects elements"],
    ["//item[", "isn't an XPath 1.0"],
    ["//Item", "Check the case"],
  ])("%s is refused", async (xpath, message) => {
    await expect(idsOf(SHOP, xpath)).rejects.toThrow(message);
  });

  it("is suggested when the rows lie deeper", async () => {
    await expect(read('<a><all><x id="1"/><x id="2"/></all></a>')).rejects.toThrow('xpath to "./all/x"');
  });

  it("has a limit on the file only if it is more than a path", async () => {
    const content = `<r><x id="1"/>${"<y/>".repeat(200_000)}</r>`;
    expect(await idsOf(content, "x")).toEqual([1]);
    await expect(idsOf(content, "x[1]")).rejects.toThrow("limit of 200,000 elements");
  });
});

describe("the file", () => {
  const declared = (encoding) => `<?xml version="1.0" encoding="${encoding}"?><r><x id="é"/></r>`;

  it.each([
    ["as it declares", iconv.encode(declared("ISO-8859-1"), "latin1"), {}],
    ["by its mark", iconv.encode(declared("UTF-16"), "utf-16be", { addBOM: true }), {}],
    ["as UTF-16 without a mark", iconv.encode(declared("UTF-16"), "utf-16le"), {}],
    ["as UTF-8 that calls itself UTF-16", declared("utf-16"), {}],
    ["as the setting says", iconv.encode(declared("UTF-8"), "cp850"), { encoding: "cp850" }],
    ["through gzip", gzipSync(iconv.encode(declared("windows-1252"), "latin1")), {}],
  ])("is read %s", async (_, content, settings) => {
    expect(await records(content, {}, {}, settings)).toEqual([{ id: "é" }]);
  });

  it("is an error wherever it is cut off", async () => {
    const content = '<r>\n<x id="1"><n><![CDATA[a]]>&amp;</n></x>\n</r>';
    for (let length = 0; length < content.length; length++) {
      await expect(read(content.slice(0, length))).rejects.toThrow("cut off");
    }
  });

  it("names the line of a fault", async () => {
    await expect(read('<r>\n<x id="1">\n</y></r>')).rejects.toThrow("t.xml, line 3: this isn't well-formed XML");
    await expect(read("<a>".repeat(300))).rejects.toThrow("more than 200 deep");
  });

  it("may be in parts", async () => {
    const folder = folderWith({ "1.xml": '<r><x id="1"/></r>', "2.xml": '<r><x n="a" id="2"/></r>' });
    expect((await readAll(sourceIn(folder, xml, "*.xml"))).rows).toEqual([
      ["1", null],
      ["2", "a"],
    ]);
  });
});

describe("entities", () => {
  const using = (declarations, text) => `<!DOCTYPE r SYSTEM "none.dtd" [${declarations}]><r><x id="1">${text}</x></r>`;

  it("that the file declares are replaced", async () => {
    const declarations = `<!-- <!ENTITY a "no"> --><!ENTITY a "A&#38;#38;&b;"><!ENTITY b 'B&amp;'>`;
    expect(await records(using(declarations, "&a;"))).toEqual([{ id: 1, x: "A&B&" }]);
  });

  it("in another file are never read", async () => {
    const other = fileWith("other.txt", "text");
    await expect(read(using(`<!ENTITY a SYSTEM "${other}">`, "&a;"))).rejects.toThrow(
      "no other file or address is read",
    );
  });

  it.each([
    [
      `<!ENTITY e0 "ha">${[1, 2, 3, 4, 5, 6, 7, 8, 9].map((n) => `<!ENTITY e${n} "${`&e${n - 1};`.repeat(10)}">`).join("")}`,
      "&e9;",
      "past 1,000,000",
    ],
    [`<!ENTITY a "${"x".repeat(10_000)}">`, "&a;".repeat(1000), "10 times as long"],
    ['<!ENTITY a "&a;">', "&a;", "refers to itself"],
    ['<!ENTITY a "<b/>">', "&a;", "holds markup"],
  ])("are bounded (%#)", async (declarations, text, message) => {
    await expect(read(using(declarations, text))).rejects.toThrow(message);
  });
});
