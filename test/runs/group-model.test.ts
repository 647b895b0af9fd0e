// PROPERTY_RUNS=200 PROPERTY_SEED=7 npm test -- test/runs/group-model
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { eraseRow, rebuildStore, verify } from "../../src/audit/index.js";
import { memberConfig } from "../../src/config/index.js";
import { changeRetention, membersOf } from "../../src/history/index.js";
import { applyRetention, listRuns, readHolds, tableRuns } from "../../src/runs/index.js";
import { createGroup } from "../support/group.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { createModel, edited, filtered, MAX_DELETES, parentsOf, TABLES, tableOf } from "./group-model.js";

const SCHEMA = `
  create table team (id int primary key, name text not null);
  create table person (id int primary key, email text unique, team int not null references team, boss int references person);
  create table task (id int primary key, person int not null references person);`;
const NOTE = "create table note (id int primary key, task int not null references task)";
const LASTING = TABLES.filter((table) => table !== "note");
const KINDS = ["ADD", "UPDATE", "DELETE"];

const START = {
  put: [1, 2, 3].flatMap((id) => [
    [`team ${id}`, { id, name: "x" }],
    [`person ${id}`, { id, email: ["a", "A", "b"][id - 1], team: id, boss: id - 1 || null }],
    [`task ${id}`, { id, person: id }],
  ]),
  drop: [],
};

const id = fc.integer({ min: 1, max: 4 });
const table = fc.constantFrom(...TABLES);
const name = fc.tuple(table, id).map((parts) => parts.join(" "));
const maybe = (arbitrary, freq = 2) => fc.option(arbitrary, { nil: undefined, freq });
const rowOf = (table, fields) =>
  fc.record({ id, ...fields }, { noNullPrototype: true }).map((row) => [`${table} ${row.id}`, row]);
const person = rowOf("person", { email: fc.constantFrom("a", "A", "b", "c", null), team: id, boss: fc.option(id) });
const row = fc.oneof(
  rowOf("team", { name: fc.constantFrom("x", "y") }),
  person,
  person,
  rowOf("task", { person: id }),
  rowOf("note", { task: id }),
);
/** Rows that each need the one before. */
const family = id.map((id) => [
  [`team ${id}`, { id, name: "y" }],
  [`person ${id}`, { id, email: "b", team: id, boss: id }],
  [`task ${id}`, { id, person: id }],
  [`note ${id}`, { id, task: id }],
]);
const edits = {
  put: fc.oneof(fc.array(row, { minLength: 1, maxLength: 4 }), family),
  drop: fc.array(name, { maxLength: 1 }),
};
/** The table whose trigger refuses writes, if there is one. */
const refuses = fc.oneof(
  { weight: 5, arbitrary: fc.constant(undefined) },
  { weight: 1, arbitrary: fc.constantFrom(...LASTING) },
);
const decision = {
  approve: fc.constantFrom(true, true, false),
  table: maybe(table),
  only: maybe(
    fc.oneof(
      fc.record({ keys: fc.uniqueArray(id.map(String), { minLength: 1, maxLength: 3 }) }),
      fc.record({ kinds: fc.subarray(KINDS, { minLength: 1 }) }),
      fc.record({ state: fc.constantFrom("HELD", "WITHHELD") }),
    ),
  ),
  withNeeded: fc.boolean(),
};
const stepOf = (weight, type, fields = {}) => ({
  weight,
  arbitrary: fc.record({ type: fc.constant(type), ...fields }),
});
const step = fc.oneof(
  stepOf(10, "sync", { ...edits, refuses, flipsNote: fc.constantFrom(false, false, false, true) }),
  stepOf(14, "decide", { ...decision, back: fc.constantFrom(0, 0, 1, 2), refuses }),
  stepOf(2, "edit", edits),
  stepOf(2, "restore", {
    back: fc.nat(3),
    decisions: fc.array(fc.record(decision), { maxLength: 3 }),
    approve: fc.boolean(),
  }),
  stepOf(2, "erase", { name }),
  stepOf(1, "retention", { snapshots: fc.integer({ min: 1, max: 2 }) }),
  stepOf(1, "rebuild"),
);
const setting = fc.record({
  /** People made the destination's tables, so its constraints refuse what ours would make way for. */
  theirs: fc.boolean(),
  hasNote: fc.boolean(),
  rules: fc.subarray(
    TABLES.flatMap((table) => KINDS.map((kind) => `${table} ${kind}`)),
    { minLength: 2, maxLength: 6 },
  ),
});

