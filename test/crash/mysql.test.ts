// CRASH_ROUNDS=40 CRASH_SEED=7 npm test -- test/crash/mysql
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { createMysqlDatabase, hasMysql, MYSQL_SERVER } from "../support/mysql.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { startCommand, syncProcess } from "./processes.js";
import { startProxy } from "./proxy.js";
import { openArena, seededRandom } from "./rounds.js";
import { createTwins } from "./twins.js";

const FAULTS = ["kill", "cut database", "pause", "cut store"];
const ROUNDS = Number(process.env.CRASH_ROUNDS || 2);
const FIRST_SEED = Number(process.env.CRASH_SEED || 1);
const seeds = Array.from({ length: Math.ceil(ROUNDS / FAULTS.length) }, (_, at) => FIRST_SEED + at);

describe.skipIf(!hasPostgres || !hasMysql)(`real processes that write to ${MYSQL_SERVER}`, () => {
  let mysql;
  const hits = [];
  beforeAll(async () => {
    mysql = await createMysqlDatabase();
  });
  afterAll(async () => {
    if (process.env.CRASH_ROUNDS) console.log(hits.join("\n"));
    await mysql.drop();
  });

  test("killed after the destination's commit and after the diff table's, all arrives once in a table that stays ours", async () => {
    const [project, proxy] = [await createProject(), await startProxy(mysql.url)];
    onTestFinished(() => Promise.all([project.close(), proxy.close()]));
    const twins = await createTwins(project, { rows: 100, mysql, databaseUrl: proxy.url });
    const logged = async () => (await twins.disturbed.events(["Delivered", "DiffWritten"])).map(({ type }) => type);
    // The second sync sends the delivery again before it writes the document.
    for (const [nth, events] of [
      [1, []],
      [2, ["Delivered"]],
    ]) {
      const sync = startCommand(project, ["sync"]);
      proxy.afterCommit(nth, () => sync.end("SIGKILL"));
      expect(await sync.exited).toBeNull();
      expect(await twins.disturbed.destination()).toHaveLength(100);
      expect(await logged()).toEqual(events);
    }
    await project.database.sql.unsafe(`alter table ${twins.source} add note text`);
    expect(await syncProcess(project)).toMatchObject({ code: 0 });
    expect((await twins.disturbed.destination())[0]).toHaveProperty("note", null);
    expect(await mysql.run(`SELECT COUNT(*) FROM ${twins.source}_diffs WHERE stats LIKE '%100%'`)).toEqual([[1]]);
  });

  test.each(seeds)("disturbed runs end like undisturbed ones, seed %i", { timeout: 600_000 }, async (seed) => {
    const random = seededRandom(seed);
    const arena = await openArena(random, { embedded: false, mysql });
    for (const at of FAULTS.slice(0, ROUNDS).keys()) {
      const fault = FAULTS[(seed - FIRST_SEED + at) % FAULTS.length];
      hits.push(`${fault}: ${await arena.play({ fault, victim: random.pick(["worker", "sync"]) })}`);
    }
    await arena.stopWorker();
  });
});
