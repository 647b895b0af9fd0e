import type { Cell, Column, HashRules, Row, TypedRow } from "../rows/index.js";

/** A row is stored as a JSON array by slot, so adding or moving a column leaves the stored rows as they are. */
export interface StoredColumn extends Column {
  slot: number;
}

/** The columns, key and hashing rules of every snapshot from `firstSnapshot` until the next layout. */
export interface Layout {
  firstSnapshot: number;
  columns: StoredColumn[];
  key: string[];
  rules: HashRules;
}

/**
 * A column keeps its slot while it keeps its name and type. A new one never takes a slot of the previous layout,
 * so equal stored text in neighbouring snapshots always means equal values.
 */
export function assignSlots(columns: readonly Column[], previous: readonly StoredColumn[]): StoredColumn[] {
  const known = new Map(previous.map((column) => [column.name, column]));
  const taken = new Set(previous.map((column) => column.slot));
  let free = -1;
  const nextFree = () => {
    do free++;
    while (taken.has(free));
    return free;
  };
  return columns.map(({ name, type, inferred, native }) => {
    const before = known.get(name);
    const slot = before?.type === type ? before.slot : nextFree();
    return { name, type, ...(inferred && { inferred }), ...(native && { native }), slot };
  });
}

export function sameLayout(a: Layout, b: Layout): boolean {
  return JSON.stringify([a.columns, a.key, a.rules]) === JSON.stringify([b.columns, b.key, b.rules]);
}

export function rowEncoder(columns: readonly StoredColumn[]): (row: Row) => string {
  const width = Math.max(0, ...columns.map((column) => column.slot + 1));
  const indexes = Array.from({ length: width }, () => columns.length);
  for (const [index, { slot }] of columns.entries()) indexes[slot] = index;
  return (row) => {
    let length = width;
    while (length > 0 && (row[indexes[length - 1] ?? 0] ?? null) === null) length--;
    // JSON.stringify takes a slow path for an array that came from `map`.
    const slots: Cell[] = [];
    for (let slot = 0; slot < length; slot++) slots.push(row[indexes[slot] ?? 0] ?? null);
    return JSON.stringify(slots);
  };
}

/** JSON.parse interns every short string, which takes it four times as long as cutting at the quotes. */
export function slotsOf(data: string): Cell[] {
  if (data.includes("\\")) return JSON.parse(data);
  const slots: Cell[] = [];
  for (let at = 1; at < data.length - 1; ) {
    const isNull = data.startsWith("null", at);
    const end = isNull ? at + 3 : data.indexOf('"', at + 1);
    if (end < 0) return JSON.parse(data);
    slots.push(isNull ? null : data.slice(at + 1, end));
    at = end + 2;
  }
  return slots;
}

/** Stored text as a row of any layout whose snapshot holds that version. */
export function decodeRow({ columns }: Layout, data: string): TypedRow {
  const slots = slotsOf(data);
  return { columns, cells: columns.map(({ slot }) => slots[slot] ?? null) };
}
