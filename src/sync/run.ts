import { hasOwnDiff } from "../log/deliveries.js";
import { filledSlots } from "../log/filled.js";
import { layoutAt, openHistory } from "../log/history.js";
import { readPipeline } from "../log/pipelines.js";
import { countIn, groupsOfRun } from "../log/plan-groups.js";
import { refuseDuringRestore } from "../log/run-status.js";
import { type Run, readRun } from "../log/runs.js";
import { readSnapshot } from "../log/snapshots.js";
import type { RunContext } from "./context.js";
import { deliver, replayIntent } from "./deliver.js";
import { writeDocuments } from "./documents.js";
import { deleteDueErasures } from "./erase/delete.js";
import { gate, isGated } from "./gate.js";
import { refuseSharedRows } from "./neighbours.js";
import { recheck } from "./recheck.js";
import { applyRetention } from "./retention.js";
import { seal } from "./seal.js";
import { stage } from "./stage.js";
import { openTarget, type Target } from "./target.js";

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
