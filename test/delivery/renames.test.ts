import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { verify } from "../../src/audit/index.js";
import { dryRun } from "../../src/runs/index.js";
import { createGroup } from "../support/group.js";
import { anyDestination, createPipeline, numbered, stats } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject, fileSource } from "../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(async () => {
  expect((await verify(project.store)).problems).toEqual([]);
  await project.close();
});
const run = (sql) => project.database.sql.unsafe(sql);
const people = (name, count = 200) => numbered(count, (id) => ({ [name]: `p${id}@x.se`, city: `c${id % 7}` }));
const renamed = (column, renamedFrom, type = "text") => ({ column, renamedFrom, typeBefore: type, typeAfter: type });
const foreseen = (p) =>
  dryRun(project.store, p.config, {}, async ({ columnChanges, backfilled }) => ({ columnChanges, backfilled }));
const HELD_ALONE = { status: "HELD", stats: stats(0, 0, 0) };

describe("a renamed column", () => {
  test.each([...new Set(["json", anyDestination])])(
    "is offered for a file, and approval renames it in a %s",
    async (to) => {
      const p = await createPipeline(project, {
        to,
        gate: { rules: [{ name: "r", action: "hold", kinds: ["UPDATE"], columns: ["mail"] }] },
      });
      await p.sync(people("mail"));
      const rows = people("email");
      const held = await p.sync(rows);
      expect(held).toMatchObject({ ...HELD_ALONE, columnChanges: [renamed("email", "mail")] });
      expect(held.reasons).toEqual([
        'The column "mail" is now "email". Approving renames it, and rejecting adds it as a new column',
      ]);
      expect(await p.changes(2)).toEqual([]);
      expect(await p.destination()).toEqual(people("mail"));
      expect(await p.approve(await p.sync())).toMatchObject({ status: "SUCCEEDED" });
      expect(await p.destination()).toEqual(rows);
      expect(await p.sync()).toMatchObject({
        status: "SUCCEEDED",
        stats: stats(0, 0, 0),
        warnings: [],
        columnChanges: [],
      });
      // The rule still names it as it was.
      expect(await p.sync(rows.with(0, { ...rows[0], email: "new" }))).toMatchObject({ status: "HELD", held: 1 });
      expect((await p.changes(1, 5)).map(({ fields }) => fields)).toEqual([
        [{ column: "email", before: "p1@x.se", after: "new" }],
      ]);
      expect(await p.columnChanges(5, 1)).toEqual([renamed("mail", "email")]);
    },
  );

  test("comes along with any approval, and with the rows that changed beside it", async () => {
    const p = await createPipeline(project, { to: anyDestination });
    await p.sync(people("mail"));
    const rows = people("email").map((row) => (row.id <= 2 ? { ...row, email: "new" } : row));
    const held = await p.sync(rows);
    expect(held).toMatchObject({ status: "HELD", stats: stats(0, 2, 0) });
    expect((await p.rowHistory(1))[1].fields).toEqual([{ column: "email", before: "p1@x.se", after: "new" }]);
    const view = await project.store.sql`
      select column_name, before, after from rowtrail.field_history where pipeline = ${p.name} and key = '1' and snapshot = 2`;
    expect(view.map(Object.values)).toEqual([["email", "p1@x.se", "new"]]);
    expect(await p.approve(held, { only: { keys: ["1"] } })).toMatchObject({ status: "HELD", held: 1 });
    expect(await p.destination()).toEqual(people("email").with(0, rows[0]));
  });

  test.skipIf(!hasPostgres)("that updates skip keeps the destination's own values", async () => {
    const p = await createPipeline(project, { to: "table" });
    const skipping = (name) => p.configure({ destinationConfig: { table: `${p.name}_out`, skipColumns: [name] } });
    await skipping("mail");
    await p.sync(people("mail", 3));
    await run(`update ${p.name}_out set mail = 'theirs'`);
    await skipping("email");
    await p.approve(await p.sync(people("email", 3)));
    expect(await p.destination()).toEqual(people("email", 3).map((row) => ({ ...row, email: "theirs" })));
  });

  test("whose name a new column took is left alone if the destination has both already", async () => {
    const p = await createPipeline(project, { to: "json" });
    await p.sync(people("mail", 3));
    await p.configure({ renamedColumns: { email: "mail" } });
    const rows = people("email", 3).map((row) => ({ ...row, mail: "post" }));
    project.write(`${p.name}_out.json`, JSON.stringify(rows));
    expect(await p.approve(await p.sync(rows))).toMatchObject({ status: "SUCCEEDED" });
    expect(await p.destination()).toEqual(rows);
  });

  test("that is rejected becomes a new column, and the former one keeps its values", async () => {
    const p = await createPipeline(project, { to: anyDestination });
    await p.sync(people("mail"));
    expect(await p.reject(await p.sync(people("email")))).toMatchObject({ status: "REJECTED" });
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", backfilled: 200 });
    expect(await p.destination()).toEqual(people("email").map((row) => ({ ...row, mail: row.email })));
  });

  test("can be named in renamedColumns, also once a sync has taken it for a dropped and an added one", async () => {
    const p = await createPipeline(project, { to: anyDestination });
    await p.sync(people("mail"));
    const rows = people("email").map((row) => (row.id % 5 === 0 ? { ...row, email: "new" } : row));
    expect((await p.sync(rows)).reasons).toEqual([expect.stringContaining('The column "mail" is gone')]);
    await p.configure({ renamedColumns: { email: "mail" } });
    const held = await p.sync();
    expect(held).toMatchObject({ status: "HELD", stats: stats(0, 40, 0), columnChanges: [renamed("email", "mail")] });
    await p.approve(held);
    expect(await p.destination()).toEqual(rows);
    expect(await p.stats(1, 3)).toEqual(stats(0, 40, 0));
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0) });
    await p.configure({ renamedColumns: { town: "cty" } });
    expect((await p.sync(rows.map(({ city, ...row }) => ({ ...row, town: city })))).error).toMatch(
      /renamedColumns.*"cty".*"city"/,
    );
  });

  test("of the key keeps its type, and a CSV destination gets the new header", async () => {
    const sources = [fileSource("csv", "renamed.csv")];
    const p = await createPipeline(project, { from: "csv", destination: "csv", sources });
    await p.sync("id,code\n1,007\n2,x\n");
    const held = await p.sync("number,ref\n1,007\n2,x\n");
    expect(held).toMatchObject({
      ...HELD_ALONE,
      columnChanges: [renamed("number", "id", "integer"), renamed("ref", "code")],
    });
    await p.reject(held);
    expect((await p.sync("number,ref\n1,007\n2,x\n")).reasons).toEqual([
      'The column "id" is now "number". Approving renames it',
    ]);
    await p.approve(await p.sync("number,ref\n1,008\n2,x\n"));
    expect(readFileSync(join(project.directory, "renamed.csv"), "utf8")).toBe("number,code,ref\n1,007,008\n2,x,x\n");
  });
});

