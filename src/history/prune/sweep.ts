import { allowRemoval, append, type NewEvent, type Sql } from "../../store/index.js";
import { blankedVersions } from "../blanked.js";
import { historyEvent } from "../events.js";
import { lockPipeline, type Pipeline } from "../pipelines.js";
import { readSnapshot } from "../snapshots.js";
import type { PruneMark } from "../tables.js";
import { mergeObstacles, saveMark, stillValid } from "./mark.js";
import { type Blanked, blankSuperseded, type Sweep, supersededBy } from "./versions.js";

const IDS_AT_A_TIME = 5_000;

/** The event for some pruning. */
export function historyPruned(
  pipeline: Pipeline,
  cutoff: Date,
  blanked: readonly Blanked[],
  planEntries = 0,
): NewEvent {
  const newest = blanked.reduce((most, { id, kind }) => (kind === "R" ? most : Math.max(most, id)), 0);
  return historyEvent(
    "HistoryPruned",
    { pipelineId: pipeline.id },
    {
      before: cutoff.toISOString(),
      planEntries,
      prunedThrough: newest > pipeline.prunedThrough ? newest : undefined,
      ...blankedVersions(blanked.map(({ id }) => id)),
    },
  );
}

/** Blanks the versions that were superseded before the cutoff, unless they are still needed. */
export async function pruneVersions(sql: Sql, sweep: Sweep, cutoff: Date, earlier: PruneMark | null): Promise<void> {
  const { pipelineId } = sweep;
  const mark = await stillValid(sql, earlier, sweep.needed);
  if (mark.through >= sweep.horizon) return;
  const { afterVersion } = await readSnapshot(sql, pipelineId, mark.through + 1);
  const { lastVersion } = await readSnapshot(sql, pipelineId, sweep.horizon);
  let { obstacles } = mark;
  for (let afterId = afterVersion; afterId < lastVersion; afterId += IDS_AT_A_TIME) {
    const superseded = await supersededBy(sql, sweep, afterId, Math.min(afterId + IDS_AT_A_TIME, lastVersion));
    if (superseded.length === 0) continue;
    await sql.begin(async (tx) => {
      const pipeline = await lockPipeline(tx, pipelineId);
      await allowRemoval(tx);
      const done = await blankSuperseded(tx, sweep, superseded);
      obstacles = mergeObstacles([...obstacles, ...done.obstacles]);
      if (done.blanked.length > 0) await append(tx, [historyPruned(pipeline, cutoff, done.blanked)]);
    });
  }
  const needed = sweep.needed.filter((number) => number <= sweep.horizon);
  await saveMark(sql, pipelineId, { through: sweep.horizon, needed, obstacles });
}
