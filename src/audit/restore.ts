import { randomUUID } from "node:crypto";
import { allOf, IdSet, RowtrailError } from "../base/index.js";
import { isGroup, type PipelineConfig } from "../config/index.js";
import { sharingConnections } from "../connectors/index.js";
import {
  createDraft,
  type DeliveryEvents,
  type Draft,
  deliveryEvent,
  destinationOf,
  discardDraft,
  draftAgainst,
  eachTable,
  finishDraft,
  firstDelivery,
  foreseeCascades,
  foundLayout,
  gateDecided,
  isAdopting,
  keepCopies,
  NO_PLAN,
  openTarget,
  type PlanGroup,
  readDestination,
  replayIntent,
  requireFound,
  type Table,
  type Target,
} from "../delivery/index.js";
import { cascadeHold, type Disposition, type GatedChange, type SideEffect } from "../gate/index.js";
import {
  concealing,
  type History,
  layoutAt,
  openHistory,
  registerPipeline,
  requireSnapshot,
  type Snapshot,
} from "../history/index.js";
import { noChanges, sumChanges } from "../rows/index.js";
import {
  allFinished,
  concluded,
  enlisted,
  isPresent,
  pauseChanged,
  type Run,
  readRun,
  refuseDuringRestore,
  runQueued,
  runStarted,
  type StoredTable,
  tableSnapshots,
  tablesOf,
  track,
  unfinishedRuns,
  type WorkOptions,
} from "../runs/index.js";
import {
  type About,
  append,
  type Db,
  lockLog,
  type NewEvent,
  type Store,
  type Transaction,
  withLease,
} from "../store/index.js";

export interface RestoreRequest {
  /** 0 is the destination as it was before the first delivery. */
  snapshot: number;
  /** Encoded keys. Without them, the whole destination. */
  keys?: readonly string[];
  /** In a group: the id of the one table to restore, whose own snapshot it then is. */
  table?: number;
  by: string;
}

const reasonFor = (snapshot: number) =>
  `It restores ${snapshot === 0 ? "the destination as it was found" : `snapshot ${snapshot}`}, and a restore is always reviewed`;

/** A table, and how far back it goes. */
interface Restoring extends StoredTable, Pick<RestoreRequest, "snapshot" | "keys"> {}

interface RestorePlan extends Restoring {
  draft: Draft;
  found: number[];
  history: History;
  target: Target;
  groups: PlanGroup[];
}

async function planRestore(table: Restoring, reason: string): Promise<RestorePlan> {
  const { lease, config, pipeline, snapshot, keys } = table;
  const { db, signal } = lease;
  const [history, known] = await Promise.all([openHistory(db, pipeline.id), readDestination(db, pipeline.id)]);
  const target = await openTarget(config, known, layoutAt(history, snapshot || history.newest.number), signal);
  const layout =
    snapshot === 0 ? await foundLayout(signal, target, await requireFound(db, pipeline.id, target)) : undefined;
  const draft = await createDraft(lease, { snapshot, restore: true, layout: layout ?? null });
  const judge = ({ kind }: GatedChange): Disposition => ({
    state: "HELD",
    risk: kind === "ADD" ? "LOW" : "MEDIUM",
    rule: null,
    reasons: [reason],
  });
  const keepFound = await isAdopting(db, pipeline, target);
  const { found } = await draftAgainst(
    { lease, history, draft, open: [], visited: new IdSet() },
    { pipeline, known, target, snapshot, layout, judge, keys: keys && new Set(keys), keepFound },
  );
  const written = layout ? await openTarget(config, known, layout, signal) : target;
  return { ...table, draft, found, history, target: written, groups: draft.groups };
}

/** The snapshot whose key columns a restore's keys are given in. Snapshot 0 needs only that the pipeline has run. */
export function requireRestorable(db: Db, pipelineId: number, snapshot: number): Promise<Snapshot> {
  return requireSnapshot(db, pipelineId, snapshot === 0 ? undefined : snapshot);
}

function restorePlanned(
  about: About,
  { snapshot, keys, config }: Pick<Restoring, "snapshot" | "keys" | "config">,
  plan: Pick<DeliveryEvents["PlanMade"], "groups" | "lastEntry" | "stats">,
): NewEvent {
  const restoreIdentity = isGroup(config) ? null : destinationOf(config).identity;
  const restoring = { restoredSnapshot: snapshot, restoreIdentity, restoresAll: keys === undefined };
  return deliveryEvent("PlanMade", about, { ...NO_PLAN, ...restoring, ...plan });
}

async function tableHeld(
  tx: Transaction,
  runId: string,
  plan: RestorePlan,
  reason: string,
  cascades: SideEffect[],
): Promise<NewEvent[]> {
  const { pipeline, snapshot, draft, found } = plan;
  const about = { pipelineId: pipeline.id, runId };
  // Retention doesn't wait for a plan, and half a snapshot would make a wrong one.
  await requireRestorable(tx, pipeline.id, snapshot);
  const decisionId = randomUUID();
  const judged = draft.groups.map((group) => ({ ...group, decisionId }));
  const { groups } = await finishDraft(tx, about, draft, { judged, open: [] });
  const reasons = [reason, ...cascades.map((each) => cascadeHold(each).reason)];
  const hold = { verdict: "HELD" as const, decidedBy: null, reasons, newHold: true, cascades };
  return [
    ...(await keepCopies(tx, about, found)),
    restorePlanned(about, plan, { stats: sumChanges(judged), groups, lastEntry: draft.lastEntry }),
    ...(groups.length > 0 ? [gateDecided({ ...about, subject: decisionId }, judged, hold)] : []),
  ];
}