describe.skipIf(!hasPostgres)("a rename in the catalog", () => {
  async function fromTable(settings) {
    const p = await createPipeline(project, { from: "table", to: "table", ...settings });
    await run(`create table ${p.name}_in (id int primary key, a text, b text);
      insert into ${p.name}_in select n, 'a' || n, 'b' || n from generate_series(1, 3) n`);
    const source = async () => (await run(`select * from ${p.name}_in order by id`)).map((row) => ({ ...row }));
    return {
      ...p,
      source,
      alter: (...steps) => run(steps.map((step) => `alter table ${p.name}_in ${step}`).join(";")),
    };
  }

  test.each([
    ["of the key", ["rename id to id2", "rename id2 to id3"], 0],
    ["whose name a new column takes", ["rename a to old", "add a text default 'new'"], 3],
    ["in a chain", ["rename b to c", "rename a to b"], 0],
    ["that swaps two names", ["rename a to t", "rename b to a", "rename t to b"], 3],
  ])("%s is held, and then the copy is exact", async (_what, steps, updates) => {
    const p = await fromTable();
    await p.sync();
    await p.alter(...steps);
    const held = await p.sync();
    expect(held).toMatchObject({ status: "HELD", stats: stats(0, updates, 0) });
    expect(await p.approve(held)).toMatchObject({ status: "SUCCEEDED" });
    const all = async (end) =>
      (await run(`select to_jsonb(t) as row from ${p.name}_${end} t order by 1`)).map(({ row }) => row);
    expect(await all("out")).toEqual(await all("in"));
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0), warnings: [] });
  });

  test("is left to the owner of a table that we didn't create", async () => {
    const p = await fromTable();
    await run(`create table ${p.name}_out (like ${p.name}_in including all)`);
    await p.sync();
    await p.alter("rename a to c");
    const statement = `ALTER TABLE "public"."${p.name}_out" RENAME COLUMN "a" TO "c"`;
    expect((await p.approve(await p.sync())).error).toContain(statement);
    await run(statement);
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0) });
  });

  test("passes a gate that is off, and a dropped and an added column aren't taken for one", async () => {
    const p = await fromTable({ gate: { mode: "off" } });
    await p.sync();
    await p.alter("rename a to c");
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0) });
    expect(await p.destination()).toEqual(await p.source());
    await run(`alter table ${p.name}_in add d text; update ${p.name}_in set d = b; alter table ${p.name}_in drop b`);
    expect((await p.sync()).columnChanges.map(({ column, renamedFrom }) => [column, renamedFrom])).toEqual([
      ["b", undefined],
      ["d", undefined],
    ]);
  });

  test("in a group keeps constraints, and the rows of a table without a key", async () => {
    const group = await createGroup(
      project,
      `create table parent (id int primary key, code text not null unique check (code <> ''));
       create table child (id int primary key, parent int not null references parent); create table notes (body text, n int);
       insert into parent values (1, 'a'); insert into child values (1, 1); insert into notes values ('x', 1), ('x', 1)`,
    );
    await group.sync();
    const held = await group.sync(`alter table parent rename id to no; alter table parent rename code to label;
      alter table child rename parent to parent_no; alter table notes rename body to text`);
    expect(held).toMatchObject(HELD_ALONE);
    const [child] = held.tables;
    expect(await group.approve(child)).toMatchObject({ status: "HELD", error: null });
    expect(await group.approve(held)).toMatchObject({ status: "SUCCEEDED" });
    const shape = `select table_name, column_name, is_nullable from information_schema.columns where table_schema = 'public' order by 1, 2`;
    expect([...(await group.destination(shape))]).toEqual([...(await group.source(shape))]);
    await expect(group.destination("insert into child values (2, 9)")).rejects.toThrow(/foreign key/);
    await expect(group.destination("insert into parent values (2, '')")).rejects.toThrow(/check/);
    expect(await group.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0) });
    await group.close();
  });
});

