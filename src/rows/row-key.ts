import { hash } from "node:crypto";
import { exactForm } from "./canonical.js";
import type { Column, Row } from "./columns.js";
import { identityOf } from "./columns.js";
import { byCodePoint } from "./json.js";

/** The key of a table that has none: a row's hash, and its number among equal rows, from 1. No table has these columns. */
export const ROW_KEY_COLUMNS: readonly Column[] = [
  { name: "rowtrail_hash", type: "text" },
  { name: "rowtrail_copy", type: "integer" },
];

export const ROW_KEY: readonly string[] = ROW_KEY_COLUMNS.map(({ name }) => name);

export function isRowKey(key: readonly string[] | undefined): boolean {
  return key?.length === ROW_KEY.length && ROW_KEY.every((name) => key.includes(name));
}

/** The columns in which equal rows are equal. */
export function equalityColumns<C extends Column>(columns: readonly C[], ignored: readonly string[]): C[] {
  return columns.filter(({ name }) => !ROW_KEY.includes(name) && !ignored.includes(name));
}

/**
 * Hashes rows of these columns. Nothing is trimmed or rounded, since a destination finds a row by its exact values.
 * NULLs are left out, so that a new column changes only the rows that have a value in it. History keeps these hashes.
 */
export function rowHasher(columns: readonly Column[], ignored: readonly string[]): (row: Row) => Buffer {
  const fields = equalityColumns(columns, ignored)
    .sort((a, b) => byCodePoint(identityOf(a), identityOf(b)))
    .map((column) => ({
      label: JSON.stringify(identityOf(column)),
      type: column.type,
      index: columns.indexOf(column),
    }));
  return (row) => {
    let text = "";
    for (const { label, type, index } of fields) {
      const cell = row[index] ?? null;
      if (cell !== null) text += label + JSON.stringify(exactForm(type, cell));
    }
    return hash("sha256", text, "buffer");
  };
}
