import { ahead } from "../base/index.js";
import { CHANGE_KINDS, type Change, type RowFilter, rowMatcher } from "../rows/index.js";
import { anyPipeline, bySize, keysetBatches } from "../store/index.js";
import { type ChangeFilter, createDiffer, type Differ, passes } from "./differ.js";
import { keyColumnsIn } from "./eras.js";
import { type History, layoutAt, placesBytes } from "./history.js";
import { decodeRow, type Layout } from "./layouts.js";
import { filterOn } from "./past/filters.js";
import { prefilter, unprepared } from "./past/prefilter.js";
import { LETTER_OF, loadData, type Version, versionColumns, versionsById } from "./versions.js";

/** A change that a snapshot sealed. Its id is its version's, and increases through a pipeline's history. */
export interface RowEvent {
  id: number;
  snapshot: number;
  change: Change;
  bytes: number;
}

/** Filters on a change's rows. A side that the change lacks matches none. */
export interface SideFilters {
  whereBefore?: RowFilter;
  whereAfter?: RowFilter;
}

/** The exact test. Throws if a filter doesn't fit the pipeline's columns. */
export function sideMatcher(history: History, { whereBefore, whereAfter }: SideFilters): (change: Change) => boolean {
  const [before, after] = [whereBefore, whereAfter].map((where) => where && rowMatcher(filterOn(history, where)));
  return (change) => (before?.(change.before) ?? true) && (after?.(change.after) ?? true);
}

export interface RowEventFilter extends ChangeFilter, SideFilters {
  afterId?: number;
  throughId?: number;
  /** An encoded key. */
  key?: string;
  /** Any of these encoded keys. */
  keys?: readonly string[];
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

type Keyed = Version & { key: string };

interface IdRange {
  afterId: number;
  throughId: number;
  letters: string[];
}

/** The most ids that a filter looks at in one statement. */
const WINDOW = 50_000;

/** The ids of the changes in a range whose rows may pass the filters, read on two connections. */
async function* prefiltered(history: History, filter: RowEventFilter, range: IdRange): AsyncGenerator<number[]> {
  const { db, pipelineId } = history;
  const [before, after] = [filter.whereBefore, filter.whereAfter].map(
    (where) => where && prefilter(history, filterOn(history, where)),
  );
  const letters = range.letters.filter((letter) => !(before && letter === "A") && !(after && letter === "D"));
  async function* windows(): AsyncGenerator<[number, number]> {
    for (let at = range.afterId, size = 2_000; at < range.throughId; at += size, size = Math.min(size * 4, WINDOW))
      yield [at, Math.min(at + size, range.throughId)];
  }
  const previous = () => db`where pipeline_id = ${pipelineId} and id = change.previous_id`;
  const beforeMay = () =>
    before ? db`(select ${before.mayMatch} from (${before.versions(previous(), 1)}) v)` : db`true`;
  yield* ahead(windows(), 2, async ([from, through]) => {
    filter.signal?.throwIfAborted();
    const window = db`
      where pipeline_id = ${pipelineId} and id > ${from} and id <= ${through} and kind = any(${letters}::text[]) order by id`;
    const changes = after?.versions(window, WINDOW) ?? db`select id, previous_id from rowtrail.row_versions ${window}`;
    const found = await unprepared(db<{ id: number }[]>`
      select id from (${changes}) change where case when ${after?.mayMatch ?? db`true`} then ${beforeMay()} end order by id`);
    return found.map(({ id }) => id);
  });
}

async function* changedVersions(history: History, filter: RowEventFilter): AsyncGenerator<Keyed[]> {
  const { db, pipelineId } = history;
  const { afterId = 0, batchSize = 5_000 } = filter;
  const keys = filter.key === undefined ? filter.keys : [filter.key, ...(filter.keys ?? [])];
  const throughId = Math.min(filter.throughId ?? Number.POSITIVE_INFINITY, history.newest.lastVersion);
  const letters = (filter.kinds ?? CHANGE_KINDS).map((kind) => LETTER_OF[kind]);
  if (!keys && (filter.whereBefore || filter.whereAfter)) {
    let size = batchSize;
    for await (const ids of prefiltered(history, filter, { afterId, throughId, letters })) {
      for (let at = 0; at < ids.length; at += size, size = Math.min(size * 2, 5_000)) {
        const versions = await versionsById(history, ids.slice(at, at + size));
        yield [...versions.values()].filter((version): version is Keyed => version.key !== null);
      }
    }
    return;
  }
  const inRange = (last: Version | undefined) => db`
    pipeline_id = ${anyPipeline(db, pipelineId)} and v.id > ${last?.id ?? afterId} and v.id <= ${throughId} and kind = any(${letters}::text[])`;
  const read = (last: Version | undefined, limit: number) =>
    keys
      ? db<Keyed[]>`
          select v.* from unnest(${[...new Set(keys)]}::text[]) as wanted(key), lateral (
            select ${versionColumns(db)} from rowtrail.row_versions v
            where ${inRange(last)} and v.key = wanted.key collate "C" order by v.snapshot limit ${limit}) v
          order by v.id limit ${limit}`
      : db<Keyed[]>`
          select ${versionColumns(db)} from rowtrail.row_versions v where ${inRange(last)} and key is not null
          order by v.id limit ${limit}`;
  yield* keysetBatches<Keyed>(read, batchSize);
}

/** Each sealed change with the version that it replaced, oldest first. Filters on rows only thin them out. */
export async function* sealedPairs(history: History, filter: RowEventFilter): AsyncGenerator<VersionPair[]> {
  for await (const versions of changedVersions(history, filter)) {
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
  const keyColumns = keyColumnsIn(layout, key);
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
  if (history.layouts.length === 0) return;
  const matches = sideMatcher(history, filter);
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
        return change && passes(filter, change) && matches(change)
          ? [{ id, snapshot, change, bytes: pairBytes(pair) }]
          : [];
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
