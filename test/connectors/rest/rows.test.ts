import { expect, test } from "vitest";
import { answer, readApi, startApi } from "./api.js";

const rowsOf = async (body, options = {}) => readApi(await startApi(() => body), {}, {}, options);

test("numbers keep every digit", async () => {
  const body = '[{"id": 9007199254740992, "n": 1234567890123456789012345678.0123456789}, {"id": 9007199254740993}]';
  expect(await rowsOf(body)).toEqual([
    { id: "9007199254740992", n: "1234567890123456789012345678.0123456789" },
    { id: "9007199254740993", n: null },
  ]);
});

test("nested objects become dotted columns, and a null object has no column of its own", async () => {
  const body = [
    { id: 1, home: null, note: null },
    { id: 2, home: { geo: { lat: 1.5 } }, tags: ["a"] },
    { id: 3, home: {} },
  ];
  expect(await rowsOf(body)).toEqual([
    { id: "1", note: null, "home.geo.lat": null, tags: null },
    { id: "2", note: null, "home.geo.lat": "1.5", tags: '["a"]' },
    { id: "3", note: null, "home.geo.lat": null, tags: null },
  ]);
});

test("an object's columns stay when the last one becomes null", async () => {
  const previous = [{ name: "home.city", type: "text", inferred: true }];
  expect(await rowsOf([{ id: 1, home: null }], { previous })).toEqual([{ id: "1", "home.city": null }]);
});

test("an object that is declared as json stays whole", async () => {
  const declared = new Map([["home", { type: "json" }]]);
  expect(await rowsOf([{ home: { city: "Umeå" } }], { declared })).toEqual([{ home: '{"city":"Umeå"}' }]);
});

test("members named like JavaScript's own are columns", async () => {
  const [row] = await rowsOf('[{"__proto__": "a", "constructor": {"name": "b"}}]');
  expect(Object.entries(row)).toEqual([
    ["__proto__", "a"],
    ["constructor.name", "b"],
  ]);
});

test.each([
  ["utf-8", Buffer.from('\ufeff[{"a": "é€"}]')],
  ["iso-8859-1", Buffer.from('[{"a": "é€"}]')],
  ["windows-1252", Buffer.from('[{"a": "\xe9\x80"}]', "latin1")],
  ["utf-16", Buffer.from('\ufeff[{"a": "é€"}]', "utf16le")],
])("text labelled %s is read", async (charset, body) => {
  const headers = { "content-type": `application/json; charset=${charset}` };
  const api = await startApi((_request, response) => answer(response, 200, headers, body));
  expect(await readApi(api)).toEqual([{ a: "é€" }]);
});

test("text that isn't UTF-8 and isn't labelled needs the encoding setting, which the message names", async () => {
  const api = await startApi(() => Buffer.from('[{"a": "\xc4\xe0"}]', "latin1"));
  await expect(readApi(api)).rejects.toThrow("`encoding: windows-1252`");
  expect(await readApi(api, {}, { encoding: "windows-1251" })).toEqual([{ a: "Да" }]);
});

test("bytes that mean nothing in the labelled charset are refused", async () => {
  const headers = { "content-type": "application/json; charset=shift_jis" };
  const api = await startApi((_request, response) =>
    answer(response, 200, headers, Buffer.from('[{"a": "\x81 "}]', "latin1")),
  );
  await expect(readApi(api)).rejects.toThrow("isn't valid SHIFT_JIS");
});

test.each([
  [Buffer.from('[{"a": "\xe9"}]', "latin1"), "isn't valid UTF-8"],
  [{ result: { users: [] } }, 'Set listRequest.response.items to "result.users".'],
  [[{ id: 1 }, 2], "item 2 of the list isn't an object"],
  [[{ id: 1 }, { "a.b": 1, a: { b: 2 } }], 'row 2: a row has both a member and a nested one named "a.b"'],
  [`[${'{"a":'.repeat(100)}1${"}".repeat(100)}]`, "is nested too deeply"],
])("an answer that isn't a table is refused (%#)", async (body, message) => {
  await expect(rowsOf(body)).rejects.toThrow(message);
});
