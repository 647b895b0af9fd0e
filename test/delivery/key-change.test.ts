import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { encodeKey } from "../../src/app/index.js";
import { eraseRow, readmitRow, restore, verify } from "../../src/audit/index.js";
import { keysOfRows } from "../../src/history/index.js";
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
const people = (count = 30) => numbered(count, (id) => ({ no: count + 1 - id, name: `person-${id}` }));
const keyOf = async (p, value) => encodeKey(await p.history(), { value });
const erase = async (p, value, more) =>
  eraseRow(
    project.store,
    { id: await p.id() },
    { key: await keyOf(p, value), reason: "asked", by: "test", config: p.config, ...more },
  );
const primaryKey = async ({ name }) =>
  (
    await project.database
      .sql`select pg_get_constraintdef(oid) as key from pg_constraint where conrelid = ${`${name}_out`}::regclass`
  )[0]?.key;
const sorted = (rows) => rows.map((row) => JSON.stringify(row, Object.keys(row).sort())).sort();

/** The names that a row has had, under any of its keys. */
async function namesOf(p, value) {
  const key = await keyOf(p, value);
  const events = await p.rowEvents({ keys: (await keysOfRows(await p.history(), [key])).get(key) });
  return events.map(
    ({ change: { after } }) => after?.cells[after.columns.findIndex(({ name }) => name === "name")] ?? null,
  );
}

async function synced(to, rows = people(), settings = {}) {
  const p = await createPipeline(project, { to, key: "id", ...settings });
  await p.sync(rows);
  return p;
}

