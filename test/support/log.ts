// Tables and pipelines with `read: log`.
import postgres from "postgres";
import { expect, onTestFinished } from "vitest";
import { listSlots } from "../../src/runs/index.js";
import { createPipeline } from "./pipeline.js";
import { postgresSource } from "./project.js";

export const PEOPLE = `create table $t (id int primary key, name text);
  insert into $t select n, 'person ' || n from generate_series(1, 20) n`;

/** A session of its own, for a transaction that stays open. */
export function session(url) {
  const sql = postgres(url, { max: 1, onnotice: () => {} });
  onTestFinished(() => sql.end({ timeout: 0 }));
  return (text) => sql.unsafe(text);
}

/** Slots are few, and shared by all test files. */
export function dropSlotsAfterTest(sql) {
  onTestFinished(
    () => sql`select pg_drop_replication_slot(slot_name) from pg_replication_slots
      where database = current_database() and not active`,
  );
}

/** A pipeline on a new table, which statements call `$t`. `url` is how the pipeline reaches `database`. */
export async function logPipeline(
  project,
  schema = PEOPLE,
  { database = project.database, url = database.url, ...settings } = {},
) {
  const pipeline = await createPipeline(project, {
    sources: [postgresSource("log", url)],
    source: "log",
    sourceConfig: { table: "t", read: "log" },
    ...settings,
  });
  const table = `${pipeline.name}_in`;
  const named = (text) => text.replaceAll("$t", table);
  const run = (text) => database.sql.unsafe(named(text));
  const configure = (changes = {}) => pipeline.configure({ sourceConfig: { table, read: "log" }, ...changes });
  const name = async () => (await listSlots(project.store.sql, await pipeline.id()))[0]?.name;
  dropSlotsAfterTest(database.sql);
  await run(schema);
  await configure();
  const more = {
    table,
    run,
    reconfigure: configure,
    slotName: name,
    slot: async () =>
      (
        await database.sql`
        select (confirmed_flush_lsn - '0/0')::float8 as confirmed from pg_replication_slots where slot_name = ${await name()}`
      )[0],
    session() {
      const ask = session(database.url);
      return (text) => ask(named(text));
    },
    /** Runs the statements and syncs. The snapshot must then be what a full read of the table gives. */
    async after(statements) {
      if (statements) await run(statements);
      const report = await pipeline.sync();
      expect(report.error).toBeNull();
      await twin.sync();
      const texts = async (each) => (await each.rows()).map((row) => JSON.stringify(row)).sort();
      expect(await texts(pipeline)).toEqual(await texts(twin));
      return { ...report.read, ...report.stats };
    },
    /** Another test's open transaction can put the slot off. */
    async started() {
      do await more.after();
      while (!(await more.slot()));
    },
  };
  const twin = await createPipeline(project, {
    sources: [postgresSource("log", database.url)],
    source: "log",
    sourceConfig: { table, read: "full" },
    key: settings.key,
  });
  return Object.assign(pipeline, more);
}

export const byLog = (inserts, updates, deletes) => ({ method: "LOG", inserts, updates, deletes });
export const inFull = (reason) => ({ method: "FULL", reason: expect.stringMatching(reason) });
