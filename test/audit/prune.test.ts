import { mkdirSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { restore } from "../../src/audit/index.js";
import { pinSnapshot, readPipeline, readSnapshot, retainedSnapshots } from "../../src/history/index.js";
import { applyRetention, retryDocuments } from "../../src/runs/index.js";
import { createPipeline } from "../support/pipeline.js";
import { createProject, fileSource } from "../support/project.js";
import { expectIntact, HOLD_PAY, pruneLater } from "./support.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

const staging = { retention: 1, historyDays: 1 };
const pin = async (p, number, label) => pinSnapshot(project.store.sql, await p.id(), { number, label, by: "test" });
const versionsOf = async (p) =>
  project.store.sql`select * from rowtrail.row_versions where pipeline_id = ${await p.id()} order by id`;

/** The versions that still have their values, as kind and snapshot. */
async function left(p) {
  return (await versionsOf(p)).flatMap(({ key, kind, snapshot }) => (key === null ? [] : kind + snapshot)).join(" ");
}

/** Prunes what was superseded up to and including a snapshot. */
async function pruneThrough(p, number) {
  const { createdAt } = await readSnapshot(project.store.sql, await p.id(), number);
  await applyRetention(project.store, await p.id(), new Date(createdAt.getTime() + 86_400_000 + 1));
}

async function withPays(pays, settings = {}) {
  const p = await createPipeline(project, { staging, ...settings });
  for (const pay of pays) await p.sync(pay === null ? [] : [{ id: 1, pay }]);
  return p;
}

test("only what was superseded longer ago than historyDays goes", async () => {
  const p = await withPays([1, 2, 3, 4, 5]);
  expect(await left(p)).toBe("A1 U2 U3 U4 U5");
  await pruneThrough(p, 3);
  expect(await p.rowHistory(1)).toMatchObject([
    { before: null, after: { pay: 3 }, beforePruned: true },
    { before: { pay: 3 }, after: { pay: 4 }, beforePruned: false },
    { before: { pay: 4 }, after: { pay: 5 }, beforePruned: false },
  ]);
  expect((await readPipeline(project.store.sql, await p.id())).prunedThrough).toBe(2);
  await pruneLater(project, p);
  await pruneLater(project, p);
  expect(await p.changes(5)).toMatchObject([{ before: { pay: 4 }, after: { pay: 5 } }]);
  expect((await p.events(["HistoryPruned"])).map(({ data }) => data.versions)).toEqual([2, 1]);
  expect((await expectIntact(project, p)).blanked).toBe(3);
});

test("without historyDays, history is kept for ever", async () => {
  const p = await withPays([1, 2, 3], { staging: { retention: 1 } });
  await pruneLater(project, p, 10_000);
  expect(await left(p)).toBe("A1 U2 U3");
});

test("a DELETE stays while an earlier version of its key does, and goes with the last of them", async () => {
  const p = await withPays([1]);
  await pin(p, 1, "kept");
  for (const rows of [[], [{ id: 1, pay: 2 }], [], []]) await p.sync(rows);
  await pruneLater(project, p);
  expect(await left(p)).toBe("A1 D2 D4");
  expect(await p.changes(1, 5)).toMatchObject([{ kind: "DELETE", before: { pay: 1 } }]);
  await pin(p, 1, null);
  await pruneLater(project, p);
  expect(await left(p)).toBe("");
  await expectIntact(project, p);
});

test("a held change keeps its before until it is delivered, and old delivered entries go", async () => {
  const p = await withPays([1, 2, 3, 4], { to: "json", gate: HOLD_PAY });
  const held = await p.sync();
  await pruneLater(project, p);
  expect(await left(p)).toBe("A1 U4");
  expect(await p.plan(held)).toMatchObject([{ before: { pay: 1 }, after: { pay: 4 } }]);
  await p.approve(held);
  await p.sync();
  expect(await left(p)).toBe("A1 U4");
  await pruneLater(project, p);
  expect([await left(p), await p.plan(held), await p.destination()]).toEqual(["U4", [], [{ id: 1, pay: 4 }]]);
  await expectIntact(project, p);
});

test("a rejected restore's plan goes when it is old", async () => {
  const p = await withPays([1], { to: "json" });
  await pin(p, 1, "kept");
  await p.sync([{ id: 1, pay: 2 }]);
  const { id: run } = await restore(project.store, p.config, { snapshot: 1, by: "test" });
  await pruneLater(project, p);
  expect(await p.plan({ run })).toMatchObject([{ after: { pay: 1 } }]);
  await p.reject({ run });
  await pruneLater(project, p);
  expect(await p.plan({ run })).toEqual([]);
  await expectIntact(project, p);
});

test("the planned snapshot stays although it is purged", async () => {
  const p = await withPays([1], { to: "json" });
  await p.configure({ destination: undefined });
  for (const pay of [2, 3, 4]) await p.sync([{ id: 1, pay }]);
  await pruneLater(project, p);
  expect(await left(p)).toBe("A1 U3 U4");
  await p.configure();
  expect(await p.plan(await p.sync())).toMatchObject([{ kind: "UPDATE", before: { pay: 1 }, after: { pay: 4 } }]);
});

test.each([undefined, "json"])("a diff document that waits keeps its rows (destination: %s)", async (to) => {
  const file = `diffs-${to}.json`;
  const diff = { destination: { type: "Json", name: "diffs" } };
  const p = await createPipeline(project, { to, staging, diff, sources: [fileSource("diffs", file)] });
  mkdirSync(join(project.directory, file));
  const reports = [];
  for (const pay of [1, 2, 3, 4]) reports.push(await p.sync([{ id: 1, pay }]));
  await pruneLater(project, p);
  expect((await p.documents(reports[1]))[0].updates).toEqual([{ old: { id: 1, pay: 1 }, new: { id: 1, pay: 2 } }]);
  rmdirSync(join(project.directory, file));
  expect(await retryDocuments(project.store, p.config)).toBe(true);
  await pruneLater(project, p);
  expect(await left(p)).toBe("U3 U4");
  await expectIntact(project, p);
});

/** The ids that should still have their values, by the plain rule. */
function survivors(versions, horizon, retained) {
  const stays = (version) => {
    if (version.kind === "D") {
      const earlier = versions.filter(({ row, id }) => row === version.row && id < version.id);
      return version.snapshot > horizon || earlier.some(stays);
    }
    const next = versions.find(({ previousId }) => previousId === version.id);
    return !next || next.snapshot > horizon || retained.some((n) => n >= version.snapshot && n <= next.snapshot);
  };
  return versions.filter(stays).map(({ id }) => id);
}

test("pruning step by step removes exactly what no retained snapshot or comparison shows", async () => {
  const pays = fc.array(fc.constantFrom(null, 1, 2), { minLength: 6, maxLength: 6 });
  const history = fc.array(fc.record({ pays, pinned: fc.boolean() }), { minLength: 7, maxLength: 7 });
  const property = fc.asyncProperty(history, async (steps) => {
    const p = await createPipeline(project, { staging, key: "id", columns: { pay: "integer" } });
    for (const [at, { pays, pinned }] of steps.entries()) {
      await p.sync([0, ...pays].flatMap((pay, id) => (pay === null ? [] : { id, pay })));
      if (pinned) await pin(p, at + 1, "kept");
    }
    const versions = (await versionsOf(p)).map((version) => ({ ...version, row: version.key }));
    for (const horizon of [3, 5, 7]) {
      const pinned = (await retainedSnapshots(project.store.sql, await p.id())).find(
        ({ number }) => number < horizon - 2,
      );
      if (pinned) await pin(p, pinned.number, null);
      await applyRetention(project.store, await p.id());
      const retained = (await retainedSnapshots(project.store.sql, await p.id())).map(({ number }) => number);
      const shown = () => Promise.all(retained.flatMap((n) => [p.changes(n), p.changes(n, 7), p.stats(n, 7)]));
      const before = await shown();
      await pruneThrough(p, horizon);
      expect(await shown()).toEqual(before);
      const ids = (await versionsOf(p)).flatMap(({ key, id }) => (key === null ? [] : id));
      expect(ids).toEqual(survivors(versions, horizon, retained));
    }
    await expectIntact(project, p);
  });
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.PROPERTY_RUNS ?? 3), endOnFailure: true });
});