describe.each([...new Set(["json", anyDestination])])("a new key, with a %s", (to) => {
  test("is one held change until it is approved, and history goes on across it", async () => {
    const p = await synced(to);
    await p.configure({ key: "no" });
    const held = await p.sync();
    expect(held).toMatchObject({ status: "HELD", stats: stats(0, 0, 0) });
    expect(held.reasons).toEqual(['The key has changed from "id" to "no". To keep the former one, set "key" to it']);
    await p.reject(held);
    const again = await p.sync(people().with(0, { id: 1, no: 30, name: "changed" }));
    expect(again).toMatchObject({ status: "HELD", stats: stats(0, 1, 0) });
    expect(await p.approve(again)).toMatchObject({ status: "SUCCEEDED" });
    if (to === "table") expect(await primaryKey(p)).toBe("PRIMARY KEY (no)");
    const rows = people().with(0, { id: 2, no: 30, name: "changed" });
    expect(await p.sync(rows)).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 1, 0), warnings: [] });
    expect(sorted(await p.destination())).toEqual(sorted(rows));
    expect(await namesOf(p, 30)).toEqual(["person-1", "changed", "changed"]);
    expect(await namesOf(p, { id: 1 })).toEqual(["person-1", "changed", "changed"]);
    expect(await p.stats(1, 4)).toEqual(stats(0, 1, 0));
    const view = await project.store
      .sql`select snapshot from rowtrail.row_history where pipeline = ${p.name} and key = '30' order by 1`;
    expect(view.map(({ snapshot }) => snapshot)).toEqual([1, 3, 4]);
  });

  test("that adds a new column to the old one fills it in, and the most alike row goes on", async () => {
    const p = await synced(to);
    await p.configure({ key: ["id", "region"] });
    const rows = [
      { id: 1, no: 0, name: "other", region: "a" },
      ...people()
        .slice(0, -1)
        .map((row) => ({ ...row, region: "b" })),
    ];
    const held = await p.sync(rows);
    expect(held).toMatchObject({ status: "HELD", stats: stats(1, 29, 1), backfilled: 29 });
    expect((await p.changes(2)).filter(({ kind }) => kind === "DELETE")).toMatchObject([{ key: { id: 30 } }]);
    expect(await p.approve(held)).toMatchObject({ status: "SUCCEEDED" });
    expect(sorted(await p.destination())).toEqual(sorted(rows));
    expect((await p.documents(held))[0].deletes).toEqual([{ id: 30, region: null }]);
    if (to === "table") expect(await primaryKey(p)).toBe("PRIMARY KEY (id, region)");
    expect(await namesOf(p, { id: 1, region: "b" })).toEqual(["person-1", "person-1"]);
    await erase(p, { id: 1, region: "b" });
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0) });
    expect(sorted(await p.destination())).toEqual(sorted(rows.toSpliced(1, 1)));
  });

  test("reaches only the row that lacks it by the former key, and erases such a row", async () => {
    const p = await synced(to, people(3));
    await p.configure({ key: ["id", "region"] });
    const inRegion = (region) =>
      people(3).map((row) => ({ ...row, region, name: row.name + (region === "a" ? "x" : "") }));
    const held = await p.sync([...inRegion("a"), ...inRegion("b")]);
    await p.approve(held, { only: { kinds: ["ADD"] } });
    expect(await erase(p, { id: 1, region: "b" })).toMatchObject({ destinationRows: 1 });
    expect(await p.approve(held)).toMatchObject({ status: "SUCCEEDED" });
    expect(sorted(await p.destination())).toEqual(sorted([...inRegion("a"), ...inRegion("b").slice(1)]));
  });

  test("can take the name of the former one, which is renamed", async () => {
    const p = await synced(to, people(3));
    await p.configure({ renamedColumns: { legacy: "id" } });
    const rows = people(3).map((row) => ({ ...row, legacy: row.id, id: 4 - row.id }));
    expect(await p.sync(rows)).toMatchObject({ status: "HELD", stats: stats(0, 3, 0), backfilled: 3 });
    expect(await namesOf(p, 3)).toEqual(["person-1", "person-1"]);
    expect(await erase(p, 1)).toMatchObject({ versions: 2, destinationRows: 1 });
    expect(await p.destination()).toEqual(people(3).slice(0, 2));
    expect(await p.approve(await p.sync())).toMatchObject({ status: "SUCCEEDED" });
    expect(sorted(await p.destination())).toEqual(sorted(rows.slice(0, 2)));
    await p.sync([{ ...rows[0], name: "bad" }, rows[1]]);
    await p.approve({ run: (await restore(project.store, p.config, { snapshot: 1, by: "test" })).id });
    expect(sorted(await p.destination())).toEqual(sorted(rows.slice(0, 2)));
  });

  test("can take the name of the former one, which is dropped and makes way", async () => {
    const p = await synced(to, people(3));
    const rows = people(3).map(({ no, name }) => ({ id: no, name }));
    await p.configure({ key: "no" });
    await p.approve(await p.sync(people(3).map(({ id, ...row }) => row)));
    await p.configure({ key: "id", renamedColumns: { id: "no" } });
    const held = await p.sync([...rows, { id: 9, name: "new" }]);
    expect(held).toMatchObject({ status: "HELD", stats: stats(1, 0, 0) });
    expect(await p.approve(held)).toMatchObject({ status: "SUCCEEDED" });
    expect(await erase(p, 3)).toMatchObject({ destinationRows: 1 });
    expect(await p.destination()).toMatchObject([
      { id: 1, name: "person-3", before_3_id: 3 },
      { id: 2, name: "person-2", before_3_id: 2 },
      { id: 9, name: "new" },
    ]);
  });

  test("keeps erased rows out, also once the former key is gone, and no other row", async () => {
    const p = await synced(to);
    await erase(p, 3);
    await p.configure({ key: "no" });
    const withoutId = people().map(({ id, ...row }) => row);
    expect((await p.sync(withoutId)).error).toMatch(/erased rows can't be recognised without the former one/);
    await p.approve(await p.sync(people()));
    await p.approve(await p.sync(withoutId));
    const names = async () => (await p.destination()).map(({ name }) => name).sort();
    const all = people()
      .map(({ name }) => name)
      .sort();
    expect(await names()).toEqual(all.filter((name) => name !== "person-3"));
    await readmitRow(project.store, { id: await p.id() }, { key: await keyOf(p, 28), by: "test" });
    await p.sync();
    expect(await names()).toEqual(all);
  });

  test("lets an erasure reach the versions under the former one, even while it is held", async () => {
    const p = await synced(to);
    await p.sync(people().slice(1));
    await p.configure({ key: "no" });
    await p.sync();
    expect(await erase(p, 29)).toMatchObject({ versions: 2, destinationRows: 1 });
    expect(await erase(p, 30)).toMatchObject({ versions: 2 });
    const left = await project.store
      .sql`select from rowtrail.row_versions where pipeline_id = ${await p.id()} and data ~ 'person-[12]"'`;
    expect(left).toHaveLength(0);
    await p.approve(await p.sync(people()));
    expect(await p.destination()).toEqual(people().slice(2));
  });
});

