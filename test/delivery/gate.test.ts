import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { decisionsById, outcomesOf } from "../../src/delivery/index.js";
import { dryRun, readRun } from "../../src/runs/index.js";
import { anyDestination, collect, createPipeline, numbered, stats } from "../support/pipeline.js";
import { createProject } from "../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

const gated = (settings = {}) => createPipeline(project, { to: anyDestination, ...settings });
const statusOf = async (report) => (await readRun(project.store.sql, report.run)).status;
const staff = (...pay) => pay.map((salary, at) => ({ id: at + 1, salary, title: "clerk" }));
const payRule = { rules: [{ name: "pay", action: "hold", columns: ["salary"], changedByMoreThan: "20%" }] };

describe("limits and guards", () => {
  test("an empty source is held every time, and the rows stay", async () => {
    const p = await gated();
    await p.sync(numbered(12));
    const [first, second] = [await p.sync([]), await p.sync([])];
    for (const run of [first, second]) expect(run).toMatchObject({ status: "HELD", held: 12, stats: stats(0, 0, 12) });
    expect(second.reasons).toEqual([
      "The source is empty, and the destination has 12 rows",
      "12 of 12 rows would be deleted (limit 10%)",
    ]);
    expect(await readRun(project.store.sql, first.run)).toMatchObject({
      status: "SUPERSEDED",
      supersededBy: second.run,
    });
    expect((await p.events(["GateDecided"])).map(({ data }) => [data.verdict, data.newHold])).toEqual([
      ["APPROVED", undefined],
      ["HELD", true],
      ["HELD", false],
    ]);
    expect(await p.destination()).toHaveLength(12);
    expect(await p.documents(second)).toEqual([]);
    expect(await p.sync(numbered(12))).toMatchObject({ status: "SUCCEEDED", held: 0, stats: stats(0, 0, 0) });
  });

  test("a mass delete isn't released by running again, retention, small later runs or a new policy", async () => {
    const p = await gated({ staging: { retention: 1 } });
    await p.sync(numbered(1_000));
    const held = await p.sync(numbered(588));
    expect(held.reasons).toEqual(["412 of 1,000 rows would be deleted (limit 10%)"]);
    const { heldSince } = await p.holds();
    expect((await p.sync()).held).toBe(412);
    for (const count of [587, 586]) expect((await p.sync(numbered(count))).held).toBe(1_000 - count);
    await p.configure({ gate: { mode: "off" } });
    const last = await p.sync();
    expect(last).toMatchObject({ status: "HELD", held: 414 });
    expect((await p.holds()).heldSince).toEqual(heldSince);
    expect(await p.destination()).toHaveLength(1_000);
    expect((await p.plan(last))[0]).toMatchObject({ risk: "HIGH", before: { id: 589 } });
    expect(await p.approve(held)).toMatchObject({ run: last.run, status: "HELD", held: 2 });
    expect(await p.destination()).toHaveLength(588);
  });

  test.each([
    [{}, 50, 9, "SUCCEEDED"],
    [{}, 100, 10, "SUCCEEDED"],
    [{}, 99, 10, "HELD"],
    [{ maxDeletes: 0 }, 50, 1, "HELD"],
    [{ maxDeletes: "2.5%" }, 40, 1, "SUCCEEDED"],
    [{ maxDeletes: "2.5%" }, 39, 1, "HELD"],
    [{ mode: "off" }, 20, 20, "SUCCEEDED"],
  ])("under %j, deleting from %i rows %i is %s", async (gate, rows, deletes, status) => {
    const p = await gated({ gate });
    await p.sync(numbered(rows));
    expect((await p.sync(numbered(rows - deletes))).status).toBe(status);
  });

  test("updating most rows is held from 100 updates on", async () => {
    const p = await gated();
    const edited = (count, word) => numbered(150, (id) => ({ word: id <= count ? word : "a" }));
    await p.sync(edited(0));
    expect((await p.sync(edited(99, "b"))).status).toBe("SUCCEEDED");
    expect((await p.sync(edited(100, "c"))).reasons).toEqual(["100 of 150 rows would be updated (limit 50%)"]);
  });

  test("a dropped column holds a run without row changes, until a person decides", async () => {
    const p = await gated();
    await p.sync([{ id: 1, a: "x", b: "y" }]);
    const first = await p.sync([{ id: 1, a: "x" }]);
    await p.configure({ gate: { mode: "off" } });
    const second = await p.sync();
    for (const run of [first, second]) {
      expect(run).toMatchObject({ status: "HELD", held: 0, reasons: ['The column "b" is gone from the source'] });
    }
    expect((await p.holds()).heldRun.id).toBe(second.run);
    expect((await p.approve(first)).status).toBe("SUCCEEDED");
    await p.configure();
    expect((await p.sync([{ id: 1, a: "z" }])).status).toBe("SUCCEEDED");
    expect(await p.destination()).toEqual([{ id: 1, a: "z", b: "y" }]);
  });

  test("a retyped column and a column that lost all its values are held", async () => {
    const p = await gated({ columns: { zip: "integer" } });
    await p.sync(numbered(10, () => ({ zip: 1, mail: "m" })));
    const emptied = await p.sync(numbered(10, () => ({ zip: 1, mail: null })));
    expect(emptied.reasons).toEqual([
      'The column "mail" had values in 10 rows and now has none (to allow that, name the column in gate.exemptColumns)',
    ]);
    expect(await p.reject(emptied)).toMatchObject({ status: "REJECTED", withheld: 10 });
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", withheld: 10 });
    await p.configure({ columns: { zip: "decimal" } });
    expect((await p.sync()).reasons).toEqual(['The column "zip" changed type from integer to decimal']);
  });

  test("a short read that was held doesn't lower the bar for an emptied column", async () => {
    const p = await gated();
    await p.sync(numbered(20, () => ({ mail: "m" })));
    await p.sync(numbered(3, () => ({ mail: "m" })));
    expect((await p.sync(numbered(20, () => ({ mail: null })))).reasons).toContain(
      'The column "mail" had values in 20 rows and now has none (to allow that, name the column in gate.exemptColumns)',
    );
  });
});

