import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { rebuildStore, restore, verify } from "../../src/audit/index.js";
import { runEvent } from "../../src/runs/index.js";
import { append, listTables } from "../../src/store/index.js";
import { CACHES, contentsOf, everyAnswer } from "../support/answers.js";
import { createPipeline, numbered, stats } from "../support/pipeline.js";
import { createProject } from "../support/project.js";
import { erase, expectIntact, HOLD_PAY, saveTables, tamperWith } from "./support.js";

let project;
let p;
let tables;
let putBack;

// A destination is adopted, a plan is partly approved, a key is erased, and a restore waits for review.
// Another pipeline has only a first load.
beforeAll(async () => {
  project = await createProject();
  p = await createPipeline(project, { to: "json", gate: HOLD_PAY });
  const paid = (pay) => numbered(3, () => ({ pay }));
  project.write(`${p.name}_out.json`, JSON.stringify(paid(0)));
  await p.approve(await p.sync(paid(1)), { comment: "Agreed" });
  await p.approve(await p.sync(paid(2)), { only: { keys: ["1"] } });
  await erase(project, p, 3);
  const { id: runId, pipelineId } = await restore(project.store, p.config, { snapshot: 0, by: "test" });
  // A real group would take a database, and give only this one table more.
  await project.store.sql.begin((tx) => append(tx, [runEvent("GroupSealed", { pipelineId, runId }, { number: 1 })]));
  await (await createPipeline(project, { to: "json" })).sync(paid(0));
  await expectIntact(project);
  putBack = await saveTables(project);
  tables = (await listTables(project.store.sql)).filter(({ name }) => !CACHES.includes(name));
});
afterAll(() => project.close());

/** Another value for a column, whether it has one or not. */
const OTHER = {
  integer: "coalesce(#, 0) - 1000",
  bigint: "coalesce(#, 0) - 1000",
  boolean: "not #",
  text: "coalesce(#, '') || 'x'",
  "text[]": `array_append(#, '"x"')`,
  bytea: "coalesce(#, '') || 'x'",
  uuid: "gen_random_uuid()",
  json: `'{"forged":1}'`,
  "timestamp with time zone": "coalesce(#, now()) - interval '1 millisecond'",
};
const edit = ({ name, type }) => `"${name}" = ${OTHER[type].replace("#", `"${name}"`)}`;
const oneRow = (table, condition = "true") => `ctid = (select ctid from ${table} where ${condition} limit 1)`;

/** Runs statements on one table, and says whether verify finds that. Undefined if they touch no row. */
async function isCaught(table, statements) {
  const result = (await tamperWith(project, statements)).at(-1);
  if (result.count === 0) return undefined;
  return !(await verify(project.store).finally(() => putBack([table]))).ok;
}

test("verify finds an edit to any column of any table but the caches", async () => {
  const missed = [];
  for (const { name: table, columns } of tables) {
    for (const column of columns) {
      const results = [];
      for (const state of ["null", "not null"]) {
        const where = oneRow(table, `"${column.name}" is ${state}`);
        results.push(await isCaught(table, `update ${table} set ${edit(column)} where ${where}`));
      }
      if (results.includes(false) || !results.includes(true)) missed.push(`${table}.${column.name}`);
    }
  }
  // They are estimates that size batches, and nothing shows them.
  expect(missed).toEqual(["implied_entries.overhead", "plan_entries.bytes"]);
});

test("verify finds a deleted row and an inserted one in each of them", async () => {
  const missed = [];
  for (const { name: table, columns } of tables) {
    const unique = await project.store.sql`
      select distinct attname from pg_index join pg_attribute on attrelid = indrelid and attnum = indkey[indnatts - 1]
      where indrelid = ${`rowtrail.${table}`}::text::regclass and indisunique and indpred is null`;
    const keys = columns.filter(
      ({ name }) => unique.some(({ attname }) => attname === name) || (name === "key" && table === "row_versions"),
    );
    const insert = `create temporary table twin on commit drop as select * from ${table} limit 1;
      update twin set ${keys.map(edit)}; insert into ${table} table twin`;
    if (!(await isCaught(table, `delete from ${table} where ${oneRow(table)}`))) missed.push(`delete from ${table}`);
    if (!(await isCaught(table, insert))) missed.push(`insert into ${table}`);
  }
  // A list of rows counts only once a chunk refers to it, which is checked.
  expect(missed).toEqual(["insert into manifests"]);
});

test("verify finds a snapshot that is given to a run under a pipeline that isn't there", async () => {
  const insert = `create temporary table twin on commit drop as select * from snapshots limit 1;
    update twin set pipeline_id = 99, run_id = (select run_id from plans where restored_snapshot = 0); insert into snapshots table twin`;
  expect(await isCaught("snapshots", insert)).toBe(true);
});

describe("a rebuild", () => {
  const read = async () => ({ ...(await contentsOf(project.store)), answers: await everyAnswer(project, [p.config]) });
  const each = (names, statement) => tamperWith(project, names.map(statement).join(";"));
  const RECORDS = "chunks events implied_entries kept_rows layouts manifests plan_entries row_versions snapshots".split(
    " ",
  );
  const projections = () => tables.filter(({ name }) => !RECORDS.includes(name));
  let before;
  beforeAll(async () => {
    before = await read();
  });
  afterEach(() => putBack());

  test("brings back projections that were emptied, and needs no cache", async () => {
    expect(before.answers[0].runs.nodes[0]).toMatchObject({ plan: { nodes: [{ state: "HELD" }, { state: "HELD" }] } });
    await each([...projections().map(({ name }) => name), ...CACHES], (name) => `delete from ${name}`);
    expect((await verify(project.store)).ok).toBe(false);
    expect(await rebuildStore(project.store)).toEqual({ pipelines: 2, events: before.events.length });
    expect(await read()).toEqual(before);
    await expectIntact(project);
    await p.reject({ run: before.answers[0].runs.nodes[0].id });
    expect(await p.sync()).toMatchObject({ status: "HELD", held: 1, stats: stats(0, 1, 0) });
    await expectIntact(project);
  });

  test("undoes edits to every column of the projections", async () => {
    await each(projections(), ({ name, columns }) => `update ${name} set ${columns.map(edit)} where ${oneRow(name)}`);
    await rebuildStore(project.store);
    expect(await read()).toEqual(before);
  });

  test("changes nothing if the chain is damaged", async () => {
    await tamperWith(
      project,
      `update events set data = replace(data::text, 'reviewer', 'someone')::json; delete from pauses`,
    );
    const damaged = await contentsOf(project.store);
    await expect(rebuildStore(project.store)).rejects.toMatchObject({
      code: "NOT_INTACT",
      message: expect.stringMatching(/\(GateDecided\) was altered.* Nothing was rebuilt/),
    });
    expect(await contentsOf(project.store)).toEqual(damaged);
  });
});
