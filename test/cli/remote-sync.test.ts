import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test, vi } from "vitest";
import { listRuns, queueRun, readRun, runStarted } from "../../src/runs/index.js";
import { append, withLease } from "../../src/store/index.js";
import { createPipeline, numbered } from "../support/pipeline.js";
import { createProject } from "../support/project.js";
import { createServer } from "../support/server.js";
import { elsewhere, grant, startProxy, tokenOf, workerFor } from "./served.js";

const limits = { workerMilliseconds: 100, heartbeatMilliseconds: 150 };
let [project, pipeline, config, server, proxy, remote] = [];

beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

async function serve() {
  server = await createServer(project, config, { limits });
  proxy.target = server.url;
}

beforeEach(async () => {
  pipeline = await createPipeline(project, { key: "id", to: "json", gate: { maxDeletes: 0 } });
  await pipeline.sync(numbered(2));
  const { configPath: path, directory } = project;
  config = { path, directory, pipelines: [pipeline.config], groups: [], order: [], api: { tokens: [grant("admin")] } };
  proxy = await startProxy();
  await serve();
  remote = elsewhere(project, proxy.url, tokenOf("admin"));
});

afterEach(async () => {
  proxy.close();
  await server.close();
});

const NO_WORKER = /no worker has taken run (\S+)\./;
const runs = async () => listRuns(project.store.sql, await pipeline.id(), { limit: 10 });
const asked = (name) => proxy.paths.filter((path) => path.endsWith(`/${name}`)).length;

test("a sync says that no worker takes it, shows life, outlasts a cut and a restart, and reports its own run", async () => {
  let beats = 0;
  proxy.pass = (from, to) => from.on("data", (bytes) => (beats += Number(`${bytes}` === "\n"))).pipe(to);
  const syncing = remote(`sync ${pipeline.name} --json`);
  const [, run] = await syncing.sees(NO_WORKER, "stderr");
  await vi.waitUntil(() => beats > 2, { timeout: 20_000 });
  proxy.cut();
  await vi.waitUntil(() => asked("run") > 1, { timeout: 20_000 });
  await server.stop();
  const worker = await workerFor(project, config);
  await vi.waitUntil(async () => (await runs())[0].status === "SUCCEEDED", { timeout: 60_000 }).finally(worker.stop);
  await pipeline.sync(numbered(5));
  await serve();
  const { status, lines, stderr } = await syncing.ended;
  expect([status, lines()]).toMatchObject([0, [{ run, status: "SUCCEEDED", snapshot: 2, rows: 2 }]]);
  expect(stderr).toContain("Trying again");
  expect(await runs()).toHaveLength(3);
});

test("a run that is under way doesn't serve, and Ctrl-C cancels the one that waits behind it", async () => {
  const id = await pipeline.id();
  await withLease(project.store, id, {}, async (lease) => {
    await lease.write(async (tx) => {
      const earlier = await queueRun(tx, id, { triggeredBy: "test", reconcile: false });
      await append(tx, [runStarted(await readRun(tx, earlier))]);
    });
    const syncing = remote(`sync ${pipeline.name} --json`);
    await syncing.sees(/waiting for another process/, "stderr");
    const { status, lines, stderr } = await syncing.stop("SIGINT");
    const [own, earlier] = await runs();
    expect([status, lines()]).toMatchObject([1, [{ run: own.id, status: "CANCELLED" }]]);
    expect([own.cancelledBy, earlier.status, earlier.cancelledBy]).toEqual(["admin", "RUNNING", null]);
    expect(stderr).not.toMatch(NO_WORKER);
  });
});

test("Ctrl-C stops work that waits on the server", async () => {
  await withLease(project.store, await pipeline.id(), {}, async () => {
    const erasing = remote(`erase ${pipeline.name} 1 --reason asked`);
    await erasing.sees(/waiting for another process/, "stderr");
    expect(await erasing.stop("SIGINT")).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("Stopped by SIGINT"),
    });
  });
  await pipeline.sync();
  expect(await pipeline.events(["RowErased"])).toEqual([]);
});

test("Ctrl-C withdraws an approval that waits, although the server hasn't heard that its client left", async () => {
  const held = await pipeline.sync(numbered(1));
  proxy.lingers = true;
  let answer;
  await withLease(project.store, await pipeline.id(), {}, async () => {
    proxy.pass = (from, to) => {
      if (from.req.path.endsWith("/verdict"))
        answer = text(from.on("data", (bytes) => to.write(bytes)).pipe(new PassThrough()));
      else from.pipe(to);
    };
    const approving = remote(`approve ${held.run}`);
    await approving.sees(/waiting for another process/, "stderr");
    expect(await approving.stop("SIGINT")).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("Stopped by SIGINT. Nothing was decided."),
    });
  });
  expect(await answer).toContain("WITHDRAWN");
  expect(await pipeline.destination()).toHaveLength(2);
});

test("a sync whose run was held is no success, although someone has rejected it before the answer came", async () => {
  proxy.pass = async (from, to) => {
    if (from.req.path.endsWith("/sync")) await pipeline.reject(await pipeline.sync(numbered(1)));
    from.pipe(to);
  };
  const { status, lines } = await remote(`sync ${pipeline.name} --json`).ended;
  expect([status, lines()]).toMatchObject([3, [{ status: "REJECTED", withheld: 1 }]]);
});

test("an answer that ends early is a failure, also when its connection closes in good order", async () => {
  proxy.pass = async (from, to) => {
    const lines = (await from.setEncoding("utf8").toArray()).join("").split("\n").filter(Boolean);
    to.end(`${lines.slice(0, -1).join("\n")}\n`);
  };
  const { status, stdout, stderr } = await remote(`export ${pipeline.name}`).ended;
  expect([status, stdout.split("\n").length]).toEqual([1, 4]);
  expect(stderr).toContain("was lost before the answer was complete");
});

test("changes --follow prints each change once through a restart, and ends well on Ctrl-C", async () => {
  const following = remote(`changes ${pipeline.name} --delivered --follow --json`);
  await following.sees(/"id":2/);
  await pipeline.sync(numbered(3));
  await following.sees(/"id":3/);
  await server.stop();
  await pipeline.sync(numbered(4));
  await serve();
  await following.sees(/"id":4/);
  const { status, lines } = await following.stop("SIGINT");
  expect([status, lines().map(({ key }) => key.id)]).toEqual([0, [1, 2, 3, 4]]);
});
