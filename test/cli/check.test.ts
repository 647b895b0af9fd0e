import { expect, test } from "vitest";
import { checkPipeline } from "../../src/runs/index.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject, fileSource, postgresSource } from "../support/project.js";
import { forThisTest, rowtrail } from "./command.js";

const FILES = ["a", "b", "c", "d"].map((name) => fileSource(name, `${name}.csv`));
const copying = (from, to) => ({ name: `${from}-${to}`, source: from, destination: to });

test("check warns of a source that an earlier pipeline has yet to create, and names one that comes too late", async () => {
  const project = await forThisTest(createProject());
  project.write("a.csv", "id\n1\n");
  await project.configure({ sources: FILES, sync: [copying("a", "b"), copying("b", "c"), copying("c", "d")] });
  const { status, stdout, stderr } = await rowtrail(project, "check");
  expect(status).toBe(0);
  expect(stdout).toContain("b-c: ok\n  source       will be created\n  destination  will be created\n");
  expect(stderr).toMatch(/"b-c": Its source doesn't exist until pipeline "a-b" creates it.*"c-d": .* "b-c" creates/s);

  await project.configure({ sources: FILES, sync: [copying("b", "c"), copying("a", "b"), copying("d", "a")] });
  const refused = await rowtrail(project, "check --json");
  expect([refused.status, ...refused.lines()]).toMatchObject([
    1,
    { ok: false, error: expect.stringContaining('Move "a-b" above it') },
    { ok: true },
    { ok: false, error: expect.stringContaining("there is no such file") },
  ]);
});

test.runIf(hasPostgres)("a missing table is excused only if an earlier pipeline will create that one", async () => {
  const project = await forThisTest(createProject());
  async function check(sourceConfig) {
    const { pipelines } = await project.configure({
      sources: [...FILES, postgresSource("db", project.database.url)],
      sync: [
        { ...copying("a", "db"), destinationConfig: { table: "public.orders" } },
        { name: "reader", source: "db", sourceConfig },
      ],
    });
    return checkPipeline(undefined, pipelines[1], pipelines, new AbortController().signal);
  }
  const excused = { source: undefined, warnings: [expect.stringContaining('until pipeline "a-db" creates it')] };
  expect(await check({ table: "orders" })).toMatchObject(excused);
  expect(await check({ query: "select * from ORDERS" })).toMatchObject(excused);
  await expect(check({ table: "sales.orders" })).rejects.toThrow("there is no such table");
  await expect(check({ query: "select * from old_orders" })).rejects.toThrow("old_orders");
  await project.database.sql`create table orders (id int)`;
  await expect(check({ query: "select * from orders, tyop" })).rejects.toThrow("tyop");
});
