import type { ChangeKind, TypedRow } from "../rows/index.js";
import { eraOf } from "../rows/index.js";
import { anyPipeline, bySize, type Db, keysetBatches, only } from "../store/index.js";
import { type History, layoutAt, placesBytes } from "./history.js";
import { decodeRow } from "./layouts.js";
import type { VersionKind } from "./tables.js";

export const LETTER_OF = { ADD: "A", UPDATE: "U", DELETE: "D" } as const;
export const CHANGE_OF: Record<VersionKind, ChangeKind | undefined> = {
  A: "ADD",
  U: "UPDATE",
  D: "DELETE",
  R: undefined,
};

export interface Version {
  id: number;
  previousId: number | null;
  snapshot: number;
  kind: VersionKind;
  /** Null once it is erased, pruned or purged. */
  key: string | null;
  /** The size of the stored row; 0 when there is none. */
  bytes: number;
  /** The stored row if it is small. `loadData` gives it whatever its size. */
  inline: string | null;
}

/** Thousands of versions are listed at a time, and must fit in memory whatever their rows hold. */
const INLINE_BYTES = 1_600;

export const versionColumns = (db: Db) => db`
  v.id, v.previous_id, v.snapshot, v.kind, v.key, coalesce(octet_length(v.data), 0) as bytes,
  case when octet_length(v.data) <= ${INLINE_BYTES} then v.data end as inline`;

/** The versions with some ids, as `v`. A run of ids is one range of the index. */
export function versionsWithIds(db: Db, pipelineId: number, ids: Iterable<number>) {
  const starts: number[] = [];
  const ends: number[] = [];
  for (const id of Float64Array.from(ids).sort()) {
    if (id <= (ends.at(-1) ?? -2) + 1) ends[ends.length - 1] = id;
    else {
      starts.push(id);
      ends.push(id);
    }
  }
  return db`unnest(${starts}::int8[], ${ends}::int8[]) as run(first_id, last_id), lateral (
    select * from rowtrail.row_versions where pipeline_id = ${pipelineId} and id between first_id and last_id
    order by id) v`;
}

export async function versionsById({ db, pipelineId }: History, ids: readonly number[]): Promise<Map<number, Version>> {
  const byId = new Map<number, Version>();
  if (ids.length === 0) return byId;
  const versions = await db<Version[]>`select ${versionColumns(db)} from ${versionsWithIds(db, pipelineId, ids)}`;
  for (const version of versions) byId.set(version.id, version);
  return byId;
}

/** The stored rows of a range of ids, less the blanked. Undefined if one is large. As one text they spare the driver much work. */
export async function smallRowsBetween(
  { db, pipelineId }: History,
  { afterId, throughId }: { afterId: number; throughId: number },
): Promise<string[] | undefined> {
  const { lines } = only(
    await db<{ lines: string }[]>`
      select array_to_string(array(
        select case when octet_length(data) <= ${INLINE_BYTES} then data else '-' end from rowtrail.row_versions
        where pipeline_id = ${pipelineId} and id > ${afterId} and id <= ${throughId} and data is not null order by id), chr(10)) as lines`,
  );
  const rows = lines === "" ? [] : lines.split("\n");
  return rows.includes("-") ? undefined : rows;
}

/** The version that each key has in a snapshot. A key that the snapshot lacks is left out. */
export async function versionsByKey(
  { db, pipelineId, layouts, newest }: History,
  given: readonly string[],
  snapshot: number,
): Promise<Map<string, Version>> {
  const byKey = new Map<string, Version>();
  const { era } = layouts.findLast(({ firstSnapshot }) => firstSnapshot <= snapshot) ?? {};
  const keys = era === undefined || snapshot > newest.number ? given : given.filter((key) => eraOf(key) === era);
  if (keys.length === 0 || snapshot === 0) return byKey;
  const versions = await db<(Version & { key: string })[]>`
    select v.* from unnest(${keys}::text[]) as wanted(key), lateral (
      select ${versionColumns(db)} from rowtrail.row_versions v
      where pipeline_id = ${anyPipeline(db, pipelineId)} and v.key = wanted.key collate "C" and snapshot <= ${snapshot}
      order by snapshot desc limit 1) v
    where v.kind <> 'D'`;
  for (const version of versions) byKey.set(version.key, version);
  return byKey;
}

export type DataOf = (version: Version | null | undefined) => string | null;

/** Fetches the rows that are too large to be inline. Callers bound their size with `bySize`. */
export async function loadData(
  { db, pipelineId }: History,
  versions: readonly (Version | null | undefined)[],
): Promise<DataOf> {
  const ids = versions.filter((version) => version && version.bytes > INLINE_BYTES).map((version) => version?.id ?? 0);
  const rows =
    ids.length === 0
      ? []
      : await db<{ id: number; data: string | null }[]>`
          select id, data from rowtrail.row_versions where pipeline_id = ${pipelineId} and id = any(${ids}::int8[])`;
  const large = new Map(rows.map(({ id, data }) => [id, data]));
  return (version) => (version ? (version.inline ?? large.get(version.id) ?? null) : null);
}

/** A row that the store has for a key, wherever it is kept. */
export interface KeyedRow {
  key: string;
  row: TypedRow;
}

/** Every sealed version that still has its values, oldest first. */
export async function* allVersionRows(history: History): AsyncGenerator<KeyedRow[]> {
  const { db, pipelineId, newest } = history;
  const read = (last: Version | undefined, limit: number) => db<Version[]>`
    select ${versionColumns(db)} from rowtrail.row_versions v
    where pipeline_id = ${pipelineId} and id > ${last?.id ?? 0} and id <= ${newest.lastVersion} order by id limit ${limit}`;
  const places = placesBytes(history);
  for await (const batch of keysetBatches(read)) {
    for (const versions of bySize(batch, ({ bytes }) => bytes + places)) {
      const dataOf = await loadData(history, versions);
      yield versions.flatMap((version) => {
        const [{ key, snapshot }, data] = [version, dataOf(version)];
        return key === null || data === null ? [] : [{ key, row: decodeRow(layoutAt(history, snapshot), data) }];
      });
    }
  }
}
