import { randomUUID } from "node:crypto";
import { IdSet } from "../base/index.js";
import type { PipelineConfig } from "../config/index.js";
import {
  commitDraft,
  commitFound,
  createDraft,
  type Draft,
  destinationOf,
  discardDraft,
  draftAgainst,
  foreseeCascades,
  foundLayout,
  isAdopting,
  openTarget,
  recordRestore,
  replayIntent,
  requireFound,
} from "../delivery/index.js";
import { cascadeHold, type Disposition, type GatedChange, type SideEffect } from "../gate/index.js";
import {
  layoutAt,
  lockPipeline,
  openHistory,
  readPipeline,
  registerPipeline,
  requireSnapshot,
  type Snapshot,
} from "../history/index.js";
import { sumChanges, totalChanges } from "../rows/index.js";
import {
  concealing,
  createContext,
  finishRun,
  type Run,
  type RunContext,
  readRun,
  refuseDuringRestore,
  setPaused,
  unfinishedRuns,
  type WorkOptions,
} from "../runs/index.js";
import { type Db, type NewEvent, type Store, withLease } from "../store/index.js";

export interface RestoreRequest {
  /** 0 is the destination as it was before the first delivery. */
  snapshot: number;
  /** Encoded keys. Without them, the whole destination. */
  keys?: readonly string[];
  by: string;
}

const reasonFor = (snapshot: number) =>
  `It restores ${snapshot === 0 ? "the destination as it was found" : `snapshot ${snapshot}`}, and a restore is always reviewed`;

interface RestorePlan {
  draft: Draft;
  cascades: SideEffect[];
  found: number[];
}

async function planRestore(context: RunContext, { snapshot, keys }: RestoreRequest): Promise<RestorePlan> {
  const { store, config, lease, progress, signal } = context;
  await progress.enter("GATING");
  await replayIntent(context);
  await lease.write((tx) => discardDraft(tx, lease.pipelineId));
  const pipeline = await readPipeline(store.sql, lease.pipelineId);
  const history = await openHistory(store.sql, pipeline.id);
  const target = await openTarget(config, pipeline, layoutAt(history, snapshot || history.newest.number), signal);
  const layout =
    snapshot === 0 ? await foundLayout(context, target, await requireFound(store.sql, pipeline.id, target)) : undefined;
  const draft = createDraft(lease, { snapshot, restore: true, layout: layout ?? null });
  const judge = ({ kind }: GatedChange): Disposition => ({
    state: "HELD",
    risk: kind === "ADD" ? "LOW" : "MEDIUM",
    rule: null,
    reasons: [reasonFor(snapshot)],
  });
  const keepFound = await isAdopting(store.sql, pipeline, target);
  const { found } = await draftAgainst(
    { context, history, draft, open: [], visited: new IdSet() },
    { pipeline, target, snapshot, layout, judge, keys: keys && new Set(keys), keepFound },
  );
  const written = layout ? await openTarget(config, pipeline, layout, signal) : target;
  return { draft, found, cascades: await foreseeCascades(context, history, written, draft.groups) };
}

/** The snapshot whose key columns a restore's keys are given in. Snapshot 0 needs only that the pipeline has run. */
export function requireRestorable(db: Db, pipelineId: number, snapshot: number): Promise<Snapshot> {
  return requireSnapshot(db, pipelineId, snapshot === 0 ? undefined : snapshot);
}

/** The run comes into being together with its plan, so a restore that fails or is killed leaves none. */
function holdRestore(
  { config, lease }: RunContext,
  { snapshot, by, keys }: RestoreRequest,
  { draft, cascades, found }: RestorePlan,
): Promise<string> {
  const { pipelineId } = lease;
  const [runId, decisionId] = [randomUUID(), randomUUID()];
  const stats = sumChanges(draft.groups);
  return lease.write(async (tx) => {
    await lockPipeline(tx, pipelineId);
    // Retention doesn't wait for a plan, and half a snapshot would make a wrong one.
    await requireRestorable(tx, pipelineId, snapshot);
    const overtaken = await unfinishedRuns(tx, pipelineId);
    const events = await recordRestore(tx, pipelineId, {
      runId,
      by,
      snapshot,
      stats,
      identity: destinationOf(config).identity,
      all: keys === undefined,
    });
    for (const id of found) await commitFound(tx, { id: runId, pipelineId }, id);
    await commitDraft(
      tx,
      { id: runId, pipelineId },
      draft,
      draft.groups.map((group) => ({ ...group, decisionId })),
    );
    events.push(...(await setPaused(tx, pipelineId, true, by)));
    const held = totalChanges(stats) > 0;
    const data = {
      verdict: "HELD",
      decidedBy: null,
      reasons: [reasonFor(snapshot), ...cascades.map((each) => cascadeHold(each).reason)],
      stats,
      newHold: true,
      cascades: cascades.length > 0 ? cascades : undefined,
    } satisfies NewEvent["data"];
    if (held) events.push({ type: "GateDecided", runId, subject: decisionId, data });
    await finishRun(tx, await readRun(tx, runId), { status: held ? "HELD" : "SUCCEEDED" }, events);
    // A sync that is queued or was interrupted would deliver the very source that the restore takes back.
    for (const run of overtaken) await finishRun(tx, run, { status: "CANCELLED", cancelledBy: by });
    return runId;
  });
}

/** Plans the destination, or some of its keys, back to a retained snapshot, as a held run, and pauses the schedule. */
export async function restore(
  store: Store,
  config: PipelineConfig,
  request: RestoreRequest & WorkOptions,
): Promise<Run> {
  destinationOf(config);
  const { id } = await registerPipeline(store.sql, config);
  await requireRestorable(store.sql, id, request.snapshot);
  return withLease(store, id, { ...request, urgent: true }, async (lease) => {
    refuseDuringRestore(await readPipeline(store.sql, id));
    const context = createContext({ store, config, lease }, undefined, request);
    try {
      const draft = await concealing(store.sql, config, () => planRestore(context, request));
      return await readRun(store.sql, await holdRestore(context, request, draft));
    } finally {
      await context.progress.stop();
      await lease.write((tx) => discardDraft(tx, id));
    }
  });
}
