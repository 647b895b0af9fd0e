import { expect, it } from "vitest";
import { readRecords } from "../../../src/connectors/index.js";
import { readAll } from "../files/support.js";

const read = (records) => readAll({ read: (options) => readRecords({ place: "the list", records }, options) });

it("gives every record in order, also when they are too many for memory", async () => {
  const batch = (from) => Array.from({ length: 1000 }, (_, at) => ({ id: from + at, text: "é".repeat(1000) }));
  const { rows, types } = await read([batch(0), batch(1000), batch(2000), [{ id: 3000, late: true }]]);
  expect(types).toEqual({ id: "integer", text: "text", late: "boolean" });
  expect(rows.map(([id]) => Number(id))).toEqual([...Array(3001).keys()]);
  expect(rows[2999]).toEqual(["2999", "é".repeat(1000), null]);
});

it("fails when the records do", async () => {
  async function* cut() {
    yield [{ id: 1 }];
    throw new Error("cut");
  }
  await expect(read(cut())).rejects.toThrow("cut");
});
