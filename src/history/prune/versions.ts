import { anyPipeline, type Db, type Transaction, unmerged } from "../../store/index.js";
import type { Obstacle, VersionKind } from "../tables.js";

export interface Sweep {
  pipelineId: number;
  /** The last snapshot that was sealed before the cutoff. */
  horizon: number;
  /** The snapshots whose rows and own diffs must stay. */
  needed: number[];
}

export interface Superseded {
  id: number;
  /** The snapshot that superseded it. */
  snapshot: number;
}

export interface Blanked {
  id: number;
  kind: VersionKind;
}

/** The versions that a range of ids superseded, that still have their values, and that no needed snapshot shows. */
export async function supersededBy(db: Db, sweep: Sweep, afterId: number, throughId: number): Promise<Superseded[]> {
  const { pipelineId, needed } = sweep;
  // A change needs the version before it, and a restatement doesn't. width_bucket counts the numbers up to a value.
  return db<Superseded[]>`
    select v.id, w.snapshot from rowtrail.row_versions w, lateral (
      select id, snapshot from rowtrail.row_versions v
      where v.pipeline_id = ${pipelineId} and v.id = w.previous_id and v.salt is not null ${unmerged(db, "supersededVersion")}) v
    where w.pipeline_id = ${pipelineId} and w.id > ${afterId} and w.id <= ${throughId} and w.previous_id is not null
      and width_bucket(v.snapshot - 1, ${needed}::int[]) = width_bucket(w.snapshot - (w.kind = 'R')::int, ${needed}::int[])`;
}

/** A key's row is found as its last version that has a key, so a DELETE goes only with all that came before it. */
async function loneDeletes(tx: Transaction, { pipelineId, horizon, needed }: Sweep, keys: string[], going: number[]) {
  return tx<{ id: number }[]>`
    select id from (
      select id, kind, bool_and(kind = 'D' and snapshot <> all(${needed}::int[])) over (partition by key order by snapshot) as lone
      from unnest(${keys}::text[]) as wanted(wanted_key), lateral (
        select id, key, kind, snapshot from rowtrail.row_versions
        where pipeline_id = ${anyPipeline(tx, pipelineId)} and key = wanted_key collate "C" and snapshot <= ${horizon} ${unmerged(tx, "versionsOfKey")}) v
      where id <> all(${going}::int8[])) v
    where lone`;
}

/** Blanks the superseded versions that no plan refers to, and the DELETEs that then have nothing before them. */
export async function blankSuperseded(
  tx: Transaction,
  sweep: Sweep,
  superseded: readonly Superseded[],
): Promise<{ blanked: Blanked[]; obstacles: Obstacle[] }> {
  const { pipelineId } = sweep;
  const candidates = await tx<(Superseded & { key: string; groupId: number | null; count: number })[]>`
    select c.id, c.snapshot, v.key, e.group_id, (select count from rowtrail.plan_groups g where g.id = e.group_id)
    from unnest(${superseded.map(({ id }) => id)}::int8[], ${superseded.map(({ snapshot }) => snapshot)}::int[]) as c(id, snapshot)
    cross join lateral (
      select key from rowtrail.row_versions v where pipeline_id = ${pipelineId} and v.id = c.id and salt is not null ${unmerged(tx, "keyOfSuperseded")}) v
    left join lateral (
      select group_id from rowtrail.implied_entries where pipeline_id = ${pipelineId} and c.id <= last_id
      union all
      select group_id from rowtrail.plan_entries e
      where pipeline_id = ${pipelineId} and e.key = v.key and c.id in (before_version, after_version) limit 1) e on true`;
  const free = candidates.filter(({ groupId }) => groupId === null);
  const ids = free.map(({ id }) => id);
  const deletes = await loneDeletes(tx, sweep, [...new Set(free.map(({ key }) => key))], ids);
  const blanked = await tx<Blanked[]>`
    update rowtrail.row_versions set key = null, data = null, salt = null
    where pipeline_id = ${pipelineId} and id = any(${[...ids, ...deletes.map(({ id }) => id)]}::int8[]) returning id, kind`;
  const obstacles = candidates.flatMap(({ groupId, count, snapshot }) =>
    groupId === null ? [] : [{ groupId, count, snapshot }],
  );
  return { blanked, obstacles };
}
