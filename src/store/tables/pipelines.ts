import { sql } from "drizzle-orm";
import { boolean, index, integer, json, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import type { KeepPolicy } from "../../config/index.js";
import type { Witness } from "../../connectors/index.js";
import type { ApprovedColumn, ColumnHold, GateMemory, SourceMarks } from "../../gate/index.js";
import type { PruneMark } from "../../history/index.js";
import type { ChangeStats, Column } from "../../rows/index.js";
import type { Progress, RunStage, RunStatus } from "../../runs/index.js";
import type { Totals } from "../../worker/index.js";
import { bytea, int8, moment, pipelineId, rowtrail } from "./columns.js";

export const ownerId = () => pipelineId().references(() => pipelines.id);

export const pipelines = rowtrail.table("pipelines", {
  id: integer("id").primaryKey().generatedByDefaultAsIdentity(),
  name: text("name").notNull().unique(),
  keyColumns: json("key_columns").$type<string[]>(),
  /** The source's columns before transformers, so that inferred types don't flip between runs. */
  sourceColumns: json("source_columns").$type<Column[]>().notNull().default([]),
  chunkSize: integer("chunk_size").notNull(),
  sealedSnapshot: integer("sealed_snapshot").notNull().default(0),
  /** Versions with higher ids are staged, and invisible. */
  sealedVersion: int8("sealed_version").notNull().default(0),
  /** How many rows of the newest snapshot have a value that isn't blank, by slot. Null until they are counted. */
  filled: json("filled").$type<number[]>().default([]),
  sourceMarks: json("source_marks").$type<SourceMarks>().notNull().default({}),
  retention: integer("retention").notNull(),
  historyDays: integer("history_days"),
  keep: json("keep").$type<KeepPolicy>(),
  /** What the configuration last said: a value set through the API holds until this differs from the file. */
  configuredRetention: integer("configured_retention").notNull(),
  configuredHistoryDays: integer("configured_history_days"),
  /** The newest change that pruning removed. */
  prunedThrough: int8("pruned_through").notNull().default(0),
  /** How far pruning has looked, and what stood in its way. Disposable. */
  pruneMark: json("prune_mark").$type<PruneMark>(),
  /** The destination has this snapshot, except for the keys with open plan entries. */
  plannedSnapshot: integer("planned_snapshot").notNull().default(0),
  /** A digest of everything that this belief rests on. Null, or another digest, means: read the destination. */
  destinationRecipe: text("destination_recipe"),
  destinationIdentity: text("destination_identity"),
  /** What shows whether anyone else has written the destination since we last read or wrote it. */
  destinationWitness: json("destination_witness").$type<Witness>(),
  destinationRows: int8("destination_rows").notNull().default(0),
  /** The identity of a destination that Rowtrail created. */
  createdDestination: text("created_destination"),
  approvedColumns: json("approved_columns").$type<ApprovedColumn[]>(),
  /** The planned snapshot's columns: what an approval makes the approved ones. */
  plannedColumns: json("planned_columns").$type<ApprovedColumn[]>(),
  /** The newest gated sync, which has all open plan entries. */
  gatedRun: uuid("gated_run"),
  /** A restore that isn't decided yet. */
  restoreRun: uuid("restore_run"),
  /** The identity of the destination that it was planned for. */
  restoreIdentity: text("restore_identity"),
  /** It is of the whole destination, not of some keys. */
  restoresAll: boolean("restores_all").notNull().default(false),
  erasureSecret: bytea("erasure_secret").notNull(),
  paused: boolean("paused").notNull().default(false),
  /** The cron and time zone that `nextRunAt` was computed from. */
  schedule: text("schedule"),
  nextRunAt: moment("next_run_at"),
  /** The position of the last event that notifications have dealt with. */
  notifiedThrough: int8("notified_through"),
  /** The position of the failure that was last announced, until the pipeline recovers. */
  notifiedFailure: int8("notified_failure"),
  /** How often the next notice was tried, and until when nobody else should try it. */
  notifyAttempts: integer("notify_attempts").notNull().default(0),
  notifyAfter: moment("notify_after"),
});

/** Apart from the pipeline's row, which is read often, since it grows with the columns. */
export const gateMemories = rowtrail.table("gate_memories", {
  pipelineId: ownerId().primaryKey(),
  memory: json("memory").$type<GateMemory>().notNull(),
});

export const leases = rowtrail.table(
  "leases",
  {
    pipelineId: ownerId().primaryKey(),
    token: int8("token").notNull().default(0),
    holder: text("holder"),
    expiresAt: moment("expires_at"),
    /** A person is waiting to decide, so syncs stand back. */
    wantedUntil: moment("wanted_until"),
  },
  // With the token in a unique index, changing it waits for FOR KEY SHARE locks, and renewing doesn't.
  (table) => [uniqueIndex("leases_token").on(table.pipelineId, table.token)],
);

export const events = rowtrail.table(
  "events",
  {
    position: int8("position").primaryKey(),
    pipelineId: ownerId(),
    runId: uuid("run_id"),
    /** The id of the decision or delivery that the event is about. */
    subject: uuid("subject"),
    type: text("type").notNull(),
    at: moment("at").notNull(),
    data: json("data").notNull(),
    /** An error text, comment or reason. It may quote a row, so it is erasable, and only its digest is chained. */
    note: text("note"),
    noteSalt: bytea("note_salt"),
    noteDigest: bytea("note_digest"),
    hash: bytea("hash").notNull(),
  },
  (table) => [
    index("events_by_pipeline").on(table.pipelineId, table.position),
    index("events_by_run").on(table.runId, table.position),
    index("events_by_subject").on(table.subject).where(sql`subject is not null`),
    index("events_by_superseded_run").on(sql`(data ->> 'through')`).where(sql`type = 'GateDecided'`),
  ],
);

export const runs = rowtrail.table(
  "runs",
  {
    id: uuid("id").primaryKey(),
    sequence: int8("sequence").notNull().generatedByDefaultAsIdentity(),
    pipelineId: ownerId(),
    status: text("status").$type<RunStatus>().notNull(),
    stage: text("stage").$type<RunStage>().notNull(),
    triggeredBy: text("triggered_by").notNull(),
    reconcile: boolean("reconcile").notNull(),
    queuedAt: moment("queued_at").notNull().defaultNow(),
    startedAt: moment("started_at"),
    finishedAt: moment("finished_at"),
    attempts: integer("attempts").notNull().default(0),
    /** The snapshot that it sealed. */
    snapshot: integer("snapshot"),
    restoredSnapshot: integer("restored_snapshot"),
    /** Its place among the pipeline's gated runs. */
    gateOrder: integer("gate_order"),
    columnHolds: json("column_holds").$type<ColumnHold[]>().notNull().default([]),
    stats: json("stats").$type<ChangeStats>(),
    supersededBy: uuid("superseded_by"),
    cancelledBy: text("cancelled_by"),
    progress: json("progress").$type<Progress>(),
    stageMilliseconds: json("stage_milliseconds").$type<Partial<Record<RunStage, number>>>().notNull().default({}),
  },
  (table) => [
    index("runs_by_pipeline").on(table.pipelineId, table.sequence),
    index("runs_by_status").on(table.status, table.pipelineId, table.sequence),
  ],
);

/** A disposable cache for metrics: what a pipeline's events add up to, through a position. */
export const totals = rowtrail.table("totals", {
  pipelineId: pipelineId().primaryKey(),
  through: int8("through").notNull(),
  sums: json("sums").$type<Totals>().notNull(),
});
