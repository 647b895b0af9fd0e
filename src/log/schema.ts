import { sql } from "drizzle-orm";
import {
  bigint,
  boolean,
  customType,
  foreignKey,
  index,
  integer,
  json,
  pgSchema,
  primaryKey,
  text,
  timestamp,
  uniqueIndex,
  uuid,
} from "drizzle-orm/pg-core";
import type { KeepPolicy } from "../config/types.js";
import type { ApprovedColumn, ColumnHold } from "../gate/guards.js";
import type { Risk } from "../gate/rules.js";
import type { HashRules } from "../rows/canonical.js";
import type { ChangeKind, ChangeStats } from "../rows/changes.js";
import type { Column } from "../rows/columns.js";
import type { StoredColumn } from "./layouts.js";
import type { PlanState } from "./plan-groups.js";
import type { PruneMark } from "./prune/mark.js";
import type { Progress, RunStage, RunStatus } from "./runs.js";
import type { Totals } from "./totals.js";
import type { VersionKind } from "./versions.js";

// drizzle-kit makes the migrations from this file, and the log takes its row types from it. Triggers, functions and
// views are in the custom migrations. JSON is `json`, never `jsonb`, which can't hold U+0000.

// Not exported, so that drizzle-kit leaves creating the schema to migrate.ts.
const rowtrail = pgSchema("rowtrail");

const bytea = customType<{ data: Buffer }>({ dataType: () => "bytea" });
const encodedKey = customType<{ data: string }>({ dataType: () => 'text collate "C"' });
const int8 = (name: string) => bigint(name, { mode: "number" });
const moment = (name: string) => timestamp(name, { withTimezone: true, precision: 3 });
const pipelineId = () => integer("pipeline_id").notNull();
const ownerId = () => pipelineId().references(() => pipelines.id);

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
  /** How many rows of the newest snapshot have a value, by slot. */
  filled: json("filled").$type<number[]>().notNull().default([]),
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

/** The columns and hashing rules of every snapshot from `firstSnapshot` until the next layout. */
export const layouts = rowtrail.table(
  "layouts",
  {
    pipelineId: ownerId(),
    firstSnapshot: integer("first_snapshot").notNull(),
    columns: json("columns").$type<StoredColumn[]>().notNull(),
    key: json("key").$type<string[]>().notNull(),
    rules: json("rules").$type<HashRules>().notNull(),
  },
  (table) => [primaryKey({ columns: [table.pipelineId, table.firstSnapshot] })],
);

/** A purged snapshot keeps this row, because the next one's digest covers it. */
export const snapshots = rowtrail.table(
  "snapshots",
  {
    pipelineId: ownerId(),
    number: integer("number").notNull(),
    runId: uuid("run_id").notNull(),
    connectorId: text("connector_id").notNull(),
    createdAt: moment("created_at").notNull(),
    rowCount: int8("row_count").notNull(),
    chunkCount: integer("chunk_count").notNull(),
    /** It wrote the versions with ids after `afterVersion`, up to and including `lastVersion`. */
    afterVersion: int8("after_version").notNull(),
    lastVersion: int8("last_version").notNull(),
    stats: json("stats").$type<ChangeStats>().notNull(),
    versionsDigest: bytea("versions_digest").notNull(),
    chunksDigest: bytea("chunks_digest").notNull(),
    digest: bytea("digest").notNull(),
    label: text("label"),
    purgedAt: moment("purged_at"),
  },
  (table) => [
    primaryKey({ columns: [table.pipelineId, table.number] }),
    index("snapshots_retained").on(table.pipelineId, table.number).where(sql`purged_at is null`),
  ],
);

