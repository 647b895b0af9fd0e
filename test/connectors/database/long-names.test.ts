import { expect, test } from "vitest";
import { onEachDatabase, readOptions, rows, rowsOf, sorted } from "./harness.js";

const QUESTION = "På en skala från ett till tio, hur troligt är det att du skulle rekommendera oss till ".repeat(2);
const [FRIEND, COLLEAGUE, STRANGER] = ["en vän?", "en kollega?", "en främling?"].map((end) => QUESTION + end);
const columnsOf = (...names) => names.map((name) => ({ name, type: "text" }));

onEachDatabase("names longer than the database takes", (db) => {
  async function readBack(table, previous) {
    const read = await db.destination(table).read({ ...readOptions, previous });
    return [read.columns.map(({ name }) => name), ...sorted(await rowsOf(read))];
  }

  test("are shortened, each in its own way whatever the other columns are", async () => {
    await db.deliver("survey", columnsOf(FRIEND, COLLEAGUE), { key: [FRIEND], upserts: rows("a,1 b,2") });
    const later = columnsOf(STRANGER, COLLEAGUE, FRIEND);
    await db.deliver("survey", later, { key: [FRIEND], owned: true, upserts: rows("x,3,b") });
    expect(await readBack("survey", later)).toEqual([[FRIEND, COLLEAGUE, STRANGER], ...rows("a,1,- b,3,x")]);
    const [[first]] = await readBack("survey", []);
    expect(first).toMatch(/^På en skala från ett till tio, hur .*_1709e8b6$/);
  });

  test.runIf(db.pick(true, false))("find a column that Postgres has cut short, unless two of them would", async () => {
    await db.run(`CREATE TABLE by_hand (id text PRIMARY KEY, "${FRIEND}" text)`);
    await db.deliver("by_hand", columnsOf("id", FRIEND), { upserts: rows("1,a") });
    expect(await readBack("by_hand", columnsOf("id", FRIEND))).toEqual([["id", FRIEND], ...rows("1,a")]);
    const both = columnsOf("id", FRIEND, COLLEAGUE);
    const { message } = await db.check("by_hand", both).catch((error) => error);
    await db.run(/Run (.*); or leave/.exec(message)[1]);
    await db.deliver("by_hand", both, { upserts: rows("1,b,c") });
    expect((await readBack("by_hand", both))[1]).toEqual(["1", "a", "b", "c"]);
  });
});
