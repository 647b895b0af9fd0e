// A field of documents can hold values of several types, and be null or missing, which a cell alone can't say. In a
// tagged column, a value that isn't of the column's own kind is wrapped with its type: {"$long":5}, {"$null":null}.
// So is each such value inside JSON, where an object whose first name starts with $ gets one more.
// Tags are for storing and writing. Keys, filters and all that is shown have the plain values.

import type { Cell, Column, ColumnType, Row } from "./columns.js";
import { plainDecimal } from "./decimals.js";

/** The `native.system` of a tagged column. */
export const TAGGED = "mongodb";

const WHOLE_TAG = /^\{"\$(\w+)":(.*)\}$/s;
/** The JSON is compact, so `{"$` can't be inside a string. */
const TAG_OR_ESCAPE = /\{"\$(?:\$|\w+":("[^"\\]*(?:\\.[^"\\]*)*"|[^"{}]*)\})/g;

export const isTagged = ({ native }: Pick<Column, "native">) => native?.system === TAGGED;

export const looksTagged = (text: string) => text.startsWith('{"$');

export const withTag = (type: string, json: string) => `{"$${type}":${json}}`;

/** The type and the JSON that a cell wraps, if it does. */
export function tagOf(cell: string): { type: string; json: string } | undefined {
  const [, type, json] = (looksTagged(cell) && WHOLE_TAG.exec(cell)) || [];
  return type === undefined || json === undefined ? undefined : { type, json };
}

export function untaggedJson(json: string): string {
  return json.includes('{"$') ? json.replace(TAG_OR_ESCAPE, (_tag, value?: string) => value ?? '{"$') : json;
}

/** A tagged column's cell as any other column of its type would have it. */
export function untagged(type: ColumnType, cell: Cell): Cell {
  if (cell === null) return null;
  const json = type === "json" ? cell : tagOf(cell)?.json;
  if (json === undefined) return cell;
  const plain = untaggedJson(json);
  if (plain === "null") return null;
  if (type === "json") return plain;
  return plain[0] === '"' ? JSON.parse(plain) : type === "decimal" ? (plainDecimal(plain) ?? plain) : plain;
}

/** The column of a tagged one's plain values, not all of which fit its type. */
export const plainColumn = <C extends Column>(column: C): C =>
  isTagged(column) ? { ...column, native: undefined, inferred: true } : column;

export const plainCell = (column: Column, cell: Cell = null) => (isTagged(column) ? untagged(column.type, cell) : cell);

export const untaggedRow = (columns: readonly Column[], row: Row): Row =>
  columns.some(isTagged) ? columns.map((column, at) => plainCell(column, row[at])) : row;
