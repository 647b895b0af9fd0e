import { sql } from "drizzle-orm";
import { boolean, index, integer, json, text, uniqueIndex, uuid } from "drizzle-orm/pg-core";
import { bytea, int8, moment, pipelineId, rowtrail } from "./columns.js";

export const leases = rowtrail.table(
  "leases",
  {
    pipelineId: pipelineId().primaryKey(),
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
    pipelineId: pipelineId(),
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
    index("events_by_type").on(table.type, table.position).where(sql`type in ('GateDecided', 'SnapshotSealed')`),
    index("events_of_erasures").on(table.pipelineId, table.position).where(sql`type = 'RowErased'`),
    index("events_by_subject").on(table.subject).where(sql`subject is not null`),
    index("events_by_superseded_run").on(sql`(data ->> 'through')`).where(sql`type = 'GateDecided'`),
  ],
);

/** How far notifications have read a pipeline's events. */
export const cursors = rowtrail.table("cursors", {
  pipelineId: pipelineId().primaryKey(),
  through: int8("through").notNull(),
  /** The position of the failure that was last announced, until the pipeline recovers. */
  failure: int8("failure"),
  /** `stale` was announced, and no run has succeeded since. */
  stale: boolean("stale").notNull().default(false),
  /** How often the next notice was tried, and until when nobody else should try it. */
  attempts: integer("attempts").notNull().default(0),
  claimedUntil: moment("claimed_until"),
});
