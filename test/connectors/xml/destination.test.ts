import { existsSync, readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { xml } from "../../../src/connectors/xml/index.js";
import { columnsOf, delivery, endpoint, fileWith, readAll, signal } from "../files/support.js";

const columns = columnsOf({ id: "integer", name: "text" });
const PROLOG = '<?xml version="1.0" encoding="UTF-8"?>\n';

function open(content?, config = {}, settings = {}) {
  const path = fileWith("t.xml", content);
  const destination = xml.openDestination(endpoint(path, settings, config));
  return {
    path,
    destination,
    text: (encoding = "utf8") => readFileSync(path, encoding),
    deliver: (batch, shape = {}, more = {}) => destination.deliver(delivery({ columns, ...shape }, [batch], more)),
  };
}

it("writes values and names so that a source reads them as they were", async () => {
  const { path, deliver, text } = open(undefined, { root_name: "staff", row_name: "person" });
  const names = ["id", "First Name", "2nd", "a:b", "_x0020_", "xmlns", "größe😀"];
  const row = ["1", null, "", " ", "a\r\n\tb\u0085", "<&>]]>\"'", "é"];
  await deliver({ upserts: [row] }, { columns: names.map((name) => ({ name, type: "text" })) });
  expect(text()).toContain(`${PROLOG}<staff>\n  <person>\n    <id>1</id>\n    <First_x0020_Name/>\n`);
  const read = await readAll(xml.openSource(endpoint(path)));
  expect([Object.keys(read.types), read.rows]).toEqual([names, [row]]);
});

it.each(["\0", "\x1b", "\ud800", "\uffff"])("refuses %j before anything is written", async (character) => {
  const { path, deliver } = open();
  await expect(deliver({ upserts: [["7", `a${character}`]] })).rejects.toThrow(
    /the row with id="7": the column "name" has the character U\+\w{4}, which XML can't hold/,
  );
  expect(existsSync(path)).toBe(false);
});

it("keeps all that isn't ours, and writes new rows as the file has its own", async () => {
  const file = (rows) => `<?xml version='1.0'?>\r\n<?style a?><!DOCTYPE d [<!ENTITY co "Co">]>
<d xmlns="urn:d" xmlns:m='urn:m'>\r\n\t<head by='&co;'/>\r\n\t<all>${rows.join("")}\r\n\t</all>\r\n\t<foot/>\r\n</d><!-- end -->`;
  const row = (id, name, more = "") => `\r\n\t\t<p id=${id}><m:name>${name}</m:name>${more}</p>`;
  const own = "<own a='1'><![CDATA[&]]></own><!-- c -->";
  const config = { xpath: "./n:all/n:p", namespaces: { n: "urn:d" } };
  const { deliver, text } = open(
    file([row("'1'", "&co;", own), row("'2'", "b", own), "<!-- 3 -->", row("'3'", "c")]),
    config,
  );
  const upserts = [
    ["2", "B"],
    ["4", "d"],
  ];
  await deliver({ upserts, deletes: [["3"]] }, { owned: false });
  expect(text()).toBe(file([row("'1'", "&co;", own), row("'2'", "B", own), "<!-- 3 -->", row('"4"', "d")]));
});

it.each([
  [undefined, "/a/b/c", `${PROLOG}<a>\n  <b>\n    <c>\n      <id>1</id>\n    </c>\n  </b>\n</a>\n`],
  [undefined, "//n:c", `${PROLOG}<root>\n  <c xmlns="urn:n">\n    <id>1</id>\n  </c>\n</root>\n`],
  ["<a><z/><b/></a>", "b/c", "<a><z/><b>\n    <c>\n      <id>1</id>\n    </c>\n  </b></a>"],
  ['<a xmlns:x="urn:n"/>', "n:c", '<a xmlns:x="urn:n">\n  <x:c>\n    <x:id>1</x:id>\n  </x:c>\n</a>'],
])("puts the first row of %j where %s finds it", async (content, xpath, expected) => {
  const { deliver, text, destination } = open(content, { xpath, namespaces: { n: "urn:n" } });
  await deliver({ upserts: [["1"]] }, { columns: columns.slice(0, 1) });
  expect([text(), (await readAll(destination)).rows]).toEqual([expected, [["1"]]]);
});

it("writes what is nested or repeats as the file has it", async () => {
  const row = (id, city, tags) => `<x id="${id}"><at><city>${city}</city></at>${tags}</x>`;
  const { deliver, text } = open(`<r>${row(1, "a", "<t>a</t><t>b</t>")}</r>`);
  const upserts = [
    ["1", "Oslo", '["c",{"@k":"1","v":["x","y"]}]'],
    ["2", "Bern", "[1,2]"],
  ];
  await deliver({ upserts }, { columns: columnsOf({ id: "integer", "at.city": "text", t: "json" }) });
  expect(text()).toBe(
    `<r>${row(1, "Oslo", '<t>c</t><t k="1"><v>x</v><v>y</v></t>')}${row(2, "Bern", "<t>[1,2]</t>")}</r>`,
  );
});

it("keeps a declared encoding, with references for what it lacks", async () => {
  const start = '<?xml version="1.0" encoding="ISO-8859-1"?><r><x id="1" name="é"/>';
  const { deliver, text } = open(Buffer.from(`${start}</r>`, "latin1"));
  await deliver({ upserts: [["2", "ö😀\n"]] });
  expect(text("latin1")).toBe(`${start}<x id="2" name="ö&#128512;&#10;"/></r>`);
  const other = open(Buffer.from(`${start}</r>`, "latin1"), {}, { encoding: "utf-8" });
  await expect(other.deliver({ upserts: [["2", "b"]] })).rejects.toThrow();
});

it("renames a column in every row, wherever it is", async () => {
  const { deliver, text } = open('<r><x id="1" a="A"><b>B</b><c><d>D</d></c></x></r>');
  const renames = Object.entries({ a: "e", b: "a", "c.d": "f g" }).map(([from, to]) => ({ from, to }));
  await deliver({}, { columns: columnsOf({ id: "integer", e: "text", a: "text", "f g": "text" }), renames });
  expect(text()).toBe('<r><x id="1" e="A"><a>B</a><c></c><f_x0020_g>D</f_x0020_g></x></r>');
});

it("refuses to give two rows one address", async () => {
  const { deliver, text, destination } = open("<r><x><id>1</id><name>a</name></x></r>", { unique_columns: ["name"] });
  const before = text();
  expect(destination.uniqueColumns).toEqual(["name"]);
  const shape = { key: ["name"], readBack: ["id"] };
  async function* others() {
    yield [["a"]];
  }
  const twins = [
    ["2", "b"],
    ["3", "b"],
  ];
  await expect(deliver({ upserts: twins }, shape)).rejects.toThrow('two rows have name="b"');
  await expect(deliver({ upserts: [["2", "a"]] }, shape, { others })).rejects.toThrow('two rows have name="a"');
  expect(text()).toBe(before);
});

it("is checked for its key and for a namespace that hides its rows", async () => {
  const check = (content, config?) => open(content, config).destination.check({ columns, key: ["id"] }, signal);
  await expect(check('<r><x n="1"/></r>')).rejects.toThrow('none with the key "id"');
  await expect(check('<r xmlns="urn:r"><x id="1"/></r>', { xpath: "x" })).rejects.toThrow('namespace "urn:r"');
});

it("stores a diff document as V1 does", async () => {
  const path = fileWith("diffs.xml");
  const document = { uuid: "u", name: "n", date: "d", version: "1.0.0", updates: [], deletes: [], stats: {} };
  await xml.openDiffDestination(endpoint(path)).write({ ...document, inserts: [{ a: "<\uffff\0" }] }, { signal });
  expect(readFileSync(path, "utf8").replace(/\n */g, "")).toBe(
    `${PROLOG.trim()}<data><row><index>0</index><uuid>u</uuid><name>n</name><date>d</date><version>1.0.0</version>` +
      '<updates>[]</updates><inserts>[{"a":"&lt;\\uffff\\u0000"}]</inserts><deletes>[]</deletes><stats>{}</stats></row></data>',
  );
});
