import { type Db, json, type Lease, PROGRESS_CHANNEL, type Transaction } from "../store/index.js";
import type { Run } from "./runs.js";
import type { Progress, RunStage } from "./tables.js";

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
      insert into rowtrail.live_progress (run_id, pipeline_id, stage, progress, stage_milliseconds)
      select id, pipeline_id, ${stage}, ${json(db, progress)}, ${json(db, stageMilliseconds)} from rowtrail.runs
      where id = ${runId} and status = 'RUNNING'
        and exists (select from rowtrail.leases where pipeline_id = ${pipelineId} and token = ${lease.token})
      on conflict (run_id) do update
        set stage = excluded.stage, progress = excluded.progress, stage_milliseconds = excluded.stage_milliseconds
      returning run_id)
    select pg_notify(${PROGRESS_CHANNEL}, ${JSON.stringify(notice)}), set_config('synchronous_commit', 'off', true)
    from saved`;
}

/** Who has asked a running run to stop, if anyone. */
export async function cancelledBy(db: Db, runId: string): Promise<string | null> {
  const [run] = await db<{ cancelledBy: string | null }[]>`select cancelled_by from rowtrail.runs where id = ${runId}`;
  return run?.cancelledBy ?? null;
}

export async function forgetProgress(tx: Transaction, runId: string): Promise<void> {
  await tx`delete from rowtrail.live_progress where run_id = ${runId}`;
}
