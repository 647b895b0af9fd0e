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
import { gate } from "./gate.js";
import { plan } from "./plan.js";
import { applyRetention } from "./retention.js";
import { seal } from "./seal.js";
import { stage } from "./stage.js";
import { openTarget, type Target } from "./target.js";

/** What the source did: read, transform, stage chunks, diff and seal. */
async function takeSnapshot(context: RunContext, run: Run): Promise<void> {
  const { sql } = context.store;
  refuseDuringRestore(await readPipeline(sql, run.pipelineId));
  const history = await openHistory(sql, run.pipelineId);
  await seal(context, history, run.id, await stage(context, history));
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
  const planned = await plan(context, { history, pipeline, target, reconcile: run.reconcile });
  await gate(context, run, {
    pipeline,
    target,
    plan: planned,
    snapshot: { number, rowCount, filled: pipeline.filled },
  });
  return target;
}

/**
 * One run, from top to bottom. Each step is committed, and skipped if it is done, so the same function finishes a run
 * that was interrupted, and delivers what a person approved later.
 */
export async function performRun(context: RunContext, started: Run): Promise<"HELD" | "SUCCEEDED"> {
  const { store, config } = context;
  const isSync = started.restoredSnapshot === null;
  if (isSync && started.snapshot === null) await takeSnapshot(context, started);
  if (config.destination) {
    await replayIntent(context);
    const target = isSync && started.gateOrder === null ? await planAndGate(context, started) : undefined;
    // An erased row may hold a unique value that the plan needs. If it can't go yet, that stops no delivery.
    await deleteDueErasures(context, started.id).catch(() => {});
    await deliver(context, await readRun(store.sql, started.id), target);
  }
  await writeDocuments(context, started.id);
  await deleteDueErasures(context, started.id);
  await applyRetention(store, started.pipelineId);
  const { columnHolds } = await readRun(store.sql, started.id);
  return columnHolds.length > 0 || countIn(await groupsOfRun(store.sql, started.id), "HELD") > 0 ? "HELD" : "SUCCEEDED";
}