test("a rejected change stays withheld under a new key, and going back ends the hold", async () => {
  const p = await synced(anyDestination, people(), {
    gate: { rules: [{ name: "r", action: "hold", kinds: ["UPDATE", "DELETE"] }] },
  });
  await p.reject(await p.sync(people().slice(1).with(0, { id: 2, no: 29, name: "wrong" })));
  await p.configure({ key: "no" });
  const held = await p.sync();
  expect(held).toMatchObject({ status: "HELD", held: 0, withheld: 2 });
  await p.reject(held);
  await expect(p.approve(held, { only: { state: "WITHHELD" } })).rejects.toThrow(/a new key, which was rejected/);
  await p.configure({ key: "id" });
  expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", withheld: 2 });
  expect(await p.destination()).toEqual(people());
});

test("without a destination, and with the gate off, a new key is held too", async () => {
  for (const p of [await synced(undefined), await synced(anyDestination, people(), { gate: { mode: "off" } })]) {
    await p.configure({ key: "no" });
    const held = await p.sync(people().slice(1));
    expect(held).toMatchObject({ status: "HELD", stats: stats(0, 0, 1) });
    expect(await p.approve(held)).toMatchObject({ status: "SUCCEEDED" });
    expect(await p.sync(people())).toMatchObject({ status: "SUCCEEDED", stats: stats(1, 0, 0) });
  }
});

test("a key that shares nothing with the former one replaces the rows of a CSV file", async () => {
  const p = await createPipeline(project, {
    from: "csv",
    destination: "csv",
    sources: [fileSource("csv", "rekeyed.csv")],
  });
  await p.sync("id,name\n1,a\n2,b\n");
  await p.configure({ key: "code" });
  await p.approve(await p.sync("code,name\nx,a\ny,c\n"));
  expect(readFileSync(join(project.directory, "rekeyed.csv"), "utf8")).toBe("id,name,code\n,a,x\n,c,y\n");
});

test.skipIf(!hasPostgres)("a group's table follows its source to a new primary key", async () => {
  const group = await createGroup(
    project,
    `create table parent (id int primary key); create table child (id int primary key, parent int references parent);
     insert into parent values (1), (2); insert into child values (1, 1), (2, 2)`,
  );
  await group.sync();
  const held =
    await group.sync(`alter table child drop constraint child_pkey, add part int not null default 1, add primary key (id, part);
    insert into child values (1, 1, 2); delete from child where id = 2; delete from parent where id = 2`);
  expect(held.reasons[0]).toContain('child: The key has changed from "id" to "id", "part"');
  expect(await group.approve(held)).toMatchObject({ status: "SUCCEEDED" });
  expect([...(await group.destination("select * from child order by part"))]).toEqual([
    [1, 1, 1],
    [1, 1, 2],
  ]);
  await expect(group.destination("insert into child values (1, 1, 2)")).rejects.toThrow(/duplicate key/);
  await expect(group.destination("insert into child values (3, 9, 1)")).rejects.toThrow(/foreign key/);
  expect(await group.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0) });
  await group.close();
});

