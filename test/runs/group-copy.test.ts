// PROPERTY_RUNS=50 npm test -- test/runs/group-copy
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { verify } from "../../src/audit/index.js";
import { layoutAt, openHistory, requireSnapshot, rowsInOrder } from "../../src/history/index.js";
import { tableSnapshots } from "../../src/runs/index.js";
import { createGroup } from "../support/group.js";
import { createMysqlDatabase, hasMysql, MYSQL_SERVER } from "../support/mysql.js";
import { collect } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { dumpShop, SHOP, shopSchema, shopWriter } from "../support/shop.js";
import { createSqlServerDatabase, hasSqlServer, SQL_SERVER } from "../support/sqlserver.js";

const runsOr = (usual) => Number(process.env.PROPERTY_RUNS ?? usual);
const SEED = Number(process.env.PROPERTY_SEED ?? 5);

describe.skipIf(!hasPostgres)("a dozen related tables under a busy writer", { timeout: 0 }, () => {
  let project;
  beforeAll(async () => {
    project = await createProject();
  });
  afterAll(() => project.close());

  /** As `dumpShop` gives a database. */
  async function dumpSnapshot(g, number) {
    const { sql } = project.store;
    const dump = {};
    for (const table of await tableSnapshots(sql, (await g.pipeline()).id, number)) {
      const { id, sourceTable } = table.pipeline;
      const history = await openHistory(sql, id);
      const names = layoutAt(history, table.number).columns.map(({ name }) => name);
      const places = Object.keys(SHOP[sourceTable.name].columns).map((name) => names.indexOf(name));
      const rows = await collect(rowsInOrder(history, await requireSnapshot(sql, id, table.number)));
      dump[sourceTable.name] = rows.map(({ cells }) => JSON.stringify(places.map((at) => cells[at]))).sort();
    }
    return dump;
  }

  /** After each run the destination equals the snapshot, and that equals the source at a commit during the run. */
  async function expectExactCopies({ runs, leastHolds = 0, settings, databases }) {
    const g = await createGroup(project, shopSchema(), settings, databases);
    // The only writer reads the source back after each commit, so these are all the states that it ever has.
    const states = [];
    const commit = async (text) => {
      await g.source(text);
      states.push(await dumpShop(g.source));
    };
    const writer = shopWriter(commit, SEED);
    await writer.fill(4);
    onTestFinished(g.close);
    // It keeps pace with the run and not with the clock, so on any machine it commits between the reads of two tables.
    let committing;
    function onProgress() {
      committing ??= writer.change(6).then(() => (committing = undefined));
    }
    let [holds, overtaken] = [0, 0];
    for (let run = 1; run <= runs || holds < leastHolds; run++) {
      states.splice(0, states.length - 1);
      let report = await g.sync(undefined, { onProgress });
      if (report.status === "HELD" && leastHolds > 0) {
        holds++;
        report = await g.approve(report, { onProgress });
      }
      expect(report).toMatchObject({ error: null, status: "SUCCEEDED", snapshot: run });
      const warnings = report.tables.flatMap((table) => table.warnings);
      expect(warnings.filter((text) => !text.includes("Babelfish can't check a foreign key on text"))).toEqual([]);
      await committing;
      const snapshot = await dumpSnapshot(g, run);
      expect(await dumpShop(g.destination)).toEqual(snapshot);
      expect(states).toContainEqual(snapshot);
      if (JSON.stringify(states.at(-1)) !== JSON.stringify(snapshot)) overtaken++;
    }
    expect(overtaken, "the runs whose source moved on").toBeGreaterThan(runs / 2);
    const last = await g.sync();
    if (last.status === "HELD" && leastHolds > 0) await g.approve(last);
    expect(await dumpShop(g.destination)).toEqual(await dumpShop(g.source));
    expect((await verify(project.store, { pipeline: g.name })).problems).toEqual([]);
  }

  const UNGATED = { gate: { mode: "off" } };

  test("go from an empty destination to an exact copy, and stay exact", () =>
    expectExactCopies({ runs: runsOr(4), settings: UNGATED }));

  test("stay exact with the default gate, whose holds are approved", () =>
    expectExactCopies({ runs: runsOr(2), leastHolds: 1 }));

  describe.skipIf(!hasMysql)(MYSQL_SERVER, () => {
    test("stay exact from and to it", async () => {
      const databases = { from: await createMysqlDatabase(), to: await createMysqlDatabase() };
      for (const { drop } of Object.values(databases)) onTestFinished(drop);
      await expectExactCopies({ runs: runsOr(2), settings: UNGATED, databases });
    });
  });

  describe.skipIf(!hasSqlServer)(SQL_SERVER, () => {
    test.each([["from"], ["to"], ["from and to"]])("stay exact %s it", async (ends) => {
      const databases = {};
      for (const end of ends.split(" and ")) {
        databases[end] = await createSqlServerDatabase();
        onTestFinished(databases[end].drop);
      }
      await databases.from?.run(`IF (SELECT snapshot_isolation_state FROM sys.databases WHERE name = DB_NAME()) = 0
        EXEC ('ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON')`);
      await expectExactCopies({ runs: runsOr(2), settings: UNGATED, databases });
    });
  });
});
