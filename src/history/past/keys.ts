// The keys that a snapshot may have a matching row for. They come in byte order, which no purge can disturb.

import { ahead } from "../../base/index.js";
import { type BoundFilter, byCodePoint, eraPrefix } from "../../rows/index.js";
import { anyPipeline, type Fragment, only } from "../../store/index.js";
import { type History, layoutAt } from "../history.js";
import { readSnapshot } from "../snapshots.js";
import { readReach } from "./moments.js";
import { prefilter, unprepared } from "./prefilter.js";

import { needsLater } from "./versions.js";

export interface KeySearch {
  filter?: BoundFilter;
  /** Encoded, without the era. */
  prefix?: string;
  /** Also the keys of which only an earlier version matches. */
  anyVersion?: boolean;
  afterKey?: string;
  batchSize?: number;
  signal?: AbortSignal;
}

/** Versions in one statement, when walking the keys and when sweeping the ids. */
const LONGEST_STRETCH = 10_000;
const WINDOW = 50_000;

/** A walk goes on while one version in so many gives a key. */
const WORTH_WALKING = 200;

const KEYS_PER_SWEEP = 10_000;

type Search = KeySearch & { history: History; snapshot: number; start: string };

/** The last snapshot whose versions can show a row of this one. */
async function lastShowing({ history, snapshot }: Search): Promise<number> {
  const reach = await readReach(history.db, history.pipelineId, snapshot);
  // A retained snapshot may be purged while it is read.
  if (!needsLater({ ...reach, retained: false }, snapshot)) return snapshot;
  const nextEra = history.layouts.find(({ era = 0 }) => era > snapshot)?.era;
  return nextEra === undefined ? reach.newest : nextEra - 1;
}

/**
 * `versions` selects what `mayShow` needs. That leaves out a version only for a successor which is never
 * purged, so a row is found whichever version stands in for it by the time it is read.
 */
function conditions({ history, snapshot, filter, anyVersion }: Search) {
  const { db, pipelineId, layouts } = history;
  const { versions, mayMatch } = filter ? prefilter(history, filter) : {};
  const replaced = anyVersion
    ? db`null`
    : db`(
    select true from rowtrail.row_versions w
    where w.pipeline_id = ${anyPipeline(db, pipelineId)} and w.key = v.key and w.snapshot > v.snapshot and w.snapshot <= ${snapshot}
      and (w.kind <> 'R' or w.snapshot = any(${layouts.map(({ firstSnapshot }) => firstSnapshot)}::int[])) limit 1)`;
  return {
    versions:
      versions ??
      ((rest: Fragment, limit: number) => db`select key from rowtrail.row_versions v ${rest} limit ${limit}`),
    mayShow: mayMatch
      ? db`case when v.kind <> 'D' and (v.snapshot <= ${snapshot} or v.kind = 'R') and ${mayMatch} then ${replaced} is null end`
      : db`true`,
  };
}

function keyRange({ history: { db }, start }: Search, afterKey: string | undefined) {
  const from =
    afterKey === undefined || byCodePoint(afterKey, start) < 0 ? db`v.key >= ${start}` : db`v.key > ${afterKey}`;
  return start === ""
    ? from
    : db`${from} and v.key < ${`${start}\u{10ffff}\u{10ffff}`} and starts_with(v.key, ${start})`;
}

interface Found {
  keys: string[];
  /** The key to go on after. Undefined at the end. */
  next: string | undefined;
}

/** Follows the index of keys: quick to the first rows, and slow to the last. */
async function walk(search: Search, afterKey: string | undefined, length: number): Promise<Found> {
  const { db, pipelineId } = search.history;
  const { versions, mayShow } = conditions(search);
  const stretch = db`
    where pipeline_id = ${anyPipeline(db, pipelineId)} and ${keyRange(search, afterKey)} and snapshot <= ${await lastShowing(search)} order by v.key`;
  const query = db<{ keys: string[]; last: string | null; count: number }[]>`
    select coalesce(json_agg(distinct v.key) filter (where ${mayShow}), '[]') as keys, max(v.key) as last, count(*)
    from (${versions(stretch, length)}) v`;
  const { keys, last, count } = only(await (search.filter ? unprepared(query) : query));
  if (last === null || count < length) return { keys, next: undefined };
  // The stretch may have ended among this key's versions.
  return { keys: keys.at(-1) === last ? keys : [...keys, last], next: last };
}

/** Reads all versions as they lie on the disk, on two connections, and keeps the first keys that it finds. */
async function sweep(search: Search, afterKey: string | undefined): Promise<Found> {
  const { history, snapshot, signal } = search;
  const { db, pipelineId } = history;
  const { afterVersion } = await readSnapshot(db, pipelineId, layoutAt(history, snapshot).era || 1);
  async function* windows(): AsyncGenerator<[number, number]> {
    // A purge can move a stand-in on to a snapshot that was sealed meanwhile.
    for (let after = afterVersion; ; ) {
      const { lastVersion } = await readSnapshot(db, pipelineId, await lastShowing(search));
      if (after >= lastVersion) return;
      for (; after < lastVersion; after = Math.min(after + WINDOW, lastVersion))
        yield [after, Math.min(after + WINDOW, lastVersion)];
    }
  }
  let keys: string[] = [];
  async function read([after, through]: [number, number]): Promise<string[]> {
    signal?.throwIfAborted();
    const { versions, mayShow } = conditions(search);
    const bound = keys[KEYS_PER_SWEEP - 1];
    const found = await unprepared(db<{ key: string }[]>`
      select v.key from (${versions(db`where pipeline_id = ${pipelineId} and id > ${after} and id <= ${through} order by id`, WINDOW)}) v
      where ${keyRange(search, afterKey)} ${bound === undefined ? db`` : db`and v.key < ${bound}`} and ${mayShow}
      group by v.key order by v.key limit ${KEYS_PER_SWEEP}`);
    return found.map(({ key }) => key);
  }
  for await (const found of ahead(windows(), 2, read)) {
    keys = [...new Set([...keys, ...found])].sort(byCodePoint).slice(0, KEYS_PER_SWEEP);
  }
  return { keys, next: keys[KEYS_PER_SWEEP - 1] };
}

/** Every key that has a matching row in a snapshot, among some that haven't. */
export async function* candidateKeys(history: History, snapshot: number, given: KeySearch): AsyncGenerator<string[]> {
  const search = {
    ...given,
    history,
    snapshot,
    start: eraPrefix(layoutAt(history, snapshot).era ?? 0) + (given.prefix ?? ""),
  };
  let { afterKey } = given;
  let size = given.batchSize ?? LONGEST_STRETCH;
  let length = Math.min(given.filter ? Math.max(2_000, size) : size + 1, LONGEST_STRETCH);
  let sparse = false;
  for (; ; length = Math.min(length * 4, LONGEST_STRETCH)) {
    given.signal?.throwIfAborted();
    const found: Found = await (sparse ? sweep(search, afterKey) : walk(search, afterKey, length));
    const { keys, next } = found;
    // A reader that wants a page shouldn't have to fetch the rows of all these keys.
    for (let at = 0; at < keys.length; at += size, size = Math.min(size * 2, LONGEST_STRETCH))
      yield keys.slice(at, at + size);
    if (next === undefined) return;
    afterKey = next;
    sparse = given.filter !== undefined && length === LONGEST_STRETCH && keys.length < length / WORTH_WALKING;
  }
}
