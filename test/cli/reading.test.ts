import { spawnSync } from "node:child_process";
import { existsSync, openSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { openHistory, readSnapshot, rowsInOrder } from "../../src/history/index.js";
import { createHasher } from "../../src/rows/index.js";
import { syncNow } from "../../src/runs/index.js";
import { fileSource } from "../support/project.js";
import { forThisTest, MAIN, people, peopleProject, rowtrail, start } from "./command.js";

let project;

beforeAll(async () => {
  project = await peopleProject({ hashing: { trim: false }, staging: { retention: 3 } });
  const others = people(30, { note: "x".repeat(20_000) }).slice(1);
  await project.sync([{ id: 1, name: "ash", note: null }]);
  await project.sync([{ id: 1, name: "ash ", note: "" }, ...others]);
  await project.sync([{ id: 1, name: "=1+1\x1b[2J", note: "NULL" }, ...others]);
  // Everything below reads a pipeline that has left the configuration.
  await project.configure({ sources: [fileSource("in", "people.json")], sync: [{ name: "other", source: "in" }] });
});
afterAll(() => project.close());

test("history tells NULL, empty text and stray spaces apart, and says what became of each change", async () => {
  const { stdout } = await rowtrail(project, "history people 1");
  const outcome = "  delivered TIME; approved by the gate's policy";
  expect(stdout.replace(/[\d-]+ [\d:]+ UTC/g, "TIME").split("\n")).toEqual([
    "+ ADD id=1  snapshot 1, TIME",
    '    name="ash"  note=NULL',
    outcome,
    "~ UPDATE id=1  snapshot 2, TIME",
    '    name  "ash" → "ash "',
    '    note  NULL → ""',
    outcome,
    "~ UPDATE id=1  snapshot 3, TIME",
    '    name  "ash " → "=1+1\\u001b[2J"',
    '    note  "" → "NULL"',
    outcome,
    "",
  ]);
});

test("history filters, and a limit keeps the newest changes", async () => {
  const limited = await rowtrail(project, "history people id=1 --kind update --since 2020-01-01 --limit 1");
  expect(limited.stdout).toMatch(/^~ UPDATE id=1 {2}snapshot 3,[^~]*the newest 1 of 2\. See more with --limit/);
  expect((await rowtrail(project, "history people 1 --until 2020-01-01")).stdout).toBe(
    'The key "1" has no such changes.\n',
  );
  const typo = await rowtrail(project, "history people 1 --column nmae");
  expect(typo).toMatchObject({ status: 2, stderr: expect.stringContaining('Did you mean "name"?') });
});

test("compare gives people the first changes, shortened, and programs all of them", async () => {
  const { stdout } = await rowtrail(project, "compare people 1 3");
  expect(stdout).toMatch(/^people, snapshot 1 → 3: 29 inserts, 1 update\n/);
  expect(stdout).toContain(`note="${"x".repeat(60)}"…\n`);
  expect(stdout.match(/^[+~] /gm)).toHaveLength(20);
  expect(stdout).toMatch(/These are the first 20 of 30\. See more with --limit N, or --limit all\.\n$/);

  const [{ changes, ...head }] = (await rowtrail(project, "compare people 3 1 --kind delete --json")).lines();
  const stats = { inserts: 0, updates: 1, deletes: 29 };
  expect(head).toEqual({ pipeline: "people", from: 3, to: 1, stats, columnChanges: [], hasMore: false });
  expect(changes.map(({ before }) => before)).toEqual(people(30, { note: "x".repeat(20_000) }).slice(1));
});

test("snapshots and runs list the newest first, and a pin shows", async () => {
  expect((await rowtrail(project, "pin people 2 --label month-end")).status).toBe(0);
  const { stdout } = await rowtrail(project, "snapshots people --limit 2");
  expect(stdout).toMatch(
    /^Snapshot .*\n3 .* 30 +1 update\n2 .* 30 +29 inserts, 1 update +month-end\nThese are the newest 2\./,
  );
  expect((await rowtrail(project, "unpin people 2 --json")).lines()).toEqual([
    { pipeline: "people", snapshot: 2, label: null, purged: false },
  ]);
  expect((await rowtrail(project, "runs people --status succeeded --json")).lines()).toMatchObject(
    [3, 2, 1].map((snapshot) => ({ snapshot, status: "SUCCEEDED", triggeredBy: "test" })),
  );
});

test("an unknown pipeline or snapshot says which there are", async () => {
  expect(await rowtrail(project, "snapshots peple")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('Did you mean "people"?'),
  });
  expect(await rowtrail(project, "export people 9")).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringContaining("The newest is 3. History goes back to snapshot 1"),
  });
});

