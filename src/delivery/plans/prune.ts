import type { Db, NewEvent, Transaction } from "../../store/index.js";
import { knownDestination } from "../events.js";
import type { PlanGroup } from "./groups.js";
import { retire } from "./parts.js";

const GROUPS_AT_A_TIME = 500;
const ENTRIES_AT_A_TIME = 20_000;

export interface Horizon {
  pipelineId: number;
  cutoff: Date;
  /** The last snapshot that was sealed before the cutoff. */
  snapshot: number;
}

/** Groups that were delivered, replaced or left over from a restore before the cutoff. The newest run keeps its own. */
export async function expiredGroups(db: Db, { pipelineId, cutoff, snapshot }: Horizon): Promise<PlanGroup[]> {
  const { gatedRun } = await knownDestination.read(db, pipelineId);
  const unended = () =>
    db`pipeline_id = ${pipelineId} and ended_at is null and run_id is distinct from ${gatedRun}::uuid`;
  const restoreEnded = () => db`(select finished_at from rowtrail.runs r where r.id = g.run_id)`;
  return db<PlanGroup[]>`
    select * from rowtrail.plan_groups g
    where ${unended()} and state = 'DELIVERED' and snapshot <= ${snapshot} and (not restore or ${restoreEnded()} is not null)
      and (select delivered_at from rowtrail.deliveries d where d.id = g.delivery_id) < ${cutoff}
      and not exists (select from rowtrail.diff_documents c where c.delivery_id = g.delivery_id and pending)
    union all
    select * from rowtrail.plan_groups g
    where ${unended()} and state <> 'DELIVERED' and restore and delivery_id is null and ${restoreEnded()} < ${cutoff}
    union all
    select * from rowtrail.plan_groups where pipeline_id = ${pipelineId} and ended_at < ${cutoff} and not blank
    limit ${GROUPS_AT_A_TIME}`;
}

/** Removes some expired groups: one, and more while that keeps the transaction short. Needs the pipeline's lock. */
export async function pruneGroups(tx: Transaction, horizon: Horizon): Promise<{ entries: number; events: NewEvent[] }> {
  let entries = 0;
  const groups: PlanGroup[] = [];
  for (const group of await expiredGroups(tx, horizon)) {
    if (entries >= ENTRIES_AT_A_TIME) break;
    groups.push(group);
    entries += group.count;
  }
  return { entries, events: await retire(tx, { pipelineId: horizon.pipelineId }, groups, groups) };
}
