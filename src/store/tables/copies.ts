import { index, json, primaryKey, text, uuid } from "drizzle-orm/pg-core";
import type { CopyCause } from "../../delivery/index.js";
import type { Layout } from "../../history/index.js";
import { encodedKey, int8, moment, pipelineId, rowtrail } from "./columns.js";
import { ownerId } from "./pipelines.js";

/** Rows of a destination that no snapshot has, kept before a delivery could destroy them. */
export const copies = rowtrail.table(
  "copies",
  {
    id: int8("id").primaryKey().generatedByDefaultAsIdentity(),
    pipelineId: ownerId(),
    /** Null while the plan that read the rows is a draft. */
    runId: uuid("run_id"),
    cause: text("cause").$type<CopyCause>().notNull(),
    /** What messages call the table. */
    place: text("place").notNull(),
    /** The destination's identity. */
    destination: text("destination").notNull(),
    /** For a table as it was found. A cascade's rows are JSON objects, and have none. */
    layout: json("layout").$type<Layout>(),
    deliveryId: uuid("delivery_id"),
    keptAt: moment("kept_at").notNull().defaultNow(),
  },
  (table) => [index("copies_by_pipeline").on(table.pipelineId, table.id)],
);

export const keptRows = rowtrail.table(
  "kept_rows",
  {
    copyId: int8("copy_id")
      .notNull()
      .references(() => copies.id, { onDelete: "cascade" }),
    /** From 1, in the order read. */
    number: int8("number").notNull(),
    pipelineId: pipelineId(),
    /** Null for a row of another table. */
    key: encodedKey("key"),
    data: text("data").notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.copyId, table.number] }),
    index("kept_rows_by_key").on(table.pipelineId, table.key),
  ],
);
