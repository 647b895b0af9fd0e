import type { Cell, Column, HashRules, Row, TypedRow } from "../rows/index.js";
import { identityOf, isJsonObject, matchColumns } from "../rows/index.js";

/** A row is stored as a JSON array by slot, so adding or moving a column leaves the stored rows as they are. */
export interface StoredColumn extends Column {
  slot: number;
  /** The names that it has had, the latest first, each with the first snapshot that had another. `late` if syncs had taken it for a new column by then. */
  renamed?: { from: string; at: number; late?: true }[];
}

/** The columns, key and hashing rules of every snapshot from `firstSnapshot` until the next layout. */
export interface Layout {
  firstSnapshot: number;
  columns: StoredColumn[];
  key: string[];
  rules: HashRules;
  /** The first snapshot with this key, if the pipeline had another before. This and the next follow from all layouts. */
  era?: number;
  /** The keys of the pipeline's other eras, the latest first. */
  otherKeys?: EraKey[];
}

export interface EraKey {
  era: number;
  columns: Column[];
}

/**
 * A column keeps its slot while it keeps its type. A new one never takes a slot of the previous layout,
 * so equal stored text in neighbouring snapshots always means equal values.
 */
export function assignSlots(
  columns: readonly Omit<StoredColumn, "slot">[],
  previous: readonly StoredColumn[],
): StoredColumn[] {
  const positions = matchColumns(previous, columns);
  const taken = new Set(previous.map((column) => column.slot));
  let free = -1;
  const nextFree = () => {
    do free++;
    while (taken.has(free));
    return free;
  };
  return columns.map(({ name, type, inferred, native, id, renamed }, at) => {
    const before = previous[positions[at] ?? -1];
    const slot = before?.type === type ? before.slot : nextFree();
    return {
      name,
      type,
      ...(inferred && { inferred }),
      ...(native && { native }),
      slot,
      ...(id && { id }),
      ...(renamed && { renamed }),
    };
  });
}

/** For each name of `from`, the name that the same column has in `to`, if it is there. */
export function namesIn(from: readonly Column[], to: readonly Column[]): Map<string, string> {
  const positions = matchColumns(to, from);
  return new Map(
    from.flatMap(({ name }, at) => to.slice(positions[at], (positions[at] ?? 0) + 1).map((same) => [name, same.name])),
  );
}

/** A layout with the names that another has for its columns. One whose name has passed to another column is left out. */
export function inNamesOf(layout: Layout, other: Layout): Layout {
  const names = namesIn(layout.columns, other.columns);
  if ([...names].every(([from, to]) => from === to)) return layout;
  const taken = new Set(names.values());
  const nameOf = (name: string) => names.get(name) ?? name;
  const { precision, ignored } = layout.rules;
  return {
    ...layout,
    columns: layout.columns
      .filter(({ name }) => names.has(name) || !taken.has(name))
      .map((column) => ({ ...column, id: identityOf(column), name: nameOf(column.name), renamed: undefined })),
    key: layout.key.map(nameOf),
    rules: {
      ...layout.rules,
      ignored: ignored.map(nameOf),
      precision: isJsonObject(precision)
        ? Object.fromEntries(Object.entries(precision).map(([name, places]) => [nameOf(name), places]))
        : precision,
    },
    otherKeys: layout.otherKeys?.map(({ era, columns }) => ({
      era,
      columns: columns.map((column) => ({
        ...column,
        id: identityOf(column),
        name: other.columns.find((each) => identityOf(each) === identityOf(column))?.name ?? nameOf(column.name),
      })),
    })),
  };
}

export function sameLayout(a: Layout, b: Layout): boolean {
  return JSON.stringify([a.columns, a.key, a.rules]) === JSON.stringify([b.columns, b.key, b.rules]);
}

/** For each slot, the index of its column. An unused slot's is past the last. */
export function indexesBySlot(columns: readonly StoredColumn[]): number[] {
  const width = Math.max(0, ...columns.map((column) => column.slot + 1));
  const indexes = Array.from({ length: width }, () => columns.length);
  for (const [index, { slot }] of columns.entries()) indexes[slot] = index;
  return indexes;
}

export function rowEncoder(columns: readonly StoredColumn[]): (row: Row) => string {
  const indexes = indexesBySlot(columns);
  return (row) => {
    let length = indexes.length;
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
