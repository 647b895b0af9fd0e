import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { root } from "../../scripts/project.js";
import {
  compareStates,
  countStateRows,
  eraseRow,
  restore,
  rowsInKeyOrder,
  stateAt,
  stateChanges,
  stateRow,
  stateStats,
} from "../../src/audit/index.js";
import {
  changedSnapshots,
  findPipeline,
  openHistory,
  pinSnapshot,
  readSnapshot,
  rowsAt,
  versionIdsAt,
} from "../../src/history/index.js";
import { changeToJson, parseFilter, rowToJson } from "../../src/rows/index.js";
import { applyRetention } from "../../src/runs/index.js";
import { importStore } from "../../src/store/index.js";
import { collect, createPipeline, numbered, stats } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";

let project;
let sql;
beforeAll(async () => {
  project = await createProject();
  sql = project.store.sql;
});
afterAll(() => project.close());

const DAY = 86_400_000;
const byId = (rows) => rows.toSorted((a, b) => a.id - b.id);
const shown = (rows) => rows.map(({ layout, cells }) => rowToJson(layout.columns, cells));
const now = async () => (await sql`select date_trunc('milliseconds', clock_timestamp()) as at`)[0].at;

/** Short ways to read a pipeline's past. */
function past(pipeline, side = "SOURCE") {
  const state = async (at) => stateAt(sql, await pipeline.id(), at, side);
  const comparison = async (a, b) => compareStates(await pipeline.history(), await state(a), await state(b));
  const rows = async (at, where, more) =>
    collect(rowsInKeyOrder(await pipeline.history(), await state(at), { where: where && parseFilter(where), ...more }));
  return {
    state,
    keys: async (...args) => (await rows(...args)).map(({ key }) => key),
    rows: async (...args) => byId(shown(await rows(...args))),
    row: async (at, key) => shown([await stateRow(await pipeline.history(), await state(at), key)].filter(Boolean))[0],
    count: async (at, where) =>
      countStateRows(await pipeline.history(), await state(at), { where: where && parseFilter(where) }),
    stats: async (a, b) => stateStats(await comparison(a, b)),
    changes: async (a, b, filter) =>
      (await collect(stateChanges(await comparison(a, b), filter))).map(({ change }) => changeToJson(change)),
  };
}

/** Prunes as if `historyDays` had just passed for all that happened up to a time. */
const pruneThrough = async (pipeline, time) =>
  applyRetention(project.store, await pipeline.id(), new Date(time.getTime() + 1 + DAY));

function differences(before, after) {
  const [was, is] = [before, after].map((rows) => new Map(rows.map((row) => [row.id, row])));
  return [...new Set([...was.keys(), ...is.keys()])]
    .sort((a, b) => a - b)
    .filter((id) => was.get(id)?.plan !== is.get(id)?.plan)
    .map((id) => [was.get(id) ?? null, is.get(id) ?? null]);
}
const sides = (changes) => changes.toSorted((a, b) => a.key.id - b.key.id).map(({ before, after }) => [before, after]);

