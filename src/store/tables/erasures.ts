import { boolean, primaryKey, text } from "drizzle-orm/pg-core";
import type { ErasureState } from "../../history/index.js";
import { bytea, rowtrail } from "./columns.js";
import { ownerId } from "./pipelines.js";

/** The defaults are for the erasures of 1.0.0, which left the destination alone. */
export const erasures = rowtrail.table(
  "erasures",
  {
    pipelineId: ownerId(),
    keyHmac: bytea("key_hmac").notNull(),
    /** Of the key as the destination spells it. Null if the destination hasn't been asked. */
    spellingHmac: bytea("spelling_hmac"),
    /** The destination keeps its row for as long as the source has one. */
    keep: boolean("keep").notNull().default(true),
    state: text("state").$type<ErasureState>().notNull().default("KEPT"),
  },
  (table) => [primaryKey({ columns: [table.pipelineId, table.keyHmac] })],
);
