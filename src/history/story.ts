// One row's story: its changes under every key that it has had, and the values that it lost with a column.

import { type Change, type Column, matchColumns, type TypedRow } from "../rows/index.js";
import { anyPipeline } from "../store/index.js";
import { passes } from "./differ.js";
import { keyColumnsIn } from "./eras.js";
import { type History, layoutAt } from "./history.js";
import { decodeRow, type Layout } from "./layouts.js";
import { type RowEvent, type RowEventFilter, rowEvents } from "./row-events.js";
import { loadData, type Version, versionColumns, versionsById } from "./versions.js";

/** The columns that a layout dropped and a later one has again, as the layout before it had them. */
export function droppedForAWhile({ layouts }: History, layout: Layout): Column[] {
  const at = layouts.indexOf(layout);
  const before = layouts[at - 1]?.columns ?? [];
  const staying = matchColumns(layout.columns, before);
  if (!staying.includes(-1)) return [];
  const later = layouts.slice(at + 1).map(({ columns }) => matchColumns(columns, before));
  return before.filter((_, index) => staying[index] === -1 && later.some((found) => found[index] !== -1));
}

/** The names of those of some columns in which a row has a value. */
export function filledAmong(row: TypedRow, columns: readonly Column[]): string[] {
  const positions = matchColumns(row.columns, columns);
  return columns.filter((_, at) => (row.cells[positions[at] ?? -1] ?? null) !== null).map(({ name }) => name);
}

/** A restatement shown as an update of some columns. */
export function restated(layout: Layout, key: string, before: TypedRow, after: TypedRow, columns: string[]): Change {
  return { kind: "UPDATE", key, keyColumns: keyColumnsIn(layout, key), before, after, columns, beforePruned: false };
}

/** The row's version at the start of a layout as an update, if it lost a value in one of the `dropped` columns. */
async function lossAt(history: History, version: Version, dropped: Column[]): Promise<RowEvent | undefined> {
  const { id, key, snapshot, previousId } = version;
  const previous = (await versionsById(history, [previousId ?? 0])).get(previousId ?? 0);
  const dataOf = await loadData(history, [previous, version]);
  const [was, is] = [dataOf(previous), dataOf(version)];
  if (key === null || was === null || is === null) return undefined;
  const layout = layoutAt(history, snapshot);
  const before = decodeRow(layoutAt(history, snapshot - 1), was);
  const lost = filledAmong(before, dropped);
  if (lost.length === 0) return undefined;
  for await (const [real] of rowEvents(history, { afterId: id - 1, throughId: id })) {
    if (real) return { ...real, change: { ...real.change, columns: [...real.change.columns, ...lost] } };
  }
  const change = restated(layout, key, before, decodeRow(layout, is), lost);
  return { id, snapshot, change, bytes: was.length + is.length };
}

/** The versions of some keys that were written when a column was dropped that has come back, oldest first. */
async function versionsAtDrops(history: History, keys: readonly string[], filter: RowEventFilter) {
  const { db, pipelineId, layouts, newest } = history;
  const drops = layouts.filter((layout) => droppedForAWhile(history, layout).length > 0);
  if (drops.length === 0) return [];
  const versions = await db<Version[]>`
    select ${versionColumns(db)} from rowtrail.row_versions v
    where pipeline_id = ${anyPipeline(db, pipelineId)} and key = any(${keys}::text[]) and kind in ('U', 'R')
      and snapshot = any(${drops.map(({ firstSnapshot }) => firstSnapshot)}::int[])`;
  const { afterId = 0, throughId = newest.lastVersion } = filter;
  return versions.filter(({ id }) => id > afterId && id <= throughId).sort((a, b) => a.id - b.id);
}

/** What happened to the row that has had these keys, oldest first. */
export async function* rowStory(
  history: History,
  keys: readonly string[],
  filter: RowEventFilter = {},
): AsyncGenerator<RowEvent[]> {
  let { afterId } = filter;
  for (const version of await versionsAtDrops(history, keys, filter)) {
    const loss = await lossAt(history, version, droppedForAWhile(history, layoutAt(history, version.snapshot)));
    if (!loss) continue;
    yield* rowEvents(history, { ...filter, keys, afterId, throughId: version.id - 1 });
    if (passes(filter, loss.change)) yield [loss];
    afterId = version.id;
  }
  yield* rowEvents(history, { ...filter, keys, afterId });
}