describe("the source's side", () => {
  test("outlives retention, by number, time and label, and runs without changes don't hide it", async () => {
    const pipeline = await createPipeline(project, { key: "id", staging: { retention: 1 } });
    const source = past(pipeline);
    await expect(stateAt(sql, 2 ** 30, undefined, "SOURCE")).rejects.toThrow("no snapshot yet");
    const first = numbered(3, (id) => ({ plan: `p${id}` }));
    const second = [{ id: 1, plan: "pro" }, first[2], { id: 4, plan: null }];
    await pipeline.sync(first);
    const then = await now();
    await pipeline.sync(second);
    await pipeline.sync();
    const id = await pipeline.id();
    await pinSnapshot(sql, id, { number: 3, label: "close", by: "me" });
    await pipeline.sync(first);
    await pipeline.sync();
    expect([
      await source.rows(1),
      await source.rows(then),
      await source.rows(2),
      await source.rows({ label: "close" }),
    ]).toEqual([first, first, second, second]);
    expect([await source.row(2, "2"), await source.row(1, "2")]).toEqual([undefined, first[1]]);
    expect([await source.rows(2, "plan is null"), await source.count(2, "plan contains 'P'")]).toEqual([
      [second[2]],
      2,
    ]);
    expect(sides(await source.changes(4, 2))).toEqual(differences(first, second));
    expect(sides(await source.changes(4, 2, { whereAfter: parseFilter("plan = 'pro'") }))).toEqual([
      [first[0], second[0]],
    ]);
    expect((await changedSnapshots(sql, id, { limit: 10 })).map(({ number }) => number)).toEqual([4, 2, 1]);
    await expect(source.state(new Date(0))).rejects.toThrow("History goes back to snapshot 1, sealed at");
    await expect(source.state(6)).rejects.toThrow("There is no snapshot 6. The newest is 5.");
    await expect(source.state({ label: "clos" })).rejects.toThrow('Did you mean "close"?');
    await expect(source.rows(1, "pln = 'a'")).rejects.toThrow('Did you mean "plan"?');
    await eraseRow(project.store, { id }, { key: "1", reason: "Asked", by: "me" });
    expect([await source.rows(1), await source.count(1), await source.count(3)]).toEqual([first.slice(1), 2, 2]);
  });

  test("keeps a row whose change was pruned and whose restatements were purged, and says how far back it goes", async () => {
    const pipeline = await createPipeline(project, {
      key: "id",
      ignoreColumns: ["seen"],
      staging: { retention: 1, historyDays: 1 },
    });
    const source = past(pipeline);
    const at = (seen, plan) => [
      { id: 1, plan, seen },
      { id: 2, plan: "same", seen },
    ];
    await pipeline.sync(at(1, "free"));
    await pinSnapshot(sql, await pipeline.id(), { number: 1, label: "start", by: "me" });
    for (const seen of [2, 3, 4, 5, 6]) await pipeline.sync([...at(seen, "pro"), { id: 3, plan: "late", seen }]);
    const plans = async (...args) => (await source.rows(...args)).map(({ plan }) => plan);
    const reading = rowsInKeyOrder(await pipeline.history(), await source.state(2), { batchSize: 1 });
    await reading.next();
    await pruneThrough(pipeline, (await readSnapshot(sql, await pipeline.id(), 4)).createdAt);
    await expect(collect(reading)).rejects.toMatchObject({ code: "SNAPSHOT_PURGED" });
    await expect(source.state(3)).rejects.toThrow(
      /History goes back to snapshot 4, sealed at .* Retained from before it: 1\./,
    );
    expect([await plans(1), await plans(4), await plans(5, "plan != 'same'"), await plans(4, "plan = 'free'")]).toEqual(
      [["free", "same"], ["pro", "same", "late"], ["pro", "late"], []],
    );
    expect([await source.stats(1, 4), await source.stats(4, 6)]).toEqual([stats(1, 1, 0), stats(0, 0, 0)]);
    expect([...(await versionIdsAt(await pipeline.history(), 4)).batches(10)].flat()).toHaveLength(3);
  });

  test("a comparison loses no row to a purge between its pages", async () => {
    const pipeline = await createPipeline(project, { key: "id", ignoreColumns: ["seen"], staging: { retention: 1 } });
    const rows = (plan, seen) => [
      { id: 1, plan, seen },
      { id: 2, plan, seen: 0 },
    ];
    for (const next of [rows("free", 0), rows("pro", 0), rows("pro", 1)]) await pipeline.sync(next);
    const source = past(pipeline);
    const [first] = await collect(
      stateChanges(compareStates(await pipeline.history(), await source.state(1), await source.state(3))),
    );
    await pipeline.sync(rows("pro", 2));
    const rest = await source.changes(1, 3, { afterId: first.id });
    expect([first.change.key, ...rest.map(({ key }) => String(key.id))]).toEqual(["1", "2"]);
  });

  test("finds rare and common matches among many rows, in pages, as of then", async () => {
    const pipeline = await createPipeline(project, { key: "id", staging: { retention: 1 } });
    const source = past(pipeline);
    const rows = numbered(26_000, (id) => ({ note: id % 7 === 0 ? null : "n", rare: id % 6_000 === 5_999 }));
    await pipeline.sync(rows);
    await pipeline.sync(rows.with(5_998, { id: 5_999, rare: false }).with(8, { id: 9, rare: true }));
    expect(await source.keys(1, "rare = true")).toEqual(["11999", "17999", "23999", "5999"]);
    expect(await source.keys(2, "rare = true", { afterKey: "11999" })).toEqual(["17999", "23999", "9"]);
    expect(await source.count(1, "note is null")).toBe(3_714);
    const events = async (filter) =>
      (await pipeline.rowEvents(filter)).map(({ change }) => `${change.kind} ${change.key}`);
    expect(await events({ whereBefore: parseFilter("rare = false"), whereAfter: parseFilter("rare = true") })).toEqual([
      "UPDATE 9",
    ]);
    expect(await events({ whereAfter: parseFilter("rare = true and id < 12000") })).toEqual([
      "ADD 5999",
      "ADD 11999",
      "UPDATE 9",
    ]);
    expect(await events({ keys: ["5999", "9"], whereBefore: parseFilter("not rare is null") })).toEqual([
      "UPDATE 9",
      "UPDATE 5999",
    ]);
  });
});

