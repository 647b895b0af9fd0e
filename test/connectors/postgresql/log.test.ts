import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../../../src/connectors/postgresql/log/peek.js";
import { checkLog, dryRun } from "../../../src/runs/index.js";
import { startCommand } from "../../crash/processes.js";
import { createGroup } from "../../support/group.js";
import { byLog, dropSlotsAfterTest, inFull, logPipeline, PEOPLE } from "../../support/log.js";
import { hasLogical, READ_LOG } from "../../support/postgres.js";
import { createProject } from "../../support/project.js";

describe.skipIf(!hasLogical)(READ_LOG, () => {
  let project;
  beforeAll(async () => {
    project = await createProject();
  });
  afterAll(() => project.close());
  async function started(schema = PEOPLE, settings = {}) {
    const p = await logPipeline(project, schema, settings);
    await p.started();
    return p;
  }
  const published = async (p) =>
    (await p.run(`select tablename from pg_publication_tables where pubname = '${await p.slotName()}' order by 1`)).map(
      ({ tablename }) => tablename.replace(p.table, "$t"),
    );
  const checked = (p) => checkLog(project.store, p.config, new AbortController().signal);

  test("fetches only the rows that changed, and advances after every seal", async () => {
    const p = await started();
    expect(
      await p.after(`update $t set name = 'x' where id = 1; update $t set id = 102 where id = 2; delete from $t where id = 3;
        insert into $t values (50, 'gone'), (51, 'new'); delete from $t where id = 50`),
    ).toMatchObject({ ...byLog(2, 1, 2), rows: 3 });
    const before = await p.slot();
    expect(await p.after("create table $t_other as select 1")).toMatchObject({ ...byLog(0, 0, 0), rows: 0 });
    expect((await p.slot()).confirmed).toBeGreaterThan(before.confirmed);
  });

  test("a transaction counts when it commits, whenever it wrote, and with the commit not yet on disk", async () => {
    const p = await started();
    const long = p.session();
    await long("begin; update $t set name = 'late' where id = 1; savepoint a; delete from $t where id = 2");
    await long("savepoint b; delete from $t where id = 3; rollback to b");
    expect(await p.after("update $t set name = 'x' where id = 9")).toMatchObject(byLog(0, 1, 0));
    // A full read in between leaves it to the log, too.
    await p.run(`select pg_replication_slot_advance('${await p.slotName()}', pg_current_wal_flush_lsn())`);
    await project.store.sql`delete from rowtrail.read_cursors`;
    expect(await p.after()).toMatchObject({ method: "FULL" });
    await long("set local synchronous_commit = off; commit");
    expect(await p.after()).toMatchObject(byLog(0, 1, 1));
  });

  test("a process that dies between the seal and the advance loses nothing and repeats nothing", async () => {
    const p = await started();
    await p.reconfigure();
    await p.run("delete from $t where id = 1");
    const [slot, { number }] = [await p.slot(), await p.snapshot()];
    await project.store.sql.begin(async (tx) => {
      await tx`select from rowtrail.slots for update`;
      const sync = startCommand(project, ["sync"]);
      await sync.awaiting("the seal", async () => (await p.snapshot()).number > number);
      await sync.end("SIGKILL");
    });
    expect(await p.slot()).toEqual(slot);
    expect(await p.after("delete from $t where id = 2")).toMatchObject(byLog(0, 0, 1));
  });

  test("keys keep their spelling, whatever their types and the session's styles", async () => {
    const styles = "?DateStyle=German&TimeZone=Asia/Kolkata&bytea_output=escape&IntervalStyle=sql_standard";
    const p = await started(
      `create extension if not exists citext; create type $t_mood as enum ('a', 'b'); create domain $t_dom as $t_mood;
       create table $t (body text, word citext, n numeric, at timestamptz, day date, raw bytea, span interval, mood $t_dom, c char(4), list int[],
         primary key (word, n, at, day, raw, span, mood, c, list));
       insert into $t select (select string_agg(md5(i::text), '') from generate_series(1, 500) i), w, 1.0, '2026-01-02 03:04:05.678+01',
         '2026-02-03', '\\x005c27', '-1 day +2 hours', 'a', 'x', '{1,2}' from unnest(array['a', E'"''\\\\,{\\n$1é', 'NULL', '']) w`,
      { url: project.database.url + styles },
    );
    expect(await p.after("update $t set word = 'A' where word = 'a'")).toMatchObject({ ...byLog(1, 0, 1), rows: 1 });
    expect(await p.after("update $t set mood = 'b', n = 1.00")).toMatchObject(byLog(4, 0, 4));
    expect(await p.after("delete from $t where word <> ''")).toMatchObject(byLog(0, 0, 3));
  });

  test("TRUNCATE, a changed definition and too many keys mean one full read", async () => {
    const p = await started();
    expect(await p.after("alter table $t add age int default 7")).toMatchObject(inFull(/definition/));
    const { keys } = LIMITS;
    onTestFinished(() => void Object.assign(LIMITS, { keys }));
    LIMITS.keys = 5;
    expect(await p.after("update $t set age = 8")).toMatchObject(inFull(/more than 5 of its rows/));
    expect(await p.after("truncate $t; insert into $t values (1)")).toMatchObject(inFull(/truncated/));
    expect(await p.after("insert into $t values (2)")).toMatchObject(byLog(1, 0, 0));
  });

  test.each([
    ["select pg_drop_replication_slot('$n')", /slot was gone/],
    ["select pg_replication_slot_advance('$n', pg_current_wal_flush_lsn())", /advanced/],
    ["drop publication $n", /publication/],
    [
      "alter publication $n set (publish = 'insert'); delete from $t where id = 2; alter publication $n set (publish = 'insert, update, delete, truncate')",
      /publication/,
    ],
    ["alter publication $n set table $t where (id > 9); delete from $t where id = 2", /publication/],
  ])("after %s it reads everything, and then follows again", async (statement, reason) => {
    const p = await started();
    await p.run("delete from $t where id = 1");
    expect(await p.after(statement.replaceAll("$n", await p.slotName()))).toMatchObject(inFull(reason));
    if (!(await p.slot())) await p.started();
    expect(await p.after("delete from $t where id = 3")).toMatchObject(byLog(0, 0, 1));
  });

  test("a partition is published only with a replica identity, and what it got before that isn't lost", async () => {
    const p = await started(`create table $t (id int primary key, name text) partition by range (id);
      create table $t_a partition of $t for values from (0) to (100); insert into $t values (1, 'a'), (2, 'b')`);
    await p.run(`create table $t_b (name text, id int not null); alter table $t_b replica identity nothing;
      alter table $t attach partition $t_b for values from (100) to (200); insert into $t values (100, 'c')`);
    expect(await p.after("update $t set name = 'd'")).toMatchObject(inFull(/_b has no replica identity.*ALTER TABLE/));
    expect((await checked(p)).warnings.join()).toMatch(/_b has no replica identity/);
    await p.run("update $t set name = 'e'; alter table $t_b replica identity default");

    const early = p.session();
    await early("begin; update $t set name = 'early' where id = 100");
    expect(await p.after()).toMatchObject({ method: "FULL" });
    expect(await published(p)).toEqual(["$t_a", "$t_b"]);
    await early("update $t set name = 'later' where id = 1; commit");
    expect(await p.after()).toMatchObject({ ...inFull(/before the table was published/), updates: 2 });
    expect(await p.after("update $t set id = 101 where id = 2")).toMatchObject(byLog(1, 0, 1));
  });

  test("a migration that drops the primary key can go on writing", async () => {
    const p = await started();
    await p.run(
      "alter table $t drop constraint $t_pkey; delete from $t where id = 1; alter table $t add primary key (id)",
    );
    expect(await published(p)).toEqual([]);
    expect(await p.after()).toMatchObject({ method: "FULL", deletes: 1 });
    expect(await p.after("delete from $t where id = 2")).toMatchObject(byLog(0, 0, 1));
  });

  test("a key that isn't the replica identity is read in full, until it is", async () => {
    const p = await started(
      `${PEOPLE}; alter table $t alter name set not null; create unique index $t_name on $t (name)`,
      { key: "name" },
    );
    expect(await p.after("delete from $t where id = 1")).toMatchObject({ ...inFull(/key/), deletes: 1 });
    await p.after("alter table $t replica identity using index $t_name");
    expect(await p.after("update $t set name = 'x' where id = 2")).toMatchObject(byLog(1, 0, 1));
  });

  test("a dry run and check create and advance nothing, and leaving the log drops the slot", async () => {
    const p = await logPipeline(project);
    const made = () =>
      p.run(
        "select pubname from pg_publication union all select evtname from pg_event_trigger union all select slot_name from pg_replication_slots where database = current_database() order by 1",
      );
    const rehearsed = () => dryRun(project.store, p.config, {}, async ({ stats }) => stats);
    const before = await made();
    expect(await rehearsed()).toMatchObject({ inserts: 20 });
    expect((await checked(p)).slot).toEqual({ name: null, retainedBytes: null });
    expect(await made()).toEqual(before);

    await p.started();
    await p.run("delete from $t where id = 1");
    const slot = await p.slot();
    expect(await rehearsed()).toMatchObject({ inserts: 0, deletes: 1 });
    expect((await checked(p)).slot.retainedBytes).toBeGreaterThan(0);
    expect(await p.slot()).toEqual(slot);
    expect(await p.after()).toMatchObject(byLog(0, 0, 1));

    await p.reconfigure({ sourceConfig: { table: p.table } });
    await p.after("delete from $t where id = 2");
    expect(await made()).toEqual(before);
  });

  test("a group has one slot, takes new tables in, and reads those in full that it can't follow", async () => {
    const schema = `create table a (id int primary key, n int); create table b (id text primary key); create table c (n int);
      create table d (id int primary key); insert into a values (1, 1), (2, 2); insert into b values ('x'); insert into c values (1)`;
    const tables = ["*", { table: "d", sourceConfig: { read: "full" } }];
    const g = await createGroup(project, schema, { sourceConfig: { read: "log" }, tables, gate: { mode: "off" } });
    dropSlotsAfterTest(g.from.sql);
    const slots = () => g.source("select 1 from pg_replication_slots where database = current_database()");
    while ((await slots()).length === 0) expect((await g.sync()).error).toBeNull();
    const methods = ({ tables }) => tables.map(({ pipeline, read }) => `${pipeline.at(-1)} ${read.method}`).sort();

    const second = await g.sync(
      "delete from a where id = 1; update b set id = 'y'; update c set n = 2; create table e (id int primary key)",
    );
    expect(methods(second)).toEqual(["a LOG", "b LOG", "c FULL", "d FULL", "e FULL"]);
    const third = await g.sync("insert into e values (5); truncate b");
    expect(methods(third)).toEqual(["a LOG", "b FULL", "c FULL", "d FULL", "e LOG"]);
    expect(await Promise.all([..."abce"].map(g.ids))).toEqual([[2], [], [2], [5]]);
    expect((await g.source("select tablename from pg_publication_tables order by 1")).join()).toBe("a,b,e");
    expect(await slots()).toHaveLength(1);
  });
});