/** The run comes into being together with its plan, so a restore that fails or is killed leaves none. Returns its id. */
async function holdRestore(
  tx: Transaction,
  owner: Table,
  request: RestoreRequest,
  plans: readonly RestorePlan[],
  cascades: SideEffect[][],
): Promise<string> {
  const { by, snapshot } = request;
  const { pipelineId } = owner.lease;
  await lockLog(tx, pipelineId);
  const overtaken = await unfinishedRuns(tx, pipelineId);
  const run = { id: randomUUID(), pipelineId, triggeredBy: by, reconcile: true, attempts: 0, startedAt: null };
  const about = { pipelineId, runId: run.id };
  const grouped = isGroup(owner.config);
  const parts = grouped
    ? await enlisted(
        tx,
        run,
        plans.map(({ pipeline }) => pipeline.id),
      )
    : [];
  const runIds = grouped ? parts.map((part) => part.run.id) : [run.id];
  const planned = await allOf(
    plans.map((plan, at) => tableHeld(tx, runIds[at] ?? "", plan, reasonFor(snapshot), cascades[at] ?? [])),
  );
  await append(tx, [
    await runQueued(tx, about, run),
    runStarted({ ...run, status: "QUEUED" }),
    ...(await pauseChanged(tx, pipelineId, true, by)),
    ...(grouped
      ? [restorePlanned(about, { ...request, ...owner }, { stats: noChanges(), groups: [], lastEntry: 0 })]
      : []),
    ...parts.flatMap(({ events }) => events),
    ...planned.flat(),
  ]);
  const held = runIds.filter((_, at) => plans[at]?.groups.length);
  await append(tx, await concluded(tx, await readRun(tx, run.id), held, { status: "SUCCEEDED" }));
  // A sync that is queued or was interrupted would deliver the very source that the restore takes back.
  for (const each of overtaken) await append(tx, await allFinished(tx, each, { status: "CANCELLED", cancelledBy: by }));
  return run.id;
}

/** A group goes back as a whole, unless the request names one of its tables. One that came later is emptied. */
async function restoringOf(
  db: Db,
  tables: readonly StoredTable[],
  groupId: number | undefined,
  request: RestoreRequest,
): Promise<Restoring[]> {
  const { snapshot, keys, table: only } = request;
  if (groupId === undefined || only !== undefined) {
    const wanted = tables.filter(({ pipeline }) => pipeline.id === (only ?? pipeline.id));
    if (wanted.length > 0) return wanted.map((table) => ({ ...table, snapshot, keys }));
    throw new RowtrailError(
      "UNKNOWN_TABLE",
      "The table is gone from its group's source, so the group no longer writes it.",
    );
  }
  if (keys) throw new RowtrailError("BAD_KEY", "A key belongs to one table. Restore that table, as GROUP.TABLE.");
  const numbers = new Map(
    (await tableSnapshots(db, groupId, snapshot)).map(({ pipeline, number }) => [pipeline.id, number]),
  );
  const restoring = tables.map((table) => ({ ...table, snapshot: numbers.get(table.pipeline.id) ?? 0 }));
  // A table that was never delivered to is still as it was found.
  const needed = await eachTable(
    restoring,
    async ({ pipeline, config, snapshot }) =>
      snapshot > 0 || (await firstDelivery(db, pipeline.id, destinationOf(config).identity)) !== undefined,
  );
  return restoring.filter((_, at) => needed[at]);
}

/** Plans the destination, or some of its keys, back to a retained snapshot, as a held run, and pauses the schedule. */
export async function restore(
  store: Store,
  config: PipelineConfig,
  request: RestoreRequest & WorkOptions,
): Promise<Run> {
  if (!config.destination) destinationOf(config);
  const { id } = await registerPipeline(store.sql, config);
  return withLease(store, id, { ...request, urgent: true }, async (held) => {
    const { lease, progress } = track(store, held, undefined, request);
    let tables: StoredTable[] = [];
    async function work(): Promise<string> {
      tables = (await tablesOf(lease, config)).filter(isPresent);
      const restoring = await restoringOf(store.sql, tables, isGroup(config) ? id : undefined, request);
      await eachTable(restoring, ({ pipeline, snapshot }) => requireRestorable(store.sql, pipeline.id, snapshot));
      await refuseDuringRestore(store.sql, id);
      await progress.enter("GATING");
      await replayIntent(lease, tables);
      const plans = await eachTable(restoring, (table) => planRestore(table, reasonFor(request.snapshot)));
      const cascades = await foreseeCascades(plans, lease.signal);
      return lease.write((tx) => holdRestore(tx, { lease, config }, request, plans, cascades));
    }
    try {
      return await readRun(
        store.sql,
        await concealing(store.sql, config, () => (isGroup(config) ? sharingConnections(work) : work())),
      );
    } finally {
      await progress.stop();
      await lease.write((tx) => allOf(tables.map(({ pipeline }) => discardDraft(tx, pipeline.id))));
    }
  });
}