describe("rules", () => {
  test("a rule holds single changes, the others go ahead, and each has a risk and a reason", async () => {
    const p = await gated({ gate: payRule });
    await p.sync(staff(100, 100, 100, 100));
    const run = await p.sync(staff(120, 121, null));
    expect((await p.plan(run)).map(({ key, state, risk, reasons }) => [key.id, state, risk, ...reasons])).toEqual([
      [1, "DELIVERED", "LOW"],
      [2, "HELD", "HIGH", 'Rule "pay" holds it: salary changed by more than 20%'],
      [3, "HELD", "HIGH", 'Rule "pay" holds it: salary changed by more than 20%'],
      [4, "DELIVERED", "MEDIUM", "The row would be deleted"],
    ]);
    expect(await p.destination()).toEqual(staff(120, 100, 100));
    await p.approve(run, { only: { column: "salary", keys: ["3"] } });
    expect((await p.documents(run)).map((document) => document.stats)).toEqual([stats(0, 1, 1), stats(0, 1, 0)]);
  });

  test("a manual gate holds whatever no rule approves", async () => {
    const rules = [{ name: "titles", action: "approve", kinds: ["UPDATE"], onlyColumns: ["title"] }];
    const p = await gated({ gate: { mode: "manual", rules } });
    const first = await p.sync(staff(1, 1));
    expect(await p.destination()).toBeUndefined();
    await p.approve(first);
    const run = await p.sync(staff(1, 2).map((row) => ({ ...row, title: "boss" })));
    expect(run).toMatchObject({ status: "HELD", held: 1 });
    expect((await p.destination()).map(({ title }) => title)).toEqual(["boss", "clerk"]);
  });

  test("a new value doesn't release a hold, and an old run's approval doesn't cover it", async () => {
    const p = await gated({ gate: payRule });
    await p.sync(staff(100));
    const first = await p.sync(staff(200));
    const second = await p.sync(staff(101));
    expect((await p.plan(second))[0]).toMatchObject({ state: "HELD", before: { salary: 100 }, after: { salary: 101 } });
    await expect(p.approve(first)).rejects.toMatchObject({ code: "NOTHING_TO_DECIDE" });
    expect(await p.destination()).toEqual(staff(100));
  });
});

