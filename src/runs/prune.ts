import { deleteExpiredEntries, expiredGroups, type Horizon, pruneCopies } from "../delivery/index.js";
import {
  allowRemoval,
  type Blanked,
  blankedVersions,
  blankSuperseded,
  lockPipeline,
  mergeObstacles,
  type PruneMark,
  readPipeline,
  readSnapshot,
  type Sweep,
  saveMark,
  stillValid,
  supersededBy,
} from "../history/index.js";
import { appendEvents, type Db, only, type Sql, type Transaction } from "../store/index.js";

const DAY_MS = 86_400_000;
const IDS_AT_A_TIME = 5_000;

/**
 * Read in one statement. Whatever becomes needed later is a snapshot that is retained now, or a newer one, so the
 * answer stays safe while pruning goes on.
 */
async function readSweep(db: Db, pipelineId: number, cutoff: Date, from: number): Promise<Sweep> {
  return only(
    await db<Sweep[]>`
      select id as pipeline_id,
        coalesce((select number - 1 from rowtrail.snapshots
          where pipeline_id = p.id and number >= case when (
              select created_at from rowtrail.snapshots where pipeline_id = p.id and number = ${from}) < ${cutoff}
            then ${from}::int else 0 end
            and created_at >= ${cutoff} order by number limit 1), sealed_snapshot) as horizon,
        array(
          select number from rowtrail.snapshots where pipeline_id = p.id and purged_at is null
          union select planned_snapshot
          union select (select snapshot from rowtrail.deliveries d where d.id = c.delivery_id)
            from rowtrail.diff_documents c where c.pipeline_id = p.id and pending
          order by 1) as needed
      from rowtrail.pipelines p where id = ${pipelineId}`,
  );
}

async function recordPruning(tx: Transaction, horizon: Horizon, blanked: readonly Blanked[], planEntries: number) {
  if (blanked.length + planEntries === 0) return;
  const { pipelineId, cutoff } = horizon;
  const newest = blanked.reduce((most, { id, kind }) => (kind === "R" ? most : Math.max(most, id)), 0);
  await tx`update rowtrail.pipelines set pruned_through = ${newest} where id = ${pipelineId} and pruned_through < ${newest}`;
  const data = { before: cutoff.toISOString(), planEntries, ...blankedVersions(blanked.map(({ id }) => id)) };
  await appendEvents(tx, pipelineId, [{ type: "HistoryPruned", data }]);
}

async function pruneEntries(sql: Sql, horizon: Horizon): Promise<void> {
  while ((await expiredGroups(sql, horizon)).length > 0) {
    const deleted = await sql.begin(async (tx) => {
      const count = await deleteExpiredEntries(tx, horizon);
      await recordPruning(tx, horizon, [], count);
      return count;
    });
    if (deleted === 0) return;
  }
}

async function pruneVersions(sql: Sql, horizon: Horizon, sweep: Sweep, mark: PruneMark): Promise<void> {
  const { pipelineId } = sweep;
  if (mark.through >= sweep.horizon) return;
  const { afterVersion } = await readSnapshot(sql, pipelineId, mark.through + 1);
  const { lastVersion } = await readSnapshot(sql, pipelineId, sweep.horizon);
  let { obstacles } = mark;
  for (let afterId = afterVersion; afterId < lastVersion; afterId += IDS_AT_A_TIME) {
    const superseded = await supersededBy(sql, sweep, afterId, Math.min(afterId + IDS_AT_A_TIME, lastVersion));
    if (superseded.length === 0) continue;
    await sql.begin(async (tx) => {
      await lockPipeline(tx, pipelineId);
      await allowRemoval(tx);
      const done = await blankSuperseded(tx, sweep, superseded);
      obstacles = mergeObstacles([...obstacles, ...done.obstacles]);
      await recordPruning(tx, horizon, done.blanked, 0);
    });
  }
  const needed = sweep.needed.filter((number) => number <= sweep.horizon);
  await saveMark(sql, pipelineId, { through: sweep.horizon, needed, obstacles });
}

/**
 * Removes the plan entries that were delivered, and the versions that were superseded, more than `historyDays` before
 * `now`, unless they are still needed. It needs no lease, and is safe beside a run.
 */
export async function pruneHistory(sql: Sql, pipelineId: number, now = new Date()): Promise<void> {
  const { historyDays, pruneMark } = await readPipeline(sql, pipelineId);
  if (historyDays === null) return;
  const cutoff = new Date(Math.max(0, now.getTime() - historyDays * DAY_MS));
  await pruneCopies(sql, pipelineId, cutoff);
  const sweep = await readSweep(sql, pipelineId, cutoff, pruneMark?.through ?? 0);
  if (sweep.horizon === 0) return;
  const horizon = { pipelineId, cutoff, snapshot: sweep.horizon };
  await pruneEntries(sql, horizon);
  await pruneVersions(sql, horizon, sweep, await stillValid(sql, pruneMark, sweep.needed));
}
