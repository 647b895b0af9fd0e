// Real processes that are killed or paused while they write an API, which has no transaction to take anything back.

import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { verify } from "../../src/audit/index.js";
import { openIntents } from "../../src/delivery/index.js";
import { createPipeline, numbered } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { startItemsApi, toItems } from "../support/rest-api.js";
import { startCommand, syncProcess, until } from "./processes.js";
import { startProxy } from "./proxy.js";
import { seededRandom } from "./rounds.js";

const ROUNDS = Number(process.env.CRASH_ROUNDS || 3);

describe.skipIf(!hasPostgres)("a REST destination", () => {
  let project;
  beforeAll(async () => {
    project = await createProject();
  });
  afterAll(() => project.close());

  const rowsOf = (first, count, name) => numbered(count).map(({ id }) => ({ code: `c${1000 + first + id}`, name }));

  async function setUp(settleSeconds) {
    const api = await startItemsApi();
    return [api, await createPipeline(project, toItems(api, { gate: { mode: "off" }, settings: { settleSeconds } }))];
  }

  /** The API has the source's rows, each once, and the log has each change once. */
  async function expectWhole(api, p, rows, changes) {
    expect(api.rows()).toEqual(rows);
    const delivered = (await p.events(["Delivered"])).flatMap(({ data }) => Object.values(data.stats));
    expect(delivered.reduce((sum, count) => sum + count, 0)).toBe(changes);
    expect(await openIntents(project.store.sql, [await p.id()])).toEqual([]);
    expect((await verify(project.store, { pipeline: p.name })).problems).toEqual([]);
  }

  test("killed at any request or commit, the next sync brings each change once", {
    timeout: 60_000 * ROUNDS,
  }, async () => {
    const random = seededRandom(Number(process.env.CRASH_SEED || 1));
    const [api, p] = await setUp(0);
    const proxy = await startProxy(project.storeUrl);
    onTestFinished(proxy.close);
    let changes = 0;
    for (let round = 0; round < ROUNDS; round++) {
      // Ten rows go, ten come, and the other 110 change.
      const rows = rowsOf(round * 10, 120, `round ${round}`);
      changes += round === 0 ? 120 : 130;
      p.setSource(rows);
      const sync = startCommand(project, ["sync"], { DATABASE_URL: proxy.url });
      const kill = () => sync.end("SIGKILL").then(() => undefined);
      const moment = ["after", "before", "commit"][round % 3];
      const [nth, commits] = [api.writes().length + random.upTo(120), random.upTo(4)];
      api[moment === "after" ? "after" : "before"] = ({ method }) => {
        if (method === "GET" || api.writes().length !== nth) return undefined;
        if (moment === "commit") return proxy.afterCommit(commits, kill);
        return kill().then(() => moment === "before" && { cut: true });
      };
      const code = await sync.exited;
      if (moment !== "commit") expect(code).toBeNull();
      [api.before, api.after] = [];
      proxy.disarm();
      expect(await p.sync()).toMatchObject({ status: "SUCCEEDED" });
      await expectWhole(api, p, rows, changes);
    }
  });

  test("a create that the server finishes after its sender's death isn't sent again", async () => {
    const [api, p] = await setUp(600);
    const rows = rowsOf(0, 3, "late");
    p.setSource(rows);
    const sync = startCommand(project, ["sync"]);
    api.before = async ({ body }) => {
      if (body?.code !== rows[2].code) return;
      const requests = api.requests.length;
      await sync.end("SIGKILL");
      await until("the next sync's second look", () => api.requests.length >= requests + 2);
    };
    await sync.exited;
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED" });
    await expectWhole(api, p, rows, 3);
  });

  test("a paused process that has lost its lease sends nothing more", async () => {
    const [api, p] = await setUp(0);
    const rows = rowsOf(0, 20, "paused");
    p.setSource(rows);
    const env = { ROWTRAIL_LEASE_SECONDS: "2" };
    const paused = startCommand(project, ["sync"], env);
    api.after = () => void (api.writes().length === 5 && paused.signal("SIGSTOP"));
    await paused.awaiting("its fifth row", () => api.records.length === 5);
    api.after = undefined;
    expect(await syncProcess(project)).toMatchObject({ code: 0 });
    paused.signal("SIGCONT");
    expect(await paused.exited).not.toBe(0);
    expect(api.writes()).toHaveLength(20);
    await expectWhole(api, p, rows, 20);
  });
});