let project;

async function tablesIn(run) {
  const found = (await run("select tablename from pg_tables where schemaname = 'public'")).flat();
  return TABLES.filter((table) => found.includes(table));
}

async function read(run) {
  const selects = (await tablesIn(run)).map((table) => `select '${table} ' || id, to_json(t) from ${table} t`);
  return new Map(selects.length > 0 ? await run(selects.join(" union all ")) : []);
}

async function overwrite(run, tables, rows) {
  const json = (table) => JSON.stringify([...filtered(rows, (name) => tableOf(name) === table).values()]);
  const inserts = tables.map(
    (table) => `insert into ${table} select * from json_populate_recordset(null::${table}, '${json(table)}')`,
  );
  await run([...tables.toReversed().map((table) => `delete from ${table}`), ...inserts].join(";"));
}

async function constraintsIn(run, tables) {
  const all = await run(`select conrelid::regclass::text, replace(pg_get_constraintdef(oid), ' DEFERRABLE', '')
    from pg_constraint where connamespace = 'public'::regnamespace order by 1, 2`);
  return all.filter(([table]) => tables.includes(table));
}

async function createWorld({ theirs, hasNote, rules }) {
  const rulesOf = (table) =>
    KINDS.filter((kind) => rules.includes(`${table} ${kind}`)).map((kind) => ({
      name: kind,
      action: "hold",
      kinds: [kind],
    }));
  const g = await createGroup(project, SCHEMA + (hasNote ? NOTE : ""), {
    gate: { maxDeletes: MAX_DELETES, exemptColumns: ["email", "boss"], exemptChecks: ["adoption"] },
    tables: ["*", ...TABLES.map((table) => ({ table: `${table}*`, gate: { rules: rulesOf(table) } }))],
  });
  await g.destination(`${theirs ? SCHEMA : ""}
    create function refuse() returns trigger language plpgsql as $$ begin raise exception 'closed for writing'; end $$`);
  const linked = theirs ? LASTING : TABLES;
  return {
    g,
    model: createModel({ linked, rules }),
    linked,
    hasNote,
    source: new Map(),
    reports: [],
    retained: 10,
    oldest: 1,
  };
}

async function refusing({ g }, table, work) {
  if (!table) return work();
  await g.destination(
    `create trigger closed before insert or update or delete on ${table} for each row execute function refuse()`,
  );
  return work().finally(() => g.destination(`drop trigger closed on ${table}`));
}

/** A trigger has nothing to stop if someone has already made the change by hand. */
const refuser = (world, table) => (world.delivered && !world.edited ? table : undefined);

function expectEnding({ model }, report, error) {
  expect(report).toMatchObject({
    error: error ? expect.stringMatching(error) : null,
    status: error ? "FAILED" : model.holds() ? "HELD" : "SUCCEEDED",
    held: model.count("HELD"),
    withheld: model.count("WITHHELD"),
  });
  const unmet = report.tables
    .flatMap(({ warnings }) => warnings)
    .filter((text) => /goes without/.test(text) && !/\bnote\b/.test(text));
  expect(unmet).toEqual([]);
  if (report.status !== "SUCCEEDED") return;
  expect(model.lacking().filter(({ name }) => model.open.get(name)?.state !== "WITHHELD")).toEqual([]);
}

