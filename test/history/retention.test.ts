import { afterAll, beforeAll, describe, expect, test } from "vitest";
import {
  changeRetention,
  findPipeline,
  findSnapshot,
  pastRetention,
  pinSnapshot,
  readPipeline,
  registerPipeline,
  retainedSnapshots,
} from "../../src/history/index.js";
import { applyRetention } from "../../src/runs/index.js";
import { createPipeline, stats } from "../support/pipeline.js";
import { createProject } from "../support/project.js";

let project;
let sql;
beforeAll(async () => {
  project = await createProject();
  sql = project.store.sql;
});
afterAll(() => project.close());

const retained = async (p) => (await retainedSnapshots(sql, await p.id())).map(({ number }) => number).reverse();
async function syncValues(p, values) {
  for (const value of values) await p.sync([{ id: 1, value }]);
}

describe("retention", () => {
  test("keeps ten snapshots by default, and all row history", async () => {
    const p = await createPipeline(project);
    await syncValues(p, [..."abcdefghijkl"]);
    expect(await retained(p)).toEqual([3, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
    expect((await p.rowHistory(1)).map(({ before }) => before?.value).join("")).toBe("abcdefghijk");
    expect((await p.changes(3))[0].fields).toEqual([{ column: "value", before: "b", after: "c" }]);
    await expect(p.snapshot(2)).rejects.toThrow(/Snapshot 2 was purged by retention/);
    const { createdAt } = await p.snapshot(5);
    expect((await findSnapshot(sql, await p.id(), { asOf: createdAt })).number).toBe(5);
    expect(await findSnapshot(sql, await p.id(), { asOf: new Date(0) })).toBeUndefined();
  });

  test("that is set holds until the configured value is edited", async () => {
    const p = await createPipeline(project, { staging: { retention: 5 } });
    await syncValues(p, [..."abcd"]);
    await changeRetention(sql, await p.id(), { snapshots: 2, by: "ana" });
    await applyRetention(project.store, await p.id());
    expect(await retained(p)).toEqual([3, 4]);
    await p.configure({ staging: { retention: 5, chunkSize: 7 } });
    await p.sync();
    expect(await retained(p)).toEqual([4, 5]);
    await p.configure({ staging: { retention: 3 } });
    await p.sync();
    expect(await retained(p)).toEqual([4, 5, 6]);
    expect((await p.events(["RetentionChanged"])).map(({ data }) => [data.snapshots, data.by])).toEqual([
      [2, "ana"],
      [3, null],
    ]);
    await expect(changeRetention(sql, await p.id(), { snapshots: 0, by: "ana" })).rejects.toThrow(/at least 1/);
  });

  test("drops the restatements that nothing needs, and keeps each change's before", async () => {
    const p = await createPipeline(project, { staging: { retention: 1 } });
    await syncValues(p, ["a", "a ", "a  ", "a   ", "b"]);
    const stored = await sql`select data from rowtrail.row_versions where pipeline_id = ${await p.id()} order by id`;
    expect(stored.map(({ data }) => data && JSON.parse(data)[1])).toEqual(["a", null, null, "a   ", "b"]);
    expect((await p.rowHistory(1))[1].before.value).toBe("a   ");
  });

  test("never purges a pinned snapshot, nor counts it", async () => {
    const p = await createPipeline(project, { staging: { retention: 2 } });
    await syncValues(p, ["a", "a "]);
    await pinSnapshot(sql, await p.id(), { number: 2, label: "Year end", by: "ana" });
    await syncValues(p, ["a  ", "a   ", "a    ", "b"]);
    expect(await retained(p)).toEqual([2, 5, 6]);
    expect(await p.rows(2)).toEqual([{ id: 1, value: "a " }]);
    expect([await p.stats(2, 5), await p.stats(6, 2)]).toEqual([stats(0, 0, 0), stats(0, 1, 0)]);
    await pinSnapshot(sql, await p.id(), { number: 2, label: null, by: "ana" });
    await applyRetention(project.store, await p.id());
    expect(await retained(p)).toEqual([5, 6]);
  });

  test("keeps the last snapshot of each day and month in the configured time zone", () => {
    const times = [
      "01-15T12:00",
      "01-31T12:00",
      "01-31T22:30",
      "01-31T23:30",
      "02-01T12:00",
      "02-02T08:00",
      "02-02T09:00",
      "02-02T10:00",
    ];
    const snapshots = times
      .map((time, at) => ({ number: at + 1, label: null, createdAt: new Date(`2026-${time}Z`) }))
      .reverse();
    const purged = (timezone) =>
      pastRetention(snapshots, { retention: 1, keep: { daily: 2, monthly: 2, timezone } }).map(({ number }) => number);
    expect(purged("UTC")).toEqual([1, 2, 3, 6]);
    expect(purged("Europe/Stockholm")).toEqual([1, 2, 4, 6]);
  });
});

test("renamedFrom carries everything over", async () => {
  const p = await createPipeline(project);
  await syncValues(p, ["a"]);
  await p.configure({ name: "renamed", renamedFrom: p.name });
  expect(await p.sync([{ id: 1, value: "b" }])).toMatchObject({ snapshot: 2, stats: stats(0, 1, 0) });
  expect(await findPipeline(sql, p.name)).toBeUndefined();
  expect((await p.events(["PipelineRenamed"])).map(({ data }) => data)).toEqual([{ from: p.name, to: "renamed" }]);
});

test("processes that register a pipeline together get the same one", async () => {
  const p = await createPipeline(project);
  const [first, ...others] = await Promise.all([1, 2, 3, 4].map(() => registerPipeline(sql, p.config)));
  for (const other of others) expect(other).toEqual(await readPipeline(sql, first.id));
});
