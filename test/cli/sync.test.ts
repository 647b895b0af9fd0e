import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, renameSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { listPipelines } from "../../src/history/index.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject, fileSource, postgresSource } from "../support/project.js";
import {
  closedPort,
  emptyFolder,
  forThisTest,
  listen,
  MAIN,
  people,
  peopleProject,
  rowtrail,
  start,
} from "./command.js";

test("a sync delivers, prints its JSON line, and finds a .yml configuration or the one that -c names", async () => {
  const project = await forThisTest(peopleProject());
  project.setRows(people(3));
  renameSync(project.configPath, join(project.directory, "rowtrail.yml"));
  const first = await rowtrail(project, "sync --json");
  expect(first).toMatchObject({ status: 0, stderr: "" });
  expect(first.lines()).toEqual([
    {
      pipeline: "people",
      run: expect.stringMatching(/^[0-9a-f-]{36}$/),
      status: "SUCCEEDED",
      snapshot: 1,
      rows: 3,
      read: { method: "FULL", rows: 3, reason: "this is the first snapshot" },
      chunksReused: 0,
      stats: { inserts: 3, updates: 0, deletes: 0 },
      columnChanges: [],
      backfilled: 0,
      held: 0,
      withheld: 0,
      error: null,
      reasons: [],
      warnings: [],
    },
  ]);
  expect(project.copy()).toEqual(people(3));

  project.setRows([]);
  renameSync(join(project.directory, "rowtrail.yml"), join(project.directory, "my file.yaml"));
  const held = await rowtrail(project, ["-c", "my file.yaml", "sync"]);
  expect(held.status).toBe(3);
  expect(held.stdout).toContain("people: held; snapshot 2, 0 rows; 3 deletes; 3 held\n");
  expect(held.stdout).toContain("The source is empty");
  expect(held.stdout).toContain("rowtrail review people -c 'my file.yaml'\n");
  expect(project.copy()).toEqual(people(3));
});

test("bad input fails its own pipeline with the place and the cause, the rest run, and failed outranks held", async () => {
  const project = await forThisTest(createProject());
  const port = await closedPort();
  project.write("null.csv", "id,name\n1,ash\n,elm\n");
  project.write("twice.csv", "id,name\n1,ash\n1,elm\n");
  project.write("good.csv", "id,name\n1,ash\n");
  await project.configure({
    sources: [
      ...["missing", "null", "twice", "good", "copy"].map((name) => fileSource(name, `${name}.csv`)),
      postgresSource("away", `postgres://reader:s3cret-word@127.0.0.1:${port}/shop`),
    ],
    sync: [
      ...["missing", "null", "twice"].map((name) => ({ name, source: name })),
      { name: "away", source: "away", sourceConfig: { table: "orders" } },
      { name: "held", source: "good", destination: "copy", gate: { mode: "manual" } },
      { name: "good", source: "good" },
    ],
  });
  const { status, lines, stdout, stderr } = await rowtrail(project, "sync --json");
  expect(status).toBe(1);
  expect(lines().map((line) => [line.status, line.error])).toEqual([
    ["FAILED", expect.stringMatching(/^Pipeline "missing": .*missing\.csv/)],
    ["FAILED", expect.stringMatching(/^Pipeline "null": .*null\.csv.*"id" is NULL/)],
    ["FAILED", expect.stringMatching(/^Pipeline "twice": .*id="1"/)],
    ["FAILED", expect.stringMatching(new RegExp(`^Pipeline "away": .*${port}`))],
    ["HELD", null],
    ["SUCCEEDED", null],
  ]);
  expect(stderr).toBe(
    lines()
      .flatMap(({ error }) => (error ? `error: ${error}\n` : []))
      .join(""),
  );
  expect(stdout + stderr).not.toContain("s3cret");

  const named = await rowtrail(project, "sync held good --json");
  expect([named.status, ...named.lines().map(({ pipeline }) => pipeline)]).toEqual([3, "held", "good"]);

  const away = await rowtrail(project, "sync good held --json", {
    DATABASE_URL: `postgres://rowtrail:other-s3cret@127.0.0.1:${port}/log`,
  });
  const noRun = { run: null, status: "FAILED", error: expect.stringContaining("The store can't be reached") };
  expect(away.status).toBe(1);
  expect(away.lines()).toMatchObject([
    { pipeline: "good", ...noRun },
    { pipeline: "held", ...noRun },
  ]);
  expect(away.stdout + away.stderr).not.toContain("s3cret");
});

test("bad usage and bad configuration exit 2, and still give a JSON line", async () => {
  const folder = emptyFolder();
  const missing = await rowtrail(folder, "sync --json");
  expect(missing.status).toBe(2);
  expect(missing.lines()).toMatchObject([
    { pipeline: null, status: "FAILED", error: expect.stringContaining("rowtrail init") },
  ]);
  expect(await rowtrail(folder, "synk")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("Did you mean sync?"),
  });
  expect(await rowtrail(folder, ["pin", "people", "\x1b[2J"])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("'\\u001b[2J' is invalid"),
  });
  expect(await rowtrail(folder, "sync --help")).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("--dry-run"),
  });

  await rowtrail(folder, "init");
  const unknown = await rowtrail(folder, "sync costumers");
  expect(unknown).toMatchObject({ status: 2, stderr: expect.stringContaining('Did you mean "customers"?') });
  expect(existsSync(join(folder.directory, ".rowtrail"))).toBe(false);
});

