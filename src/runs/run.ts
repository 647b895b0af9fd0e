// One run, from top to bottom. Each step is committed, and skipped if it is done, so the same function finishes a run
// that was interrupted, and delivers what a person approved later.

import type { PipelineConfig } from "../config/index.js";
import {
  deleteDueErasures,
  deliver,
  dueGroups,
  groupsOfRun,
  holdsAnything,
  isGated,
  judge,
  openTarget,
  ownDiff,
  planMade,
  readDestination,
  recheck,
  refuseSharedRows,
  replayIntent,
  type Target,
  writeDocuments,
} from "../delivery/index.js";
import {
  layoutAt,
  openHistory,
  readPipeline,
  readSnapshot,
  sealSnapshot,
  stage,
  tidyFingerprints,
} from "../history/index.js";
import { type Lease, lockLog, record } from "../store/index.js";
import type { ProgressTracker, WorkOptions } from "./progress.js";
import { applyRetention } from "./retention.js";
import { type Run, readRun } from "./runs.js";
import { refuseDuringRestore, runFinished } from "./transitions.js";

/** What the source did: read, transform, stage chunks, diff and seal. */
async function takeSnapshot(
  lease: Lease,
  config: PipelineConfig,
  runId: string,
  progress: ProgressTracker,
): Promise<void> {
  const { db, pipelineId, signal } = lease;
  await refuseDuringRestore(db, pipelineId);
  await refuseSharedRows(config, signal);
  const [pipeline, history] = await Promise.all([readPipeline(db, pipelineId), openHistory(db, pipelineId)]);
  const staged = await stage(lease, config, pipeline, history, progress);
  const gated = await isGated(db, config, pipeline);
  signal.throwIfAborted();
  await record(lease, async (tx) => [
    ...(await sealSnapshot(tx, history, { ...staged, runId, connectorId: config.source.name })),
    ...(gated ? [] : [await ownDiff(tx, { pipelineId, runId }, config, staged)]),
  ]);
  await tidyFingerprints(db, pipelineId, staged.number);
}

/** What the destination needs: plan the newest snapshot, let the gate decide, and take over from a held run. */
async function planAndGate(lease: Lease, config: PipelineConfig, run: Run): Promise<Target> {
  const { db, pipelineId, signal } = lease;
  await refuseDuringRestore(db, pipelineId);
  const [pipeline, history, known] = await Promise.all([
    readPipeline(db, pipelineId),
    openHistory(db, pipelineId),
    readDestination(db, pipelineId),
  ]);
  const snapshot = { ...pipeline, ...(await readSnapshot(db, pipelineId, history.newest.number)) };
  const target = await openTarget(config, known, layoutAt(history, snapshot.number), signal);
  const input = { history, pipeline, known, target, reconcile: run.reconcile, snapshot };
  const gated = await judge(lease, input);
  signal.throwIfAborted();
  await record(lease, async (tx) => {
    await lockLog(tx, pipelineId);
    const earlier = known.gatedRun === null ? undefined : await readRun(tx, known.gatedRun);
    const superseded =
      earlier?.status === "HELD"
        ? [await runFinished(tx, earlier, { status: "SUPERSEDED", supersededBy: run.id })]
        : [];
    return [...superseded, ...(await planMade(tx, run.id, input, gated))];
  });
  return target;
}

export async function performRun(
  lease: Lease,
  config: PipelineConfig,
  started: Run,
  { progress, print }: { progress: ProgressTracker } & Pick<WorkOptions, "print">,
): Promise<"HELD" | "SUCCEEDED"> {
  const { db } = lease;
  const isSync = started.restoredSnapshot === null;
  if (isSync && started.snapshot === null) await takeSnapshot(lease, config, started.id, progress);
  let run = await readRun(db, started.id);
  let drift: Error | undefined;
  const hasOwnDiff = isSync && run.gateOrder === null && run.stats !== null;
  if (!hasOwnDiff) {
    await replayIntent(lease, config);
    let target: Target | undefined;
    if (run.stats === null) {
      await progress.enter("GATING");
      target = await planAndGate(lease, config, run);
      run = await readRun(db, run.id);
    } else drift = await recheck(lease, config, run);
    // An erased row may hold a unique value that the plan needs. If it can't go yet, that stops no delivery.
    await deleteDueErasures(lease, config, run).catch(() => {});
    const due = await dueGroups(db, run);
    if (due) await progress.enter("DELIVERING");
    const inDoubt = due && (await deliver(lease, config, run, due, target));
    if (inDoubt) drift = await recheck(lease, config, run);
  }
  await writeDocuments(lease, config, { runId: run.id, print });
  await deleteDueErasures(lease, config, run);
  await applyRetention({ sql: db }, run.pipelineId);
  if (holdsAnything(run, await groupsOfRun(db, run.id))) return "HELD";
  if (drift) throw drift;
  return "SUCCEEDED";
}