test("a new column with values is a backfill, and only the other updates count toward maxUpdates", async () => {
  const p = await createPipeline(project, { to: anyDestination });
  await p.sync(people("mail"));
  const rows = people("mail").map((row) => ({ ...row, tier: 1, ...(row.id === 1 && { city: "new" }) }));
  const columnChanges = [{ column: "tier", typeBefore: null, typeAfter: "integer" }];
  await p.setSource(rows);
  expect(await foreseen(p)).toEqual({ columnChanges, backfilled: 199 });
  expect(await p.sync(rows)).toMatchObject({
    status: "SUCCEEDED",
    stats: stats(0, 200, 0),
    backfilled: 199,
    columnChanges,
  });
  expect(await p.destination()).toEqual(rows);
  const held = await p.sync(rows.map((row) => ({ ...row, tier: 2, rank: 1 })));
  expect(held).toMatchObject({
    status: "HELD",
    backfilled: 0,
    reasons: ["200 of 200 rows would be updated (limit 50%)"],
  });
});

test("a dry run without a destination tells of a rename, and of no columns at first", async () => {
  const p = await createPipeline(project);
  await p.setSource(people("mail"));
  expect(await foreseen(p)).toEqual({ columnChanges: [], backfilled: 0 });
  await p.sync();
  await p.setSource(people("email"));
  expect(await foreseen(p)).toEqual({ columnChanges: [renamed("email", "mail")], backfilled: 0 });
});
