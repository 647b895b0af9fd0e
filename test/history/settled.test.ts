import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createPipeline, stats } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject, fileSource } from "../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

const NOTHING = stats(0, 0, 0);
const step = (transformer, config) => ({ transformer, config });
const reconciled = async (p) => (await p.sync(undefined, { reconcile: true })).stats;

async function intoTable(definition, { destinationConfig, ...settings } = {}) {
  const p = await createPipeline(project, { to: "table", ...settings });
  const table = `${p.name}_out`;
  await project.database.sql.unsafe(`create table ${table} (${definition})`);
  await p.configure({ destinationConfig: { table, ...destinationConfig } });
  return p;
}

describe("what a write-side filter drops is no change", () => {
  const onlyOurs = [step("frames.filter", { filter: { ours: true } })];

  test("an update", async () => {
    const p = await createPipeline(project, { to: "json", insertionTransformers: onlyOurs });
    await p.sync([{ id: 1, ours: true }]);
    expect((await p.sync([{ id: 1, ours: false }])).stats).toEqual(NOTHING);
    expect(await reconciled(p)).toEqual(NOTHING);
    expect(await p.destination()).toEqual([{ id: 1, ours: true }]);
  });

  test("so a row that passes for the first time is added", async () => {
    const p = await createPipeline(project, { to: "json", insertionTransformers: onlyOurs });
    const rows = (...all) => all.map((ours, id) => ({ id, ours }));
    await p.sync(rows(true, false));
    await p.sync(rows(false, false));
    const report = await p.sync(rows(true, true));
    expect(await p.plan(report)).toMatchObject([{ kind: "ADD", key: { id: 1 }, before: null }]);
    expect(await p.destination()).toEqual(rows(true, true));
  });

  test("but an adopted row is still updated and deleted after the filter has dropped a change to it", async () => {
    const p = await createPipeline(project, { to: "json", insertionTransformers: onlyOurs });
    const rows = (ours, v) => [1, 2].map((id) => ({ id, ours, v }));
    project.write(`${p.name}_out.json`, JSON.stringify(rows(true, "a")));
    await p.sync(rows(true, "a"));
    await p.sync(rows(false, "a"));
    expect((await p.sync(rows(true, "b").slice(1))).stats).toEqual(stats(0, 1, 1));
    expect(await p.destination()).toEqual(rows(true, "b").slice(1));
  });

  test("a delete", async () => {
    const p = await createPipeline(project, { to: "json", deletionTransformers: onlyOurs });
    const rows = [true, false, true].map((ours, id) => ({ id, ours }));
    await p.sync(rows);
    expect((await p.sync(rows.slice(0, 1))).stats).toEqual(stats(0, 0, 1));
    expect(await reconciled(p)).toEqual(NOTHING);
    expect(await p.destination()).toEqual(rows.slice(0, 2));
  });
});

test("a key that is changed on its way out must be changed back on its way in", async () => {
  const insertionTransformers = [step("strings.add_prefix", { inField: "id", prefix: "x-" })];
  const p = await createPipeline(project, { to: "json", insertionTransformers });
  expect((await p.sync([{ id: "a" }])).error).toMatch(/"id" into "x-a".*destinationTransformers/);
  expect(await p.destination()).toBeUndefined();
  await p.configure({ destinationTransformers: [step("strings.substring", { inField: "id", start: 2 })] });
  await p.sync();
  expect([await reconciled(p), await p.destination()]).toEqual([NOTHING, [{ id: "x-a" }]]);
});

test("a value that a CSV file reads back as its column's type is no drift", async () => {
  const p = await createPipeline(project, { sources: [fileSource("csv", "copy.csv")], destination: "csv" });
  const first = { id: 1, ok: true, n: 1 };
  await p.sync([first]);
  await p.sync([first, { id: 2, ok: "yes", n: "1,234,567" }]);
  expect(readFileSync(join(project.directory, "copy.csv"), "utf8")).toContain('2,yes,"1,234,567"');
  expect(await reconciled(p)).toEqual(NOTHING);
});

describe.skipIf(!hasPostgres)("a second look finds nothing", () => {
  test("where a JSON file holds a json column's own null", async () => {
    const p = await createPipeline(project, { from: "table", to: "json" });
    await project.database.sql.unsafe(`create table ${p.name}_in as select 1 as id, 'null'::jsonb as j`);
    expect((await p.sync()).stats).toEqual(stats(1, 0, 0));
    expect(await reconciled(p)).toEqual(NOTHING);
  });

  test("where a padded column takes spaces that count", async () => {
    const p = await intoTable("id int primary key, code char(4)", { hashing: { trim: false } });
    expect((await p.sync([{ id: 1, code: " x " }])).stats).toEqual(stats(1, 0, 0));
    expect(await reconciled(p)).toEqual(NOTHING);
  });

  test("once a key that the table would respell has its type declared", async () => {
    const p = await intoTable("id uuid primary key");
    expect((await p.sync([{ id: "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11" }])).error).toContain('{"id": uuid}');
    await p.configure({ columns: { id: "uuid" }, gate: { mode: "off" } });
    expect((await p.sync()).stats).toEqual(stats(1, 0, 0));
    expect(await reconciled(p)).toEqual(NOTHING);
  });

  test("where the source brings rows that are already soft-deleted", async () => {
    const p = await intoTable("id int primary key, gone boolean", {
      destinationConfig: { soft_delete: true, deleted_field: "gone", deleted_value: "true" },
    });
    const rows = (...marks) => marks.map((gone, id) => ({ id, gone }));
    await p.sync(rows(true, false, false));
    expect((await p.sync(rows(true, false))).stats).toEqual(stats(0, 0, 1));
    expect([await reconciled(p), await p.destination()]).toEqual([NOTHING, rows(true, false, true)]);
    await p.sync(rows(false, false, false), { reconcile: true });
    expect(await p.destination()).toEqual(rows(false, false, false));
  });

  test("and a marked row is revived even if the mark isn't compared", async () => {
    const p = await intoTable("id int primary key, gone boolean", {
      ignoreColumns: ["gone"],
      destinationConfig: { soft_delete: true, deleted_field: "gone", deleted_value: "true" },
    });
    await project.database.sql.unsafe(`insert into ${p.name}_out values (1, true)`);
    await p.sync([{ id: 1, gone: false }]);
    expect([await reconciled(p), await p.destination()]).toEqual([NOTHING, [{ id: 1, gone: false }]]);
  });
});
