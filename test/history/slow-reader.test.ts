import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { addressOf, openClient, rawBatches } from "../../src/connectors/index.js";
import { createDatabase, hasPostgres } from "../support/postgres.js";

describe.skipIf(!hasPostgres)("a Postgres table that is read slowly", () => {
  let database;
  beforeAll(async () => {
    database = await createDatabase();
  });
  afterAll(() => database.drop());

  async function copying(select, work) {
    const client = await openClient(addressOf({ connection_string: database.url }, ".").url, "read");
    try {
      await work(client.copyOut(`COPY (${select}) TO STDOUT`, rawBatches));
    } finally {
      await client.close();
    }
  }

  test("comes whole, in order and a row at a time, whatever the rows' sizes", async () => {
    const sizeOf = (n) => (n % 9_001 < 3 ? 600_000 : n % 701 === 0 ? 70_000 : n % 50);
    const size = "case when n % 9001 < 3 then 600000 when n % 701 = 0 then 70000 else n % 50 end";
    await copying(`select n, repeat('x', ${size}) from generate_series(1, 60000) n`, async (batches) => {
      let [count, turn] = [0, 0];
      const wrong = [];
      for await (const { bytes, ends } of batches) {
        for (const [at, end] of ends.entries()) {
          const row = Buffer.from(bytes.subarray(ends[at - 1] ?? 0, end)).toString();
          if (row !== `${++count}\t${"x".repeat(sizeOf(count))}\n`) wrong.push(count);
        }
        if (++turn % 5 > 1) await sleep(10);
      }
      expect([count, wrong]).toEqual([60_000, []]);
    });
  });

  test("waits in the server, and fails if the connection is lost meanwhile", async () => {
    // 100 GB, if nothing held it back.
    await copying("select repeat('x', 1000), generate_series(1, 100000000)", async (batches) => {
      await batches.next();
      const sent = async () => {
        const [{ rows }] = await database.sql`
          select tuples_processed::int as rows from pg_stat_progress_copy where datname = current_database()`;
        return rows;
      };
      await vi.waitFor(async () => expect(await sent()).toBe(await sleep(200).then(sent)), { timeout: 5_000 });
      expect(await sent()).toBeLessThan(50_000);
      await database.sql`select pg_terminate_backend(pid) from pg_stat_progress_copy where datname = current_database()`;
      await expect(async () => {
        for await (const _batch of batches);
      }).rejects.toMatchObject({ code: expect.stringMatching(/^(CONNECTION_CLOSED|ECONNRESET|57P01)$/) });
    });
  });
});
