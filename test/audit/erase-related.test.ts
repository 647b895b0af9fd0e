import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { eraseByKey } from "../../src/app/index.js";
import { verify } from "../../src/audit/index.js";
import { createGroup } from "../support/group.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";

// Every value of customer 1 and of what belongs to it has "secret" in it.
const SHOP = `
  create table customer (id int primary key, email text not null unique);
  create table invoice (id int primary key, customer int not null references customer, address text);
  create table line (invoice int references invoice on delete cascade, n int, note text, primary key (invoice, n));
  create table visit (email text references customer (email) on update cascade, page text);
  insert into customer select id, case id when 1 then 'secret@a' else 'c' || id end from generate_series(1, 9) id;
  insert into invoice select id, id, case id when 1 then 'secret street' end from generate_series(1, 9) id;
  insert into line select id, 1, case id when 1 then 'secret gift' end from generate_series(1, 9) id;
  insert into visit select email, 'home' from customer, generate_series(1, 2)`;

const STORES = `
  create table store (id int primary key, manager int);
  create table staff (id int primary key, store int not null references store, boss int references staff);
  alter table store add foreign key (manager) references staff;
  insert into store values (1), (2), (3), (4);
  insert into staff values (5, 1, null), (4, 2, 5), (3, 2, 4), (2, 2, 3), (1, 3, null), (6, 1, null);
  update store set manager = 5 where id = 1`;

