import { sql } from "drizzle-orm";
import { foreignKey, index, integer, json, primaryKey, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import type { StoredColumn, VersionKind } from "../../history/index.js";
import type { ChangeStats, HashRules } from "../../rows/index.js";
import { bytea, encodedKey, int8, moment, pipelineId, rowtrail } from "./columns.js";
import { ownerId } from "./pipelines.js";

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
