import { describe, expect, test } from "vitest";
import { syncNow } from "../../src/runs/index.js";
import { exportStore, importStore } from "../../src/store/index.js";
import { hasLogical, READ_LOG } from "../support/postgres.js";
import { createProject, fileSource, postgresSource } from "../support/project.js";
import { forThisTest, rowtrail } from "./command.js";

describe.skipIf(!hasLogical)(READ_LOG, () => {
  test("an imported store gets a slot of its own, check shows both, and they can be dropped after their pipeline", async () => {
    const [first, second] = [await forThisTest(createProject()), await forThisTest(createProject({ embedded: true }))];
    const { sql, url } = first.database;
    await sql`create table t (id int primary key)`;
    const slots = async () =>
      (await sql`select slot_name from pg_replication_slots where database = current_database()`.values()).flat();
    async function syncUntil(project, count) {
      const sync = [{ name: "p", source: "db", sourceConfig: { table: "t", read: "log" } }];
      const [config] = (await project.configure({ sources: [postgresSource("db", url)], sync })).pipelines;
      while ((await slots()).length < count)
        expect((await syncNow(project.store, config, { triggeredBy: "test", reconcile: false })).error).toBeNull();
    }
    const { signal } = new AbortController();
    await syncUntil(first, 1);
    const [old] = await slots();
    await exportStore(first.store, `${first.directory}/backup`, signal);
    await importStore(second.store, `${first.directory}/backup`, signal);
    await syncUntil(second, 2);

    const checked = await rowtrail(second, "check");
    expect(checked.stdout).toMatch(/\n {2}slot {9}rowtrail_\w+ keeps [\d.]+ \w+ of WAL\n/);
    expect(checked.stderr).toContain(`rowtrail drop-slot ${old}`);
    expect(
      (await rowtrail(first, "slots --json"))
        .lines()
        .map(({ pipeline }) => pipeline)
        .sort(),
    ).toEqual([null, "p"]);

    await second.configure({ sources: [fileSource("f", "f.csv")], sync: [{ source: "f" }] });
    const unreached = await rowtrail(second, "drop-slot p");
    expect([unreached.status, unreached.stderr]).toEqual([
      1,
      expect.stringMatching(/--from.*pg_drop_replication_slot/),
    ]);
    expect((await rowtrail(second, ["drop-slot", "p", "--from", url])).status).toBe(0);
    const left = await sql`select pubname from pg_publication union select evtname from pg_event_trigger`;
    expect([...(await slots()), ...left]).toEqual([]);
  });
});
