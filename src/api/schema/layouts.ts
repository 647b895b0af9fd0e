import type { Layout } from "../../history/index.js";
import { createHasher, keyColumnsOf, type TypedRow, typedRowConverter } from "../../rows/index.js";
import type { Allowance } from "../allowance.js";
import { keptBytes } from "../weights.js";

function prepare({ columns, rules, key }: Layout) {
  const hasher = createHasher(columns, rules);
  const convert = typedRowConverter(columns);
  return {
    keyColumns: keyColumnsOf(columns, key),
    canonical: (row: TypedRow) => hasher.canonical(convert(row)),
    hash: (row: TypedRow) => hasher.hash(convert(row)),
  };
}

const prepared = new WeakMap<Layout, ReturnType<typeof prepare>>();

/** How a layout identifies and compares rows, worked out once for a whole page. */
export function under(layout: Layout) {
  const found = prepared.get(layout) ?? prepare(layout);
  prepared.set(layout, found);
  return found;
}

/** A hash is short, but making it takes a copy of the row and time in which nothing else runs. */
export function hashOf(allowance: Allowance, layout: Layout, row: TypedRow): string {
  allowance.charge(keptBytes(row.cells));
  return under(layout).hash(row);
}
