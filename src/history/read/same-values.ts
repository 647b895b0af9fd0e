// Without a catalog, a rename shows only as a dropped and an added column that have the same values.

import { parsedBatches, type TableRead } from "../../connectors/index.js";
import {
  type Cell,
  type Column,
  convertCell,
  exactForm,
  hasValue,
  isRowKey,
  matchColumns,
  type Row,
} from "../../rows/index.js";
import { bySize } from "../../store/index.js";
import { keyReader, ownKey } from "../eras.js";
import { type History, layoutAt } from "../history.js";
import { decodeRow, type Layout } from "../layouts.js";
import { loadData, versionsByKey } from "../versions.js";
import type { NamedColumn, Renames } from "./renames.js";

/** Some rows may have changed along with the name. */
const ALIKE = 0.9;
/** Reading stops once each dropped column has had this many values. */
const ENOUGH_VALUES = 1_000;

/** A row of the read, and the same row in the previous snapshot. */
type Pair = { now: Row; was: Row };

async function pairsOf(
  history: History,
  previous: Layout,
  key: Column[],
  columns: readonly Column[],
  rows: Row[],
): Promise<Pair[]> {
  const keyOf = keyReader(columns, { era: previous.era ?? 0, columns: key });
  const keys = rows.map(keyOf);
  const versions = await versionsByKey(
    history,
    keys.flatMap((each) => each ?? []),
    history.newest.number,
  );
  const found = rows.flatMap((now, at) =>
    [versions.get(keys[at] ?? "") ?? []].flat().map((version) => ({ now, version })),
  );
  // A sample is enough, so rows that don't fit in memory together are left out.
  const [sample = []] = bySize(found, ({ version }) => version.bytes);
  const dataOf = await loadData(
    history,
    sample.map(({ version }) => version),
  );
  return sample.map(({ now, version }) => ({ now, was: decodeRow(previous, dataOf(version) ?? "[]").cells }));
}

function agree(was: Cell | undefined, before: Column, now: Cell | undefined, after: Column): boolean {
  if (!hasValue(was) || !hasValue(now)) return false;
  return (
    was === now ||
    exactForm(before.type, was ?? "") === exactForm(before.type, convertCell(now ?? "", after.type, before) ?? "")
  );
}

/** The previous key, as columns of the read. If one of them is gone, an added column stands in that finds the same rows. */
async function keyAmong(history: History, previous: Layout, columns: NamedColumn[], added: Column[], rows: Row[]) {
  const key = ownKey(previous).columns;
  const [gone, ...more] = key.filter((column) => matchColumns(columns, [column])[0] === -1);
  if (!gone || more.length > 0) return gone ? undefined : key;
  const kept = matchColumns(previous.columns, columns).flatMap((from, at) => {
    const [before, after] = [previous.columns[from], columns[at]];
    return before && after && !key.includes(before) ? [{ from, at, before, after }] : [];
  });
  const isSameRow = ({ now, was }: Pair) =>
    kept.filter(({ from, at, before, after }) => was[from] === now[at] || agree(was[from], before, now[at], after))
      .length *
      2 >=
    kept.length;
  for (const { name, id } of added) {
    const tried = key.map((column) => (column === gone ? { ...gone, name, id } : column));
    const pairs = await pairsOf(history, previous, tried, columns, rows);
    if (pairs.length * 2 > rows.length && pairs.filter(isSameRow).length >= pairs.length * ALIKE) return tried;
  }
  return undefined;
}

/** Undefined if there is nothing to look for. Otherwise it has spent the read. */
export async function renamesByValues(
  history: History,
  read: TableRead,
  columns: NamedColumn[],
): Promise<Renames | undefined> {
  const previous = layoutAt(history, history.newest.number);
  const [earlier, later] = [matchColumns(previous.columns, columns), matchColumns(columns, previous.columns)];
  const dropped = previous.columns.flatMap((column, at) => (later[at] === -1 ? [{ column, at, filled: 0 }] : []));
  const added = columns.flatMap((column, at) => (earlier[at] === -1 ? [{ column, at, filled: 0 }] : []));
  if (dropped.length === 0 || added.length === 0 || isRowKey(previous.key)) return undefined;
  const candidates = dropped.flatMap((before) => added.map((after) => ({ before, after, agreeing: 0 })));
  let key: Column[] | undefined;
  for await (const batch of parsedBatches(read)) {
    for (let at = 0; at < batch.length && dropped.some(({ filled }) => filled < ENOUGH_VALUES); at += ENOUGH_VALUES) {
      const rows = batch.slice(at, at + ENOUGH_VALUES);
      key ??= await keyAmong(
        history,
        previous,
        columns,
        added.map(({ column }) => column),
        rows,
      );
      if (!key) return new Map();
      for (const { now, was } of await pairsOf(history, previous, key, columns, rows)) {
        for (const each of dropped) each.filled += Number(hasValue(was[each.at]));
        for (const each of added) each.filled += Number(hasValue(now[each.at]));
        for (const each of candidates) {
          each.agreeing += Number(
            agree(was[each.before.at], each.before.column, now[each.after.at], each.after.column),
          );
        }
      }
    }
    if (dropped.every(({ filled }) => filled >= ENOUGH_VALUES)) break;
  }
  const alike = candidates.filter(
    ({ before, after, agreeing }) => agreeing > 0 && agreeing >= Math.max(before.filled, after.filled) * ALIKE,
  );
  // Of columns that are all alike, nothing says which is which.
  const clear = alike.filter((one) =>
    alike.every(
      (other) =>
        other === one || other.agreeing < one.agreeing || (other.before !== one.before && other.after !== one.after),
    ),
  );
  return new Map(clear.map(({ before, after }) => [after.column.name, before.column.name]));
}