/** Decides through a run, or through its part for a table. A key needs a table. */
function prepare({ g, model }, report, { approve, table: wanted, only, withNeeded }) {
  const table = [wanted, ...(only?.keys ? ["person"] : [])].find(
    (each) => model.members().includes(each) && g.of(report, each),
  );
  const act = () => (approve ? g.approve : g.reject)(table ? g.of(report, table) : report, { only, withNeeded });
  return { chosen: { approve, table, only, withNeeded }, act: () => act().catch((error) => error) };
}

const outcomeOf = (result) => (result instanceof Error ? (result.code ?? result) : undefined);

const STEPS = {
  async sync(world, { put = [], drop = [], flipsNote, refuses: wanted }) {
    const { g, model } = world;
    if (flipsNote) await g.source(world.hasNote ? "drop table note" : NOTE);
    if (flipsNote) world.hasNote = !world.hasNote;
    const tables = world.hasNote ? TABLES : LASTING;
    world.source = filtered(edited(world.source, { put, drop }, model.erased), (name) =>
      tables.includes(tableOf(name)),
    );
    await overwrite(g.source, tables, world.source);
    world.edited = false;
    const refuses = refuser(world, wanted);
    const report = await refusing(world, refuses, g.sync);
    world.oldest = Math.max(world.oldest, world.reports.push(report) - world.retained + 1);
    model.sync(world.source, tables);
    expectEnding(world, report, !model.deliver(model.open, refuses) && /closed for writing/);
  },

  async decide(world, { back, refuses: wanted, ...decision }) {
    const { model, reports } = world;
    const run = Math.max(1, reports.length - back);
    const refuses = refuser(world, wanted);
    const { chosen, act } = prepare(world, reports[run - 1], decision);
    const result = await refusing(world, refuses, act);
    const refusal = model.decideSync(run, chosen);
    expect(outcomeOf(result), result.message).toBe(refusal);
    if (!refusal && decision.approve) expectEnding(world, result, model.deliverApproved(refuses));
  },

  async edit(world, edits) {
    const { g, model } = world;
    if (!world.delivered) return;
    const tables = await tablesIn(g.destination);
    const rows = edited(model.destination, { ...edits, drop: [...edits.drop] }, model.erased);
    // Nobody else writes a table before the group has.
    model.destination = filtered(edited(model.visible(rows), { put: [], drop: [] }, model.erased), (name) =>
      tables.includes(tableOf(name)),
    );
    await overwrite(g.destination, tables, model.destination);
    world.edited = true;
  },

  async restore(world, { back, decisions, approve }) {
    const { g, model } = world;
    const snapshot = Math.max(world.oldest, model.runs.length - back);
    const open = model.restorePlan(snapshot);
    const held = () => [...open.values()].filter(({ state }) => state === "HELD").length;
    const report = await g.restore(snapshot);
    expect(report).toMatchObject({ status: open.size > 0 ? "HELD" : "SUCCEEDED", held: held() });
    for (const decision of [...decisions, { approve }, { approve: false }]) {
      if (held() === 0) break;
      const { chosen, act } = prepare({ g, model: { members: () => model.present } }, report, decision);
      const result = await act();
      const refusal = model.decide(open, () => true, chosen);
      expect(outcomeOf(result), result.message).toBe(refusal);
      if (refusal) continue;
      model.deliver(open);
      const status = held() > 0 ? "HELD" : decision.approve ? "SUCCEEDED" : "REJECTED";
      expect(result).toMatchObject({ error: null, status, held: held() });
      await expectWorld(world, held());
    }
  },

  async erase({ g, model, source }, { name }) {
    const [table, key] = name.split(" ");
    const rows = [source, model.destination, ...model.runs.map(({ rows }) => rows)].flatMap((each) => [
      ...model.visible(each),
    ]);
    // A row's children are erased before it.
    const isParent = rows.some(([other, row]) => other !== name && parentsOf(other, row).includes(name));
    if (isParent || !model.present.includes(table) || !model.visible(model.runs.at(-1).rows).has(name)) return;
    const pipeline = await g.pipeline(table);
    const config = memberConfig(g.config, pipeline.sourceTable);
    await eraseRow(project.store, pipeline, { key, reason: "Asked for", config, by: "test" });
    model.erase(name);
  },

  async retention(world, { snapshots }) {
    for (const { id } of await membersOf(project.store.sql, (await world.g.pipeline()).id)) {
      await changeRetention(project.store.sql, id, { snapshots, by: "test" });
      await applyRetention(project.store, id);
    }
    world.retained = snapshots;
    world.oldest = Math.max(world.oldest, world.reports.length - snapshots + 1);
  },

  rebuild: () => rebuildStore(project.store),
};

