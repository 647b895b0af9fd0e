import { mkdirSync, readFileSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { pendingDocuments } from "../../src/delivery/index.js";
import { readCheckpoints } from "../../src/history/index.js";
import { openStore, withLease } from "../../src/store/index.js";
import { prepareQueue, startWorkerThread } from "../../src/worker/index.js";
import { until } from "../crash/processes.js";
import { startProxy } from "../crash/proxy.js";
import { createPipeline } from "../support/pipeline.js";
import { createDatabase, hasPostgres } from "../support/postgres.js";
import { createProject, fileSource } from "../support/project.js";
import { ended, people, runWhen, trigger, workOn } from "./support.js";

let project;
beforeAll(async () => {
  project = await createProject();
  await prepareQueue(project.store);
});
afterAll(() => project.close());

async function filledPipeline(settings, where = project) {
  const pipeline = await createPipeline(where, settings);
  pipeline.setSource(people(20));
  return pipeline;
}

test("triggers that wait together are one run, which is logged with its id", async () => {
  const pipeline = await filledPipeline({ to: "json" });
  const runs = await Promise.all([1, 2, 3].map(() => trigger(project, pipeline)));
  expect(new Set(runs.map(({ id }) => id)).size).toBe(1);
  const worker = await workOn(project, [pipeline]);
  expect(await ended(project, runs[0])).toMatchObject({ status: "SUCCEEDED", attempts: 1, snapshot: 1 });
  expect(await pipeline.destination()).toEqual(people(20));
  await worker.stop();
  expect(worker.logs.filter(({ run }) => run === runs[0].id)).toMatchObject([
    { msg: "Run started", pipeline: pipeline.name },
    { msg: "Run succeeded", rows: 20, inserts: 20 },
  ]);
});

test("pipelines whose leases are taken keep no other waiting, and a worker leaves foreign ones alone", async () => {
  const all = [];
  for (let count = 0; count < 7; count++) all.push(await filledPipeline());
  const [foreign, free, ...taken] = all;
  const waiting = [await trigger(project, foreign)];
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  for (const pipeline of taken) {
    const run = await trigger(project, pipeline);
    waiting.push(run);
    await new Promise((held) => withLease(project.store, run.pipelineId, {}, () => held() ?? released));
  }
  await workOn(project, [free, ...taken]);
  expect((await ended(project, await trigger(project, free))).status).toBe("SUCCEEDED");
  for (const run of waiting) expect((await runWhen(project, run, () => true)).status).toBe("QUEUED");
  release();
  for (const run of waiting.slice(1)) expect((await ended(project, run)).status).toBe("SUCCEEDED");
  expect(await runWhen(project, waiting[0], () => true)).toMatchObject({ status: "QUEUED", attempts: 0 });
});

test("a run whose job is lost still runs, and the job of a dead worker is removed", async () => {
  const pipeline = await filledPipeline();
  const run = await trigger(project, pipeline);
  const { sql } = project.store;
  const [dead] = await sql`
    update rowtrail_jobs._private_jobs set locked_by = 'dead', locked_at = now() - interval '2 minutes', attempts = 1
    where key = ${`sync ${pipeline.name}`} returning id`;
  await workOn(project, [pipeline]);
  expect((await ended(project, run)).status).toBe("SUCCEEDED");
  await until("no job", async () => (await sql`select from rowtrail_jobs.jobs where id = ${dead.id}`).length === 0);
});

test("bad data isn't tried again", async () => {
  const pipeline = await filledPipeline();
  pipeline.setSource([{ id: 1 }, { id: 1 }]);
  await workOn(project, [pipeline]);
  expect(await ended(project, await trigger(project, pipeline))).toMatchObject({ status: "FAILED", attempts: 1 });
});

test("diff documents that were put off are written without another run", async () => {
  const diff = { destination: { type: "Json", name: "diffs", config: {} } };
  const pipeline = await filledPipeline({ diff, sources: [fileSource("diffs", "diffs.jsonl")] });
  const path = join(project.directory, "diffs.jsonl");
  mkdirSync(path);
  expect((await pipeline.sync()).warnings).toHaveLength(1);
  rmdirSync(path);
  await workOn(project, [pipeline]);
  await until(
    "the document",
    async () => (await pendingDocuments(project.store.sql, await pipeline.id())).length === 0,
  );
  expect(JSON.parse(readFileSync(path, "utf8")).stats).toEqual({ inserts: 20, updates: 0, deletes: 0 });
});

test("abandoned staging is removed after a day, and not before", async () => {
  const { sql } = project.store;
  async function abandoned() {
    const pipeline = await filledPipeline({ staging: { chunkSize: 2 } });
    const stop = new AbortController();
    const onProgress = ({ chunksStaged }) => chunksStaged >= 3 && stop.abort();
    expect((await pipeline.sync(undefined, { signal: stop.signal, onProgress })).status).toBe("CANCELLED");
    const id = await pipeline.id();
    const staged = (await readCheckpoints(sql, id)).length;
    expect(staged).toBeGreaterThanOrEqual(3);
    return { pipeline, id, staged };
  }
  const [old, recent] = [await abandoned(), await abandoned()];
  await sql`update rowtrail.checkpoints set staged_at = now() - interval '25 hours' where pipeline_id = ${old.id}`;
  const worker = await workOn(project, [recent.pipeline]);
  await until("the clean-up", () => worker.logs.some(({ msg }) => msg === "Abandoned staging removed"));
  expect(await sql`select from rowtrail.row_versions where pipeline_id = ${old.id}`).toHaveLength(0);
  expect(await readCheckpoints(sql, old.id)).toHaveLength(0);
  await worker.stop();
  expect((await recent.pipeline.sync()).chunksReused).toBe(recent.staged);
});

test("a worker on a thread runs and stops, and says why it can't start", async () => {
  const pipeline = await filledPipeline();
  const options = { configPath: project.configPath, databaseUrl: project.storeUrl };
  process.env.ROWTRAIL_LOG_LEVEL = "silent";
  onTestFinished(() => void delete process.env.ROWTRAIL_LOG_LEVEL);
  const thread = await startWorkerThread(options);
  onTestFinished(thread.stop);
  expect((await ended(project, await trigger(project, pipeline))).status).toBe("SUCCEEDED");
  await thread.stop();
  await expect(startWorkerThread({ ...options, databaseUrl: "mysql://db" })).rejects.toMatchObject({
    code: "BAD_CONFIG",
    message: expect.stringContaining("DATABASE_URL must look like"),
  });
});

describe.skipIf(!hasPostgres)("on a Postgres server", () => {
  test("processes that start together create the queue once, in a schema of its own", async () => {
    const { storeUrl, directory, store, close } = await createProject();
    const stores = await Promise.all([1, 2, 3, 4].map(() => openStore({ databaseUrl: storeUrl, directory })));
    onTestFinished(() => Promise.all(stores.map((each) => each.close())).then(close));
    await Promise.all(stores.map(prepareQueue));
    const schemas = await store.sql`
      select distinct relnamespace::regnamespace::text as name from pg_class where oid >= 16384 and relkind = 'r' order by 1`;
    expect(schemas.map(({ name }) => name)).toEqual(["rowtrail", "rowtrail_jobs"]);
  });

  test("a user who may create no schema works in the two that it was given", async () => {
    const database = await createDatabase();
    const url = new URL(database.url);
    const user = `owner_of_${url.pathname.slice(1)}`;
    await database.sql.unsafe(`create role ${user} login password 'secret-${user}';
      create schema rowtrail authorization ${user}; create schema rowtrail_jobs authorization ${user}`);
    onTestFinished(() => database.drop().then(() => project.database.sql.unsafe(`drop role ${user}`)));
    Object.assign(url, { username: user, password: `secret-${user}` });
    const own = { ...project, store: await openStore({ databaseUrl: url.href, directory: project.directory }) };
    onTestFinished(own.store.close);
    const pipeline = await filledPipeline({}, own);
    await workOn(own, [pipeline]);
    expect((await ended(own, await trigger(own, pipeline))).status).toBe("SUCCEEDED");
  });

  test("the queue follows a URL with several hosts, and an sslmode that the server can't meet", async () => {
    const away = await startProxy(project.storeUrl);
    await away.close();
    const { host } = new URL(project.storeUrl);
    const databaseUrl = `${project.storeUrl.replace(host, `${new URL(away.url).host},${host}`)}?sslmode=prefer`;
    const store = await openStore({ databaseUrl, directory: project.directory });
    onTestFinished(store.close);
    const pipeline = await filledPipeline();
    await workOn({ ...project, store }, [pipeline]);
    expect((await ended(project, await trigger(project, pipeline))).status).toBe("SUCCEEDED");
  });

  test("a queue that is dropped under a worker is made again", async () => {
    const own = await createProject();
    onTestFinished(own.close);
    const pipeline = await filledPipeline({}, own);
    const worker = await workOn(own, [pipeline]);
    await ended(own, await trigger(own, pipeline));
    // A runner that can't record a job's end is replaced without a word.
    await until("the job's end", async () => (await own.store.sql`select from rowtrail_jobs.jobs`).length === 0);
    await until("the drop", () => own.store.sql`drop schema rowtrail_jobs cascade`.catch(() => false));
    const run = await until("a queue", () => trigger(own, pipeline).catch(() => false), 20);
    expect((await ended(own, run)).status).toBe("SUCCEEDED");
    expect(worker.logs.some(({ err }) => /rowtrail_jobs/.test(err?.message))).toBe(true);
  });

  test("a run keeps its slot when the queue is made again under it", async () => {
    const own = await createProject();
    onTestFinished(own.close);
    vi.stubEnv("ROWTRAIL_CONCURRENCY", "2");
    onTestFinished(() => void vi.unstubAllEnvs());
    const table = { from: "table", sourceConfig: { table: "locked" } };
    const all = [await createPipeline(own, table), await createPipeline(own, table), await filledPipeline({}, own)];
    await own.database.sql`create table locked (id int primary key)`;
    await workOn(own, all);
    const { sql } = own.store;
    async function started(pipeline) {
      const run = await until("a queue", () => trigger(own, pipeline).catch(() => false), 20);
      await until("a worker to take the job", async () => {
        // The queue is made in steps, and between two of them it takes jobs but can't list them.
        const waiting = await sql`select from rowtrail_jobs.jobs where locked_at is null`.catch(() => undefined);
        return waiting?.length === 0;
      });
      return run;
    }
    const last = await own.database.sql.begin(async (tx) => {
      await tx`lock table locked`;
      await runWhen(own, await started(all[0]), ({ status }) => status === "RUNNING");
      await until("the drop", () => sql`drop schema rowtrail_jobs cascade`.catch(() => false));
      await runWhen(own, await started(all[1]), ({ status }) => status === "RUNNING");
      const run = await started(all[2]);
      const jobs = () => sql`select from rowtrail_jobs.jobs where task_identifier = ${`sync ${all[2].name}`}`;
      await until("the job's end", async () => (await jobs()).length === 0);
      expect(await runWhen(own, run, () => true)).toMatchObject({ status: "QUEUED", attempts: 0 });
      return run;
    });
    expect((await ended(own, last)).status).toBe("SUCCEEDED");
  });

  test("a passing fault is tried again after a growing wait, five times in all", async () => {
    const proxy = await startProxy(project.database.url);
    onTestFinished(proxy.close);
    proxy.cut();
    const pipeline = await filledPipeline({ to: "table", key: "id" }, { ...project, database: { url: proxy.url } });
    await workOn(project, [pipeline]);
    const run = await trigger(project, pipeline);
    const waitingAfter = (count) =>
      runWhen(project, run, ({ status, attempts }) => status === "QUEUED" && attempts === count);
    expect((await waitingAfter(2)).error).toContain("the connection failed");
    const [, fault, retry, secondFault] = await pipeline.events(["RunStarted", "RunRequeued"]);
    expect(retry.at - fault.at).toBeGreaterThanOrEqual(2000);
    const { sql } = project.store;
    const job = await until("a job", async () => {
      return (
        await sql`select run_at from rowtrail_jobs.jobs where key = ${`sync ${pipeline.name}`} and attempts = 0`
      )[0];
    });
    expect(job.runAt - secondFault.at).toBe(8000);
    await sql`update rowtrail.runs set attempts = 4 where id = ${run.id}`;
    // A trigger cuts the wait short.
    await trigger(project, pipeline);
    expect(await ended(project, run)).toMatchObject({ status: "FAILED", attempts: 5, snapshot: 1 });
  });
});