test("a rejected update stays withheld when its column becomes the key", async () => {
  const p = await synced(anyDestination, people(3), {
    gate: { rules: [{ name: "r", action: "hold", kinds: ["UPDATE"] }] },
  });
  await p.reject(await p.sync(people(3).with(0, { ...people(3)[0], no: 99 })));
  await p.configure({ key: "no" });
  expect(await p.approve(await p.sync())).toMatchObject({ status: "SUCCEEDED", withheld: 2 });
  expect(await p.destination()).toEqual(people(3));
});

test("erasing by a former key reaches a row that came later, and it can be readmitted under the same key of a later era", async () => {
  const p = await synced("json", people(3));
  await p.configure({ key: "no" });
  await p.approve(await p.sync());
  await p.sync([...people(3), { id: 7, no: 7, name: "later" }, { id: 8, no: 8, name: "moved" }]);
  await p.sync([...people(3), { id: 9, no: 8, name: "moved" }]);
  expect(await erase(p, { id: 7 })).toMatchObject({ versions: 2 });
  expect(await erase(p, { id: 8 })).toMatchObject({ versions: 0, destinationRows: 0 });
  await p.configure({ key: "id" });
  await p.approve(await p.sync());
  await readmitRow(project.store, { id: await p.id() }, { key: await keyOf(p, 7), by: "test" });
  expect(await p.sync([...people(3), { id: 9, no: 8, name: "moved" }, { id: 7, no: 7 }])).toMatchObject({
    stats: stats(1, 0, 0),
  });
});

test("a restore of the rows as found leaves a kept row out that was erased under a later key", async () => {
  const p = await createPipeline(project, { to: "json", key: "id" });
  project.write(`${p.name}_out.json`, JSON.stringify(people(3).slice(0, 1)));
  await p.sync(people(3));
  await p.configure({ key: "no" });
  await p.approve(await p.sync());
  await erase(p, 1, { keepDestination: true });
  const { id } = await restore(project.store, p.config, { snapshot: 0, by: "test" });
  expect((await p.plan({ run: id })).map(({ before }) => before.name)).toEqual(["person-2"]);
});

test.skipIf(!hasPostgres)(
  "soft-deleted rows that share the new key, or lack it, stay apart and can be erased",
  async () => {
    const p = await createPipeline(project, { to: "table" });
    const destinationConfig = {
      table: `${p.name}_out`,
      soft_delete: true,
      deleted_field: "gone",
      deleted_value: "true",
    };
    const configure = (key) => p.configure({ key, destinationConfig, gate: { mode: "off" } });
    const row = (id, no, name = "a") => ({ id, no, name });
    await configure("id");
    await p.sync([row(1, 5), row(2, null)]);
    await p.sync([row(3, 5)]);
    await configure("no");
    await p.approve(await p.sync());
    expect(await p.sync([row(3, 5, "b")])).toMatchObject({ status: "SUCCEEDED" });
    expect(await erase(p, { id: 2 })).toMatchObject({ destinationRows: 1 });
    expect(await p.destination()).toEqual([
      { ...row(1, 5), gone: true },
      { ...row(3, 5, "b"), gone: false },
    ]);
  },
);

test("a rejected rename of the former key is held again along with the new key", async () => {
  const p = await synced(anyDestination, people(3));
  await p.configure({ key: "no", renamedColumns: { legacy: "id" } });
  const rows = people(3).map(({ id, ...row }) => ({ legacy: id, ...row }));
  await p.reject(await p.sync(rows));
  const held = await p.sync();
  expect(held.reasons[0]).toBe('The column "id" is now "legacy". Approving renames it');
  await p.approve(held);
  expect(sorted(await p.destination())).toEqual(sorted(rows));
});
