import { expect, it } from "vitest";
import { staticRows } from "../../../src/connectors/static/index.js";
import { ExactNumber } from "../../../src/rows/index.js";
import { readAll, signal } from "../files/support.js";

const endpoint = (rows) => ({ name: "rows", type: "Static", connection: { static: rows }, config: {}, directory: "." });

it("gives each column one type, with NULL where a row lacks it", async () => {
  const rows = [
    { id: new ExactNumber("9007199254740993"), v: 1 },
    { id: 2, v: "a", tags: ["x"] },
  ];
  expect(await readAll(staticRows.openSource(endpoint(rows)))).toMatchObject({
    types: { id: "integer", v: "text", tags: "json" },
    rows: [
      ["9007199254740993", "1", null],
      ["2", "a", '["x"]'],
    ],
  });
});

it("is a destination that has its rows, and warns that it stores nothing", async () => {
  const destination = staticRows.openDestination(endpoint([{ id: 1 }]));
  expect((await readAll(destination)).rows).toEqual([["1"]]);
  expect(await destination.check()).toEqual([expect.stringContaining("isn't stored")]);
  expect(destination.identity).not.toBe(staticRows.openDestination(endpoint([{ id: 2 }])).identity);
});

it("prints a diff document as one line", async () => {
  const printed = [];
  const document = { uuid: "u", inserts: [{ n: new ExactNumber("0.12345678901234567890") }] };
  await staticRows.openDiffDestination(endpoint([])).write(document, { signal, print: (line) => printed.push(line) });
  expect(printed).toEqual(['{"uuid":"u","inserts":[{"n":0.12345678901234567890}]}']);
});
