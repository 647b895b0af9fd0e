// What may happen to columns, the configuration and the destination between a plan and its delivery.
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { restore, verify } from "../../src/audit/index.js";
import { anyDestination, createPipeline, stats } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject, postgresSource } from "../support/project.js";

let project;
let p;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());
afterEach(async () => expect((await verify(project.store, { pipeline: p.name })).problems).toEqual([]));

const MANUAL = { gate: { mode: "manual" } };
const trees = (...names) => names.flatMap((name, at) => (name ? [{ id: at + 1, name }] : []));
const run = (text) => project.database.sql.unsafe(text.replaceAll("@", p.name));

describe("columns", () => {
  test("a held row that loses a column is shown as it would be delivered", async () => {
    p = await createPipeline(project, { to: anyDestination, ...MANUAL });
    const first = await p.sync([{ id: 1, name: "ash", age: 7 }]);
    const second = await p.sync(trees("ash"));
    expect((await p.plan(second)).map(({ after }) => after)).toEqual(trees("ash"));
    await expect(p.approve(first)).rejects.toMatchObject({ code: "NOTHING_TO_DECIDE" });
    await p.approve(second);
    expect(await p.destination()).toEqual(trees("ash"));
  });

  test("a held row that gains an ignored column is shown and delivered with it", async () => {
    p = await createPipeline(project, { to: anyDestination, ...MANUAL });
    await p.sync(trees("ash"));
    await p.configure({ ignoreColumns: ["seen"] });
    const rows = [{ id: 1, name: "ash", seen: "today" }];
    await p.approve(await p.sync(rows));
    expect(await p.destination()).toEqual(rows);
  });

  test("reordering columns, or adding an empty one, leaves an earlier run's changes approvable", async () => {
    p = await createPipeline(project, { to: anyDestination, ...MANUAL });
    const first = await p.sync(trees("ash"));
    await p.sync([{ note: null, name: "ash", id: 1 }]);
    expect(await p.approve(first)).toMatchObject({ status: "SUCCEEDED" });
    expect(await p.destination()).toMatchObject(trees("ash"));
  });

  test("a restore to before a column was added and another dropped puts back the columns that it had", async () => {
    p = await createPipeline(project, { to: anyDestination, gate: { mode: "off" } });
    await p.sync([{ id: 1, name: "ash", age: 7 }]);
    await p.sync([{ id: 1, name: "elm", kind: "tree" }]);
    await p.approve({ run: (await restore(project.store, p.config, { snapshot: 1, by: "test" })).id });
    expect(await p.destination()).toEqual([{ id: 1, name: "ash", age: 7, kind: "tree" }]);
    expect(await p.sync()).toMatchObject({ stats: stats(0, 1, 0) });
  });
});

describe("the configuration", () => {
  test("a change made while a filter kept the row out is judged against what the destination has", async () => {
    const insertionTransformers = [{ transformer: "frames.filter", config: { filter: { state: "live" } } }];
    const gate = { rules: [{ name: "pay", action: "hold", kinds: ["UPDATE"], columns: ["pay"] }] };
    p = await createPipeline(project, { to: anyDestination, insertionTransformers, gate });
    await p.sync([{ id: 1, pay: 100, state: "live" }]);
    expect(await p.sync([{ id: 1, pay: 900, state: "draft" }])).toMatchObject({ stats: stats(0, 0, 0) });
    const back = await p.sync([{ id: 1, pay: 900, state: "live" }]);
    expect(await p.plan(back)).toMatchObject([{ before: { pay: 100 }, after: { pay: 900 }, state: "HELD" }]);
  });

  test("a destination that is taken out and put back gets all that it missed, with one snapshot retained", async () => {
    p = await createPipeline(project, { to: anyDestination, staging: { retention: 1 } });
    await p.sync(trees("ash", "elm", "fir"));
    await p.configure({ destination: undefined, destinationConfig: undefined, ignoreColumns: ["name"] });
    await p.sync(trees("oak", null, "yew"));
    await p.sync([{ id: 1, name: "oak", age: 7 }]);
    await p.configure();
    expect(await p.sync(trees("oak", null, "fir", "box"))).toMatchObject({ stats: stats(1, 1, 1) });
    expect(await p.destination()).toEqual(trees("oak", null, "fir", "box"));
  });

  test.skipIf(!hasPostgres)("what an approval skipped under a passing setting is planned again", async () => {
    p = await createPipeline(project, { to: "table", ...MANUAL });
    await p.approve(await p.sync([{ id: 1, name: "ash", age: 7 }]));
    const held = await p.sync([{ id: 1, name: "elm", age: 8 }]);
    await p.configure({ destinationConfig: { table: `${p.name}_out`, skipColumns: ["age"] } });
    await p.approve(held);
    await p.configure();
    expect(await p.plan(await p.sync())).toMatchObject([{ before: { age: 7 }, after: { age: 8 } }]);
  });
});