/** Erasing, pruning and purging blank a version's key, data and salt, and keep the rest. */
export const rowVersions = rowtrail.table(
  "row_versions",
  {
    /** Numbered without gaps within a pipeline. */
    id: int8("id").notNull(),
    /** The version that this one replaced; null for an ADD. */
    previousId: int8("previous_id"),
    pipelineId: pipelineId(),
    snapshot: integer("snapshot").notNull(),
    kind: text("kind").$type<VersionKind>().notNull(),
    key: encodedKey("key"),
    /** A JSON array of cells by slot; null for a DELETE. */
    data: text("data"),
    salt: bytea("salt"),
    digest: bytea("digest").notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.pipelineId, table.id] }),
    // Being partial also keeps the planner from choosing it for ids, when statistics don't know a new pipeline yet.
    uniqueIndex("row_versions_by_key")
      .on(table.pipelineId, table.key, table.snapshot.desc().nullsFirst())
      .where(sql`key is not null`),
  ],
);

export const manifests = rowtrail.table(
  "manifests",
  { pipelineId: pipelineId(), digest: bytea("digest").notNull(), versionIds: bytea("version_ids").notNull() },
  (table) => [primaryKey({ columns: [table.pipelineId, table.digest] })],
);

export const chunks = rowtrail.table(
  "chunks",
  {
    firstRow: int8("first_row").notNull(),
    pipelineId: pipelineId(),
    snapshot: integer("snapshot").notNull(),
    number: integer("number").notNull(),
    rowCount: integer("row_count").notNull(),
    digest: bytea("digest").notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.pipelineId, table.snapshot, table.number] }),
    index("chunks_by_manifest").on(table.pipelineId, table.digest),
    foreignKey({
      name: "chunks_manifest",
      columns: [table.pipelineId, table.digest],
      foreignColumns: [manifests.pipelineId, manifests.digest],
    }),
  ],
);

/** Where an interrupted run can resume: one row for each slice of the source that it staged. */
export const checkpoints = rowtrail.table(
  "checkpoints",
  {
    pipelineId: pipelineId(),
    slice: integer("slice").notNull(),
    /** A digest of the slice's raw rows, and of how they were read. */
    content: bytea("content").notNull(),
    /** The totals so far, this slice included. */
    chunkCount: integer("chunk_count").notNull(),
    rowCount: int8("row_count").notNull(),
    lastVersion: int8("last_version").notNull(),
    filled: json("filled").$type<number[]>().notNull(),
    stagedAt: moment("staged_at").notNull().defaultNow(),
  },
  (table) => [primaryKey({ columns: [table.pipelineId, table.slice] })],
);

/** A disposable cache, unlogged: a fingerprint of each raw row of the newest snapshot's chunks. */
export const fingerprints = rowtrail.table(
  "fingerprints",
  {
    pipelineId: pipelineId(),
    digest: bytea("digest").notNull(),
    recipe: text("recipe").notNull(),
    prints: bytea("prints").notNull(),
  },
  (table) => [primaryKey({ columns: [table.pipelineId, table.digest] })],
);

/** A disposable cache for metrics: what a pipeline's events add up to, through a position. */
export const totals = rowtrail.table("totals", {
  pipelineId: pipelineId().primaryKey(),
  through: int8("through").notNull(),
  sums: json("sums").$type<Totals>().notNull(),
});

/** Plan entries that share a fate. Deciding or handing on a million changes updates a few of these rows. */
export const planGroups = rowtrail.table(
  "plan_groups",
  {
    id: int8("id").primaryKey().generatedByDefaultAsIdentity(),
    pipelineId: ownerId(),
    /** Null while the plan is a draft. */
    runId: uuid("run_id"),
    /** The `gateOrder` of the run that first showed these entries. */
    gateOrder: integer("gate_order"),
    /** The snapshot that they were planned from. */
    snapshot: integer("snapshot").notNull(),
    restore: boolean("restore").notNull(),
    state: text("state").$type<PlanState>().notNull(),
    kind: text("kind").$type<ChangeKind>().notNull(),
    risk: text("risk").$type<Risk>().notNull(),
    rule: text("rule"),
    reasons: json("reasons").$type<string[]>().notNull(),
    count: int8("count").notNull().default(0),
    heldSince: moment("held_since"),
    decisionId: uuid("decision_id"),
    byPerson: boolean("by_person").notNull().default(false),
    deliveryId: uuid("delivery_id"),
  },
  (table) => [
    index("plan_groups_by_run").on(table.runId),
    index("plan_groups_by_delivery").on(table.deliveryId),
    index("plan_groups_undelivered").on(table.pipelineId).where(sql`state <> 'DELIVERED'`),
    index("plan_groups_delivered").on(table.pipelineId, table.snapshot).where(sql`state = 'DELIVERED'`),
  ],
);

