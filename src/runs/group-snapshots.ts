// A group's snapshot is its tables' snapshots of one run. Retention and pins are theirs.

import { allOf, quote, RowtrailError, suggest, within } from "../base/index.js";
import {
  type GivenMoment,
  hadChanges,
  nameInGroup,
  type Pipeline,
  requireSnapshot,
  type Snapshot,
} from "../history/index.js";
import type { ChangeStats } from "../rows/index.js";
import type { Db } from "../store/index.js";
import { findGroupSnapshot, type GroupSnapshot, tableSnapshots } from "./groups.js";

export interface ListedGroupSnapshot extends GroupSnapshot {
  tables: number;
  rowCount: number;
  stats: ChangeStats;
  /** The label that all its tables' snapshots have. */
  label: string | null;
}

/** Sums up the snapshots of a group's tables. */
const totals = (db: Db) => db`
  count(*) as tables, sum(s.row_count)::int8 as row_count,
  json_build_object('inserts', sum((s.stats ->> 'inserts')::int8), 'updates', sum((s.stats ->> 'updates')::int8),
    'deletes', sum((s.stats ->> 'deletes')::int8)) as stats,
  case when count(label) = count(*) and min(label) = max(label) then min(label) end as label`;

/** Those that no table has purged, newest first. */
export async function retainedGroupSnapshots(
  db: Db,
  groupId: number,
  { before, limit }: { before?: number; limit: number },
): Promise<ListedGroupSnapshot[]> {
  return db<ListedGroupSnapshot[]>`
    select g.*, tables, row_count, stats, label from (
      select r.parent_id, ${totals(db)}
      from rowtrail.pipelines p join rowtrail.retained_snapshots on pipeline_id = p.id
        join rowtrail.snapshots s using (pipeline_id, number) join rowtrail.runs r on r.id = s.run_id
      where group_id = ${groupId} group by r.parent_id) kept
    join rowtrail.group_snapshots g on g.run_id = kept.parent_id
    where g.pipeline_id = ${groupId} ${before === undefined ? db`` : db`and g.number < ${before}::int8`} and tables = (
      select count(*) from rowtrail.runs r join rowtrail.snapshots s on s.run_id = r.id
        join rowtrail.pipelines p on p.id = r.pipeline_id
      where r.parent_id = g.run_id and group_id = ${groupId})
    order by g.number desc limit ${limit}`;
}

/** Those in which a table changed, purged or not, newest first. `retained` says that no table has purged it. */
export async function changedGroupSnapshots(
  db: Db,
  groupId: number,
  { before, limit }: { before?: number; limit: number },
): Promise<(ListedGroupSnapshot & { retained: boolean })[]> {
  return db<(ListedGroupSnapshot & { retained: boolean })[]>`
    select g.*, tables, row_count, stats, label, retained from rowtrail.group_snapshots g, lateral (
      select ${totals(db)}, bool_and(k.number is not null) as retained, bool_or(${hadChanges(db)}) as changed,
        bool_and(k.number is not null or coalesce((
          select created_at from rowtrail.snapshots n where n.pipeline_id = s.pipeline_id and n.number = s.number + 1) >= (
          select history_since from rowtrail.sources where pipeline_id = s.pipeline_id), true)) as covered
      from rowtrail.runs r join rowtrail.snapshots s on s.run_id = r.id join rowtrail.pipelines p on p.id = r.pipeline_id
        left join rowtrail.retained_snapshots k on k.pipeline_id = s.pipeline_id and k.number = s.number
      where r.parent_id = g.run_id and group_id = ${groupId}) t
    where g.pipeline_id = ${groupId} ${before === undefined ? db`` : db`and g.number < ${before}::int8`} and changed and covered
    order by g.number desc limit ${limit}`;
}

/** The number of a group's snapshot. Of several with one label, it is the newest. */
export async function groupSnapshotAt(db: Db, groupId: number, at: GivenMoment): Promise<number> {
  const missing = (problem: string) => new RowtrailError("SNAPSHOT_NOT_FOUND", problem);
  if (typeof at === "number") {
    if (at < 1) throw missing("Snapshots are numbered from 1.");
    return at;
  }
  if (at instanceof Date) {
    const snapshot = await findGroupSnapshot(db, groupId, { asOf: at });
    if (!snapshot) throw missing(`The group had no snapshot by ${at.toISOString()}. Give a later time.`);
    return snapshot.number;
  }
  const pinned = (await retainedGroupSnapshots(db, groupId, { limit: 2 ** 31 })).filter(({ label }) => label !== null);
  const snapshot = pinned.find(({ label }) => label === at.label);
  if (snapshot) return snapshot.number;
  const labels = [...new Set(pinned.flatMap(({ label }) => label ?? []))];
  throw missing(`No snapshot of the group is pinned as ${quote(at.label)}. ${suggest(at.label.slice(0, 200), labels)}`);
}

/** Each of a group's tables with its retained snapshot at one of the group's, unless it had none yet. */
export async function requireTableSnapshots(
  db: Db,
  groupId: number,
  number: number,
): Promise<{ pipeline: Pipeline; snapshot?: Snapshot }[]> {
  const found = (await tableSnapshots(db, groupId, number)).map(async ({ pipeline, number: own }) => {
    const inTable = (error: unknown) =>
      Promise.reject(error instanceof RowtrailError ? within(`Table ${quote(nameInGroup(pipeline))}`, error) : error);
    return { pipeline, snapshot: own === 0 ? undefined : await requireSnapshot(db, pipeline.id, own).catch(inTable) };
  });
  return allOf(found);
}