describe.skipIf(!hasPostgres)("the destination", () => {
  test("that is dropped during a hold is filled again after the approval", async () => {
    p = await createPipeline(project, { to: "table" });
    await p.sync(trees("ash", "elm"));
    await p.configure(MANUAL);
    const held = await p.sync(trees("ash", "elm", "fir"));
    await run("drop table @_out");
    await p.approve(held);
    await p.configure();
    await p.sync();
    expect(await p.destination()).toEqual(trees("ash", "elm", "fir"));
  });

  test("that someone creates and fills during the first hold is adopted", async () => {
    p = await createPipeline(project, { to: "table", key: "id", ...MANUAL });
    await p.sync(trees("ash"));
    await run("create table @_out (id int primary key, name text); insert into @_out values (1, 'oak'), (2, 'elm')");
    expect(await p.sync()).toMatchObject({ status: "HELD", stats: stats(0, 1, 1) });
  });

  test("that a delivery created is not read again", async () => {
    const failOnRead = [{ transformer: "strings.uppercase", config: { inField: "nothing" } }];
    p = await createPipeline(project, { to: "table", ...MANUAL, destinationTransformers: failOnRead });
    await p.approve(await p.sync(trees("ash")));
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0) });
    expect(await p.sync(undefined, { reconcile: true })).toMatchObject({ status: "FAILED" });
  });

  test("that replaces another inherits no approval", async () => {
    p = await createPipeline(project, { to: "table" });
    await p.sync(trees("ash", "elm"));
    await run("create table @_other as table @_out; create table @_uses as select 1 as id");
    await run("alter table @_uses add foreign key (id) references @_out");
    expect(await p.approve(await p.sync([]))).toMatchObject({ status: "FAILED" });
    await p.configure({ destinationConfig: { table: `${p.name}_other` } });
    expect(await p.sync()).toMatchObject({ status: "HELD", held: 2 });
    expect(await run("select from @_other")).toHaveLength(2);
  });

  test("may not repeat a key, even one that the source lacks", async () => {
    p = await createPipeline(project, { to: "table", key: "id", ...MANUAL });
    await run("create table @_out (id int, name text); insert into @_out values (2, 'elm'), (2, 'fir')");
    expect((await p.sync(trees("ash"))).error).toMatch(/two rows with the key id="2"/);
    await run("delete from @_out where name = 'fir'");
    expect(await p.sync()).toMatchObject({ status: "HELD", stats: stats(1, 0, 1) });
    expect(await p.sync(undefined, { reconcile: true })).toMatchObject({ status: "HELD", stats: stats(1, 0, 1) });
  });

  test("may be in the store's own database, with a composite key of typed columns", async () => {
    const columns = { at: "timestamptz", size: "decimal" };
    const sources = [postgresSource("own", project.storeUrl)];
    const into = { destination: "own", destinationConfig: { table: "beside" } };
    p = await createPipeline(project, { sources, ...into, key: ["at", "size"], columns, ...MANUAL });
    await p.approve(await p.sync([{ at: "2026-01-05T10:00:00+01:00", size: "1.50", name: "ash" }]));
    const rows = [{ at: "2026-01-05T09:00:00Z", size: "1.5", name: "elm" }];
    expect(await p.approve(await p.sync(rows))).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 1, 0) });
    expect(await p.sync(rows, { reconcile: true })).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0) });
    expect(await project.store.sql`select name from public.beside`).toEqual([{ name: "elm" }]);
  });
});
