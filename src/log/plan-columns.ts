import type { PlanGroup } from "./plan-groups.js";
import type { Db } from "./store.js";

/** How many of the groups' updates change each column, most first. */
export async function countChangedColumns(
  db: Db,
  groups: readonly PlanGroup[],
): Promise<{ column: string; count: number }[]> {
  const ids = groups.filter(({ kind }) => kind === "UPDATE").map(({ id }) => id);
  if (ids.length === 0) return [];
  const counts = await db<{ name: string; count: number }[]>`
    select name, sum(alike.count)::int8 as count
    from (select columns, count(*) from rowtrail.plan_entries where group_id = any(${ids}::int8[]) group by columns) alike,
      unnest(alike.columns) as name
    group by name order by 2 desc, name`;
  return counts.map(({ name, count }) => ({ column: JSON.parse(name), count }));
}
