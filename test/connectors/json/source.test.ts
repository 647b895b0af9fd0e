import { expect, it } from "vitest";
import { json } from "../../../src/connectors/json/index.js";
import { columnsOf, endpoint, fileWith, readAll } from "../files/support.js";

const read = (content, options = {}, name = "t.json") =>
  readAll(json.openSource(endpoint(fileWith(name, content))), options);

const OBJECTS = ['{"id": 1, "a": "é}\\"\\\\", "n": 1.5}', '{"n": 2, "id": 2, "b": {"x": [1]}}'];

it.each([
  ["an array", `[${OBJECTS}]`],
  ["an indented array with a mark and CRLF", `\ufeff[\r\n  ${OBJECTS.join(",\r\n  ")}\r\n]\r\n`],
  ["lines", `${OBJECTS.join("\n\n")}\n`],
  ["UTF-16", Buffer.from(`\ufeff[${OBJECTS}]`, "utf16le")],
  ["an object around the array", `{"count": 2, "data": [${OBJECTS}]}`],
])("reads %s", async (_, content) => {
  expect(await read(content)).toMatchObject({
    types: { id: "integer", a: "text", n: "decimal", b: "json" },
    rows: [
      ["1", 'é}"\\', "1.5", null],
      ["2", null, "2", '{"x":[1]}'],
    ],
  });
});

it("keeps every digit of a number", async () => {
  const { rows } = await read('[{"id":9007199254740993,"d":0.1234567890123456789012,"e":1e21,"j":[9007199254740993]}]');
  expect(rows).toEqual([
    ["9007199254740993", "0.1234567890123456789012", "1000000000000000000000", "[9007199254740993]"],
  ]);
});

it("reads a bare NaN or Infinity as the word", async () => {
  expect((await read('[{"id":1,"a":NaN,"b":-Infinity,"c":"NaN \\" NaN"}]')).rows).toEqual([
    ["1", "NaN", "-Infinity", 'NaN " NaN'],
  ]);
});

it("finds a column that only the last of many rows has", async () => {
  const lines = Array.from({ length: 60_000 }, (_, id) => `{"id":${id}}\n`).join("");
  const { rows } = await read(`${lines}{"id":-1,"late":true}`);
  expect([rows.length, rows[0], rows.at(-1)]).toEqual([60_001, ["0", null], ["-1", "true"]]);
});

it("keeps the last run's types and spelling of names", async () => {
  const previous = columnsOf({ id: "integer", n: "integer" });
  expect(await read('[{"ID":1,"n":"many"}]', { previous })).toMatchObject({
    types: { id: "integer", n: "integer" },
    rows: [["1", "many"]],
  });
});

it("reads no rows from [] and from an empty file of lines", async () => {
  expect((await read("[]")).rows).toEqual([]);
  expect((await read("", {}, "t.jsonl")).rows).toEqual([]);
});

it.each([
  ['[\n{"id":1},\n{"id":', "line 3: this object never ends"],
  ['[\n{"id":1},\n', "the array never ends"],
  ['{"id":1}\n{"id":x}\n', "line 2: the object that starts here isn't valid JSON"],
  ["[1, 2]", "line 1: expected an object for each row"],
  ['[{"id":1}] x', "expected nothing after the array"],
  ["", "t.json is empty"],
])("fails on %j", async (content, message) => {
  await expect(read(content)).rejects.toThrow(message);
});

it("fails with line and column on a value that doesn't fit a declared type", async () => {
  await expect(read('{"d":"2026-01-05"}\n{"d":"soon"}', { declared: { d: "date" } })).rejects.toThrow(
    'line 2: the column "d" is declared as date',
  );
});
