import { randomBytes } from "node:crypto";
import type postgres from "postgres";
import { quote, RowtrailError } from "../base/index.js";
import { isGroup, type PipelineConfig, type TableName } from "../config/index.js";
import type { TableDefinition } from "../connectors/index.js";
import {
  append,
  changesOnly,
  type Db,
  lockLog,
  lockStore,
  type NewEvent,
  nextId,
  only,
  ownerOf,
  type Sql,
  startNotices,
  type Transaction,
} from "../store/index.js";
import { ALONE, historyEvent, type Settings, type SourceState, sourceOf } from "./events.js";
import type { pipelines } from "./tables.js";

/** `group` is the name of the group that it is a table of. */
export type Pipeline = typeof pipelines.$inferSelect & Settings & SourceState & { group: string | null };

const allPipelines = (db: Db) => db`
  select *, (select name from rowtrail.pipelines g where g.id = p.group_id) as "group"
  from rowtrail.pipelines p join rowtrail.settings on pipeline_id = id join rowtrail.sources using (pipeline_id)`;

export async function listPipelines(db: Db): Promise<Pipeline[]> {
  return db<Pipeline[]>`${allPipelines(db)} order by name`;
}

/** A group's tables, by name. */
export async function membersOf(db: Db, groupId: number): Promise<Pipeline[]> {
  return db<Pipeline[]>`${allPipelines(db)} where group_id = ${groupId} order by name`;
}

/** A table's name without its group's, which has no dot. */
export function nameInGroup({ name }: Pick<Pipeline, "name">): string {
  return name.slice(name.indexOf(".") + 1);
}

/** The ids of a pipeline's group and all its tables, or just its own. What is said of one may quote another's rows. */
export async function relativesOf(db: Db, pipelineId: number): Promise<number[]> {
  const found = await db<{ id: number }[]>`
    select ${ownerOf(db, pipelineId)} as id union select id from rowtrail.pipelines where group_id = ${ownerOf(db, pipelineId)}`;
  return found.map(({ id }) => id);
}

export async function findPipeline(db: Db, name: string): Promise<Pipeline | undefined> {
  if (name.includes("\0")) return undefined;
  return (await db<Pipeline[]>`${allPipelines(db)} where name = ${name}`)[0];
}

export async function readPipeline(db: Db, id: number): Promise<Pipeline> {
  return only(await db<Pipeline[]>`${allPipelines(db)} where id = ${id}`);
}

/** Reads the pipeline, and keeps others from changing it until the transaction ends. */
export async function lockPipeline(tx: Transaction, id: number): Promise<Pipeline> {
  await lockLog(tx, id);
  return readPipeline(tx, id);
}

/** The pipeline that a configuration continues, under its present or its former name. */
export async function findConfigured(db: Db, { name, renamedFrom }: PipelineConfig): Promise<Pipeline | undefined> {
  return (await findPipeline(db, name)) ?? (renamedFrom === undefined ? undefined : findPipeline(db, renamedFrom));
}

function configuredSettings({ staging: { chunkSize, keep, retention, historyDays } }: PipelineConfig) {
  return { chunkSize, keep, configuredRetention: retention, configuredHistoryDays: historyDays };
}

function firstSettings(config: PipelineConfig): Settings {
  return {
    ...configuredSettings(config),
    retention: config.staging.retention,
    historyDays: config.staging.historyDays,
  };
}

/** A pipeline with an id of its own, of which the log knows nothing yet. A first dry run leaves it at that. */
export async function newPipeline(db: Db, config: PipelineConfig): Promise<Pipeline> {
  const id = await nextId(db, "pipelines");
  return {
    id,
    name: config.name,
    erasureSecret: randomBytes(32),
    ...ALONE,
    group: null,
    isGroup: isGroup(config),
    ...firstSettings(config),
    ...sourceOf.initial,
  };
}

export function pipelineCreated({ id, name, erasureSecret, isGroup }: Pipeline, config: PipelineConfig): NewEvent {
  const data = {
    name,
    secret: erasureSecret.toString("hex"),
    settings: firstSettings(config),
    isGroup: isGroup || undefined,
  };
  return historyEvent("PipelineCreated", { pipelineId: id }, data);
}

