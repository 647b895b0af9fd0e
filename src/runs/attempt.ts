import { randomUUID } from "node:crypto";
import { quote, RowtrailError, within } from "../base/index.js";
import type { PipelineConfig } from "../config/index.js";
import { discardDraft, holdAgain, openIntent } from "../delivery/index.js";
import { discardStaging, lockPipeline } from "../history/index.js";
import { totalChanges } from "../rows/index.js";
import { decisionsOfRuns, explainStoreError, type NewEvent, type Transaction } from "../store/index.js";
import { concealed } from "./conceal/conceal.js";
import type { Leased, WorkOptions } from "./context.js";
import { shownCascades } from "./holds.js";
import { createContext } from "./progress.js";
import { applyRetention } from "./retention.js";
import { performRun } from "./run.js";
import { type Run, readRun } from "./runs.js";
import { finishRun, requeueRun } from "./states.js";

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

/** A restore that is known not to have arrived waits for review again, since no later run would deliver it. */
async function holdRestoreAgain(tx: Transaction, run: Run, error: string): Promise<boolean> {
  if (run.restoredSnapshot === null || (await openIntent(tx, run.pipelineId))) return false;
  const subject = randomUUID();
  const stats = await holdAgain(tx, run.id, subject);
  if (totalChanges(stats) === 0) return false;
  const reasons = ["The restore was approved, and its delivery failed"];
  const cascades = shownCascades(await decisionsOfRuns(tx, [run.id]));
  const held: NewEvent = {
    type: "GateDecided",
    runId: run.id,
    subject,
    data: {
      verdict: "HELD",
      decidedBy: null,
      reasons,
      stats,
      newHold: true,
      cascades: cascades.length > 0 ? cascades : undefined,
    },
  };
  await finishRun(tx, run, { status: "HELD", error }, [held]);
  return true;
}

async function recordFailure(
  tx: Transaction,
  runId: string,
  failure: RowtrailError,
  options: AttemptOptions,
): Promise<void> {
  await lockPipeline(tx, (await readRun(tx, runId)).pipelineId);
  const run = await readRun(tx, runId);
  const stopped = options.signal?.aborted ?? false;
  await discardDraft(tx, run.pipelineId);
  // Staged chunks are worth keeping only if the same read may yet be completed.
  if (run.cancelledBy !== null || !(stopped || failure.transient)) await discardStaging(tx, run.pipelineId);
  if (run.cancelledBy !== null) return finishRun(tx, run, { status: "CANCELLED", cancelledBy: run.cancelledBy });
  if (stopped)
    return options.requeue ? requeueRun(tx, run) : finishRun(tx, run, { status: "CANCELLED", cancelledBy: options.by });
  options.onFailure?.(failure);
  if (options.requeue && failure.transient && run.attempts < MAX_ATTEMPTS) return requeueRun(tx, run, failure.message);
  if (await holdRestoreAgain(tx, run, failure.message)) return;
  await finishRun(tx, run, { status: "FAILED", error: failure.message });
}

/**
 * Performs a running run, and records how that went. It throws only when that can't be recorded, because the lease
 * is lost or the store is away; whoever has the lease next then finishes the run.
 */
export async function attemptRun(leased: Leased, runId: string, options: AttemptOptions): Promise<Run> {
  const { store, config, lease } = leased;
  const run = await readRun(store.sql, runId);
  const context = createContext(leased, run, options);
  try {
    const status = await (run.attempts > MAX_INTERRUPTIONS ? giveUp() : performRun(context, run)).finally(
      context.progress.stop,
    );
    await lease.write((tx) => finishRun(tx, run, { status }));
  } catch (error) {
    lease.signal.throwIfAborted();
    // Snapshots are still sealed while a destination is away, and must not pile up.
    await applyRetention(store, run.pipelineId).catch(() => {});
    const failure = pipelineError(config, await concealed(store.sql, config, error));
    await lease.write(async (tx) => {
      // A commit that went unanswered may have ended the run after all.
      if ((await readRun(tx, runId)).status === "RUNNING") await recordFailure(tx, runId, failure, options);
    });
  }
  return readRun(store.sql, runId);
}

async function giveUp(): Promise<never> {
  const advice = "Look in the logs for why, such as too little memory, and sync again.";
  throw new RowtrailError("INTERRUPTED", `The run was interrupted ${MAX_INTERRUPTIONS} times. ${advice}`);
}
