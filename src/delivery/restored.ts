// A restore leaves an earlier plan with befores that the destination no longer has.

import { allOf, RowtrailError } from "../base/index.js";
import { type Db, unindexed, unmerged } from "../store/index.js";
import type { PlanGroup, PlannedRun } from "./plans/groups.js";
import { everyEntry } from "./plans/implied.js";

/** The groups that restores have written since a run was planned. */
async function restoredSince(db: Db, { id, pipelineId }: PlannedRun): Promise<number[]> {
  const groups = await db<{ id: number }[]>`
    select id from rowtrail.plan_groups where delivery_id is not null and run_id = any(array(
      select run_id from rowtrail.plans where pipeline_id = ${pipelineId} and restored_snapshot is not null
        and position > (select position from rowtrail.plans where run_id = ${id})))`;
  return groups.map(({ id }) => id);
}

/** How many of these keys no restore has written since a run. */
export async function countUnrestored(db: Db, run: PlannedRun, keys: readonly string[]): Promise<number> {
  const restored = keys.length === 0 ? [] : await restoredSince(db, run);
  if (restored.length === 0) return keys.length;
  const written = await db`
    select distinct key from rowtrail.plan_entries
    where pipeline_id = ${run.pipelineId} and key = any(${keys}::text[]) and ${unindexed(db, "entriesByKey", "group_id")} = any(${restored}::int8[])`;
  return keys.length - written.length;
}

/** Throws if a later restore has written to any of a group's tables, since its changes may rest on any of their rows. */
export async function refuseRestoredTables(db: Db, runs: readonly PlannedRun[]): Promise<void> {
  if ((await allOf(runs.map((run) => restoredSince(db, run)))).flat().length === 0) return;
  throw new RowtrailError(
    "DESTINATION_CHANGED",
    "A restore has changed the group's tables since this was planned. Reject the changes, or sync again to plan anew.",
  );
}

/** Throws if a later restore has written any key of these groups of a run. */
export async function refuseRestoredKeys(db: Db, run: PlannedRun, groups: readonly PlanGroup[]): Promise<void> {
  const restored = await restoredSince(db, run);
  if (restored.length === 0) return;
  const found = await db`
    select from ${everyEntry(db, run.pipelineId, "id")} e
    where group_id = any(${groups.map(({ id }) => id)}::int8[]) and exists (
      select from rowtrail.plan_entries other
      where other.pipeline_id = ${run.pipelineId} and other.key = e.key and ${unindexed(db, "entriesOfRestore", "other.group_id")} = any(${restored}::int8[]) ${unmerged(db, "entriesOfRestore")})
    limit 1`;
  if (found.length === 0) return;
  throw new RowtrailError(
    "DESTINATION_CHANGED",
    "A restore has changed some of these rows since they were planned. Reject the changes, or sync again to plan anew.",
  );
}