function requireSameKind(stored: Pipeline, config: PipelineConfig): void {
  const name = quote(stored.name);
  const refuse = (problem: string) => new RowtrailError("BAD_CONFIG", `The store has ${name} as ${problem}`);
  if (stored.isGroup && !isGroup(config)) throw refuse("a group. Give this pipeline another name.");
  if (!stored.isGroup && isGroup(config)) {
    throw refuse(
      `one table's pipeline. Give the group another name, and that table renamedFrom: ${name} to keep its history.`,
    );
  }
}

/** What makes a stored pipeline agree with its configuration. */
export function editsOf(before: Pipeline, config: PipelineConfig): NewEvent[] {
  requireSameKind(before, config);
  const { name, staging } = config;
  const about = { pipelineId: before.id };
  // Defaults that stand in for missing values must not shorten what is kept.
  const edited = config.missing ? {} : changesOnly(before, configuredSettings(config));
  // A value that was set through the API holds until the configured one is edited.
  const snapshots = "configuredRetention" in edited ? staging.retention : before.retention;
  const historyDays = "configuredHistoryDays" in edited ? staging.historyDays : before.historyDays;
  const events: NewEvent[] = [];
  if (name !== before.name) events.push(historyEvent("PipelineRenamed", about, { from: before.name, to: name }));
  if (Object.keys(edited).length > 0) events.push(historyEvent("SettingsChanged", about, edited));
  if (snapshots !== before.retention || historyDays !== before.historyDays) {
    events.push(historyEvent("RetentionChanged", about, { snapshots, historyDays, by: null }));
  }
  return events;
}

async function register(tx: Transaction, config: PipelineConfig): Promise<Pipeline> {
  await lockStore(tx, "registering");
  const found = await findConfigured(tx, config);
  const pipeline = found ? await lockPipeline(tx, found.id) : await newPipeline(tx, config);
  const { id, groupId } = pipeline;
  const events = found ? editsOf(pipeline, config) : [pipelineCreated(pipeline, config)];
  if (groupId !== null) {
    const group = await readPipeline(tx, groupId);
    const [busy] = await tx`select from rowtrail.runs where pipeline_id = ${id} and status in ('QUEUED', 'RUNNING')`;
    if (busy)
      throw new RowtrailError(
        "BUSY",
        `It is still a table of ${quote(group.name)}, whose run isn't finished. Finish or cancel that first.`,
      );
    events.push(historyEvent("LeftGroup", { pipelineId: id }, { name: group.name }));
  }
  await append(tx, events);
  return readPipeline(tx, id);
}

/** Makes the store know a configured pipeline: creates it, renames it, or takes over its edited settings. Not for a group's table. */
export async function registerPipeline(sql: Sql, config: PipelineConfig): Promise<Pipeline> {
  const known = await findPipeline(sql, config.name);
  const pipeline =
    known?.groupId === null && editsOf(known, config).length === 0
      ? known
      : await sql.begin((tx) => register(tx, config));
  if (config.notify) await startNotices(sql, pipeline.id);
  return pipeline;
}

/** A group's tables, and those that have left it, each with its place in the source and its last definition. */
export async function tablesEverIn(db: Db, groupId: number) {
  const lastLogged = async <Value>(id: number, type: string, value: postgres.PendingQuery<postgres.Row[]>) => {
    const [event] = await db<{ value: Value }[]>`
      select value from (select position, ${value} as value from rowtrail.events where pipeline_id = ${id} and type = ${type}) e
      where json_typeof(value) = 'object' order by position desc limit 1`;
    return event?.value;
  };
  const found = (await listPipelines(db)).map(async (pipeline) => {
    const { id, sourceTable } = pipeline;
    const joined = db`case when (data ->> 'group')::int = ${groupId} then data -> 'table' end`;
    const place = pipeline.groupId === groupId ? sourceTable : await lastLogged<TableName>(id, "JoinedGroup", joined);
    if (!place) return [];
    const definition =
      pipeline.definition ??
      (await lastLogged<TableDefinition>(id, "SnapshotSealed", db`data -> 'source' -> 'definition'`));
    return definition ? [{ pipeline, place, definition }] : [];
  });
  return (await Promise.all(found)).flat();
}
