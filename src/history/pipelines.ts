import { randomBytes } from "node:crypto";
import type { PipelineConfig } from "../config/index.js";
import {
  appendEvents,
  type Db,
  json,
  lockStore,
  type NewEvent,
  only,
  type pipelines,
  type Sql,
  startNotices,
  type Transaction,
} from "../store/index.js";

export type Pipeline = typeof pipelines.$inferSelect;

export async function listPipelines(db: Db): Promise<Pipeline[]> {
  return db<Pipeline[]>`select * from rowtrail.pipelines order by name`;
}

export async function findPipeline(db: Db, name: string): Promise<Pipeline | undefined> {
  if (name.includes("\0")) return undefined;
  return (await db<Pipeline[]>`select * from rowtrail.pipelines where name = ${name}`)[0];
}

export async function readPipeline(db: Db, id: number): Promise<Pipeline> {
  return only(await db<Pipeline[]>`select * from rowtrail.pipelines where id = ${id}`);
}

/** Reads the pipeline, and keeps others from changing it until the transaction ends. */
export async function lockPipeline(tx: Transaction, id: number): Promise<Pipeline> {
  return only(await tx<Pipeline[]>`select * from rowtrail.pipelines where id = ${id} for no key update`);
}

/** The pipeline that a configuration continues, under its present or its former name. */
export async function findConfigured(db: Db, { name, renamedFrom }: PipelineConfig): Promise<Pipeline | undefined> {
  return (await findPipeline(db, name)) ?? (renamedFrom === undefined ? undefined : findPipeline(db, renamedFrom));
}

async function createPipeline(tx: Transaction, { name, staging }: PipelineConfig): Promise<Pipeline> {
  const { chunkSize, retention, historyDays, keep } = staging;
  const pipeline = only(
    await tx<Pipeline[]>`
      insert into rowtrail.pipelines (name, chunk_size, retention, history_days, keep, configured_retention,
        configured_history_days, erasure_secret)
      values (${name}, ${chunkSize}, ${retention}, ${historyDays}, ${json(tx, keep)}, ${retention}, ${historyDays},
        ${randomBytes(32)})
      returning *`,
  );
  await tx`insert into rowtrail.leases (pipeline_id) values (${pipeline.id})`;
  return pipeline;
}

function isCurrent(pipeline: Pipeline, { name, staging, notify }: PipelineConfig): boolean {
  return (
    (notify === undefined || pipeline.notifiedThrough !== null) &&
    pipeline.name === name &&
    pipeline.chunkSize === staging.chunkSize &&
    pipeline.configuredRetention === staging.retention &&
    pipeline.configuredHistoryDays === staging.historyDays &&
    JSON.stringify(pipeline.keep) === JSON.stringify(staging.keep)
  );
}

async function updatePipeline(tx: Transaction, before: Pipeline, { name, staging }: PipelineConfig): Promise<Pipeline> {
  // A value that was set through the API holds until the configured one is edited.
  const snapshots = staging.retention === before.configuredRetention ? before.retention : staging.retention;
  const historyDays = staging.historyDays === before.configuredHistoryDays ? before.historyDays : staging.historyDays;
  const updated = await tx<Pipeline[]>`
    update rowtrail.pipelines set name = ${name}, chunk_size = ${staging.chunkSize}, keep = ${json(tx, staging.keep)},
      retention = ${snapshots}, history_days = ${historyDays},
      configured_retention = ${staging.retention}, configured_history_days = ${staging.historyDays}
    where id = ${before.id} returning *`;
  const events: NewEvent[] = [];
  if (name !== before.name) events.push({ type: "PipelineRenamed", data: { from: before.name, to: name } });
  if (snapshots !== before.retention || historyDays !== before.historyDays) {
    events.push({ type: "RetentionChanged", data: { snapshots, historyDays, by: null } });
  }
  await appendEvents(tx, before.id, events);
  return only(updated);
}

/** Makes the store know a configured pipeline: creates it, renames it, or takes over its edited settings. */
export async function registerPipeline(sql: Sql, config: PipelineConfig): Promise<Pipeline> {
  const known = await findPipeline(sql, config.name);
  if (known && isCurrent(known, config)) return known;
  return sql.begin(async (tx) => {
    await lockStore(tx, "registering");
    const found = await findConfigured(tx, config);
    const { id } = found ?? (await createPipeline(tx, config));
    if (config.notify) await startNotices(tx, id);
    return updatePipeline(tx, await lockPipeline(tx, id), config);
  });
}

/** Removes a pipeline that only a dry run has touched. */
export async function forgetUnusedPipeline(tx: Transaction, id: number): Promise<void> {
  const { schedule } = await lockPipeline(tx, id);
  const [used] = await tx`select from rowtrail.events where pipeline_id = ${id} limit 1`;
  if (used || schedule !== null) return;
  await tx`delete from rowtrail.leases where pipeline_id = ${id}`;
  await tx`delete from rowtrail.pipelines where id = ${id}`;
}