describe("the destination's side", () => {
  const held = {
    key: "id",
    to: "json",
    gate: { rules: [{ name: "changes", action: "hold", kinds: ["UPDATE", "DELETE"] }] },
  };

  test("is what the file had after each step of a random story, through a rename and a new key", async () => {
    let seed = Number(process.env.PROPERTY_SEED ?? 7);
    const random = (count) => {
      seed = (seed * 48_271) % 2_147_483_647;
      return seed % count;
    };
    const pipeline = await createPipeline(project, { ...held, ignoreColumns: ["seen"], staging: { retention: 3 } });
    const [source, destination] = [past(pipeline), past(pipeline, "DESTINATION")];
    const rowOf = (id, plan, seen) => ({ id, code: `c${id}`, plan, seen });
    const table = new Map(numbered(6).map(({ id }) => [id, rowOf(id, "a", 0)]));
    const asFirstNamed = (row) => row && rowOf(row.id, row.tier ?? row.plan, row.seen);
    const [steps, snapshots] = [[], []];
    const look = async () => steps.push({ at: await now(), rows: (await pipeline.destination()).map(asFirstNamed) });
    const [RENAME, REKEY] = [4, 8];
    let undecided = false;
    for (let round = 1; round <= 14; round++) {
      for (let edits = round === 1 ? 0 : 3; edits > 0; edits--) {
        const id = 1 + random(8);
        // No key tells that a row which left under one is the row that came back under another.
        if (random(6) === 0 && table.size > 4 && (round > REKEY + 4 || id > 6)) table.delete(id);
        else if (id <= 6 || round < REKEY) table.set(id, rowOf(id, "ab"[random(2)], round));
      }
      if (round === RENAME || round === REKEY) {
        await pipeline.configure({ renamedColumns: { tier: "plan" }, key: round === REKEY ? "code" : "id" });
        undecided = true;
      }
      snapshots.push(byId([...table.values()]));
      const report = await pipeline.sync(
        [...table.values()].map(({ plan, ...row }) => ({ ...row, [round < RENAME ? "plan" : "tier"]: plan })),
      );
      expect(report.error).toBeNull();
      await look();
      if (report.status === "HELD" && (random(4) > 0 || (undecided && round % 2 === 1))) {
        const only = undecided || random(2) === 0 ? undefined : { kinds: ["UPDATE"] };
        const verdict = !undecided && random(3) === 0 ? "reject" : "approve";
        await pipeline[verdict](report, { only }).catch((error) => expect(error.code).toBe("NOTHING_TO_DECIDE"));
        undecided = false;
        await look();
      }
      if (round === 6 || round === 10) {
        const run = await restore(project.store, pipeline.config, { snapshot: round - 3, by: "me" });
        if (run.status === "HELD") await pipeline.approve({ run: run.id });
        await look();
      }
    }
    const changed = async (side, from, to) =>
      (await side.changes(from, to, { batchSize: 2 }))
        .map(({ before, after }) => [before, after].map(asFirstNamed))
        .sort((a, b) => (a[0] ?? a[1]).id - (b[0] ?? b[1]).id);
    for (const [index, { at, rows }] of steps.entries()) {
      const found = async (where) => (await destination.rows(at, where)).map(asFirstNamed);
      expect(await found(), `step ${index}`).toEqual(rows);
      expect(await destination.count(at)).toBe(rows.length);
      expect(await found("plan = 'b' or seen = 0")).toEqual(
        rows.filter(({ plan, seen }) => plan === "b" || seen === 0),
      );
      const other = steps[random(steps.length)];
      expect(await changed(destination, at, other.at)).toEqual(differences(rows, other.rows));
    }
    const hashed = (rows) => rows.map((row) => row && [row.id, asFirstNamed(row).plan]);
    for (const [index, rows] of snapshots.entries()) {
      const [number, other] = [index + 1, random(snapshots.length)];
      expect(hashed(await source.rows(number, "tier = 'a'"))).toEqual(hashed(rows.filter(({ plan }) => plan === "a")));
      expect((await changed(source, number, other + 1)).map(hashed)).toEqual(
        differences(rows, snapshots[other]).map(hashed),
      );
      const prefixed = await collect(rowsAt(await pipeline.history(), number, { prefix: number < REKEY ? "2" : "c2" }));
      expect(hashed(shown(prefixed))).toEqual(hashed(rows.filter(({ id }) => id === 2)));
      expect((await source.row(number, "2"))?.id).toBe(rows.find(({ id }) => id === 2)?.id);
    }
  });

  test("by number lasts until the next snapshot, and follows a hold that is split while it is read", async () => {
    const pipeline = await createPipeline(project, held);
    const destination = past(pipeline, "DESTINATION");
    const [free, pro] = ["free", "pro"].map((plan) => numbered(3, () => ({ plan })));
    await pipeline.sync(free);
    const report = await pipeline.sync([...pro, { id: 4, plan: "new" }]);
    const before = await destination.state(2);
    await pipeline.approve(report, { only: { keys: ["2"] } });
    expect(shown(await collect(rowsInKeyOrder(await pipeline.history(), before, {})))).toEqual([
      ...free,
      { id: 4, plan: "new" },
    ]);
    const had = await pipeline.destination();
    await pipeline.approve(await pipeline.sync());
    expect([await destination.rows(1), await destination.rows(2), await destination.row(2, "3")]).toEqual([
      free,
      had,
      free[2],
    ]);
    expect(await destination.stats(2, undefined)).toEqual(stats(0, 2, 0));
  });

  test("is the rows that were found while an adoption is held, however many", async () => {
    const pipeline = await createPipeline(project, { key: "id", to: "json" });
    const found = numbered(10_100, (id) => ({ plan: id === 10_050 ? "rare" : "old" }));
    project.write(`${pipeline.name}_out.json`, JSON.stringify(found));
    const report = await pipeline.sync([
      { id: 1, plan: "new" },
      { id: 20_000, plan: "rare" },
    ]);
    expect(report.status).toBe("HELD");
    const destination = past(pipeline, "DESTINATION");
    expect([await destination.rows(undefined, "plan = 'rare'"), await destination.count()]).toEqual([
      [found[10_049]],
      10_100,
    ]);
    expect(await stateRow(await pipeline.history(), await destination.state(), "1")).toMatchObject({
      version: null,
      cells: ["1", "old"],
    });
  });

  test("without a destination is what the diffs gave out, which leaves out restatements", async () => {
    const pipeline = await createPipeline(project, { key: "id", ignoreColumns: ["seen"] });
    await pipeline.sync([{ id: 1, seen: "mon" }]);
    await pipeline.sync([{ id: 1, seen: "tue" }]);
    expect(await past(pipeline, "DESTINATION").rows(2, "seen = 'mon'")).toEqual([{ id: 1, seen: "mon" }]);
  });

  test.runIf(hasPostgres)(
    "keeps the column that a restore doesn't write, and is refused after a failed first delivery",
    async () => {
      const pipeline = await createPipeline(project, { key: "id", to: "table", gate: { mode: "off" } });
      const table = `${pipeline.name}_out`;
      await project.database.sql.unsafe(
        `create table ${table} (id int primary key, plan text check (plan <> 'bad'), extra text)`,
      );
      const destination = past(pipeline, "DESTINATION");
      expect((await pipeline.sync([{ id: 1, plan: "bad" }])).status).toBe("FAILED");
      expect(await destination.rows(1)).toEqual([]);
      await pipeline.sync([{ id: 1, plan: "free" }]);
      await expect(destination.rows(1)).rejects.toThrow("a delivery had failed, and a later sync replaced its plan");
      await pipeline.sync([{ id: 1, plan: "pro", extra: "x" }]);
      await pipeline.sync([{ id: 1, plan: "bad", extra: "x" }]);
      await pipeline.approve({ run: (await restore(project.store, pipeline.config, { snapshot: 2, by: "me" })).id });
      expect(await destination.rows()).toEqual([{ id: 1, plan: "free", extra: "x" }]);
      expect(await destination.rows()).toEqual(await pipeline.destination());
    },
  );

  test("is refused where pruning took what was open, and else answers from what is left", async () => {
    const pipeline = await createPipeline(project, { ...held, staging: { historyDays: 1 } });
    const destination = past(pipeline, "DESTINATION");
    const rows = (plan, count) => numbered(count, (id) => ({ plan: id === 1 ? plan : "same" }));
    await pipeline.sync(rows("free", 1));
    await pipeline.sync(rows("pro", 2));
    await pipeline.sync(rows("max", 2));
    await pipeline.sync();
    await pruneThrough(pipeline, await now());
    await expect(destination.rows(2)).rejects.toThrow("historyDays has pruned the changes that were still open");
    expect([await destination.rows(1), await destination.rows()]).toEqual([rows("free", 1), rows("free", 2)]);
  });
});

