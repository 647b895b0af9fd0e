import { bigint, customType, integer, pgSchema, timestamp } from "drizzle-orm/pg-core";

// drizzle-kit makes the migrations from each module's tables.ts, and the module takes its row types from it. Triggers,
// functions and views are in the custom migrations. JSON is `json`, never `jsonb`, which can't hold U+0000.

/** drizzle-kit isn't given this file, so that it leaves creating the schema to migrate.ts. */
export const rowtrail = pgSchema("rowtrail");

export const bytea = customType<{ data: Buffer }>({ dataType: () => "bytea" });
export const encodedKey = customType<{ data: string }>({ dataType: () => 'text collate "C"' });
export const int8 = (name: string) => bigint(name, { mode: "number" });
export const moment = (name: string) => timestamp(name, { withTimezone: true, precision: 3 });
export const pipelineId = () => integer("pipeline_id").notNull();