export const planEntries = rowtrail.table(
  "plan_entries",
  {
    groupId: int8("group_id").notNull(),
    id: int8("id").notNull().generatedByDefaultAsIdentity(),
    beforeVersion: int8("before_version"),
    afterVersion: int8("after_version"),
    pipelineId: pipelineId(),
    /** About how much the change adds to a diff document. */
    bytes: integer("bytes").notNull(),
    key: encodedKey("key").notNull(),
    /** The destination's row when no version holds it, in the layout of the group's snapshot. */
    beforeData: text("before_data"),
    /** For an UPDATE, the changed columns' names, each as a JSON string. */
    columns: text("columns").array(),
  },
  (table) => [
    primaryKey({ columns: [table.groupId, table.id] }),
    index("plan_entries_by_key").on(table.pipelineId, table.key),
  ],
);

/** The open entries that a draft plan will replace. */
export const replacedEntries = rowtrail.table(
  "replaced_entries",
  { pipelineId: pipelineId(), groupId: int8("group_id").notNull(), entryId: int8("entry_id").notNull() },
  (table) => [primaryKey({ columns: [table.pipelineId, table.groupId, table.entryId] })],
);

/** An intent until `deliveredAt` is set. One that was rolled back is deleted, and lives on in the events. */
export const deliveries = rowtrail.table(
  "deliveries",
  {
    id: uuid("id").primaryKey(),
    pipelineId: ownerId(),
    runId: uuid("run_id").notNull(),
    /** The snapshot whose columns are written. */
    snapshot: integer("snapshot").notNull(),
    /** The destination's identity. Null without a destination: the documents then hold the snapshot's own diff. */
    destination: text("destination"),
    createsTable: boolean("creates_table").notNull(),
    stats: json("stats").$type<ChangeStats>().notNull(),
    /** The date of its diff documents. */
    date: text("date").notNull(),
    deliveredAt: moment("delivered_at"),
  },
  (table) => [
    index("deliveries_by_run").on(table.runId),
    uniqueIndex("deliveries_open").on(table.pipelineId).where(sql`delivered_at is null`),
  ],
);

/** A diff document is rendered from a range of plan entries or versions, so that values are stored only once. */
export const diffDocuments = rowtrail.table(
  "diff_documents",
  {
    uuid: uuid("uuid").primaryKey(),
    pipelineId: pipelineId(),
    deliveryId: uuid("delivery_id")
      .notNull()
      .references(() => deliveries.id, { onDelete: "cascade" }),
    part: integer("part").notNull(),
    parts: integer("parts").notNull(),
    afterId: int8("after_id").notNull(),
    lastId: int8("last_id").notNull(),
    stats: json("stats").$type<ChangeStats>().notNull(),
    /** It still has to be written to the diff destination. */
    pending: boolean("pending").notNull(),
  },
  (table) => [
    index("diff_documents_by_delivery").on(table.deliveryId),
    index("diff_documents_pending").on(table.pipelineId).where(sql`pending`),
  ],
);

export const erasures = rowtrail.table(
  "erasures",
  { pipelineId: ownerId(), keyHmac: bytea("key_hmac").notNull() },
  (table) => [primaryKey({ columns: [table.pipelineId, table.keyHmac] })],
);
