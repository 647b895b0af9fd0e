// A pipeline's first plan mostly adds every row of its first snapshot. Those entries are implied, not stored: entry N
// adds version N, and has its key. A version outlives the entries that refer to it, and an erasure blanks both, so the two
// forms read alike. Entries are spelled out before any of them leaves its group.

import { anyPipeline, type Db, type Fragment, type Transaction, unindexed } from "../../store/index.js";
import type { PlanGroup } from "./groups.js";

const COLUMNS =
  "group_id, id, before_version, after_version, pipeline_id, bytes, key, before_data, after_data, columns, salt, digest";

/** The entries that `i` implies. */
const impliedBy = (db: Db, pipelineId: number, by: "id" | "key") => db`(
  select i.group_id, v.id, null::int8 as before_version, v.id as after_version, i.pipeline_id,
    coalesce(octet_length(v.data), 0) + i.overhead as bytes, v.key, null::text as before_data, null::text as after_data,
    null::text[] as columns, null::bytea as salt, null::bytea as digest
  from rowtrail.row_versions v
  where v.pipeline_id = ${anyPipeline(db, pipelineId)} and ${by === "id" ? db`v.id` : unindexed(db, "entriesByKey", "v.id")} <= i.last_id)`;

/**
 * A pipeline's entries in both forms, as a table to select from. `by` says how they are looked up. An order with a limit
 * belongs in `query`, which runs on each form, since only there can it follow an index.
 */
export function everyEntry(
  db: Db,
  pipelineId: number,
  by: "id" | "key",
  query = (entries: Fragment): Fragment => db`select ${db.unsafe(COLUMNS)} from ${entries} e`,
) {
  return db`((${query(db`rowtrail.plan_entries`)}) union all (
    select e.* from rowtrail.implied_entries i, lateral (${query(impliedBy(db, pipelineId, by))}) e where i.pipeline_id = ${pipelineId}))`;
}

export interface Implied {
  groupId: number;
  lastId: number;
  overhead: number;
}

/** False unless the first snapshot has just that many rows, and nothing was erased. */
export async function imply(db: Db, pipelineId: number, { groupId, lastId, overhead }: Implied): Promise<boolean> {
  const { count } = await db`
    insert into rowtrail.implied_entries (pipeline_id, group_id, last_id, overhead)
    select pipeline_id, ${groupId}, last_version, ${overhead} from rowtrail.snapshots
    where pipeline_id = ${pipelineId} and number = 1 and last_version = ${lastId} 
      and not exists (select from rowtrail.events where pipeline_id = ${pipelineId} and type = 'RowErased')`;
  return count > 0;
}

export async function findImplied(db: Db, { id, pipelineId, snapshot }: PlanGroup): Promise<Implied | undefined> {
  if (snapshot !== 1) return undefined;
  return (
    await db<Implied[]>`select * from rowtrail.implied_entries where pipeline_id = ${pipelineId} and group_id = ${id}`
  )[0];
}

export async function spellOut(tx: Transaction, { id, pipelineId }: PlanGroup): Promise<void> {
  await tx`
    with i as (delete from rowtrail.implied_entries where pipeline_id = ${pipelineId} and group_id = ${id} returning *)
    insert into rowtrail.plan_entries (${tx.unsafe(COLUMNS)}) select e.* from i, lateral ${impliedBy(tx, pipelineId, "id")} e`;
}
