import * as z from "zod";
import { withoutTerminator } from "./query-text.js";

export const filled = z.string().regex(/\S/, "Give a value, or leave the setting out");
export const names = z.union([z.array(z.string()), z.string()]);

export const serverSettings = {
  connection_string: filled
    .optional()
    .describe("A URL or a list of keywords. It takes priority over host, port, username, password and database"),
  host: filled.optional().describe("The server's name or address"),
  port: z
    .string()
    .regex(/^\d{1,5}$/, "Give a port number")
    .or(z.int().min(1).max(65_535))
    .optional()
    .describe("The server's port"),
  username: z.string().optional().describe("The user to log in as"),
  password: z.string().optional().describe("That user's password"),
  database: z.string().optional().describe("The database's name"),
};

export type ServerSettings = z.infer<z.ZodObject<typeof serverSettings>>;

export const NAMES_A_SERVER = [
  (settings: ServerSettings) => Boolean(settings.connection_string ?? settings.host),
  "Give connection_string, or else host, port, username, password and database",
] as const;

/** A bare word is a template's placeholder: the file is valid, and connecting says what to write there. */
export function isPlaceholder(connectionString: string | undefined): boolean {
  return /^\w+$/.test(connectionString ?? "");
}

export const tableSetting = filled.describe("A table or a view, with its schema if need be: sales.orders");

export const MARKS_FULLY = [
  (settings: { soft_delete?: boolean; deleted_field?: string; deleted_value?: string }) =>
    !settings.soft_delete || (settings.deleted_field && settings.deleted_value),
  "soft_delete needs deleted_field and deleted_value",
] as const;

export const destinationSettings = z
  .strictObject({
    table: tableSetting.describe("The table, such as sales.orders. A missing one is created"),
    query: filled.optional().describe("Selects the table's rows that belong to this pipeline"),
    uniqueColumns: names.optional().describe("The columns that address a row. Default: the key"),
    unique_columns: names.optional().describe("Another spelling of `uniqueColumns`"),
    skipColumns: names.optional().describe("Written on insert and never updated; left out if the table lacks them"),
    skip_columns: names.optional().describe("Another spelling of `skipColumns`"),
    replace_empty_strings: z.boolean().optional().describe("Write empty text as NULL"),
    readThroughPolicies: z
      .boolean()
      .optional()
      .describe("The rows that row-level security hides from this user aren't this pipeline's"),
    cascades: names
      .optional()
      .describe("Tables whose rows may be deleted or changed through foreign keys without a hold"),
    soft_delete: z.boolean().optional().describe("Mark rows instead of deleting them"),
    deleted_field: filled.optional().describe("The column that holds the mark"),
    deleted_value: filled.optional().describe("The mark, as an SQL expression: 1, 'gone', CURRENT_TIMESTAMP"),
    active_value: filled.optional().describe("What deleted_field holds in other rows, as an SQL expression"),
  })
  .refine(...MARKS_FULLY);

export const diffSettings = z.strictObject({
  table: tableSetting.describe("Gets a row for each document. A missing one is created"),
});

export interface SoftDelete {
  field: string;
  deleted: string;
  active: string | undefined;
}

/** What one pipeline says about its destination table. */
export interface TableSettings {
  table: string;
  query: string | undefined;
  uniqueColumns: string[];
  skipColumns: string[];
  cascades: string[];
  emptyAsNull: boolean;
  throughPolicies: boolean;
  softDelete: SoftDelete | undefined;
}

export function tableSettings(config: unknown): TableSettings {
  const given = destinationSettings.parse(config);
  const { soft_delete, deleted_field: field, deleted_value: deleted, active_value: active } = given;
  return {
    table: given.table,
    query: given.query && withoutTerminator(given.query),
    uniqueColumns: [given.uniqueColumns ?? given.unique_columns ?? []].flat(),
    skipColumns: [given.skipColumns ?? given.skip_columns ?? []].flat(),
    cascades: [given.cascades ?? []].flat(),
    emptyAsNull: given.replace_empty_strings ?? false,
    throughPolicies: given.readThroughPolicies ?? false,
    softDelete: soft_delete && field && deleted ? { field, deleted: deleted.trim(), active } : undefined,
  };
}
