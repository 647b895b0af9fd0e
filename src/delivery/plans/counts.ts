import { type ChangeStats, sumChanges } from "../../rows/index.js";
import { type Db, unindexed } from "../../store/index.js";
import { entryCondition } from "./entries.js";
import { type PlanGroup, picksEntries, type Selection, selectGroups } from "./groups.js";
import { everyEntry } from "./implied.js";

/** How many changes a selection picks in each group that it may reach. */
export async function countByGroup(db: Db, pipelineId: number, groups: readonly PlanGroup[], selection: Selection) {
  const selected = selectGroups(groups, selection);
  if (!picksEntries(selection)) return selected.map((group) => ({ group, count: group.count }));
  const counts = await db<{ groupId: number; count: number }[]>`
    select group_id, count(*) from ${everyEntry(db, pipelineId, selection.keys ? "key" : "id")} e
    where ${selection.keys ? unindexed(db, "entriesByKey", "e.group_id") : db`e.group_id`} = any(${selected.map(({ id }) => id)}::int8[])
      and ${entryCondition(db, pipelineId, selection)}
    group by group_id`;
  const countOf = new Map(counts.map(({ groupId, count }) => [groupId, count]));
  return selected.map((group) => ({ group, count: countOf.get(group.id) ?? 0 }));
}

/** Counts the selected changes among some groups. */
export async function countSelected(
  db: Db,
  pipelineId: number,
  groups: readonly PlanGroup[],
  selection: Selection,
): Promise<ChangeStats> {
  const counts = await countByGroup(db, pipelineId, groups, selection);
  return sumChanges(counts.map(({ group: { kind }, count }) => ({ kind, count })));
}

/** How many of the groups' updates change each column, most first. */
export async function countChangedColumns(
  db: Db,
  groups: readonly PlanGroup[],
): Promise<{ column: string; count: number }[]> {
  const ids = groups.filter(({ kind }) => kind === "UPDATE").map(({ id }) => id);
  if (ids.length === 0) return [];
  const counts = await db<{ name: string; count: number }[]>`
    select name, sum(alike.count)::int8 as count
    from (select columns, count(*) from rowtrail.plan_entries where group_id = any(${ids}::int8[]) and key is not null group by columns) alike,
      unnest(alike.columns) as name
    group by name order by 2 desc, name`;
  return counts.map(({ name, count }) => ({ column: JSON.parse(name), count }));
}
