import { expect, onTestFinished, test } from "vitest";
import { createPipeline, stats } from "../../support/pipeline.js";
import { hasPostgres } from "../../support/postgres.js";
import { createProject } from "../../support/project.js";

test.runIf(hasPostgres)("a connection cut in mid-table fails the run, which seals and deletes nothing", async () => {
  const project = await createProject();
  onTestFinished(() => project.close());
  const { sql } = project.database;
  await sql`create table trees as select id, repeat('x', 200) as name from generate_series(1, 2000) as id`;
  await sql`create table cut (at int)`;
  const query =
    "select id, name from trees where case when id = (select at from cut) then pg_terminate_backend(pg_backend_pid()) else true end";
  const p = await createPipeline(project, {
    from: "table",
    to: "json",
    sourceConfig: { query },
    gate: { mode: "off" },
  });
  expect(await p.sync()).toMatchObject({ snapshot: 1, stats: stats(2000, 0, 0) });
  await sql`insert into cut values (1500)`;
  expect(await p.sync()).toMatchObject({
    status: "FAILED",
    snapshot: null,
    error: expect.stringContaining("connection"),
  });
  expect(await p.destination()).toHaveLength(2000);
  await sql`delete from cut`;
  expect(await p.sync()).toMatchObject({ snapshot: 2, stats: stats(0, 0, 0) });
});
