import { sql } from "drizzle-orm";
import { boolean, index, integer, json, primaryKey, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import type { PlanState } from "../../delivery/index.js";
import type { Risk } from "../../gate/index.js";
import type { Layout } from "../../history/index.js";
import type { ChangeKind, ChangeStats } from "../../rows/index.js";
import { encodedKey, int8, moment, pipelineId, rowtrail } from "./columns.js";
import { ownerId } from "./pipelines.js";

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
    /** The snapshot that they were planned from. 0 is the destination as it was found. */
    snapshot: integer("snapshot").notNull(),
    /** For snapshot 0, whose rows have the destination's own columns. */
    layout: json("layout").$type<Layout>(),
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
    /** The row as it was found, for snapshot 0. */
    afterData: text("after_data"),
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
    index("deliveries_by_pipeline").on(table.pipelineId, table.date),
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
