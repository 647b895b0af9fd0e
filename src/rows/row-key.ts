import type { Column } from "./columns.js";

/** The key of a table that has none: a row's hash, and its number among equal rows, from 1. No table has these columns. */
export const ROW_KEY_COLUMNS: readonly Column[] = [
  { name: "rowtrail_hash", type: "text" },
  { name: "rowtrail_copy", type: "integer" },
];

export const ROW_KEY: readonly string[] = ROW_KEY_COLUMNS.map(({ name }) => name);

export function isRowKey(key: readonly string[] | undefined): boolean {
  return key?.length === ROW_KEY.length && ROW_KEY.every((name) => key.includes(name));
}
