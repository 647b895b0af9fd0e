import { randomUUID } from "node:crypto";
import { IdSet } from "../base/index.js";
import type { PipelineConfig } from "../config/index.js";
import {
  createDraft,
  type Draft,
  deliveryEvent,
  destinationOf,
  discardDraft,
  draftAgainst,
  finishDraft,
  foreseeCascades,
  foundLayout,
  gateDecided,
  isAdopting,
  keepCopies,
  NO_PLAN,
  openTarget,
  readDestination,
  replayIntent,
  requireFound,
} from "../delivery/index.js";
import { cascadeHold, type Disposition, type GatedChange, type SideEffect } from "../gate/index.js";
import {
  concealing,
  layoutAt,
  openHistory,
  readPipeline,
  registerPipeline,
  requireSnapshot,
  type Snapshot,
} from "../history/index.js";
import { sumChanges } from "../rows/index.js";
import {
  pauseChanged,
  type Run,
  readRun,
  refuseDuringRestore,
  runFinished,
  runQueued,
  runStarted,
  track,
  unfinishedRuns,
  type WorkOptions,
} from "../runs/index.js";
import {
  type About,
  type Db,
  type Lease,
  lockLog,
  type NewEvent,
  record,
  type Store,
  type Transaction,
  withLease,
} from "../store/index.js";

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

async function planRestore(
  lease: Lease,
  config: PipelineConfig,
  { snapshot, keys }: RestoreRequest,
): Promise<RestorePlan> {
  const { db, signal } = lease;
  await replayIntent(lease, config);
  const pipeline = await readPipeline(db, lease.pipelineId);
  const [history, known] = await Promise.all([openHistory(db, pipeline.id), readDestination(db, pipeline.id)]);
  const target = await openTarget(config, known, layoutAt(history, snapshot || history.newest.number), signal);
  const layout =
    snapshot === 0 ? await foundLayout(signal, target, await requireFound(db, pipeline.id, target)) : undefined;
  const draft = await createDraft(lease, { snapshot, restore: true, layout: layout ?? null });
  const judge = ({ kind }: GatedChange): Disposition => ({
    state: "HELD",
    risk: kind === "ADD" ? "LOW" : "MEDIUM",
    rule: null,
    reasons: [reasonFor(snapshot)],
  });
  const keepFound = await isAdopting(db, pipeline, target);
  const { found } = await draftAgainst(
    { lease, history, draft, open: [], visited: new IdSet() },
    { pipeline, known, target, snapshot, layout, judge, keys: keys && new Set(keys), keepFound },
  );
  const written = layout ? await openTarget(config, known, layout, signal) : target;
  return { draft, found, cascades: await foreseeCascades(signal, history, written, draft.groups) };
}

/** The snapshot whose key columns a restore's keys are given in. Snapshot 0 needs only that the pipeline has run. */
export function requireRestorable(db: Db, pipelineId: number, snapshot: number): Promise<Snapshot> {
  return requireSnapshot(db, pipelineId, snapshot === 0 ? undefined : snapshot);
}

/** The run comes into being together with its plan, so a restore that fails or is killed leaves none. */
async function restoreHeld(
  tx: Transaction,
  about: About & { runId: string },
  { snapshot, by, keys, identity }: RestoreRequest & { identity: string },
  { draft, cascades, found }: RestorePlan,
): Promise<NewEvent[]> {
  const { pipelineId, runId } = about;
  await lockLog(tx, pipelineId);
  // Retention doesn't wait for a plan, and half a snapshot would make a wrong one.
  await requireRestorable(tx, pipelineId, snapshot);
  const decisionId = randomUUID();
  const judged = draft.groups.map((group) => ({ ...group, decisionId }));
  const { groups } = await finishDraft(tx, about, draft, { judged, open: [] });
  const restoring = { restoredSnapshot: snapshot, restoreIdentity: identity, restoresAll: keys === undefined };
  const reasons = [reasonFor(snapshot), ...cascades.map((each) => cascadeHold(each).reason)];
  const hold = { verdict: "HELD" as const, decidedBy: null, reasons, newHold: true, cascades };
  const run = { id: runId, pipelineId, triggeredBy: by, attempts: 0, startedAt: null };
  const events = [
    await runQueued(tx, about, { triggeredBy: by, reconcile: true }),
    runStarted({ ...run, status: "QUEUED" }),
    ...(await keepCopies(tx, about, found)),
    deliveryEvent("PlanMade", about, {
      ...NO_PLAN,
      ...restoring,
      stats: sumChanges(judged),
      groups,
      carried: [],
      lastEntry: draft.lastEntry,
    }),
    ...(await pauseChanged(tx, pipelineId, true, by)),
    ...(groups.length > 0 ? [gateDecided({ ...about, subject: decisionId }, judged, hold)] : []),
    await runFinished(tx, { ...run, status: "RUNNING" }, { status: groups.length > 0 ? "HELD" : "SUCCEEDED" }),
  ];
  // A sync that is queued or was interrupted would deliver the very source that the restore takes back.
  for (const overtaken of await unfinishedRuns(tx, pipelineId)) {
    events.push(await runFinished(tx, overtaken, { status: "CANCELLED", cancelledBy: by }));
  }
  return events;
}

/** Plans the destination, or some of its keys, back to a retained snapshot, as a held run, and pauses the schedule. */
export async function restore(
  store: Store,
  config: PipelineConfig,
  request: RestoreRequest & WorkOptions,
): Promise<Run> {
  const { identity } = destinationOf(config);
  const { id } = await registerPipeline(store.sql, config);
  await requireRestorable(store.sql, id, request.snapshot);
  return withLease(store, id, { ...request, urgent: true }, async (held) => {
    await refuseDuringRestore(store.sql, id);
    const { lease, progress } = track(store, held, undefined, request);
    try {
      await progress.enter("GATING");
      const plan = await concealing(store.sql, config, () => planRestore(lease, config, request));
      const about = { pipelineId: id, runId: randomUUID() };
      await record(lease, (tx) => restoreHeld(tx, about, { ...request, identity }, plan));
      return await readRun(store.sql, about.runId);
    } finally {
      await progress.stop();
      await lease.write((tx) => discardDraft(tx, id));
    }
  });
}