describe("decisions", () => {
  test("a rejected change is withheld until its row changes, and can still be approved", async () => {
    const p = await gated({ gate: payRule });
    await p.sync(staff(100, 100, 100));
    await p.reject(await p.sync(staff(200, 200, 100)), { comment: "Not agreed" });
    expect(await p.sync(staff(200, 200, 101))).toMatchObject({
      status: "SUCCEEDED",
      withheld: 2,
      stats: stats(0, 1, 0),
    });
    const changed = await p.sync(staff(105, 200, 101));
    expect(changed).toMatchObject({ status: "HELD", held: 1, withheld: 1 });
    expect(await p.approve(changed)).toMatchObject({ status: "SUCCEEDED", withheld: 1 });
    await expect(p.approve(changed)).rejects.toMatchObject({ code: "NOTHING_TO_DECIDE" });
    await p.approve(changed, { only: { keys: ["2"] } });
    expect(await p.destination()).toEqual(staff(105, 200, 101));
    expect((await p.events(["GateDecided"])).find(({ data }) => data.verdict === "REJECTED")).toMatchObject({
      note: "Not agreed",
      data: { decidedBy: "reviewer", stats: stats(0, 2, 0) },
    });
  });

  test("a decision that covers nothing changes nothing", async () => {
    const p = await gated({ gate: payRule });
    await p.sync(staff(100));
    const run = await p.sync(staff(200));
    const events = await p.events();
    for (const only of [
      { keys: [] },
      { keys: ["9"] },
      { kinds: ["DELETE"] },
      { rules: ["other"] },
      { column: "title" },
    ]) {
      await expect(p.approve(run, { only })).rejects.toMatchObject({ code: "NOTHING_TO_DECIDE" });
    }
    expect(await p.events()).toEqual(events);
  });

  test("two people approving at once deliver once, also beside a sync", async () => {
    const p = await gated({ gate: payRule });
    await p.sync(staff(100));
    const run = await p.sync(staff(200));
    const [, ...approvals] = await Promise.allSettled([p.sync(), p.approve(run), p.approve(run)]);
    expect(approvals.map(({ reason }) => reason?.code).sort()).toEqual(["NOTHING_TO_DECIDE", undefined]);
    expect((await p.events(["Delivered"])).filter(({ data }) => data.stats.updates > 0)).toHaveLength(1);
    expect(await p.destination()).toEqual(staff(200));
    expect(["SUCCEEDED", "SUPERSEDED"]).toContain(await statusOf(run));
  });

  test("an approval is refused once the configuration names another destination", async () => {
    const elsewhere = { name: "elsewhere", type: "Json", connection: { path: "elsewhere.json" } };
    const p = await gated({ gate: { mode: "manual" }, to: "json", sources: [elsewhere] });
    const run = await p.sync(staff(100));
    await p.configure({ destination: "elsewhere" });
    await expect(p.approve(run)).rejects.toMatchObject({ code: "DESTINATION_CHANGED" });
    expect((await p.holds()).held).toBe(1);
  });

  test("an auditor sees who approved a change, after superseding runs, a partial approval and a purge", async () => {
    const p = await gated({ gate: payRule, staging: { retention: 1 } });
    await p.sync(staff(100, 100, 100, 100));
    const held = await p.sync(staff(200, 200, 200, 200));
    await p.sync();
    const newest = await p.sync(staff(200, 200, 300, 200));
    await p.approve(held, { by: "ana", only: { keys: ["1"] } });
    await p.reject(newest, { by: "bo", only: { keys: ["4"] } });
    await p.sync();
    await expect(p.snapshot(2)).rejects.toMatchObject({ code: "SNAPSHOT_PURGED" });
    const events = await p.rowEvents({ kinds: ["UPDATE"] });
    const outcomes = await outcomesOf(
      await p.history(),
      events.map(({ id }) => id),
    );
    const decisions = await decisionsById(
      project.store.sql,
      outcomes.map(({ decisionId }) => decisionId),
    );
    const told = events.map(({ id, snapshot, change }) => {
      const outcome = outcomes.find((each) => each.id === id);
      const decision = decisions.find(({ subject }) => subject === outcome?.decisionId);
      return [snapshot, change.key, outcome?.state, decision?.data.decidedBy, outcome?.deliveredAt instanceof Date];
    });
    expect(told).toEqual([
      [2, "1", "DELIVERED", "ana", true],
      [2, "2", "HELD", null, false],
      [2, "3", undefined, undefined, false],
      [2, "4", "WITHHELD", "bo", false],
      [4, "3", "HELD", null, false],
    ]);
  });
});

describe("a dry run", () => {
  const contents = async () => {
    const tables = await project.store.sql`select tablename from pg_tables where schemaname = 'rowtrail' order by 1`;
    const dump = ({ tablename }) =>
      project.store.sql.unsafe(`select md5(string_agg(t::text, '' order by t::text)) from rowtrail.${tablename} t`);
    // Taking the lease moves its token.
    return Promise.all(tables.filter(({ tablename }) => tablename !== "leases").map(dump));
  };
  const rehearse = (p) =>
    dryRun(project.store, p.config, {}, async (result) => ({
      ...result,
      updates: await collect(result.documentList("updates")),
    }));

  test("shows the verdict and the whole plan, and leaves nothing behind", async () => {
    const p = await gated({ gate: payRule });
    await p.sync(staff(100, 100));
    await p.sync(staff(200, 200));
    p.setSource(staff(200, 300, 1));
    const before = await contents();
    const result = await rehearse(p);
    expect(result).toMatchObject({ rows: 3, held: 2, stats: stats(1, 2, 0), gate: { verdict: "HELD" } });
    expect(result.updates.map((update) => [update.old.salary, update.new.salary])).toEqual([
      [100, 200],
      [100, 300],
    ]);
    expect(await contents()).toEqual(before);
    expect(await p.destination()).toEqual(staff(100, 100));
  });

  test("of a new pipeline creates neither it nor its table", async () => {
    const p = await gated();
    p.setSource(staff(1));
    const before = await contents();
    expect(await rehearse(p)).toMatchObject({ stats: stats(1, 0, 0), gate: { verdict: "APPROVED" } });
    expect(await contents()).toEqual(before);
    expect(await p.destination()).toBeUndefined();
  });
});
