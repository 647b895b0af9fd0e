import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { eraseRow, restore, verify } from "../../src/audit/index.js";
import { keptRowJson, keptRows, listCopies } from "../../src/delivery/index.js";
import { findPipeline } from "../../src/history/index.js";
import { applyRetention, checkPipeline, dryRun, syncNow } from "../../src/runs/index.js";
import { collect, createPipeline, numbered, stats } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject, fileSource, postgresSource } from "../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(async () => {
  expect((await verify(project.store)).problems).toEqual([]);
  await project.close();
});

const theirs = (count) => numbered(count, (id) => ({ name: `old ${id} `, note: id % 2 ? `own ${id}` : null }));
const ours = (ids) => ids.map((id) => ({ id, name: `new ${id}` }));
const toZero = (p, extra) => restore(project.store, p.config, { snapshot: 0, by: "test", ...extra });
const putBack = async (p, extra) => p.approve({ run: (await toZero(p, extra)).id });

describe.each(["json", ...(hasPostgres ? ["table"] : [])])("a filled %s destination", (to) => {
  async function adopting(rows, settings = {}) {
    const p = await createPipeline(project, { to, ...settings });
    if (to === "json") project.write(`${p.name}_out.json`, JSON.stringify(rows));
    else {
      const { sql } = project.database;
      await sql.unsafe(`create table ${p.name}_out (id int primary key, name text, note text)`);
      if (rows.length > 0) await sql`insert into ${sql(`${p.name}_out`)} ${sql(rows)}`;
    }
    return p;
  }

  test("is put back as it was found, with its own columns, whatever the retention", async () => {
    const p = await adopting(theirs(5), { staging: { retention: 1, historyDays: 1 } });
    expect(await p.sync(ours([1, 2, 3, 6]))).toMatchObject({ status: "SUCCEEDED", stats: stats(1, 3, 2) });
    await p.sync(ours([1, 2, 6, 7]));
    await applyRetention(project.store, await p.id(), new Date(Date.now() + 9 * 86_400_000));
    const run = await toZero(p);
    expect(run).toMatchObject({ status: "HELD", restoredSnapshot: 0, stats: stats(3, 2, 2) });
    expect((await p.plan({ run: run.id })).find(({ key }) => key.id === 5)).toMatchObject({ after: theirs(5)[4] });
    const done = await p.approve({ run: run.id });
    expect(done).toMatchObject({ status: "SUCCEEDED" });
    expect(await p.destination()).toEqual(theirs(5));
    expect(await p.documents(done)).toMatchObject([{ stats: stats(3, 2, 2), deletes: [{ id: 6 }, { id: 7 }] }]);
    expect(await toZero(p)).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0) });
    await p.approve(await p.sync());
    expect(await p.destination()).toMatchObject(ours([1, 2, 6, 7]));
  });

  test("gets back a row that its filter hid and that the source overwrote", async () => {
    const destinationTransformers = [
      { transformer: "frames.filter", config: { filter: { name: "old 2 " }, reverse: true } },
    ];
    const p = await adopting(theirs(2), { destinationTransformers });
    await p.sync(ours([1, 2]));
    await putBack(p);
    expect(await p.destination()).toEqual(theirs(2));
  });

  test("is put back untransformed, by key, and without an erased row", async () => {
    const insertionTransformers = [{ transformer: "strings.uppercase", config: { inField: "name" } }];
    const p = await adopting(theirs(3), { insertionTransformers });
    await p.sync(ours([1, 2, 3]));
    await eraseRow(project.store, await findPipeline(project.store.sql, p.name), {
      key: "3",
      reason: "Asked",
      by: "test",
      config: p.config,
    });
    await putBack(p, { keys: ["1"] });
    expect(await p.destination()).toMatchObject([theirs(1)[0], { name: "NEW 2" }]);
    await putBack(p);
    expect(await p.destination()).toEqual(theirs(2));
  });

  test.each([
    [9, [20, 21]],
    [1, [2]],
    [5, [1, 2, 6]],
  ])("of %i rows holds a first run whose source has only the keys %j", async (count, ids) => {
    const p = await adopting(theirs(count));
    const held = await p.sync(ours(ids));
    expect(held).toMatchObject({
      status: "HELD",
      reasons: [expect.stringMatching(/first delivery.*add adoption to gate.exemptChecks/)],
    });
    expect(await p.destination()).toEqual(theirs(count));
    await p.approve(await p.sync());
    expect(await p.destination()).toMatchObject(ours(ids));
    await putBack(p);
    expect(await p.destination()).toEqual(theirs(count));
  });

  test("is adopted unheld when half of its keys are in the source, or the pipeline says so", async () => {
    expect(await (await adopting(theirs(4))).sync(ours([1, 2]))).toMatchObject({ status: "SUCCEEDED" });
    const p = await adopting(theirs(9), { gate: { exemptChecks: ["adoption"] } });
    expect(await p.sync(ours([20]))).toMatchObject({ status: "SUCCEEDED" });
  });

  test("has one copy, from before the first delivery, and none from a dry run", async () => {
    const p = await adopting(theirs(2), { gate: { mode: "manual" } });
    p.setSource(ours([1, 2]));
    await dryRun(project.store, p.config, {}, async () => {});
    await p.sync();
    await p.approve(await p.sync(undefined, { reconcile: true }));
    await p.sync(undefined, { reconcile: true });
    const copies = await listCopies(project.store.sql, await p.id(), { limit: 10 });
    expect(copies).toMatchObject([{ cause: "FOUND", rows: 2 }]);
    const rows = await collect(keptRows(project.store.sql, copies[0].id));
    expect(rows.map(({ data }) => keptRowJson(copies[0], data))).toEqual(theirs(2));
  });

  test("that was empty, or wasn't there, is emptied", async () => {
    for (const p of [await adopting([]), await createPipeline(project, { to })]) {
      await p.sync(ours([1, 2]));
      await putBack(p);
      expect(await p.destination()).toEqual([]);
    }
  });
});

