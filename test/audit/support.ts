import { execFile } from "node:child_process";
import { hash } from "node:crypto";
import { join } from "node:path";
import { expect } from "vitest";
import { eraseRow, readmitRow, verify } from "../../src/audit/index.js";
import { readPipeline, stage } from "../../src/history/index.js";
import { applyRetention } from "../../src/runs/index.js";
import { listTables, withLease } from "../../src/store/index.js";

export const HOLD_PAY = { rules: [{ name: "pay", action: "hold", kinds: ["UPDATE"], columns: ["pay"] }] };

export async function erase(project, p, key, reason = "Asked for", more = {}) {
  const request = { key: String(key), reason, by: "admin", config: p.config, ...more };
  return eraseRow(project.store, { id: await p.id() }, request);
}

export const eraseKeeping = (project, p, key) => erase(project, p, key, undefined, { keepDestination: true });

export async function readmit(project, p, key) {
  return readmitRow(project.store, { id: await p.id() }, { key: String(key), by: "admin" });
}

/** Applies retention as it would be some days from now. */
export async function pruneLater(project, p, days = 2) {
  await applyRetention(project.store, await p.id(), new Date(Date.now() + days * 86_400_000));
}

/** Stages the source, and leaves it at that, as a killed run would. */
export async function stageOnly({ store }, p) {
  const [pipeline, history] = [await readPipeline(store.sql, await p.id()), await p.history()];
  const unwatched = { update() {}, async enter() {} };
  await withLease(store, pipeline.id, {}, (lease) => stage(lease, p.config, pipeline, history, unwatched));
}

export async function expectIntact(project, p = undefined) {
  const { problems, pipelines } = await verify(project.store, { pipeline: p?.config.name });
  expect(problems).toEqual([]);
  return pipelines[0];
}

/** Runs work while a Postgres destination refuses every row, with a message that may quote it. */
export async function whileRefusing(project, p, work) {
  const { sql } = project.database;
  await sql.unsafe(`
    create or replace function refuse() returns trigger language plpgsql as $$ begin raise exception 'No to %', new; end $$;
    create trigger refuse before insert or update or delete on ${p.name}_out for each row execute function refuse()`);
  return work().finally(() => sql.unsafe(`drop trigger refuse on ${p.name}_out`));
}

/** Runs work while the store refuses to record an arrival, which leaves the delivery's intent open. */
export async function withOpenIntent({ store }, work) {
  await store.sql.unsafe(`
    create or replace function public.refuse() returns trigger language plpgsql as $$ begin raise exception 'No'; end $$;
    create trigger refuse before update on rowtrail.deliveries for each row execute function public.refuse()`);
  return work().finally(() => store.sql.unsafe("drop trigger refuse on rowtrail.deliveries"));
}

/** As a superuser, past the triggers and foreign keys. */
export function tamperWith({ store }, statements) {
  return store.sql.begin((tx) =>
    tx.unsafe(`set local session_replication_role = replica; set local search_path = rowtrail; ${statements}`),
  );
}

/** Chains an event without its effects and its note, at any time, with the hash that docs/reference/formats.md gives. */
export async function appendForged(
  { store: { sql } },
  { pipelineId, runId = null, subject = null, type, data, at = new Date() },
) {
  const [{ position, previous }] = await sql`
    select (select max(position) + 1 from rowtrail.events) as position,
      (select encode(hash, 'hex') from rowtrail.events where pipeline_id = ${pipelineId} order by position desc limit 1) as previous`;
  const text = JSON.stringify(data);
  const parts = [previous, position, pipelineId, runId, subject, type, at.toJSON(), null, text];
  await sql`
    insert into rowtrail.events (position, pipeline_id, run_id, subject, type, at, data, hash)
    values (${position}, ${pipelineId}, ${runId}, ${subject}, ${type}, ${at}, ${text}::text::json, ${hash("sha256", parts.join("\n"), "buffer")})`;
}

/** Copies the store's tables into the schema `saved`, and gives a function that puts them back, or some of them. */
export async function saveTables(project) {
  const all = (await listTables(project.store.sql)).map(({ name }) => name);
  const each = (names, statement) => tamperWith(project, names.map(statement).join(""));
  await tamperWith(project, "create schema saved");
  await each(all, (name) => `create table saved.${name} as table ${name};`);
  return (names = all) => each(names, (name) => `delete from ${name}; insert into ${name} table saved.${name};`);
}

export function rowtrail({ directory, env }, ...args) {
  const main = join(process.env.ROWTRAIL_BUILD, "cli/main.js");
  return new Promise((resolve) => {
    execFile(
      process.execPath,
      [main, ...args],
      { cwd: directory, env: { ...env, NO_COLOR: "1", FORCE_COLOR: "0" } },
      (error, stdout, stderr) => resolve({ status: error?.code ?? 0, stdout, stderr }),
    );
  });
}
