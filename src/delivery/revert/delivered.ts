// What a run delivered, as its plan remembers it.

import { RowtrailError } from "../../base/index.js";
import { totalChanges } from "../../rows/index.js";
import { type Db, only } from "../../store/index.js";
import type { Delivery } from "../deliveries.js";
import { groupsOfRun, type PlanGroup } from "../plans/groups.js";
import { everyEntry } from "../plans/implied.js";

/** Pruning deletes or blanks whole groups. An erasure leaves its entries in theirs. */
async function isPruned(db: Db, { id, pipelineId, stats, deliveredAt }: Delivery): Promise<boolean> {
  const { entries } = only(
    await db<{ entries: number | null }[]>`
      select case when history_since > ${deliveredAt} then (
        select count(*) from ${everyEntry(db, pipelineId, "id")} e
        where group_id = any(array(select id from rowtrail.plan_groups where delivery_id = ${id} and not blank))) end as entries
      from rowtrail.sources where pipeline_id = ${pipelineId}`,
  );
  return entries !== null && entries < totalChanges(stats);
}

/** The groups of changes that a run delivered to a destination, less erased rows. Throws unless all are still known. */
export async function deliveredGroups(db: Db, runId: string, destination: string): Promise<PlanGroup[]> {
  const deliveries = await db<Delivery[]>`select * from rowtrail.deliveries where run_id = ${runId}`;
  const groups = await groupsOfRun(db, runId);
  for (const delivery of deliveries) {
    if (delivery.deliveredAt === null || totalChanges(delivery.stats) === 0) continue;
    if (delivery.destination !== destination) {
      throw new RowtrailError(
        "DESTINATION_CHANGED",
        "The run didn't deliver to the destination that the configuration now names. Restore a snapshot instead.",
      );
    }
    if (await isPruned(db, delivery)) {
      throw new RowtrailError(
        "PLAN_PRUNED",
        "What the run delivered is older than staging.historyDays, and was pruned. Restore a snapshot instead.",
      );
    }
  }
  return groups.filter(({ state, count }) => state === "DELIVERED" && count > 0);
}
