import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import iconv from "iconv-lite";
import { describe, expect, it } from "vitest";
import { csv } from "../../../src/connectors/csv/index.js";
import { excel } from "../../../src/connectors/excel/index.js";
import { json } from "../../../src/connectors/json/index.js";
import { workbook } from "../excel/workbook.js";
import { columnsOf, delivery, endpoint, fileWith, readAll, signal } from "./support.js";

const bytes = (text) => Buffer.from(text, "latin1");
const read = async (content, settings = {}, name = "t.csv", connector = csv) =>
  (await readAll(connector.openSource(endpoint(fileWith(name, content), settings)))).rows;
const shape = { columns: columnsOf({ id: "integer", a: "text" }), key: ["id"], owned: true };

describe("text", () => {
  it.each([
    ["windows-1252", "\x80 \x93a\x94 \x9f \xe9", "€ “a” Ÿ é"],
    ["windows-1251", "\xc4\xe0", "Да"],
    ["windows-1250", "\xa3\xf3d\x9f", "Łódź"],
    ["shift_jis", "\x93\x8c\x8b\x9e", "東京"],
    ["cp850", "\x82", "é"],
  ])("in %s is refused until the setting names it", async (encoding, written, value) => {
    const content = bytes(`id,a\r\n1,x\r\n2,${written}\r\n`);
    await expect(read(content)).rejects.toThrow(/^t.csv, line 3: .* `encoding: windows-1252`/);
    expect((await read(content, { encoding }))[1]).toEqual(["2", value]);
  });

  it("is refused at its line however late the fault comes, without showing a value", async () => {
    const content = bytes(`{"id":0}\n${`{"id":1,"a":"${"x".repeat(999)}"}\n`.repeat(600)}{"a":"secret \xe9"}\n`);
    const { message } = await read(content, {}, "t.jsonl", json).catch((error) => error);
    expect(message).toMatch(/^t.jsonl, line 602: the text isn't valid utf-8/);
    expect(message).not.toContain("secret");
  });

  it.each(["utf-16le", "utf-16be"])("in %s needs a mark or the setting", async (encoding) => {
    const content = iconv.encode("id,a\n1,x\n", encoding);
    await expect(read(content)).rejects.toThrow(`\`encoding: ${encoding}\``);
    expect(await read(content, { encoding })).toEqual([["1", "x"]]);
  });

  it.each(["utf-8", "utf-16le", "utf-16be", "utf-32le"])("follows a mark of %s, not the setting", async (encoding) => {
    const content = iconv.encode("\ufeffid,a\n1,é😀\ufffd", encoding);
    expect(await read(content, { encoding: "windows-1251" })).toEqual([["1", "é😀\ufffd"]]);
    await expect(read(content.subarray(0, -1))).rejects.toThrow(/line 2: .* damaged or cut off/);
  });

  it("is refused where the named encoding has no such character", async () => {
    await expect(read(bytes("id,a\n1,\x81\n"), { encoding: "windows-1252" })).rejects.toThrow(
      "line 2: the text isn't valid windows-1252",
    );
  });

  it("in a destination is never rewritten on a guess", async () => {
    const path = fileWith("t.csv", bytes("id,a\n1,\xc4\xe0\n"));
    const deliver = (settings) =>
      csv.openDestination(endpoint(path, settings)).deliver(delivery(shape, [{ upserts: [["2", "Нет"]] }]));
    await expect(deliver({})).rejects.toThrow("`encoding: windows-1252`");
    await deliver({ encoding: "windows-1251" });
    expect(iconv.decode(readFileSync(path), "windows-1251")).toBe("id,a\n1,Да\n2,Нет\n");
  });
});

describe("gzip", () => {
  const rows = [
    ["1", "é"],
    ["2", "b"],
  ];

  describe.each([
    ["t.csv.gz", csv, "id,a\n1,é\n2,b\n"],
    ["t.json.gz", json, '{"data":[{"id":1,"a":"é"},{"id":2,"a":"b"}]}'],
    ["t.jsonl.gz", json, '{"id":1,"a":"é"}\n{"id":2,"a":"b"}\n'],
    ["t.xlsx.gz", excel, workbook([{ rows: [["id", "a"], ...rows] }])],
  ])("around %s", (name, connector, content) => {
    const packed = gzipSync(content);

    it("is unpacked, and needn't be there", async () => {
      expect(await read(packed, {}, name, connector)).toEqual(rows);
      expect(await read(content, {}, name, connector)).toEqual(rows);
    });

    it("fails wherever it is cut off, and on a wrong checksum", async () => {
      const flipped = packed.map((byte, at) => (at === packed.length - 6 ? ~byte : byte));
      const cut = [0, 1, 2, 10, packed.length >> 1, -8, -1].map((end) => packed.subarray(0, end));
      for (const damaged of [...cut, flipped]) {
        await expect(read(damaged, {}, name, connector)).rejects.toThrow(`${name} is cut off or damaged`);
      }
    });
  });

  it("is read to its last member", async () => {
    const members = ["\xef", "\xbb\xbfid,a\n1,\xc3", "\xa9\n", "2,b\n"].map((text) => gzipSync(bytes(text)));
    expect(await read(Buffer.concat([...members, Buffer.alloc(9)]))).toEqual(rows);
    await expect(read(Buffer.concat(members.toSpliced(3, 0, Buffer.alloc(9))))).rejects.toThrow("damaged");
  });

  it("is refused as a destination, by its name or its content", async () => {
    const named = endpoint(fileWith("t.csv.gz"));
    expect(() => csv.openDestination(named)).toThrow("can't be compressed");
    expect(() => json.openDiffDestination(named)).toThrow("can't be compressed");
    const packed = csv.openDestination(endpoint(fileWith("t.csv", gzipSync("id,a\n"))));
    await expect(packed.check(shape, signal)).rejects.toThrow("gzip, which only a source can be");
  });
});