test.runIf(hasPostgres)(
  "the destination of a store of 1.0.0 is known, without what was held or rejected there",
  async () => {
    const old = await createProject();
    onTestFinished(old.close);
    await importStore(old.store, join(root, "test/fixtures/release/1.0.0/store.backup"));
    const db = old.store.sql;
    const { id } = await findPipeline(db, "staff");
    const pay = async (at) => {
      const rows = await collect(
        rowsInKeyOrder(await openHistory(db, id), await stateAt(db, id, at, "DESTINATION"), {}),
      );
      return shown(rows).map(({ pay }) => pay);
    };
    expect(await pay()).toEqual(["100.50", "200", "300", "600"]);
    expect(await pay({ label: "year end" })).toEqual(["100.50", "200", "300", "500"]);
  },
);

test("a destination that a filter keeps rows from isn't shown as if it had them", async () => {
  const insertionTransformers = [{ transformer: "frames.filter", config: { filter: { state: "live" } } }];
  const pipeline = await createPipeline(project, { to: "json", insertionTransformers });
  await pipeline.sync(numbered(2, (id) => ({ state: id === 1 ? "live" : "draft" })));
  expect(await pipeline.destination()).toEqual([{ id: 1, state: "live" }]);
  await expect(stateAt(sql, await pipeline.id(), 1, "DESTINATION")).rejects.toThrow(
    /a filter in insertionTransformers/,
  );
});
