import { lockPipeline } from "../../history/index.js";
import { type Db, pauseHolder, type Transaction } from "../../store/index.js";

const GROUPS_AT_A_TIME = 500;
const ENTRIES_AT_A_TIME = 20_000;

export interface Horizon {
  pipelineId: number;
  cutoff: Date;
  /** The last snapshot that was sealed before the cutoff. */
  snapshot: number;
}

/** Groups that were delivered, or left over from a restore, before the cutoff. A run that can be decided keeps its own. */
export async function expiredGroups(db: Db, { pipelineId, cutoff, snapshot }: Horizon): Promise<number[]> {
  const groups = await db<{ id: number }[]>`
    select id from (
      select id, run_id from rowtrail.plan_groups g
      where pipeline_id = ${pipelineId} and state = 'DELIVERED' and snapshot <= ${snapshot}
        and (select delivered_at from rowtrail.deliveries d where d.id = g.delivery_id) < ${cutoff}
        and not exists (select from rowtrail.diff_documents c where c.delivery_id = g.delivery_id and pending offset 0)
      union all
      select id, run_id from rowtrail.plan_groups g
      where pipeline_id = ${pipelineId} and state <> 'DELIVERED' and restore and delivery_id is null
        and (select finished_at from rowtrail.runs r where r.id = g.run_id) < ${cutoff}) g
    where not exists (select from rowtrail.pipelines where id = ${pipelineId} and g.run_id in (gated_run, restore_run))
    limit ${GROUPS_AT_A_TIME}`;
  return groups.map(({ id }) => id);
}

/** A run that is planning may have found a version through a delivered entry, and be about to refer to it. */
async function isPlanning(tx: Transaction, pipelineId: number): Promise<boolean> {
  const planning = await tx`
    select from rowtrail.runs
    where status = 'RUNNING' and pipeline_id = ${pipelineId} and snapshot is not null and gate_order is null
      and not exists (select from rowtrail.deliveries d where d.run_id = runs.id offset 0)`;
  return planning.length > 0;
}

/** Deletes some expired entries, and the groups that this empties. Returns how many entries went. */
export async function deleteExpiredEntries(tx: Transaction, horizon: Horizon): Promise<number> {
  await pauseHolder(tx, horizon.pipelineId);
  await lockPipeline(tx, horizon.pipelineId);
  if (await isPlanning(tx, horizon.pipelineId)) return 0;
  const groupIds = await expiredGroups(tx, horizon);
  const shrunk = await tx<{ gone: number }[]>`
    with deleted as (
      delete from rowtrail.plan_entries where ctid = any(array(
        select ctid from rowtrail.plan_entries where group_id = any(${groupIds}::int8[]) limit ${ENTRIES_AT_A_TIME}))
      returning group_id)
    update rowtrail.plan_groups g set count = count - gone
    from (select group_id, count(*) as gone from deleted group by group_id) d
    where g.id = any(${groupIds}::int8[]) and g.id = d.group_id returning gone`;
  await tx`delete from rowtrail.plan_groups where id = any(${groupIds}::int8[]) and count = 0`;
  return shrunk.reduce((sum, { gone }) => sum + gone, 0);
}
