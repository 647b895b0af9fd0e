import { type ChangeStats, sumChanges } from "../rows/changes.js";
import { entryCondition } from "./plan-entries.js";
import { type PlanGroup, type Selection, selectGroups } from "./plan-groups.js";
import type { Db } from "./store.js";

/** Counts the selected changes among some groups. */
export async function countSelected(
  db: Db,
  pipelineId: number,
  groups: readonly PlanGroup[],
  selection: Selection,
): Promise<ChangeStats> {
  const selected = selectGroups(groups, selection);
  if (!selection.keys && selection.column === undefined) return sumChanges(selected);
  const counts = await db<{ groupId: number; count: number }[]>`
    select group_id, count(*) from rowtrail.plan_entries e
    where ${selection.keys ? db`e.group_id + 0` : db`e.group_id`} = any(${selected.map(({ id }) => id)}::int8[])
      and ${entryCondition(db, pipelineId, selection)}
    group by group_id`;
  const countOf = new Map(counts.map(({ groupId, count }) => [groupId, count]));
  return sumChanges(selected.map(({ id, kind }) => ({ kind, count: countOf.get(id) ?? 0 })));
}
