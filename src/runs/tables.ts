import { sql } from "drizzle-orm";
import { boolean, index, integer, json, primaryKey, text, uuid } from "drizzle-orm/pg-core";
import type { LogMark } from "../connectors/index.js";
import { int8, moment, pipelineId, rowtrail } from "../store/index.js";

export interface Progress {
  rowsRead: number;
  rowsExpected: number | null;
  chunksStaged: number;
  chunksReused: number;
  /** What keeps it from going on, as words that follow "waiting for". */
  waitingFor?: string | null;
}

export type RunStatus =
  "QUEUED" | "RUNNING" | "HELD" | "SUCCEEDED" | "REJECTED" | "SUPERSEDED" | "CANCELLED" | "FAILED";

export type RunStage = "WAITING" | "STAGING" | "DIFFING" | "GATING" | "DELIVERING" | "DONE";

const figures = () => ({
  progress: json("progress").$type<Progress>(),
  stageMilliseconds: json("stage_milliseconds").$type<Partial<Record<RunStage, number>>>().notNull().default({}),
});

export const runs = rowtrail.table(
  "runs",
  {
    id: uuid("id").primaryKey(),
    sequence: int8("sequence").notNull().generatedByDefaultAsIdentity(),
    pipelineId: pipelineId(),
    status: text("status").$type<RunStatus>().notNull(),
    triggeredBy: text("triggered_by").notNull(),
    reconcile: boolean("reconcile").notNull(),
    queuedAt: moment("queued_at").notNull().defaultNow(),
    startedAt: moment("started_at"),
    finishedAt: moment("finished_at"),
    attempts: integer("attempts").notNull().default(0),
    supersededBy: uuid("superseded_by"),
    cancelledBy: text("cancelled_by"),
    /** For a table's part of a group's run: that run. */
    parentId: uuid("parent_id"),
    ...figures(),
  },
  (table) => [
    index("runs_by_parent").on(table.parentId).where(sql`parent_id is not null`),
    index("runs_by_pipeline").on(table.pipelineId, table.sequence),
    index("runs_by_status").on(table.status, table.pipelineId, table.sequence),
  ],
);

/** A disposable cache: how far a running run has come. The event that stops the run has its last figures. */
export const liveProgress = rowtrail.table("live_progress", {
  runId: uuid("run_id").primaryKey(),
  pipelineId: pipelineId(),
  stage: text("stage").$type<RunStage>().notNull(),
  ...figures(),
});

export const pauses = rowtrail.table("pauses", {
  pipelineId: pipelineId().primaryKey(),
  paused: boolean("paused").notNull(),
});

/** One moment of a group. Its tables' snapshots are those that they had sealed by then. */
export const groupSnapshots = rowtrail.table(
  "group_snapshots",
  {
    pipelineId: pipelineId(),
    number: integer("number").notNull(),
    runId: uuid("run_id").notNull(),
    createdAt: moment("created_at").notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.pipelineId, table.number] }),
    index("group_snapshots_by_run").on(table.runId),
  ],
);

/** The replication slots that runs have made. Without a slot's `mark`, the next run may have to read everything. */
export const slots = rowtrail.table(
  "slots",
  {
    pipelineId: pipelineId(),
    name: text("name").notNull(),
    /** Server and database, without secrets. */
    address: text("address").notNull(),
    mark: json("mark").$type<LogMark>(),
    /** A digest of the configuration that the last run had. */
    settings: text("settings"),
    /** Of WAL, when a run or a worker last looked. */
    retainedBytes: int8("retained_bytes"),
  },
  (table) => [primaryKey({ columns: [table.name, table.address] })],
);
