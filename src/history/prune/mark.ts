import { type Db, json } from "../../store/index.js";
import type { Obstacle, PruneMark } from "../tables.js";

/** The part of a mark that still holds. */
export async function stillValid(db: Db, mark: PruneMark | null, needed: readonly number[]): Promise<PruneMark> {
  if (!mark) return { through: 0, needed: [], obstacles: [] };
  const groups = await db<{ id: number; count: number }[]>`
    select id, count from rowtrail.plan_groups where id = any(${mark.obstacles.map(({ groupId }) => groupId)}::int8[])`;
  const counts = new Map(groups.map(({ id, count }) => [id, count]));
  const stillNeeded = new Set(needed);
  const through = [
    ...mark.needed.filter((number) => !stillNeeded.has(number)),
    ...mark.obstacles.filter(({ groupId, count }) => counts.get(groupId) !== count).map(({ snapshot }) => snapshot),
  ].reduce((least, number) => Math.min(least, number - 1), mark.through);
  return {
    through,
    needed: mark.needed.filter((number) => number <= through),
    obstacles: mark.obstacles.filter(({ snapshot }) => snapshot <= through),
  };
}

/** One for each group, with its earliest snapshot. */
export function mergeObstacles(obstacles: readonly Obstacle[]): Obstacle[] {
  const latestFirst = obstacles.toSorted((a, b) => b.snapshot - a.snapshot);
  return [...new Map(latestFirst.map((obstacle) => [obstacle.groupId, obstacle])).values()];
}

export async function readMark(db: Db, pipelineId: number): Promise<PruneMark | null> {
  const [saved] = await db<
    { mark: PruneMark }[]
  >`select mark from rowtrail.prune_marks where pipeline_id = ${pipelineId}`;
  return saved?.mark ?? null;
}

export async function saveMark(db: Db, pipelineId: number, mark: PruneMark): Promise<void> {
  await db`
    insert into rowtrail.prune_marks (pipeline_id, mark) values (${pipelineId}, ${json(db, mark)})
    on conflict (pipeline_id) do update set mark = excluded.mark`;
}
