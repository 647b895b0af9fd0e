import { type Db, json } from "../../store/index.js";

/** A plan group whose entries kept old versions from being pruned. */
export interface Obstacle {
  groupId: number;
  /** Its count at the time. Until that changes, the versions are still needed. */
  count: number;
  /** The first snapshot that superseded one of them. */
  snapshot: number;
}

/** Lets pruning skip what it has looked at, until something that stood in its way is gone. */
export interface PruneMark {
  /** It looked at what the snapshots up to this one superseded. */
  through: number;
  /** The ones among them that were needed. */
  needed: number[];
  obstacles: Obstacle[];
}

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

export async function saveMark(db: Db, pipelineId: number, mark: PruneMark): Promise<void> {
  await db`update rowtrail.pipelines set prune_mark = ${json(db, mark)} where id = ${pipelineId}`;
}