describe.runIf(hasPostgres)("a table is put back as it was found", () => {
  async function adopt(columns, values, destinationConfig) {
    const p = await createPipeline(project, { to: "table", key: "id", gate: { mode: "off" } });
    const named = (text) => text.replaceAll("@", `${p.name}_out`);
    await project.database.sql.unsafe(named(`create table @ (${columns}); insert into @ ${values}`));
    await p.configure({ destinationConfig: JSON.parse(named(JSON.stringify({ table: "@", ...destinationConfig }))) });
    return { p, found: await p.destination() };
  }

  test.each(["id int primary key", "id int"])("with the columns that its query hides or alters (%s)", async (id) => {
    const query = "select id, coalesce(name, '') as name from @ where id < 9";
    const values = "values (1, null, 'a'), (2, null, 'b'), (9, 'theirs', 'c')";
    const { p, found } = await adopt(`${id}, name text, note text`, values, { query });
    expect(await p.sync(ours([1, 3]))).toMatchObject({ status: "SUCCEEDED", stats: stats(1, 1, 1) });
    expect(await putBack(p)).toMatchObject({ status: "SUCCEEDED" });
    expect(await p.destination()).toEqual(found);
  });

  test.each([undefined, "select id, name from @", "select * from @ where not gone"])(
    "with the soft-deleted rows that a delivery revived (query: %s)",
    async (query) => {
      const values = "values (1, 'a', false), (2, 'b', true), (3, 'c', false), (4, 'd', true), (5, 'e', true)";
      const settings = { query, soft_delete: true, deleted_field: "gone", deleted_value: "true" };
      const { p, found } = await adopt("id int primary key, name text, gone bool not null", values, settings);
      await p.sync(ours(query?.includes("gone") ? [1, 2] : [1, 2, 5]));
      expect(await p.sync(ours([1, 2]))).toMatchObject({ status: "SUCCEEDED" });
      expect(await putBack(p)).toMatchObject({ status: "SUCCEEDED" });
      expect(await p.destination()).toEqual(found);
      expect(await toZero(p)).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0) });
    },
  );

  test("with its empty texts, though the pipeline writes those as NULL", async () => {
    const { p, found } = await adopt("id int primary key, name text", "values (1, ''), (2, '')", {
      replace_empty_strings: true,
    });
    await p.sync(ours([1]));
    await putBack(p);
    expect(await p.destination()).toEqual(found);
  });

  test("after the configuration has named it in another way", async () => {
    const { p, found } = await adopt("id int primary key, name text", "values (1, 'ash'), (2, 'elm')");
    await p.sync(ours([1]));
    await p.configure({ destinationConfig: { table: `public.${p.name}_out` } });
    await p.sync();
    await putBack(p);
    expect(await p.destination()).toEqual(found);
  });

  test("by a user who may read only the columns of its query", async () => {
    const user = `rowtrail_${crypto.randomUUID().slice(0, 8)}`;
    const url = Object.assign(new URL(project.database.url), { username: user, password: `secret-${user}` }).href;
    const { sql } = project.database;
    await sql.unsafe(`create table payroll (id int primary key, name text, pay int); insert into payroll values (1, 'ash', 9);
      create role ${user} login password 'secret-${user}'; grant select (id, name), insert, update, delete on payroll to ${user}`);
    onTestFinished(() => sql.unsafe(`drop owned by ${user}; drop role ${user}`).then(() => {}));
    const p = await createPipeline(project, {
      sources: [postgresSource("narrow", url)],
      destination: "narrow",
      destinationConfig: { table: "payroll", query: "select id, name from payroll" },
    });
    expect(await p.sync(ours([1]))).toMatchObject({ status: "SUCCEEDED" });
    await putBack(p);
    expect(await sql`select * from payroll`.values()).toEqual([[1, "ash", 9]]);
  });

  test("after a row has got another address, or another number", async () => {
    const columns = "n int generated always as identity primary key, id int, name text unique";
    const { p, found } = await adopt(columns, "(id, name) values (1, 'old'), (2, 'new 2')", {
      uniqueColumns: ["name"],
    });
    await p.sync(ours([1]));
    await p.sync(ours([1, 2]));
    expect(await putBack(p)).toMatchObject({ status: "SUCCEEDED" });
    expect(await p.destination()).toEqual(found);
  });
});

