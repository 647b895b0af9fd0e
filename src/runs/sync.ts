// The ways in: here and now for the command line, and from the queue for workers.

import type { PipelineConfig } from "../config/index.js";
import { refuseMissing } from "../config/index.js";
import { writeDocuments } from "../delivery/index.js";
import { registerPipeline } from "../history/index.js";
import { append, type Lease, type Store, stoppedBy, withLease } from "../store/index.js";
import { type AttemptOptions, attemptRun } from "./attempt.js";
import { tablesOf } from "./members.js";
import type { WorkOptions } from "./progress.js";
import { isUnfinished, type Run, readRun, unfinishedRuns } from "./runs.js";
import { isUnread, lockRun, queueRun, type RunRequest, runStarted, withTables } from "./transitions.js";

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
    if (isUnfinished(run)) await append(tx, (await withTables(tx, run)).map(runStarted));
    return isUnfinished(run);
  });
  return started ? attemptRun(store, lease, config, runId, options) : readRun(store.sql, runId);
}

/** Runs a pipeline to its end, waiting for its turn. A run that failed is returned, not thrown. */
export async function syncNow(
  store: Store,
  config: PipelineConfig,
  request: RunRequest & Omit<AttemptOptions, "requeue" | "by">,
): Promise<Run> {
  refuseMissing(config);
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
  return withLease(store, id, options, async (held) => {
    let written = true;
    for (const table of await tablesOf(stoppedBy(held, options.signal), config)) {
      written = (await writeDocuments(table.lease, table.config, options)) && written;
    }
    return written;
  });
}