async function expectWorld(world, heldInRestore = 0) {
  const { g, model, linked } = world;
  const { sql } = project.store;
  const destination = await read(g.destination);
  expect(destination).toEqual(model.destination);
  world.delivered ||= destination.size > 0;
  // Our own constraints make way for rows, so they prove nothing. A table that was away may have lost its parents.
  const lasting = filtered(destination, (name) => LASTING.includes(tableOf(name)) && linked.includes(tableOf(name)));
  expect(edited(new Map(), { put: [...lasting], drop: [] }, new Set()), "rows that break no constraint").toEqual(
    lasting,
  );

  const group = await g.pipeline();
  const holds = await readHolds(sql, group);
  expect(holds).toMatchObject({ held: model.count("HELD") + heldInRestore, withheld: model.count("WITHHELD") });
  expect(holds.heldRun !== undefined).toBe(model.holds() || heldInRestore > 0);
  for (const run of await listRuns(sql, group.id, { limit: 3 })) {
    const parts = (await tableRuns(sql, run.id)).map(({ status }) => status);
    const allowed = { FAILED: [], SUCCEEDED: [] }[run.status] ?? ["SUCCEEDED", "REJECTED"];
    expect(["RUNNING", "QUEUED"]).not.toContain(run.status);
    expect(parts, `the tables of a run that is ${run.status}`).toContain(run.status);
    expect(
      parts.filter((status) => ![run.status, ...allowed].includes(status)),
      `in a run that is ${run.status}`,
    ).toEqual([]);
    if (run.status === "HELD" && run.restoredSnapshot === null)
      expect([run.snapshot, model.holds()]).toEqual([model.runs.length, true]);
  }
}

async function play(setting, steps) {
  const world = await createWorld(setting);
  const { g, model } = world;
  const approveAll = { type: "decide", back: 0, approve: true, only: {} };
  const all = [{ type: "sync", ...START }, ...steps, { type: "sync" }, approveAll];
  try {
    for (const [at, each] of all.entries()) {
      const stepping = async () => STEPS[each.type](world, each).then(() => expectWorld(world));
      await stepping().catch((error) => {
        error.message += `\nAt the last of ${JSON.stringify([setting, ...all.slice(1, at + 1)])}`;
        throw error;
      });
    }
    expect(model.lacking()).toEqual([]);
    const tables = model.present.filter((table) => world.linked.includes(table));
    expect(await constraintsIn(g.destination, tables)).toEqual(await constraintsIn(g.source, tables));
    expect((await verify(project.store, { pipeline: g.name })).problems).toEqual([]);
  } finally {
    await g.close();
  }
}

describe.skipIf(!hasPostgres)("a group", () => {
  beforeAll(async () => {
    project = await createProject();
  });
  afterAll(() => project.close());

  test("agrees with a plain model through syncs, decisions, failures, edits, restores, erasures and retention", async () => {
    await fc.assert(fc.asyncProperty(setting, fc.array(step, { minLength: 10, maxLength: 14 }), play), {
      seed: Number(process.env.PROPERTY_SEED ?? 1),
      numRuns: Number(process.env.PROPERTY_RUNS ?? 3),
      // Shrinking would take hundreds of histories, and the error lists the steps.
      endOnFailure: true,
      unbiased: true,
    });
  }, 0);
});