test("a dry run shows the verdict and streams the whole diff document, and keeps nothing", async () => {
  const project = await forThisTest(peopleProject({ gate: { maxDeletes: 1 } }));
  project.setRows(people(5001));
  const [first] = (await rowtrail(project, "sync --dry-run --json")).lines();
  expect(first).toMatchObject({ status: "DRY_RUN", run: null, rows: 5001, gate: { verdict: "APPROVED" } });
  const stats = { inserts: 5001, updates: 0, deletes: 0 };
  expect(first.diff).toMatchObject({
    name: "people",
    version: "1.0.0",
    updates: [],
    inserts: people(5001),
    deletes: [],
    stats,
  });
  expect(await listPipelines(project.store.sql)).toEqual([]);

  await project.sync(people(3));
  project.setRows([{ id: 1, name: "ash" }]);
  const { status, stdout } = await rowtrail(project, "sync --dry-run");
  expect(status).toBe(0);
  expect(stdout).toContain('~ UPDATE id=1\n    name  "person 1" → "ash"\n');
  expect(stdout).toMatch(/The gate would hold 3 changes:\n {2}2 of 3 rows would be deleted/);
  expect(project.copy()).toEqual(people(3));
});

test("a Static diff destination leaves standard output to the JSON lines, and --reconcile repairs an edit", async () => {
  const project = await forThisTest(peopleProject());
  await project.sync(people(1));
  await project.configure({
    sources: [
      fileSource("in", "people.json"),
      fileSource("out", "copy.json"),
      { name: "screen", type: "Static", connection: { static: [] } },
    ],
    sync: [{ name: "people", source: "in", destination: "out", diff: { destination: { name: "screen" } } }],
  });
  project.write("copy.json", '[{"id": 1, "name": "edited\\u009b"}]');
  const { lines, stderr } = await rowtrail(project, "sync --json --reconcile");
  expect(lines()).toMatchObject([{ stats: { updates: 1 } }]);
  expect(stderr).toContain("edited\\u009b");
  expect(JSON.parse(stderr).updates).toEqual([{ old: { id: 1, name: "edited\u009b" }, new: people(1)[0] }]);
  expect(JSON.parse((await rowtrail(project, "sync")).stdout.split("\n")[0])).toMatchObject({
    name: "people",
    updates: [],
  });
});

test("Ctrl-C cancels the run, and starts no other", async () => {
  const project = await forThisTest(createProject());
  const { server, port } = await listen(createServer());
  onTestFinished(() => void server.close());
  await project.configure({
    sources: [{ name: "api", type: "Rest", connection: { settings: { base_url: `http://127.0.0.1:${port}` } } }],
    sync: ["slow", "next"].map((name) => ({ name, source: "api", sourceConfig: { listRequest: { path: "/rows" } } })),
  });
  const syncing = start(project, "sync --json");
  await once(server, "request");
  const { status, lines } = await syncing.stop("SIGINT");
  expect(status).toBe(1);
  expect(lines()).toMatchObject([
    { status: "CANCELLED", snapshot: null },
    { run: null, error: 'Pipeline "next": Stopped by SIGINT.' },
  ]);
});

test.runIf(hasPostgres)("a second signal ends a command that is stuck", async () => {
  const project = await forThisTest(peopleProject());
  await project.sync(people(1));
  await project.store.sql.begin(async (tx) => {
    await tx`lock table rowtrail.leases`;
    const syncing = start(project, "sync");
    const waiting = () => tx`select from pg_locks where not granted and relation = 'rowtrail.leases'::regclass
      and database = (select oid from pg_database where datname = current_database())`;
    await vi.waitUntil(async () => (await waiting()).length > 0, { timeout: 60_000 });
    syncing.child.kill("SIGINT");
    expect([130, 143]).toContain((await syncing.stop("SIGTERM")).status);
  });
});

const hasScript = spawnSync("script", ["--version"], { encoding: "utf8" }).stdout?.includes("util-linux");

test.runIf(hasScript)(
  "a terminal gets progress and colours, unless NO_COLOR is set, and no control character of a row",
  async () => {
    const project = await forThisTest(peopleProject());
    project.setRows([{ id: 1, name: "\x1b]0;title\x07" }]);
    const onTerminal = (words, NO_COLOR = "") =>
      spawnSync("script", ["-qec", `"$NODE" "$MAIN" ${words}`, "/dev/null"], {
        cwd: project.directory,
        env: { ...project.env, NODE: process.execPath, MAIN, TERM: "xterm", FORCE_COLOR: "", NO_COLOR },
        encoding: "utf8",
      }).stdout;
    const synced = onTerminal("sync");
    expect(synced).toContain("\rpeople: reading");
    expect(synced).toContain("\r\x1b[Kpeople: \x1b[32msucceeded");
    expect(onTerminal("sync", "1")).toContain("people: succeeded");
    expect(onTerminal("export people")).toContain('1,"\\u001b]0;title\\u0007"\r\n');
  },
);
