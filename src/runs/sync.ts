// The ways in: here and now for the command line, and from the queue for workers.
import type { PipelineConfig } from "../config/index.js";
import { countIn, decisionsOfRuns, groupsOfRun, writeDocuments } from "../delivery/index.js";
import { readSnapshot, registerPipeline } from "../history/index.js";
import { append, type Db, type Lease, type Store, stoppedBy, withLease } from "../store/index.js";
import { type AttemptOptions, attemptRun } from "./attempt.js";
import type { WorkOptions } from "./progress.js";
import { type Run, readRun, unfinishedRuns } from "./runs.js";
import { isUnread, lockRun, queueRun, type RunRequest, runStarted } from "./transitions.js";
import { warningsOf } from "./warnings.js";

async function start(
  store: Store,
  lease: Lease,
  config: PipelineConfig,
  runId: string,
  options: AttemptOptions,
): Promise<Run> {
  const started = await lease.write(async (tx) => {
    const run = await lockRun(tx, { id: runId, pipelineId: lease.pipelineId });
    // It may have been cancelled while it waited.
    const due = run.status === "QUEUED" || run.status === "RUNNING";
    if (due) await append(tx, [runStarted(run)]);
    return due;
  });
  return started ? attemptRun(store, lease, config, runId, options) : readRun(store.sql, runId);
}

/** Runs a pipeline to its end, waiting for its turn. A run that failed is returned, not thrown. */
export async function syncNow(
  store: Store,
  config: PipelineConfig,
  request: RunRequest & Omit<AttemptOptions, "requeue" | "by">,
): Promise<Run> {
  const { id } = await registerPipeline(store.sql, config);
  const options = { ...request, by: request.triggeredBy };
  return withLease(store, id, request, async (lease) => {
    for (const run of await unfinishedRuns(store.sql, id)) {
      // An interrupted run that has read its source is finished as itself. One that hasn't is adopted below.
      if (!isUnread(run)) await start(store, lease, config, run.id, options);
    }
    request.signal?.throwIfAborted();
    const runId = await lease.write((tx) => queueRun(tx, id, request, { adoptInterrupted: true }));
    return start(store, lease, config, runId, options);
  });
}

/**
 * Attempts a pipeline's oldest queued or interrupted run, if it has one. If that comes back QUEUED, it was stopped or
 * met a passing fault, and should be attempted again later.
 */
export async function attemptNextRun(
  store: Store,
  config: PipelineConfig,
  options: Omit<AttemptOptions, "requeue" | "by"> & { onStart?(run: Run): void } = {},
): Promise<Run | undefined> {
  const { id } = await registerPipeline(store.sql, config);
  return withLease(store, id, options, async (lease) => {
    const [run] = await unfinishedRuns(store.sql, id);
    if (run) options.onStart?.(run);
    return run && start(store, lease, config, run.id, { ...options, requeue: true });
  });
}

/** Writes diff documents that were put off. Returns whether all are written. */
export async function retryDocuments(
  store: Store,
  config: PipelineConfig,
  options: WorkOptions = {},
): Promise<boolean> {
  const { id } = await registerPipeline(store.sql, config);
  return withLease(store, id, options, (lease) => writeDocuments(stoppedBy(lease, options.signal), config, options));
}

/** What a run came to. */
export async function reportOn(db: Db, run: Run) {
  const groups = await groupsOfRun(db, run.id);
  const snapshot = run.snapshot === null ? undefined : await readSnapshot(db, run.pipelineId, run.snapshot);
  const hold =
    run.status === "HELD"
      ? (await decisionsOfRuns(db, [run.id])).findLast(({ data }) => data.verdict === "HELD")
      : undefined;
  return {
    run: run.id,
    status: run.status,
    snapshot: run.snapshot,
    rows: snapshot?.rowCount ?? null,
    chunksReused: run.progress?.chunksReused ?? 0,
    stats: run.stats,
    held: countIn(groups, "HELD"),
    withheld: countIn(groups, "WITHHELD"),
    error: run.error,
    reasons: hold?.data.reasons ?? [],
    warnings: await warningsOf(db, run.id),
  };
}
