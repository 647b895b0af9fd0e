import { expect, it } from "vitest";
import { json } from "../../../src/connectors/json/index.js";
import { columnsOf, delivery, endpoint, fileWith, readAll } from "../files/support.js";

const read = (content, settings = {}, options = {}) =>
  readAll(json.openSource(endpoint(fileWith("t.json", content), settings)), options);
const ROWS = '[{"id": 1}, {"id": 2}]';

it.each([
  `{"count": 2, "data": ${ROWS}}`,
  `{"result": {"page": {"n": 1}, "rows": ${ROWS}}, "ok": true}`,
  `{"fields": ["id"], "errors": [], "note": "é \\" [{ \\\\", "d\\u0061ta": ${ROWS}, "grid": [[{"id": 3}]]}\n`,
])("takes the only list of objects in %s", async (content) => {
  expect((await read(content)).rows).toEqual([["1"], ["2"]]);
});

it.each([`{"a": {"b": ${ROWS}}, "links": [{"rel": "self"}]}`, `{"id": "export-7", "a": {"b": ${ROWS}}}`])(
  "needs items for %s",
  async (content) => {
    await expect(read(content)).rejects.toThrow("`items: a.b`");
    expect((await read(content, { items: "a.b" })).rows).toEqual([["1"], ["2"]]);
  },
);

it("takes an object with the key for a row", async () => {
  expect((await read('{"id": 1, "tags": [{"n": 1}]}')).rows).toEqual([["1", '[{"n":1}]']]);
  const previous = columnsOf({ id: "integer", lines: "json" });
  expect((await read(`{"id": 7, "lines": ${ROWS}}`, {}, { previous })).rows).toEqual([["7", '[{"id":1},{"id":2}]']]);
});

it("stays with its list on a day without rows", async () => {
  expect((await read('{"count": 0, "data": []}')).rows).toEqual([]);
  const { columns: previous } = await read(`{"active": ${ROWS}, "closed": []}`);
  expect((await read(`{"active": [], "closed": ${ROWS}}`, {}, { previous })).rows).toEqual([]);
});

it("keeps line numbers in a large file", async () => {
  const rows = `{"id":1,"a":"${"é".repeat(500)}"},\n`.repeat(600);
  const content = `{"note": "${"é".repeat(300_000)}",\n"data": [\n${rows}{"id":x}]}`;
  await expect(read(content)).rejects.toThrow("t.json, line 603: the object that starts here");
});

it.each([
  [`{"data": ${ROWS}`, {}, "cut off"],
  ['{"data": [{"id": 1}, 2]}', {}, "expected an object for each row"],
  [`{"data": ${ROWS}}`, { items: "date" }, 'Did you mean "data"?'],
  ['{"data": null}', { items: "data" }, 'has no list at "data"'],
  [`{"data": ${ROWS}}\n{"data": ${ROWS}}`, { items: "data" }, "isn't one object"],
])("fails on %s with %j", async (content, settings, message) => {
  await expect(read(content, settings)).rejects.toThrow(message);
});

it("never replaces an object around a destination's rows", async () => {
  const destination = json.openDestination(endpoint(fileWith("t.json", `{"data": ${ROWS}}`)));
  const changes = delivery({ columns: columnsOf({ id: "integer" }) }, [{ upserts: [["3"]] }]);
  await expect(destination.deliver(changes)).rejects.toThrow("only a source can be");
});
