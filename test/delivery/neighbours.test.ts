import { expect, onTestFinished, test } from "vitest";
import { reportOn, syncNow } from "../../src/runs/index.js";
import { startApi } from "../connectors/rest/api.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject, postgresSource } from "../support/project.js";

test.runIf(hasPostgres)("shared rows are refused although the destination was away as the run began", async () => {
  const project = await createProject();
  onTestFinished(() => project.close());
  const { sql, url } = project.database;
  await sql.unsafe("create table shared (id int primary key); insert into shared values (1), (2)");
  const admit = (allowed) =>
    project.store.sql.unsafe(`alter database "${new URL(url).pathname.slice(1)}" allow_connections ${allowed}`);
  const api = await startApi((_request, response) => void admit(true).then(() => response.end('[{"id": 1}]')));
  const writing = { source: "api", sourceConfig: { listRequest: { path: "/" } }, destination: "out" };
  const { pipelines } = await project.configure({
    sources: [
      { name: "api", type: "Rest", connection: { settings: { base_url: api.url } } },
      postgresSource("out", url),
    ],
    sync: ["a", "b"].map((name) => ({ name, ...writing, destinationConfig: { table: "shared" } })),
  });
  await admit(false);
  const run = await syncNow(project.store, pipelines[0], { triggeredBy: "test", reconcile: false });
  expect(await reportOn(project.store.sql, run)).toMatchObject({
    status: "FAILED",
    snapshot: 1,
    error: expect.stringContaining('the same rows as pipeline "b"'),
  });
  expect(await sql`select from shared`).toHaveLength(2);
});
