import { sql } from "drizzle-orm";
import { boolean, foreignKey, index, integer, json, primaryKey, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import type { KeepPolicy, TableName } from "../config/index.js";
import type { Cursor, TableDefinition } from "../connectors/index.js";
import type { SourceMarks } from "../gate/index.js";
import type { ChangeStats, Column, HashRules } from "../rows/index.js";
import { bytea, encodedKey, int8, moment, pipelineId, rowtrail } from "../store/index.js";
import type { StoredColumn } from "./layouts.js";

export const pipelines = rowtrail.table(
  "pipelines",
  {
    id: integer("id").primaryKey().generatedByDefaultAsIdentity(),
    name: text("name").notNull().unique(),
    erasureSecret: bytea("erasure_secret").notNull(),
    /** A group has runs, a schedule and a log like a pipeline, and no rows of its own. */
    isGroup: boolean("is_group").notNull(),
    groupId: integer("group_id"),
    /** For a table of a group: which it is. */
    sourceTable: json("source_table").$type<TableName>(),
  },
  (table) => [index("pipelines_by_group").on(table.groupId)],
);

export const settings = rowtrail.table("settings", {
  pipelineId: pipelineId().primaryKey(),
  chunkSize: integer("chunk_size").notNull(),
  retention: integer("retention").notNull(),
  historyDays: integer("history_days"),
  keep: json("keep").$type<KeepPolicy>(),
  /** What the configuration last said: a value set through the API holds until this differs from the file. */
  configuredRetention: integer("configured_retention").notNull(),
  configuredHistoryDays: integer("configured_history_days"),
});

/** What is known of each pipeline's source, as of its newest snapshot. */
export const sources = rowtrail.table("sources", {
  pipelineId: pipelineId().primaryKey(),
  keyColumns: json("key_columns").$type<string[]>(),
  /** The source's columns before transformers, so that inferred types don't flip between runs. */
  sourceColumns: json("source_columns").$type<Column[]>().notNull(),
  sealedSnapshot: integer("sealed_snapshot").notNull(),
  /** Versions with higher ids are staged, and invisible. */
  sealedVersion: int8("sealed_version").notNull(),
  /** How many rows have a value that isn't blank, by slot. */
  filled: json("filled").$type<number[]>().notNull(),
  sourceMarks: json("source_marks").$type<SourceMarks>().notNull(),
  /** The newest change that pruning removed. */
  prunedThrough: int8("pruned_through").notNull(),
  /** Pruning has removed things from before this time. */
  historySince: moment("history_since"),
  /** For a table of a group, unless it has vanished: its constraints and indexes. */
  definition: json("definition").$type<TableDefinition>(),
});

export const retainedNumbers = rowtrail.table(
  "retained_snapshots",
  { pipelineId: pipelineId(), number: integer("number").notNull(), label: text("label") },
  (table) => [primaryKey({ columns: [table.pipelineId, table.number] })],
);

/** The columns and hashing rules of every snapshot from `firstSnapshot` until the next layout. */
export const layouts = rowtrail.table(
  "layouts",
  {
    pipelineId: pipelineId(),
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
    pipelineId: pipelineId(),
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
  },
  (table) => [
    primaryKey({ columns: [table.pipelineId, table.number] }),
    index("snapshots_by_run").on(table.runId),
    index("snapshots_by_time").on(table.pipelineId, table.createdAt),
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
    // The keys of a later era start with a backslash. These find a row's next key, and let the views look one up.
    index("row_versions_rekeyed").on(table.pipelineId, table.previousId).where(sql`ascii(key) = 92`),
    index("row_versions_by_later_key").on(table.pipelineId, sql`rowtrail.plain_key(key)`).where(sql`ascii(key) = 92`),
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

/** A disposable cache, unlogged: a fingerprint of each raw row of the last full read's chunks. */
export const fingerprints = rowtrail.table(
  "fingerprints",
  {
    pipelineId: pipelineId(),
    digest: bytea("digest").notNull(),
    basis: text("basis").notNull(),
    prints: bytea("prints").notNull(),
    /** Once a read of changes has followed: its chunk, which retention may purge. */
    keptSnapshot: integer("kept_snapshot"),
    keptNumber: integer("kept_number"),
    keptIds: bytea("kept_ids"),
  },
  (table) => [primaryKey({ columns: [table.pipelineId, table.digest] })],
);

/** What a cursor was made under, mostly as digests. */
export interface CursorTerms {
  release: string;
  transformers: string;
  settings: string;
  erasures: string;
  /** The HMACs of the erased keys that the source had. */
  met: string[];
  /** A checksum of the pipeline's zones, if the source has addresses. */
  zones: number | null;
}

/** A disposable cache: where the read behind each pipeline's newest snapshot ended. */
export const readCursors = rowtrail.table("read_cursors", {
  pipelineId: pipelineId().primaryKey(),
  snapshot: integer("snapshot").notNull(),
  cursor: json("cursor").$type<Cursor>().notNull(),
  terms: json("terms").$type<CursorTerms>().notNull(),
  /** The last snapshot for which every row was read. */
  fullSnapshot: integer("full_snapshot").notNull(),
  fullAt: moment("full_at").notNull(),
  /** This table's own id, which a dump doesn't keep. */
  storedIn: int8("stored_in").notNull(),
});

/** A disposable cache: the version at each address of the source, as two lists in the form of a manifest. */
export const zones = rowtrail.table(
  "zones",
  {
    zone: int8("zone").notNull(),
    checksum: int8("checksum").notNull(),
    pipelineId: pipelineId(),
    /** The one that wrote it. It is staged until that is sealed. */
    snapshot: integer("snapshot").notNull(),
    rowCount: integer("row_count").notNull(),
    places: bytea("places").notNull(),
    versionIds: bytea("version_ids").notNull(),
  },
  (table) => [primaryKey({ columns: [table.pipelineId, table.zone, table.snapshot] })],
);

/** While the pipeline's key changes: the previous snapshot's versions by their new keys. It goes with what is staged. */
export const newKeys = rowtrail.table(
  "new_keys",
  {
    pipelineId: pipelineId(),
    key: encodedKey("key").notNull(),
    versionId: int8("version_id").notNull(),
    /** In how many columns the two rows differ. */
    distance: integer("distance").notNull(),
  },
  (table) => [primaryKey({ columns: [table.pipelineId, table.key, table.versionId] })],
);

export const erasures = rowtrail.table(
  "erasures",
  {
    pipelineId: pipelineId(),
    keyHmac: bytea("key_hmac").notNull(),
    /** Of the key as the destination spells it. Null if the destination hasn't been asked. */
    spellingHmac: bytea("spelling_hmac"),
    /** Of the key that its row was last seen to have, after the pipeline's key changed. */
    laterHmac: bytea("later_hmac"),
    /** The destination keeps its row for as long as the source has one. */
    keep: boolean("keep").notNull(),
    state: text("state").$type<ErasureState>().notNull(),
  },
  (table) => [primaryKey({ columns: [table.pipelineId, table.keyHmac] })],
);

/** What becomes of an erased key's row in the destination. */
export type ErasureState = "KEPT" | "DUE" | "DELETED";

/** An ADD, UPDATE or DELETE, or a restatement: other stored values, and the same canonical hash. */
export type VersionKind = "A" | "U" | "D" | "R";

/** A plan group whose entries kept old versions from being pruned. */
export interface Obstacle {
  groupId: number;
  /** Its count at the time. Until that changes, the versions are still needed. */
  count: number;
  /** The first snapshot that superseded one of them. */
  snapshot: number;
}

/** Lets pruning skip what it has looked at, until something that stood in its way is gone. */
export interface PruneMark {
  /** It looked at what the snapshots up to this one superseded. */
  through: number;
  /** The ones among them that were needed. */
  needed: number[];
  obstacles: Obstacle[];
}

/** A disposable cache: how far pruning has looked, and what stood in its way. */
export const pruneMarks = rowtrail.table("prune_marks", {
  pipelineId: pipelineId().primaryKey(),
  mark: json("mark").$type<PruneMark>().notNull(),
});