describe.skipIf(!hasPostgres)("erasing with what refers to a row", () => {
  let project;
  let g;
  beforeAll(async () => {
    project = await createProject();
  });
  afterEach(async () => {
    await g.close();
    expect((await verify(project.store, { pipeline: g.name })).problems).toEqual([]);
  });
  afterAll(() => project.close());

  async function erase(table, key, options = {}) {
    const asker = {
      viewer: { name: "ann", role: "admin" },
      config: g.all,
      store: project.store,
      db: project.store.sql,
    };
    const request = { key: { text: String(key) }, reason: "asked", related: true, ...options };
    return (await eraseByKey(asker, `${g.name}.${table}`, request)).erasure;
  }
  const shares = ({ tables }) => Object.fromEntries(tables.map(({ pipeline, rows }) => [pipeline.split(".")[1], rows]));
  async function secrets() {
    const tables = ["row_versions", "plan_entries", "kept_rows", "events"];
    const counts = tables.map((table) =>
      project.store.sql.unsafe(
        `select from rowtrail.${table} t where t::text like '%secret_%' and t::text not like '%"secret"%'`,
      ),
    );
    return (await Promise.all(counts)).flat().length;
  }
  const inDestination = async (...tables) => Promise.all(tables.map(async (table) => (await g.ids(table)).length));

  test("takes what referred to it in any version, plan or copy, also in a table that is gone, and nothing else", async () => {
    g = await createGroup(
      project,
      `${SHOP}; create table gone (id int primary key, invoice int references invoice, note text);
      insert into gone values (1, 1, 'secret note'), (2, 2, null);
      insert into invoice values (10, 1, 'secret old street'), (11, 1, 'secret moved'); insert into line values (11, 1, 'secret');`,
    );
    await g.sync();
    await g.destination("insert into invoice values (12, 1, 'secret by hand')");
    await g.sync(`delete from invoice where id = 10; update invoice set customer = 2, address = null where id = 11;
      update customer set email = 'secret@b' where id = 1`);
    const held = await g.sync("drop table gone");
    await g.approve(held, { comment: "Spoke to secret@b" });
    await g.configure({ tables: ["*", { table: "line", gate: { mode: "manual" } }] });
    expect(await g.sync("insert into line values (1, 2, 'secret held')")).toMatchObject({ status: "HELD" });

    const before = await secrets();
    const preview = await erase("customer", 1, { dryRun: true });
    expect([shares(preview), preview.warnings, await secrets()]).toEqual([
      { customer: 1, invoice: 4, line: 3, visit: 4, gone: 1 },
      [],
      before,
    ]);
    expect(before).toBeGreaterThan(10);
    const { cascades: _, ...foreseen } = preview;
    expect(await erase("customer", 1)).toEqual({ ...foreseen, destinationRows: 8 });
    expect([await secrets(), await inDestination("customer", "invoice", "line", "visit", "gone")]).toEqual([
      0,
      [8, 8, 8, 16, 1],
    ]);
    expect(await g.sync()).toMatchObject({
      status: "SUCCEEDED",
      held: 0,
      stats: { inserts: 0, updates: 0, deletes: 0 },
    });
    expect((await verify(project.store, { pipeline: `${g.name}.gone` })).problems).toEqual([]);
  });

  test("takes a row that only a table as it was found has, and one that only a cascade copied", async () => {
    g = await createGroup(project, SHOP, { gate: { mode: "off" } });
    await g.destination(`${SHOP}; insert into invoice values (20, 1, 'secret found')`);
    await g.sync();
    await g.configure({
      tables: ["*", { table: "line", destinationConfig: { query: "select * from line where n < 9" } }],
    });
    await g.destination("insert into line values (1, 9, 'secret cascaded')");
    expect(await g.sync("delete from invoice where id = 1")).toMatchObject({ error: null });
    expect(await project.store.sql`select from rowtrail.kept_rows where data like '%secret cascaded%'`).toHaveLength(1);
    expect(shares(await erase("customer", 1))).toEqual({ customer: 1, invoice: 2, line: 2, visit: 2 });
    expect(await secrets()).toBe(0);
  });

  test("doesn't guess whose the children are of a value that another row has had too", async () => {
    g = await createGroup(project, SHOP.replaceAll("secret", "own"));
    await g.sync();
    await g.sync("update customer set email = 'new' where id = 1; update customer set email = 'own@a' where id = 2");
    await expect(erase("customer", 1)).rejects.toThrow(/has had the same email.* --not-through visit\.email/);
    expect(await g.ids("customer")).toHaveLength(9);
  });

  test("warns of a cycle, can leave a foreign key out, and deletes rows that refer to each other", async () => {
    g = await createGroup(project, STORES);
    await g.sync();
    const preview = await erase("staff", 5, { dryRun: true });
    expect(preview.tables).toMatchObject([
      { rows: 5, tableRows: 6 },
      { rows: 1, through: ["store.manager"] },
    ]);
    expect(preview.warnings).toEqual([
      expect.stringMatching(/more than half.*staff/),
      expect.stringMatching(/circle.*store\.manager/),
    ]);
    await expect(erase("staff", 5, { notThrough: ["staff.bos"] })).rejects.toThrow('Did you mean "staff.boss"?');
    expect(await erase("staff", 5, { notThrough: ["staff.boss"], dryRun: true }).then(shares)).toEqual({
      staff: 2,
      store: 1,
    });
    expect(await erase("staff", 5)).toMatchObject({ destinationRows: 6 });
    expect([await g.ids("staff"), await g.ids("store")]).toEqual([[1], [2, 3, 4]]);
  });

  test("breaks a cycle where the tables can't share a statement, as on SQL Server", async () => {
    g = await createGroup(project, STORES);
    await g.sync();
    await g.destination("create rule told as on delete to staff do also notify staff");
    expect(await erase("staff", 5)).toMatchObject({ destinationRows: 6 });
    expect([await g.ids("staff"), await g.ids("store")]).toEqual([[1], [2, 3, 4]]);
  });

  test.each(["erasing again", "the next sync"])("when it stops after the store, %s finishes it", async (way) => {
    g = await createGroup(project, STORES);
    await g.sync();
    await g.destination(`create function refuse() returns trigger language plpgsql as $$ begin raise 'not now'; end $$;
      create trigger refuse before delete on staff for each row execute function refuse()`);
    await expect(erase("staff", 5)).rejects.toThrow("erased from the store, but not yet from the destination");
    await g.destination("drop trigger refuse on staff");
    if (way === "erasing again") await erase("staff", 5);
    else expect(await g.sync()).toMatchObject({ status: "SUCCEEDED", error: null });
    expect([await g.ids("staff"), await g.ids("store")]).toEqual([[1], [2, 3, 4]]);
  });

  test("follows an erasure of the row alone, and takes no more than a person agreed to", async () => {
    g = await createGroup(project, SHOP);
    await g.destination(SHOP.replace(" on delete cascade", ""));
    await g.sync();
    await expect(erase("invoice", 1, { related: false })).rejects.toThrow("add --related");
    expect((await g.sync()).error).toMatch(/erase it again and add --related \(related\)\.( Values|$)/);
    expect(await erase("invoice", 1)).toMatchObject({ repeated: true, destinationRows: 2 });
    const { tables: agreed } = await erase("invoice", 2, { dryRun: true });
    await g.sync("insert into line values (2, 2)");
    await expect(erase("invoice", 2, { agreed })).rejects.toThrow("Nothing was erased");
    expect(await inDestination("invoice", "line")).toEqual([8, 9]);
    const [[hash]] = await project.store.sql`
      select split_part(key, '|', 1) from rowtrail.row_versions where pipeline_id = ${(await g.pipeline("visit")).id} and data like '%secret%'`.values();
    expect(await erase("visit", `rowtrail_hash=${hash},rowtrail_copy=1`)).toMatchObject({
      versions: 2,
      destinationRows: 2,
    });
    await erase("customer", 1);
    expect(await secrets()).toBe(0);
  });

  test("isn't needed to get past a foreign key of ours, which is warned of and comes back", async () => {
    g = await createGroup(project, SHOP);
    await g.sync();
    const links = () => g.destination("select from pg_constraint where conrelid = 'line'::regclass and contype = 'f'");
    expect(await erase("invoice", 1, { related: false })).toMatchObject({ destinationRows: 1 });
    const report = await g.sync();
    expect([report.status, g.of(report, "line").warnings, await links()]).toEqual([
      "SUCCEEDED",
      [expect.stringMatching(/goes without .*line_invoice_fkey/)],
      [],
    ]);
    await g.sync("delete from invoice where id = 1");
    expect(await links()).toHaveLength(1);
  });

  test("leaves a new row that refers to an erased one held, where a person's foreign key would refuse it", async () => {
    g = await createGroup(project, SHOP);
    await g.destination(SHOP);
    await g.sync();
    await erase("customer", 1);
    const report = await g.sync("insert into invoice values (20, 1), (21, 2); insert into line values (20, 1)");
    expect(report).toMatchObject({ status: "HELD", error: null, held: 2 });
    expect(report.reasons[0]).toMatch(/^invoice: It refers to an erased row of "customer"/);
    expect((await g.ids("invoice")).at(-1)).toBe(21);
    await expect(g.approve(report)).rejects.toThrow(/refuse 1 change to "invoice".*--related/);
    await erase("customer", 1);
    expect(await g.sync()).toMatchObject({ status: "SUCCEEDED", error: null, held: 0 });
  });
});