test("export defuses formulas, arrives whole, and stops quietly when its reader leaves", async () => {
  const lines = (await rowtrail(project, "export people")).stdout.trimEnd().split(/\r?\n/);
  expect(lines).toHaveLength(31);
  expect(lines[1]).toContain("'=1+1");
  expect(lines[30]).toBe(`30,person 30,${"x".repeat(20_000)}`);
  expect((await rowtrail(project, "export people 1 --json")).lines()).toEqual([{ id: 1, name: "ash", note: null }]);

  const exporting = start(project, "export people");
  exporting.child.stdout.destroy();
  expect(await exporting.ended).toMatchObject({ status: 0, stderr: "" });
});

test.runIf(existsSync("/dev/full"))("an export to a full disk fails", () => {
  const options = { cwd: project.directory, env: project.env, stdio: ["ignore", openSync("/dev/full", "w"), "pipe"] };
  const { status, stderr } = spawnSync(process.execPath, [MAIN, "export", "people"], options);
  expect([status, String(stderr)]).toEqual([1, expect.stringMatching(/^error: The output is incomplete: ENOSPC/)]);
});

test("a raw export, synced with the same types, gives the same hashes", async () => {
  const columns = { id: "integer", name: "text", amount: "decimal", at: "timestamptz", extra: "json", bytes: "binary" };
  const own = await forThisTest(peopleProject({ columns, destination: undefined, hashing: { trim: false } }));
  const names = [null, "", " ", "NULL", "=SUM(A1)", 'a "b", c', "two\nlines", "cr\r\nlf", "nul\0", "007", "åø😀"];
  const first = await own.sync(
    names.map((name, id) => ({
      id,
      name,
      amount: `-${id}.10000000000000000001`,
      at: "2026-01-05T09:30:00.123456+01:00",
      extra: { id },
      bytes: "AAE=",
    })),
  );
  own.write("exported.csv", (await rowtrail(own, "export people 1 --raw")).stdout);
  const config = await own.configure({
    sources: [fileSource("in", "exported.csv")],
    sync: [{ name: "again", source: "in", columns, hashing: { trim: false } }],
  });
  const second = await syncNow(own.store, config.pipelines[0], { triggeredBy: "test", reconcile: false });
  const hashes = async ({ pipelineId }) => {
    const history = await openHistory(own.store.sql, pipelineId);
    const hasher = createHasher(history.layouts[0].columns, history.layouts[0].rules);
    const all = [];
    for await (const rows of rowsInOrder(history, await readSnapshot(own.store.sql, pipelineId, 1)))
      all.push(...rows.map(({ cells }) => hasher.hash(cells)));
    return all;
  };
  expect(await hashes(first)).toHaveLength(names.length);
  expect(await hashes(second)).toEqual(await hashes(first));
});

test("reading needs none of the configuration's variables, and syncing does", async () => {
  const sync = [{ name: "people", source: "in" }];
  const sources = [fileSource("in", `\${PEOPLE_FILE}`)];
  project.write("variable.json", JSON.stringify({ version: "V1", sources, sync }));
  project.write("listed.json", JSON.stringify({ version: "V1", sourcesFromEnv: "PEOPLE_SOURCES", sync }));
  for (const file of ["variable.json", "listed.json"]) {
    expect((await rowtrail(project, `history people 1 --json -c ${file}`)).lines()).toHaveLength(3);
    const refused = await rowtrail(project, `sync -c ${file}`);
    expect(refused).toMatchObject({ status: 2, stderr: expect.stringMatching(/PEOPLE_.* isn't set/) });
  }
});
