import { quote, RowtrailError, within } from "../base/index.js";
import type { PipelineConfig } from "../config/index.js";
import { discardDraft, heldAgain, openIntent } from "../delivery/index.js";
import { concealed, discardStaging } from "../history/index.js";
import { explainStoreError, type Lease, type NewEvent, record, type Store, type Transaction } from "../store/index.js";
import { track, type WorkOptions } from "./progress.js";
import { applyRetention } from "./retention.js";
import { performRun } from "./run.js";
import { type Run, readRun } from "./runs.js";
import { type Ending, lockRun, runFinished, runRequeued } from "./transitions.js";

/** How often a worker tries a run that meets passing faults. */
const MAX_ATTEMPTS = 5;
/** A run that has ended this many processes is likely what ends them. */
const MAX_INTERRUPTIONS = 20;

export interface AttemptOptions extends WorkOptions {
  /** A worker will come back to a run that is stopped or meets a passing fault, so it is queued again. */
  requeue?: boolean;
  /** Who stops the run when `signal` aborts. */
  by?: string;
  /** Told the error behind a failure, whose stack the log doesn't keep. */
  onFailure?(error: RowtrailError): void;
}

/** Any error as one that names the pipeline. */
export function pipelineError({ name }: Pick<PipelineConfig, "name">, error: unknown): RowtrailError {
  return within(`Pipeline ${quote(name)}`, explainStoreError(error));
}

async function failed(tx: Transaction, run: Run, failure: RowtrailError, options: AttemptOptions): Promise<NewEvent[]> {
  const stopped = options.signal?.aborted ?? false;
  const ending = async (how: Ending) => [await runFinished(tx, run, how)];
  await discardDraft(tx, run.pipelineId);
  // Staged chunks are worth keeping only if the same read may yet be completed.
  if (run.cancelledBy !== null || !(stopped || failure.transient)) await discardStaging(tx, run.pipelineId);
  if (run.cancelledBy !== null) return ending({ status: "CANCELLED", cancelledBy: run.cancelledBy });
  if (stopped)
    return options.requeue ? [await runRequeued(tx, run)] : ending({ status: "CANCELLED", cancelledBy: options.by });
  options.onFailure?.(failure);
  const error = failure.message;
  if (options.requeue && failure.transient && run.attempts < MAX_ATTEMPTS) return [await runRequeued(tx, run, error)];
  // A restore that is known not to have arrived waits for review again, since no later run would deliver it.
  const undelivered = run.restoredSnapshot !== null && !(await openIntent(tx, run.pipelineId));
  const held = undelivered
    ? await heldAgain(tx, run, { reason: "The restore was approved, and its delivery failed" })
    : [];
  return [...held, ...(await ending({ status: held.length > 0 ? "HELD" : "FAILED", error }))];
}

/**
 * Performs a running run, and records how that went. It throws only when that can't be recorded, because the lease
 * is lost or the store is away; whoever has the lease next then finishes the run.
 */
export async function attemptRun(
  store: Store,
  held: Lease,
  config: PipelineConfig,
  runId: string,
  options: AttemptOptions,
): Promise<Run> {
  const run = await readRun(store.sql, runId);
  const { lease, progress } = track(store, held, run, options);
  try {
    const performed =
      run.attempts > MAX_INTERRUPTIONS ? giveUp() : performRun(lease, config, run, { ...options, progress });
    const status = await performed.finally(progress.stop);
    await record(held, async (tx) => [await runFinished(tx, await lockRun(tx, run), { status })]);
  } catch (error) {
    held.signal.throwIfAborted();
    // Snapshots are still sealed while a destination is away, and must not pile up.
    await applyRetention(store, run.pipelineId).catch(() => {});
    const failure = pipelineError(config, await concealed(store.sql, config, error));
    await record(held, async (tx) => {
      const now = await lockRun(tx, run);
      // A commit that went unanswered may have ended the run after all.
      return now.status === "RUNNING" ? failed(tx, now, failure, options) : [];
    });
  }
  return readRun(store.sql, runId);
}

async function giveUp(): Promise<never> {
  const advice = "Look in the logs for why, such as too little memory, and sync again.";
  throw new RowtrailError("INTERRUPTED", `The run was interrupted ${MAX_INTERRUPTIONS} times. ${advice}`);
}
