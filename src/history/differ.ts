import {
  type Change,
  createHasher,
  isTagged,
  keyColumnsOf,
  matchColumns,
  plainColumn,
  rowConverter,
} from "../rows/index.js";
import { keyColumnsIn } from "./eras.js";
import { decodeRow, type Layout } from "./layouts.js";

/** The change between two stored rows of one key, or undefined if there is none. Null is no row. */
export type Differ = (key: string, before: string | null, after: string | null) => Change | undefined;

/** Compares under the newer layout's columns and rules, so a change of configuration makes no phantom updates. */
export function createDiffer(older: Layout, newer: Layout): Differ {
  const hasher = createHasher(newer.columns, newer.rules);
  // A column that has only now got tags had values of those types before.
  const earlier = matchColumns(older.columns, newer.columns).map((at) => older.columns[at]);
  const compared = newer.columns.map((column, at) => (isTagged(earlier[at] ?? column) ? column : plainColumn(column)));
  const [convert, alike] = [rowConverter(older.columns, compared), rowConverter(newer.columns, compared)];
  const keyColumns = keyColumnsOf(newer.columns, newer.key);
  return (key, beforeData, afterData) => {
    const before = beforeData === null ? null : decodeRow(older, beforeData);
    const after = afterData === null ? null : decodeRow(newer, afterData);
    const differing = hasher.differing(before && convert(before.cells), after && alike(after.cells));
    if (before ? after && differing.length === 0 : !after) return undefined;
    const kind = before ? (after ? "UPDATE" : "DELETE") : "ADD";
    const columns = differing.map((index) => newer.columns[index]?.name ?? "");
    const shownKey = newer.otherKeys ? keyColumnsIn(newer, key) : keyColumns;
    return { kind, key, keyColumns: shownKey, before, after, columns, beforePruned: false };
  };
}

export interface ChangeFilter {
  kinds?: readonly Change["kind"][];
  /** Only changes that list this column among their fields. */
  column?: string;
}

export function passes({ kinds, column }: ChangeFilter, change: Change): boolean {
  return (!kinds || kinds.includes(change.kind)) && (column === undefined || change.columns.includes(column));
}
