import { randomUUID } from "node:crypto";
import { RowtrailError } from "../base/index.js";
import { lockPipeline, type Pipeline } from "../history/index.js";
import { appendEvents, type NewEvent, type Sql, type Transaction } from "../store/index.js";
import { type Run, type RunStatus, readRun } from "./runs.js";

// A function here that appends its event must be the last thing that its transaction does.

export interface RunRequest {
  triggeredBy: string;
  reconcile: boolean;
}

export function refuseDuringRestore({ restoreRun }: Pipeline): void {
  if (restoreRun === null) return;
  throw new RowtrailError(
    "RESTORE_PENDING",
    `A restore is waiting for review, and nothing else runs until it is decided. Approve or reject run ${restoreRun}.`,
  );
}

/**
 * Queues a run and returns its id. A run that hasn't read its source yet serves instead, if it is waiting, or if the
 * caller has the lease and so knows that a running one was interrupted.
 */
export async function queueRun(
  tx: Transaction,
  pipelineId: number,
  { triggeredBy, reconcile }: RunRequest,
  { adoptInterrupted = false } = {},
): Promise<string> {
  refuseDuringRestore(await lockPipeline(tx, pipelineId));
  const [waiting] = await tx<{ id: string }[]>`
    update rowtrail.runs set reconcile = reconcile or ${reconcile} where id = (
      select id from rowtrail.runs
      where pipeline_id = ${pipelineId} and status = any(${adoptInterrupted ? ["QUEUED", "RUNNING"] : ["QUEUED"]}::text[])
        and snapshot is null and restored_snapshot is null and cancelled_by is null
      order by sequence + 0 limit 1 for update)
    returning id`;
  if (waiting) return waiting.id;
  const runId = randomUUID();
  await tx`
    insert into rowtrail.runs (id, pipeline_id, status, stage, triggered_by, reconcile)
    values (${runId}, ${pipelineId}, 'QUEUED', 'WAITING', ${triggeredBy}, ${reconcile})`;
  await appendEvents(tx, pipelineId, [{ type: "RunQueued", runId, data: { triggeredBy, reconcile } }]);
  return runId;
}

/** False if the run was cancelled while it waited. */
export async function startRun(tx: Transaction, run: Run): Promise<boolean> {
  const [started] = await tx`
    update rowtrail.runs set status = 'RUNNING', attempts = attempts + 1, started_at = coalesce(started_at, now())
    where id = ${run.id} and status in ('QUEUED', 'RUNNING') returning id`;
  // Taking over an interrupted run doesn't start it a second time.
  if (started && run.status === "QUEUED") {
    await appendEvents(tx, run.pipelineId, [
      { type: "RunStarted", runId: run.id, data: { triggeredBy: run.triggeredBy } },
    ]);
  }
  return started !== undefined;
}

/** Without an error the run is being handed back, and the attempt doesn't count. */
export async function requeueRun(tx: Transaction, run: Run, error?: string): Promise<void> {
  const attempts = error === undefined ? run.attempts - 1 : run.attempts;
  await tx`update rowtrail.runs set status = 'QUEUED', stage = 'WAITING', attempts = ${attempts} where id = ${run.id}`;
  await appendEvents(tx, run.pipelineId, [{ type: "RunRequeued", runId: run.id, data: { attempts }, note: error }]);
}

export interface Ending {
  status: RunStatus;
  error?: string;
  cancelledBy?: string;
}

/** Ends a run, or leaves it held. `earlier` are the transaction's other events. */
export async function finishRun(tx: Transaction, run: Run, ending: Ending, earlier: NewEvent[] = []): Promise<void> {
  const { status, error, cancelledBy } = ending;
  const held = status === "HELD";
  if (!held && run.restoredSnapshot !== null) {
    await tx`update rowtrail.pipelines set restore_run = null where id = ${run.pipelineId} and restore_run = ${run.id}`;
  }
  await tx`
    update rowtrail.runs set status = ${status}, stage = ${held ? "GATING" : "DONE"}, cancelled_by = ${cancelledBy ?? null},
      finished_at = case when not ${held} then clock_timestamp() end
    where id = ${run.id}`;
  await appendEvents(tx, run.pipelineId, [
    ...earlier,
    { type: "RunFinished", runId: run.id, data: { status, cancelledBy }, note: error },
  ]);
}

/** Cancels a waiting run, or asks the process that runs it to stop. */
export async function cancelRun(sql: Sql, runId: string, by: string): Promise<void> {
  await sql.begin(async (tx) => {
    await lockPipeline(tx, (await readRun(tx, runId)).pipelineId);
    await tx`select from rowtrail.runs where id = ${runId} for update`;
    const run = await readRun(tx, runId);
    if (run.status === "RUNNING") await tx`update rowtrail.runs set cancelled_by = ${by} where id = ${runId}`;
    else if (run.status === "QUEUED") await finishRun(tx, run, { status: "CANCELLED", cancelledBy: by });
    else {
      const advice = run.status === "HELD" ? " Approve or reject its changes instead." : "";
      throw new RowtrailError("NOT_CANCELLABLE", `The run is ${run.status}, so there is nothing to cancel.${advice}`);
    }
  });
}

/** Sets a run that was held, or had ended, going again to deliver what a person approved. */
export async function reopenRun(tx: Transaction, run: Run, triggeredBy: string): Promise<NewEvent> {
  await tx`
    update rowtrail.runs set status = 'RUNNING', stage = 'DELIVERING', attempts = 1, finished_at = null, cancelled_by = null
    where id = ${run.id}`;
  return { type: "RunStarted", runId: run.id, data: { triggeredBy } };
}
