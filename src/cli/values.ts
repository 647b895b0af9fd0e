// Values for people: text is always in quotes, so NULL, "NULL", "" and " " all look different.

import { escapeCharacter, visible } from "../base/index.js";
import { type Cell, type ColumnType, fits, type TypedRow } from "../rows/index.js";

export interface Value {
  type: ColumnType;
  cell: Cell;
}

const LONGEST_VALUE = 60;
const CONTEXT = 15;
const ODD_SPACE = /(?! )\p{Zs}/gu;

export function valuesOf(row: TypedRow | null): Map<string, Value> {
  return new Map(row?.columns.map(({ name, type }, index) => [name, { type, cell: row.cells[index] ?? null }]));
}

/** Where to start showing two long values, so that their first difference is in sight. */
export function startOfDifference(before: Cell, after: Cell): number {
  if (before === null || after === null) return 0;
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  return same < LONGEST_VALUE - CONTEXT || Math.max(before.length, after.length) <= LONGEST_VALUE ? 0 : same - CONTEXT;
}

/** Unless `full`, a long value is cut to the part at `start`. */
export function showValue({ type, cell }: Value, { full = false, start = 0 } = {}): string {
  if (cell === null) return "NULL";
  const [from, to] = full ? [0, cell.length] : [start, start + LONGEST_VALUE];
  // A cut may fall inside a surrogate pair.
  const part = to - from >= cell.length && from === 0 ? cell : cell.slice(from, to).replace(/^\p{Cs}|\p{Cs}$/gu, "");
  const isText = type === "text" || cell === "" || !fits(type, cell);
  const shown = visible(isText ? JSON.stringify(part) : part).replace(ODD_SPACE, escapeCharacter);
  return `${from > 0 ? "…" : ""}${shown}${to < cell.length ? "…" : ""}`;
}
