import { afterAll, beforeAll, expect, test } from "vitest";
import { versionRowsLike } from "../../src/history/index.js";
import { exactForm } from "../../src/rows/index.js";
import { collect, createPipeline, numbered } from "../support/pipeline.js";
import { createProject } from "../support/project.js";

let project;
let history;
const ODD = ['a"b', "a\\b", "50%_", "nul\0", "\ud800", "Åsa ", "KEY  ", "__proto__", ""];

beforeAll(async () => {
  project = await createProject();
  const p = await createPipeline(project, { key: "id", columns: { amount: "decimal" }, hashing: { trim: false } });
  const rows = numbered(100, (id) => ({ owner: id + 1_000, name: ODD[id - 1] ?? `n${id}`, amount: `${id}.50` }));
  await p.sync(rows);
  await p.sync(rows.map(({ owner, ...row }) => ({ ...row, owner: row.id === 20 ? "moved" : null })));
  history = await p.history();
});
afterAll(() => project.close());

/** The ids of the rows that the store sent, less those that it can't look into. */
async function sent(name, values, folds = false) {
  const columnsIn = ({ columns }) => columns.filter((column) => column.name === name);
  const rows = await collect(versionRowsLike(history, [{ columnsIn, values: values.map((value) => [value]), folds }]));
  return [...new Set(rows.map(({ key }) => Number(key)))];
}

const OTHERS = numbered(20).map(({ id }) => `other ${id}`);
const readable = (ids) => ids.filter((id) => id !== 4 && id !== 5);

test("only the rows that have a value leave the store, whether few values are wanted or many", async () => {
  for (const others of [[], OTHERS]) {
    expect(readable(await sent("owner", ["1050", "moved", ...others]))).toEqual([50, 20]);
    for (const [at, name] of ODD.entries()) {
      const ids = await sent("name", [name, ...others]);
      expect(ids, JSON.stringify(name)).toContain(at + 1);
      expect(ids.length).toBeLessThan(4);
    }
  }
});

test("other spellings of a value are found too", async () => {
  expect(readable(await sent("amount", [exactForm("decimal", "70.50")]))).toEqual([70]);
  expect(readable(await sent("name", ["key", "åsa"], true))).toEqual([6, 7]);
});
