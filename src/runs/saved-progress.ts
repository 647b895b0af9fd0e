import { type Db, json, type Lease } from "../store/index.js";
import type { Progress, Run, RunStage } from "./runs.js";

/** Its payload is a ProgressNotice in JSON. Progress is not an event: whoever misses one reads the run. */
export const PROGRESS_CHANNEL = "rowtrail_progress";

export interface ProgressNotice extends Progress {
  runId: string;
  pipelineId: number;
  stage: RunStage;
}

export async function saveProgress(
  db: Db,
  lease: Lease,
  notice: ProgressNotice,
  stageMilliseconds: Run["stageMilliseconds"],
): Promise<void> {
  const { runId, pipelineId, stage, ...progress } = notice;
  await db`
    with saved as (
      update rowtrail.runs set stage = ${stage}, progress = ${json(db, progress)},
        stage_milliseconds = ${json(db, stageMilliseconds)}
      where id = ${runId} and status = 'RUNNING'
        and exists (select from rowtrail.leases where pipeline_id = ${pipelineId} and token = ${lease.token})
      returning id)
    select pg_notify(${PROGRESS_CHANNEL}, ${JSON.stringify(notice)}), set_config('synchronous_commit', 'off', true)
    from saved`;
}

/** Who has asked a running run to stop, if anyone. */
export async function cancelledBy(db: Db, runId: string): Promise<string | null> {
  const [run] = await db<{ cancelledBy: string | null }[]>`select cancelled_by from rowtrail.runs where id = ${runId}`;
  return run?.cancelledBy ?? null;
}
