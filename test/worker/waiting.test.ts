import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { TIMING } from "../../src/connectors/index.js";
import { createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject, postgresSource } from "../support/project.js";
import { createServer } from "../support/server.js";
import { silentProxyTo } from "../support/silent-proxy.js";
import { ended, runWhen, trigger, workOn } from "./support.js";

TIMING.secondMs = 80;

describe.skipIf(!hasPostgres)("a run that waits", () => {
  let project;
  beforeAll(async () => {
    project = await createProject();
  });
  afterAll(() => project.close());

  async function fromTable(settings = {}) {
    const p = await createPipeline(project, { from: "table", ...settings });
    await project.database.sql.unsafe(
      `create table ${p.name}_in (id int primary key); insert into ${p.name}_in values (1)`,
    );
    return p;
  }

  test("for a lock says so in the API and the log, and keeps no other pipeline waiting", async () => {
    const [locked, other] = [await fromTable(), await fromTable()];
    const config = {
      directory: project.directory,
      pipelines: [locked.config],
      groups: [],
      order: [],
      api: { tokens: [] },
    };
    const server = await createServer(project, config);
    onTestFinished(server.close);
    const { logs } = await workOn(project, [locked, other]);
    const shown = async ({ id }) =>
      (await server.data(`{ run(id: "${id}") { progress { waitingFor } } }`)).run.progress.waitingFor;
    const run = await project.database.sql.begin(async (tx) => {
      const [{ pid }] = await tx`select pg_backend_pid() as pid, set_config('application_name', 'psql', true)`;
      await tx.unsafe(`lock table ${locked.name}_in`);
      const run = await trigger(project, locked);
      const waitingFor = `a lock on public.${locked.name}_in, held by session ${pid} (psql)`;
      await expect.poll(() => shown(run), { timeout: 20_000 }).toBe(waitingFor);
      expect(logs).toContainEqual(expect.objectContaining({ pipeline: locked.name, run: run.id, waitingFor }));
      expect(await ended(project, await trigger(project, other))).toMatchObject({ status: "SUCCEEDED" });
      return run;
    });
    expect(await ended(project, run)).toMatchObject({ status: "SUCCEEDED" });
    expect(await shown(run)).toBeNull();
  });

  test("for a source that has gone silent is tried again", async () => {
    const proxy = await silentProxyTo(project.database.url);
    onTestFinished(proxy.close);
    const p = await fromTable({ source: "far", sources: [postgresSource("far", proxy.url)] });
    proxy.silenceAfter("COPY");
    await workOn(project, [p]);
    const run = await trigger(project, p);
    const { error } = await runWhen(project, run, ({ status, attempts }) => status === "QUEUED" && attempts === 1);
    expect(error).toMatch(/no answer from 127\.0\.0\.1:\d+ in 35 seconds/);
    // A trigger skips the wait before the next attempt.
    await trigger(project, p);
    expect(await ended(project, run)).toMatchObject({ status: "SUCCEEDED" });
    expect(await p.rows(1)).toEqual([{ id: 1 }]);
  });
});
