import { afterAll, beforeAll, expect, test } from "vitest";
import { checkPipeline } from "../../src/runs/index.js";
import { createPipeline, numbered } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject, postgresSource } from "../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

const warningsOf = async (config, all = [config]) =>
  (await checkPipeline(undefined, config, all, new AbortController().signal)).warnings;

test("check warns of a key that repeats, also far into the source", async () => {
  const p = await createPipeline(project);
  p.setSource(numbered(5_000));
  expect(await warningsOf(p.config)).toEqual([]);
  p.setSource([...numbered(5_000), { id: 7 }, { id: 7 }]);
  expect(await warningsOf(p.config)).toEqual([
    expect.stringMatching(/^The key "id" isn't unique in .*: it repeats in 2 rows\. /),
  ]);
});

test.runIf(hasPostgres)("check offers the primary key in place of one that repeats", async () => {
  const p = await createPipeline(project, { from: "table", key: "customer" });
  await project.database.sql.unsafe(
    `create table ${p.name}_in (id int primary key, customer int); insert into ${p.name}_in values (1, 1), (2, 1)`,
  );
  expect(await warningsOf(p.config)).toEqual([expect.stringContaining('such as its primary key, "id".')]);
});

test.runIf(hasPostgres)("check warns of a child that is listed before its parent", async () => {
  const { sql, url } = project.database;
  await sql.unsafe(`create table rows (id int primary key); create table parent (id int primary key);
    create table child (id int primary key, parent int references parent, up int references child)`);
  async function warningsIn(...tables) {
    const sync = tables.map((table) => ({
      name: table,
      source: "db",
      sourceConfig: { table: "rows" },
      destination: "db",
      destinationConfig: { table },
    }));
    const { pipelines } = await project.configure({ sources: [postgresSource("db", url)], sync });
    return Promise.all(pipelines.map((each) => warningsOf(each, pipelines)));
  }
  expect(await warningsIn("parent", "child", "new")).toEqual([[], [], []]);
  expect(await warningsIn("child", "new", "parent")).toEqual([
    [expect.stringContaining('Move "parent" above it, or sync both as one group')],
    [],
    [],
  ]);
  await sql`alter table parent add first int references child`;
  expect(await warningsIn("child", "parent")).toEqual([
    [expect.stringContaining("its parent. Sync both as one group")],
    [],
  ]);
});
