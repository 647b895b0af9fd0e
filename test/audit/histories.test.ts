import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { restore, verify } from "../../src/audit/index.js";
import { changeRetention, pinSnapshot } from "../../src/history/index.js";
import { cancelRun, dryRun, queueRun } from "../../src/runs/index.js";
import { createPipeline, numbered } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { erase, expectIntact, HOLD_PAY, pruneLater, stageOnly, whileRefusing, withOpenIntent } from "./support.js";

const paid = (...pays) => numbered(pays.length, (id) => ({ pay: pays[id - 1] }));

describe("verify raises no false alarm", () => {
  let project;
  beforeAll(async () => {
    project = await createProject();
  });
  afterAll(async () => {
    await expectIntact(project).finally(project.close);
  });

  /** Gives a step's result, once the store verifies after it. */
  const checker = (p) => async (step) => {
    const result = await step;
    await expectIntact(project, p);
    return result;
  };

  test("after failed, cancelled and dry runs, leftover staging, new columns and a new name", async () => {
    const { store } = project;
    const p = await createPipeline(project, { key: "id" });
    const then = checker(p);
    expect((await then(p.sync([{ id: 1 }, { id: 1 }]))).status).toBe("FAILED");
    await then(p.sync([{ id: 1, text: "nul \0, half \ud800, line\nbreak" }]));
    const pipelineId = await p.id();
    const queued = await then(
      store.sql.begin((tx) => queueRun(tx, pipelineId, { triggeredBy: "a", reconcile: false })),
    );
    await then(cancelRun(store.sql, queued, "b"));
    p.setSource(paid(1, 2));
    await then(dryRun(store, p.config, {}, () => expectIntact(project, p)));
    await then(stageOnly(project, p));
    const heads = [`${p.name}=${(await expectIntact(project, p)).head}`];
    await p.configure({ name: "renamed", renamedFrom: p.name, hashing: { trim: false } });
    await then(p.sync());
    await then(p.sync([]));
    expect((await verify(store, { heads })).ok).toBe(true);
    expect(await expectIntact(project, p)).toMatchObject({ pipeline: "renamed", runs: 5, snapshots: 3 });
  });

  test("after superseded and partly decided plans, column holds and restores", async () => {
    const p = await createPipeline(project, { to: "json", gate: HOLD_PAY, staging: { retention: 3, historyDays: 1 } });
    const then = checker(p);
    await then(p.sync(paid(1, 1, 1, 1)));
    await then(pinSnapshot(project.store.sql, await p.id(), { number: 1, label: "first", by: "a" }));
    const first = await then(p.sync(paid(2, 2, 2, 2)));
    const second = await then(p.sync(paid(2, 2, 3, 1, 5)));
    await then(p.approve(first, { only: { keys: ["1"] } }));
    await then(p.reject(second, { only: { keys: ["2"] }, comment: "No" }));
    await then(p.approve(second, { only: { keys: ["2"] } }));
    await then(p.reject(second));
    await then(p.approve(await then(p.sync(numbered(5)))));
    await then(p.sync(paid(7, 7, 7)));
    for (const decide of [p.reject, p.approve]) {
      const { id: run } = await then(restore(project.store, p.config, { snapshot: 1, by: "a" }));
      await then(decide({ run }, { only: { keys: ["1"] } }));
      await then(decide({ run }));
    }
    await then(changeRetention(project.store.sql, await p.id(), { snapshots: 1, by: "a" }));
    await then(p.sync());
    await then(pruneLater(project, p));
    await then(erase(project, p, 2));
    expect((await then(p.sync())).status).toBe("HELD");
  });

  test("after a withheld update became an insert, because the destination lost the row", async () => {
    const p = await createPipeline(project, { to: "json", gate: HOLD_PAY });
    await p.sync(paid(1, 1));
    await p.reject(await p.sync(paid(1, 2)));
    project.write(`${p.name}_out.json`, JSON.stringify(paid(1)));
    const report = await checker(p)(p.sync(undefined, { reconcile: true }));
    expect(await p.plan(report)).toMatchObject([{ kind: "ADD", state: "WITHHELD" }]);
  });

  test("after a column came back while changes were still held for its absence", async () => {
    const p = await createPipeline(project, { to: "json" });
    const then = checker(p);
    await p.sync(paid(1));
    const gone = await then(p.sync(numbered(2)));
    const back = await then(p.sync([...paid(1), { id: 2 }]));
    expect(await p.holds()).toMatchObject({ heldRun: { id: back.run, columnHolds: [] }, held: 1 });
    expect((await p.events(["GateDecided"])).at(-1).data.reasons).toEqual((await p.plan(gone))[0].reasons);
    await then(erase(project, p, 2));
  });

  test("after more reasons than a decision lists", async () => {
    const p = await createPipeline(project, { to: "json" });
    await p.sync([{ id: 1, ...Object.fromEntries(numbered(25).map(({ id }) => [`c${id}`, id])) }]);
    const held = await checker(p)(p.sync(numbered(2)));
    expect((await p.holds()).heldRun.columnHolds).toHaveLength(25);
    await checker(p)(p.reject(held));
  });

  test.each(["nul\0", "half\ud800"])("after a hold whose reason names the column %j", async (column) => {
    const p = await createPipeline(project, { to: "json", gate: { mode: "manual" } });
    await p.approve(await p.sync([{ id: 1, [column]: 1 }]));
    const held = await checker(p)(p.sync([{ id: 1, [column]: 9 }]));
    expect(held).toMatchObject({ status: "HELD", held: 1 });
    expect(await checker(p)(p.approve(held, { only: { column } }))).toMatchObject({ status: "SUCCEEDED" });
  });

  test.skipIf(!hasPostgres)("after deliveries that were rolled back, or left open", async () => {
    const p = await createPipeline(project, { to: "table", gate: HOLD_PAY });
    const then = checker(p);
    await p.sync(paid(1, 1));
    const held = await then(whileRefusing(project, p, () => p.sync(paid(2, 1, 1))));
    expect((await then(whileRefusing(project, p, () => p.approve(held)))).status).toBe("FAILED");
    expect((await then(withOpenIntent(project, () => p.sync()))).status).toBe("FAILED");
    expect((await then(p.sync())).status).toBe("SUCCEEDED");
    const { id: run } = await restore(project.store, p.config, { snapshot: 1, by: "a" });
    expect((await then(whileRefusing(project, p, () => p.approve({ run })))).status).toBe("HELD");
    expect((await then(p.approve({ run }))).status).toBe("SUCCEEDED");
  });

  test("for more versions than a block, more chunks than a page, and rows wider than a batch", async () => {
    const many = await createPipeline(project, { to: "json" });
    await many.sync(numbered(8_300));
    expect((await expectIntact(project, many)).versions).toBe(8_300);
    const wide = await createPipeline(project, { staging: { chunkSize: 1 } });
    await wide.sync(numbered(205, (id) => ({ text: "x".repeat(id < 4 ? 2_500_000 : 1) })));
    expect((await expectIntact(project, wide)).versions).toBe(205);
  });
});

test.each(hasPostgres ? [false, true] : [true])("verify passes beside other work (embedded: %s)", async (embedded) => {
  const project = await createProject({ embedded });
  const staging = { retention: 1, historyDays: 1 };
  const p = await createPipeline(project, { to: "json", gate: HOLD_PAY, ignoreColumns: ["seen"], staging });
  let working = true;
  async function work() {
    for (let round = 1; round <= 5; round++) {
      const report = await p.sync(numbered(8, (id) => ({ pay: id % 2 === 0 ? round : 0, seen: round })));
      if (report.status === "HELD") await p.approve(report, { comment: `Row ${round} is fine` });
      await Promise.all([erase(project, p, round), pruneLater(project, p)]);
    }
  }
  const heads = new Set();
  async function watch() {
    while (working) {
      const { problems, pipelines } = await verify(project.store, { heads: [...heads] });
      expect(problems).toEqual([]);
      if (pipelines[0]?.head) heads.add(pipelines[0].head);
    }
  }
  try {
    await Promise.all([work().finally(() => (working = false)), watch()]);
    expect(heads.size).toBeGreaterThan(1);
    expect(await expectIntact(project)).toMatchObject({ snapshots: 5, erasures: 5 });
  } finally {
    await project.close();
  }
});
