// The rows of any snapshot that history covers, in the order of their keys.

import { IdSet, prefetched } from "../../base/index.js";
import { type BoundFilter, escapeKeyPart, type RowFilter, rowMatcher } from "../../rows/index.js";
import { only, selectEvents } from "../../store/index.js";
import { versionIdsOf } from "../chunks.js";
import { type History, layoutAt } from "../history.js";
import { rowsByKey, type SnapshotRow } from "../snapshot-rows.js";
import type { Snapshot } from "../snapshots.js";
import { versionsWithIds } from "../versions.js";
import { filterOn } from "./filters.js";
import { candidateKeys, type KeySearch } from "./keys.js";
import { checkCovered, readReach } from "./moments.js";
import { versionsAt } from "./versions.js";

export interface RowSearch extends Omit<KeySearch, "filter" | "prefix" | "anyVersion"> {
  where?: RowFilter;
  /** What the key starts with. "|" separates the values of a composite key. */
  prefix?: string;
}

/** What a filter demands that the key starts with, so that the index of keys finds it. Other types respell a key. */
function keyStart({ condition, subjects }: BoundFilter, [first]: readonly string[]): string[] {
  return ("all" in condition ? condition.all : [condition])
    .flatMap((test) => {
      const column = "subject" in test ? subjects[test.subject]?.column : undefined;
      const isFirst = column !== undefined && column.name === first && ["text", "integer"].includes(column.type);
      return isFirst && "start" in test ? (test.start ?? []) : [];
    })
    .slice(0, 1);
}

/** Throws if pruning overtakes the snapshot before the end. */
export async function* rowsAt(
  history: History,
  snapshot: number,
  search: RowSearch = {},
): AsyncGenerator<SnapshotRow[]> {
  const { db, pipelineId } = history;
  const layout = layoutAt(history, snapshot);
  const filter = search.where && filterOn(history, search.where, layout);
  const matches = filter && rowMatcher(filter);
  const given = layout.key.length > 1 ? search.prefix?.split("|") : [search.prefix ?? ""];
  const prefix = (search.prefix ? given : filter && keyStart(filter, layout.key))?.map(escapeKeyPart).join("|");
  for await (const keys of candidateKeys(history, snapshot, { ...search, filter, prefix })) {
    for await (const rows of rowsByKey(history, snapshot, keys)) {
      await checkCovered(db, pipelineId, snapshot);
      yield matches ? rows.filter(({ cells }) => matches({ columns: layout.columns, cells })) : rows;
    }
  }
  await checkCovered(db, pipelineId, snapshot);
}

/** The ids of the versions that `versionsAt` gives for a covered snapshot. A retained one lists its erased rows too. */
export async function versionIdsAt(history: History, snapshot: number): Promise<IdSet> {
  const { db, pipelineId } = history;
  const listed = await versionIdsOf(db, { pipelineId, number: snapshot });
  const reach = await readReach(db, pipelineId, snapshot);
  // One that is only staged has its chunks too.
  if (reach.retained || snapshot > reach.newest) return listed;
  const ids = new IdSet();
  for await (const keys of prefetched(candidateKeys(history, snapshot, {}))) {
    for (const { id } of (await versionsAt(history, keys, snapshot)).values()) ids.add(id);
  }
  await checkCovered(db, pipelineId, snapshot);
  return ids;
}

/** How many rows a snapshot has now: its `rowCount` less those that were erased. */
export async function countUnerased(
  history: History,
  { number, rowCount }: Snapshot,
  signal?: AbortSignal,
): Promise<number> {
  const { db, pipelineId } = history;
  const erasures = await selectEvents(db, { pipelineId, types: ["RowErased"], after: 0, limit: 1 });
  if (erasures.length === 0) return rowCount;
  let rows = 0;
  for (const ids of (await versionIdsOf(db, { pipelineId, number })).batches(50_000)) {
    signal?.throwIfAborted();
    rows += only(await db<{ count: number }[]>`select count(v.key) from ${versionsWithIds(db, pipelineId, ids)}`).count;
  }
  if ((await checkCovered(db, pipelineId, number)).retained) return rows;
  rows = 0;
  for await (const keys of prefetched(candidateKeys(history, number, { signal })))
    rows += (await versionsAt(history, keys, number)).size;
  await checkCovered(db, pipelineId, number);
  return rows;
}
