import { CHANGE_KINDS, type Change, keyColumnsOf } from "../rows/index.js";
import { bySize, keysetBatches } from "../store/index.js";
import { type ChangeFilter, createDiffer, type Differ, passes } from "./differ.js";
import { type History, layoutAt, placesBytes } from "./history.js";
import { decodeRow, type Layout } from "./layouts.js";
import { LETTER_OF, loadData, type Version, versionColumns, versionsById } from "./versions.js";

/** A change that a snapshot sealed. Its id is its version's, and increases through a pipeline's history. */
export interface RowEvent {
  id: number;
  snapshot: number;
  change: Change;
  bytes: number;
}

export interface RowEventFilter extends ChangeFilter {
  afterId?: number;
  throughId?: number;
  /** An encoded key. */
  key?: string;
  batchSize?: number;
  signal?: AbortSignal;
}

/** A key's versions before and after. `id` is that of the last version that took part, a DELETE included. */
export interface VersionPair {
  id: number;
  snapshot: number;
  key: string;
  before: Version | null;
  after: Version | null;
}

/** Gives what a pair's rows take once they are decoded. */
export function pairWeigher(history: History): (pair: VersionPair) => number {
  const places = placesBytes(history);
  return ({ before, after }) => (before ? before.bytes + places : 0) + (after ? after.bytes + places : 0);
}

/** Each sealed change with the version that it replaced, oldest first. */
export async function* sealedPairs(history: History, filter: RowEventFilter): AsyncGenerator<VersionPair[]> {
  const { db, pipelineId } = history;
  const { key, afterId = 0 } = filter;
  const throughId = Math.min(filter.throughId ?? Number.POSITIVE_INFINITY, history.newest.lastVersion);
  const letters = (filter.kinds ?? CHANGE_KINDS).map((kind) => LETTER_OF[kind]);
  const read = (last: Version | undefined, limit: number) => db<(Version & { key: string })[]>`
    select ${versionColumns(db)} from rowtrail.row_versions v
    where pipeline_id = ${pipelineId} and v.id > ${last?.id ?? afterId} and v.id <= ${throughId}
      and kind = any(${letters}::text[]) and ${key === undefined ? db`key is not null` : db`key = ${key}`}
    order by ${key === undefined ? db`v.id` : db`v.snapshot`} limit ${limit}`;
  for await (const versions of keysetBatches<Version & { key: string }>(read, filter.batchSize)) {
    filter.signal?.throwIfAborted();
    const replaced = await versionsById(
      history,
      versions.flatMap(({ previousId }) => previousId ?? []),
    );
    yield versions.map((version) => ({
      id: version.id,
      snapshot: version.snapshot,
      key: version.key,
      before: replaced.get(version.previousId ?? 0) ?? null,
      after: version.kind === "D" ? null : version,
    }));
  }
}

function withoutBefore(layout: Layout, key: string, data: string | null): Change {
  const after = data === null ? null : decodeRow(layout, data);
  const keyColumns = keyColumnsOf(layout.columns, layout.key);
  return { kind: after ? "UPDATE" : "DELETE", key, keyColumns, before: null, after, columns: [], beforePruned: true };
}

/** What the source did, oldest first. */
export async function* rowEvents(history: History, filter: RowEventFilter): AsyncGenerator<RowEvent[]> {
  let current: { older: Layout; newer: Layout; differ: Differ } | undefined;
  const differAt = (snapshot: number) => {
    const [older, newer] = [layoutAt(history, Math.max(1, snapshot - 1)), layoutAt(history, snapshot)];
    if (current?.older !== older || current.newer !== newer)
      current = { older, newer, differ: createDiffer(older, newer) };
    return current.differ;
  };
  const pairBytes = pairWeigher(history);
  for await (const pairs of sealedPairs(history, filter)) {
    for (const group of bySize(pairs, pairBytes)) {
      const dataOf = await loadData(
        history,
        group.flatMap(({ before, after }) => [before, after]),
      );
      yield group.flatMap((pair) => {
        const { id, snapshot, key } = pair;
        const [before, after] = [dataOf(pair.before), dataOf(pair.after)];
        if (pair.after && after === null) return [];
        const change =
          pair.before && before === null
            ? withoutBefore(layoutAt(history, snapshot), key, after)
            : differAt(snapshot)(key, before, after);
        return change && passes(filter, change) ? [{ id, snapshot, change, bytes: pairBytes(pair) }] : [];
      });
    }
  }
}

/** The ids that bound the changes of the snapshots after a number, and of those sealed within a period. */
export async function idsBetween(
  { db, pipelineId, newest }: History,
  { afterSnapshot, since, until }: { afterSnapshot?: number; since?: Date; until?: Date },
): Promise<{ afterId: number; throughId: number }> {
  const whole = { afterId: 0, throughId: newest.lastVersion };
  if (afterSnapshot === undefined && !since && !until) return whole;
  const [range] = await db<{ afterId: number; throughId: number }[]>`
    select coalesce(min(after_version), 0) as after_id, coalesce(max(last_version), 0) as through_id
    from rowtrail.snapshots where pipeline_id = ${pipelineId} and number > ${afterSnapshot ?? 0}::int8
      ${since ? db`and created_at >= ${since}` : db``} ${until ? db`and created_at <= ${until}` : db``}`;
  return range ?? whole;
}
