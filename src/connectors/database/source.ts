import * as z from "zod";
import type { Source } from "../types.js";
import { withoutTerminator } from "./query-text.js";
import { readTable } from "./read.js";
import { filled, names, tableSetting } from "./settings.js";
import type { Database } from "./types.js";

export const sourceSettings = z
  .strictObject({
    table: tableSetting.optional(),
    query: filled.optional().describe("A query to read instead of the whole table"),
    readThroughPolicies: z
      .boolean()
      .optional()
      .describe("Sync only what row-level security and masks show this user. A row that they hide counts as deleted"),
    read: z
      .enum(["full", "log", "tracked"])
      .optional()
      .describe(
        "Read every row each time, follow Postgres's log, or use SQL Server's Change Tracking or rowversion. Default: what changed, where that can be proven",
      ),
    uniqueColumns: names.optional().describe("The key, if the pipeline names none"),
    unique_columns: names.optional(),
    // V1 files repeat these on the source side, where they have no effect.
    skipColumns: names.optional(),
    skip_columns: names.optional(),
    replace_empty_strings: z.boolean().optional(),
  })
  .refine((settings) => settings.table ?? settings.query, "Give table or query");

export function tableSource(database: Database, config: unknown): Source {
  const { table, query: given, read, readThroughPolicies: throughPolicies = false } = sourceSettings.parse(config);
  const query = given && withoutTerminator(given);
  return { read: (options) => readTable(database, { table, query, throughPolicies, read }, options) };
}