test("a CSV file gets its cells back as they were written", async () => {
  const found = 'id,name,zip,price\n1,"Ash, old",00501,1.50\n2,Elm,10001,20.00\n';
  project.write("found.csv", found);
  const p = await createPipeline(project, { sources: [fileSource("csv", "found.csv")], destination: "csv" });
  await p.sync(ours([1, 3]));
  await putBack(p);
  expect(readFileSync(join(project.directory, "found.csv"), "utf8")).toBe(found);
});

describe("two pipelines on one destination", () => {
  async function pair(destination, first = {}, second = {}) {
    project.write("a.json", '[{"id": 1, "team": "a"}]');
    project.write("b.json", '[{"id": 2, "team": "b"}]');
    const name = `pair${Math.random()}`;
    const { pipelines } = await project.configure({
      sources: [fileSource("a", "a.json"), fileSource("b", "b.json"), destination],
      sync: [
        { name: `${name}a`, source: "a", destination: "out", ...first },
        { name: `${name}b`, source: "b", destination: "out", ...second },
      ],
    });
    return pipelines;
  }
  const run = (config) => syncNow(project.store, config, { triggeredBy: "test", reconcile: false });

  test("are refused by check, a dry run and sync", async () => {
    const pipelines = await pair(fileSource("out", "both.json"));
    const refusal = { code: "SHARED_ROWS", message: expect.stringContaining(pipelines[0].name) };
    await expect(checkPipeline(undefined, pipelines[1], pipelines, new AbortController().signal)).rejects.toMatchObject(
      refusal,
    );
    await expect(dryRun(project.store, pipelines[1], {}, async () => {})).rejects.toMatchObject(refusal);
    for (const config of pipelines) expect(await run(config)).toMatchObject({ status: "FAILED", snapshot: null });
  });

  test("both work when destination filters give each its own rows, until a row passes both", async () => {
    const only = (op, value) => ({
      destinationTransformers: [{ transformer: "frames.filter", config: { filter: { team: value }, reverse: op } }],
    });
    const pipelines = await pair(fileSource("out", "teams.json"), only(true, "b"), only(true, "a"));
    for (const config of [...pipelines, ...pipelines]) expect(await run(config)).toMatchObject({ status: "SUCCEEDED" });
    expect(JSON.parse(readFileSync(join(project.directory, "teams.json"), "utf8"))).toHaveLength(2);
    project.write("teams.json", '[{"id": 3, "team": "c"}]');
    expect(await run(pipelines[0])).toMatchObject({
      status: "FAILED",
      error: expect.stringContaining("the same rows"),
    });
  });

  test.runIf(hasPostgres)("both work when queries give each its own rows, and not without them", async () => {
    await project.database.sql`create table teams (id int primary key, team text)`;
    const out = postgresSource("out", project.database.url);
    const team = (name) => ({
      destinationConfig: { table: "teams", query: `select * from teams where team = '${name}'` },
    });
    const pipelines = await pair(out, team("a"), team("b"));
    for (const config of [...pipelines, ...pipelines]) expect(await run(config)).toMatchObject({ status: "SUCCEEDED" });
    const [, whole] = await pair(out, team("a"), { destinationConfig: { table: "public.teams" } });
    expect(await run(whole)).toMatchObject({ status: "FAILED", error: expect.stringContaining("the same rows") });
    expect(await project.database.sql`select from teams`).toHaveLength(2);
  });
});
