import {
  countIn,
  deleteDueErasures,
  deliver,
  gate,
  groupsOfRun,
  hasOwnDiff,
  isGated,
  openTarget,
  recheck,
  refuseSharedRows,
  replayIntent,
  type Target,
  writeDocuments,
} from "../delivery/index.js";
import { filledSlots, layoutAt, openHistory, readPipeline, readSnapshot, stage } from "../history/index.js";
import type { RunContext } from "./context.js";
import { applyRetention } from "./retention.js";
import { type Run, readRun } from "./runs.js";
import { seal } from "./seal.js";
import { refuseDuringRestore } from "./states.js";

/** What the source did: read, transform, stage chunks, diff and seal. */
async function takeSnapshot(context: RunContext, run: Run): Promise<void> {
  const { sql } = context.store;
  const pipeline = await readPipeline(sql, run.pipelineId);
  refuseDuringRestore(pipeline);
  await refuseSharedRows(context.config, context.signal);
  const history = await openHistory(sql, run.pipelineId);
  await seal(context, history, run.id, await stage(context, history), await isGated(sql, context.config, pipeline));
}

/** What the destination needs: plan the newest snapshot, and let the gate decide. */
async function planAndGate(context: RunContext, run: Run): Promise<Target> {
  const { store, config, progress, signal } = context;
  await progress.enter("GATING");
  const pipeline = await readPipeline(store.sql, run.pipelineId);
  refuseDuringRestore(pipeline);
  const history = await openHistory(store.sql, run.pipelineId);
  const { number, rowCount } = await readSnapshot(store.sql, run.pipelineId, history.newest.number);
  const target = await openTarget(config, pipeline, layoutAt(history, number), signal);
  const filled = await filledSlots(context.lease, history, pipeline);
  const snapshot = { number, rowCount, filled, sourceMarks: pipeline.sourceMarks };
  await gate(context, run, { history, pipeline, target, reconcile: run.reconcile, snapshot });
  return target;
}

/**
 * One run, from top to bottom. Each step is committed, and skipped if it is done, so the same function finishes a run
 * that was interrupted, and delivers what a person approved later.
 */
export async function performRun(context: RunContext, started: Run): Promise<"HELD" | "SUCCEEDED"> {
  const { store } = context;
  const isSync = started.restoredSnapshot === null;
  if (isSync && started.snapshot === null) await takeSnapshot(context, started);
  let drift: Error | undefined;
  if (!(await hasOwnDiff(store.sql, started.id))) {
    await replayIntent(context);
    const target = isSync && started.gateOrder === null ? await planAndGate(context, started) : undefined;
    if (!target) drift = await recheck(context, started);
    // An erased row may hold a unique value that the plan needs. If it can't go yet, that stops no delivery.
    await deleteDueErasures(context, started.id).catch(() => {});
    const inDoubt = await deliver(context, await readRun(store.sql, started.id), target);
    if (inDoubt) drift = await recheck(context, await readRun(store.sql, started.id));
  }
  await writeDocuments(context, started.id);
  await deleteDueErasures(context, started.id);
  await applyRetention(store, started.pipelineId);
  const { columnHolds } = await readRun(store.sql, started.id);
  if (columnHolds.length > 0 || countIn(await groupsOfRun(store.sql, started.id), "HELD") > 0) return "HELD";
  if (drift) throw drift;
  return "SUCCEEDED";
}
