// The engine under methods that know rows by their keys, with changes that are given as a test needs them.

import { afterAll, beforeAll, expect, test } from "vitest";
import { readPipeline, sealSnapshot, stage } from "../../src/history/index.js";
import { append, withLease } from "../../src/store/index.js";
import { createPipeline, stats } from "../support/pipeline.js";
import { createProject } from "../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

const columns = ["id", "v"].map((name) => ({ name, type: "text" }));
const rowsOf = (text) => text.split(" ").flatMap((row) => (row ? [[...row]] : []));
async function* batchOf(text) {
  yield rowsOf(text);
}
const keys = (text, names = ["id"]) => ({ kind: "keys", columns: names, keys: () => batchOf(text) });
const count = (rows) => ({ kind: "count", columns: ["id"], count: async () => rows });

/** Rows are written `1a 2b`. The snapshot before has `1a 2a 3a`. */
async function staged(all, candidates, absent, { wishes, ...settings } = {}) {
  const p = await createPipeline(project, { key: "id", ...settings });
  await p.sync([]);
  const { store } = project;
  const id = await p.id();
  async function read(rows, changes, asked) {
    const source = {
      read: async ({ since }) => ({
        place: "the table",
        columns,
        batches: batchOf(rows),
        tracking: { changes: since.cursor ? changes : undefined, cursor: async () => ({}) },
        close: async () => {},
      }),
    };
    const [pipeline, history] = [await readPipeline(store.sql, id), await p.history()];
    const unwatched = { update() {}, async enter() {} };
    return withLease(store, id, {}, async (lease) => {
      const result = await stage(lease, p.config, pipeline, history, unwatched, { source }, asked);
      const sealed = { ...result, runId: crypto.randomUUID(), connectorId: "in" };
      await lease.write(async (tx) => append(tx, await sealSnapshot(tx, history, sealed)));
      return result;
    });
  }
  await store.sql`delete from rowtrail.read_cursors where pipeline_id = ${id}`;
  await read("1a 2a 3a");
  const result = await read(all, { candidates: () => batchOf(candidates), absent }, wishes);
  return {
    ...result,
    rows: (await p.rows())
      .map(({ id, v }) => id + v)
      .sort()
      .join(" "),
  };
}

const onlyA = { sourceTransformers: [{ transformer: "frames.filter", config: { filter: { v: "a" } } }] };

test("keys that are also candidates, or no row's, delete nothing", async () => {
  expect(await staged("1a 2b 4a", "1a 2b 4a", keys("1 2 3 9"))).toMatchObject({
    read: { method: "INCREMENTAL", rows: 3 },
    stats: stats(1, 1, 1),
    rows: "1a 2b 4a",
  });
});

test("a candidate that a filter leaves out is deleted", async () => {
  expect(await staged("1a 2b 3a", "2b", keys(""), onlyA)).toMatchObject({
    read: { method: "INCREMENTAL" },
    rows: "1a 3a",
  });
});

test("keys of other columns, and a count that proves too little, mean a full read", async () => {
  expect(await staged("1a 2a 3a 4a", "4a", count(4))).toMatchObject({
    read: { method: "INCREMENTAL" },
    rows: "1a 2a 3a 4a",
  });
  for (const [absent, settings, reason] of [
    [keys("a", ["v"]), {}, /key isn't the one/],
    [count(3), {}, /rows were deleted/],
    [count(4), onlyA, /proves nothing/],
  ]) {
    const read = { method: "FULL", reason: expect.stringMatching(reason) };
    expect(await staged("1a 2a 4a", "4a", absent, settings)).toMatchObject({ read, rows: "1a 2a 4a" });
  }
});

test("a full read counts as missed only what the changes lack", async () => {
  const wishes = { reconcile: true };
  expect((await staged("1b 2a 4a", "1b 4a", keys("3"), { wishes })).missed).toBeUndefined();
  const { missed, rows } = await staged("1b 2b 4a 5a", "1b 4a", keys(""), { wishes });
  expect([missed.stats, rows]).toEqual([stats(1, 1, 1), "1b 2b 4a 5a"]);
});
