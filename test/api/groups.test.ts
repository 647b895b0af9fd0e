import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { attemptNextRun } from "../../src/runs/index.js";
import { createGroup } from "../support/group.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { createServer } from "../support/server.js";
import { HOLDING_CUSTOMERS, newCustomer, SMALL_SHOP } from "../support/small-shop.js";
import { subscribed, take } from "./helpers.js";

const SETTINGS = { name: "shop", schedule: { cron: "0 3 * * *" } };
const TOKENS = [
  { name: "whole", role: "admin", pipelines: ["shop"] },
  { name: "lines", role: "admin", pipelines: ["shop.line"] },
  { name: "watcher", role: "monitor" },
].map((each) => ({ ...each, token: `token-of-${each.name}` }));

// The tests follow one group through its life, in order.
describe.skipIf(!hasPostgres)("a group", () => {
  let [project, g, server, whole, lines, watcher] = [];
  beforeAll(async () => {
    project = await createProject();
    g = await createGroup(project, SMALL_SHOP, SETTINGS);
    server = await createServer(project, { ...g.all, api: { tokens: TOKENS } });
    [whole, lines, watcher] = TOKENS.map(({ token }) => server.as(token));
  });
  afterAll(async () => {
    await server.close();
    await Promise.all([g.close(), project.close()]);
  });
  const mutate = async (client, call, fields = "") =>
    (await client.data(`mutation { it: ${call} { userErrors { code message } ${fields} } }`)).it;
  const group = async (fields, client = whole) => (await client.data(`{ group(name: "shop") { ${fields} } }`)).group;
  const line = async (fields, client = whole) =>
    (await client.data(`{ pipeline(name: "shop.line") { ${fields} } }`)).pipeline;

  test("is there before its first run, and is triggered and followed by its name", async () => {
    expect(await group("pipelines { name } lastRun { id } state { pipeline { name } }")).toEqual({
      pipelines: [],
      lastRun: null,
      state: [],
    });
    const decisions = whole.overWebSocket('subscription { gateDecisions(pipeline: "shop") { pipeline { name } } }');
    const following = take(decisions, 3);
    await subscribed(server, 1);
    const { run, groupRun } = await mutate(whole, 'triggerSync(pipeline: "shop")', "run { id status } groupRun { id }");
    expect(run).toEqual({ ...groupRun, status: "QUEUED" });
    await attemptNextRun(project.store, g.config);
    const tables = ["shop.customer", "shop.invoice", "shop.line"].map((name) => ({ name }));
    expect((await following).map(({ pipeline }) => pipeline)).toEqual(tables);
    expect(
      await whole.data(
        "{ pipelines { name } groups { name lastRun { id status stats { inserts } runs { pipeline { name } } } } }",
      ),
    ).toEqual({
      pipelines: tables,
      groups: [
        {
          name: "shop",
          lastRun: {
            id: run.id,
            status: "SUCCEEDED",
            stats: { inserts: 90 },
            runs: tables.map((pipeline) => ({ pipeline })),
          },
        },
      ],
    });
    expect(await whole.data(`{ run(id: "${run.id}") { snapshotNumber snapshot { number } } }`)).toEqual({
      run: { snapshotNumber: 1, snapshot: null },
    });
  });

  test("gives each table its schedule and its pause", async () => {
    const STATUS = "group { name } schedule { cron } status { paused nextRunAt }";
    expect(await line(STATUS)).toEqual({
      group: { name: "shop" },
      schedule: { cron: "0 3 * * *" },
      status: { paused: false, nextRunAt: expect.any(String) },
    });
    const paused = await mutate(
      whole,
      'setSchedulePaused(pipeline: "shop.invoice", paused: true)',
      "group { status { paused } }",
    );
    expect([paused.group.status, (await line(STATUS)).status]).toEqual([
      { paused: true },
      { paused: true, nextRunAt: null },
    ]);
  });

  test("is neither run nor told of by a token for one table", async () => {
    await g.configure(HOLDING_CUSTOMERS);
    const report = await g.sync(newCustomer(31));
    const own = report.tables[2].run;
    const refusals = {
      'triggerSync(pipeline: "shop.line")': "FORBIDDEN",
      'setSchedulePaused(pipeline: "shop.line", paused: false)': "FORBIDDEN",
      'restoreSnapshot(pipeline: "shop.line", snapshot: 1)': "FORBIDDEN",
      [`cancelRun(run: "${own}")`]: "FORBIDDEN",
      'eraseRow(pipeline: "shop.line", key: 1, reason: "asked", related: true)': "FORBIDDEN",
      'triggerSync(pipeline: "shop")': "PIPELINE_NOT_FOUND",
      'pinSnapshot(pipeline: "shop", snapshot: 1, label: "x")': "PIPELINE_NOT_FOUND",
      [`approveChanges(run: "${report.run}")`]: "RUN_NOT_FOUND",
      [`approveChanges(run: "${own}")`]: "NEEDS_MORE",
      [`approveChanges(run: "${own}", withNeeded: true)`]: "NEEDS_MORE",
    };
    for (const [call, code] of Object.entries(refusals)) {
      const { userErrors } = await mutate(lines, call);
      expect(userErrors, call).toEqual([{ code, message: expect.not.stringMatching(/invoice|customer/) }]);
    }
    const SEEN = "group { name } heldRun { groupRun { id } reasons decisions { reasons } plan { nodes { reasons } } }";
    const [little, much] = [await line(SEEN, lines), await line(SEEN)];
    expect(little).toMatchObject({
      group: null,
      heldRun: { groupRun: null, reasons: [expect.stringContaining("a table of the group")] },
    });
    expect([/invoice/.test(JSON.stringify(little)), much.heldRun.groupRun.id]).toEqual([false, report.run]);
    expect(await lines.data("{ groups { name } pipelines { name } }")).toEqual({
      groups: [],
      pipelines: [{ name: "shop.line" }],
    });
  });

  test("is approved through a table's run with what that needs", async () => {
    const { heldRun, status } = await group("status { held } heldRun { id reasons runs { id } }");
    expect([status.held, heldRun.reasons.at(-1)]).toEqual([
      3,
      'line: It needs a change to "invoice" that is held or withheld',
    ]);
    const byKey = await mutate(whole, `approveChanges(run: "${heldRun.id}", only: {keys: [31]})`);
    expect(byKey.userErrors).toMatchObject([{ code: "NEEDS_TABLE" }]);
    const approved = await mutate(
      whole,
      `approveChanges(run: "${heldRun.runs[2].id}", withNeeded: true)`,
      "groupRun { status }",
    );
    expect([approved, (await g.ids("line")).at(-1)]).toEqual([
      { userErrors: [], groupRun: { status: "SUCCEEDED" } },
      31,
    ]);
  });

  test("shows all its tables at a number, a time or a label, and a monitor no rows", async () => {
    await mutate(whole, 'pinSnapshot(pipeline: "shop", snapshot: 1, label: "start")');
    await mutate(whole, 'eraseRow(pipeline: "shop.line", key: 5, reason: "asked")');
    const counts = async (at) =>
      (await group(`state${at} { state { rowCount } }`)).state.map(({ state }) => state.rowCount);
    const sealed = (await group("events { nodes { at __typename } }")).events.nodes.find(
      ({ __typename }) => __typename === "GroupSealed",
    );
    for (const at of ["1", '"1"', '"start"', `"${new Date(Date.parse(sealed.at) + 1).toISOString()}"`])
      expect(await counts(`(at: ${at}, side: SOURCE)`), at).toEqual([30, 30, 29]);
    expect(await counts("")).toEqual([31, 31, 30]);
    const FIELDS =
      "snapshotNumber columns { name } row(key: 1) { data } rows(first: 1) { nodes { key } } compare(to: 2) { stats { inserts } } csvUrl";
    expect((await group(`state(at: 1) { state { ${FIELDS} } }`)).state[0].state).toEqual({
      snapshotNumber: 1,
      columns: [{ name: "id" }, { name: "email" }],
      row: { data: { id: 1, email: "c1" } },
      rows: { nodes: [{ key: { id: 1 } }] },
      compare: { stats: { inserts: 1 } },
      csvUrl: "/pipelines/shop.customer/snapshots/1.csv",
    });
    const code = (client, fields) => client.code(`{ group(name: "shop") { ${fields} } }`);
    for (const at of ["0", "9", '"strat"', '"2001-01-01"'])
      expect(await code(whole, `state(at: ${at}) { state { rowCount } }`), at).toBe("SNAPSHOT_NOT_FOUND");
    for (const fields of ['state(at: "start") { state { rowCount } }', "state { state { row(key: 1) { data } } }"])
      expect(await code(watcher, fields)).toBe("FORBIDDEN");
  });

  test("shows an error only to tokens for the group, or for the table that it is about", async () => {
    const failOn = async (table, column) => {
      await g.configure({ tables: ["*", { table, columns: { [column]: "date" } }] });
      await g.sync();
      return Promise.all([lines, whole].map(async (client) => (await line("lastRun { error }", client)).lastRun.error));
    };
    expect(await failOn("invoice", "total")).toEqual([
      expect.stringMatching(/only a token for the group/),
      expect.stringMatching(/Table "invoice"/),
    ]);
    expect(await failOn("line", "invoice")).toEqual(Array(2).fill(expect.stringMatching(/Table "line"/)));
  });

  test("counts its runs once, and its rows by table", async () => {
    const metrics = async (client, name) =>
      (await (await client.get("/metrics")).text()).split("\n").filter((each) => each.match(name));
    expect(await metrics(whole, /^rowtrail_runs_total.*"failed"/)).toEqual([
      'rowtrail_runs_total{pipeline="shop",outcome="failed"} 2',
    ]);
    expect(await metrics(whole, /^rowtrail_snapshot_rows/)).toHaveLength(3);
    expect(await metrics(lines, /^rowtrail_snapshot_rows/)).toEqual([
      'rowtrail_snapshot_rows{pipeline="shop.line"} 31',
    ]);
  });

  test("shows what an erasure would take with a row", async () => {
    const call = 'eraseRow(pipeline: "shop.invoice", key: 7, reason: "asked", related: true, dryRun: true)';
    expect(
      (await mutate(whole, call, "erasure { destinationRows warnings tables { pipeline rows through } }")).erasure,
    ).toEqual({
      destinationRows: 2,
      warnings: [],
      tables: [
        { pipeline: "shop.invoice", rows: 1, through: [] },
        { pipeline: "shop.line", rows: 1, through: ["line.invoice"] },
      ],
    });
  });

  test("restores one table, and gives that table's run", async () => {
    const { run } = await mutate(
      whole,
      'restoreSnapshot(pipeline: "shop.line", snapshot: 1)',
      "run { id pipeline { name } stats { deletes } }",
    );
    expect(run).toMatchObject({ pipeline: { name: "shop.line" }, stats: { deletes: 1 } });
    expect(await mutate(whole, `approveChanges(run: "${run.id}")`, "groupRun { status }")).toMatchObject({
      groupRun: { status: "SUCCEEDED" },
    });
    expect([(await g.ids("line")).at(-1), (await g.ids("invoice")).at(-1)]).toEqual([30, 31]);
  });
});
