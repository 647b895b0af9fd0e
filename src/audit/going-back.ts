// What restores and reverts share: a run that seals no snapshot, is always held, and pauses the schedule.

import { randomUUID } from "node:crypto";
import { allOf } from "../base/index.js";
import { isGroup, type PipelineConfig } from "../config/index.js";
import { sharingConnections } from "../connectors/index.js";
import {
  countIn,
  type Decider,
  type DeliveryEvents,
  type Draft,
  deliveryEvent,
  destinationOf,
  discardDraft,
  distinctReasons,
  finishDraft,
  foreseeCascades,
  gateDecided,
  keepCopies,
  NO_PLAN,
  personOf,
  replayIntent,
  type Table,
  type Target,
} from "../delivery/index.js";
import { cascadeHold, type Person, type SideEffect } from "../gate/index.js";
import { concealing, type History, registerPipeline } from "../history/index.js";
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
  tablesOf,
  track,
  unfinishedRuns,
  type WorkOptions,
  withheldByRevert,
} from "../runs/index.js";
import { append, type Db, lockLog, type NewEvent, type Store, type Transaction, withLease } from "../store/index.js";

/** What a plan goes back to. A revert has the snapshot whose columns it writes. */
export type Goal = Pick<DeliveryEvents["PlanMade"], "restoredSnapshot" | "restoresAll" | "revertedRun">;

export interface TablePlan extends StoredTable {
  goal: Goal;
  history: History;
  target: Target;
  draft: Draft;
  /** The ids of draft copies of the destination. */
  found: number[];
  reasons: string[];
  warnings: string[];
  /** Throws if what it was made from has been pruned meanwhile, since retention doesn't wait for a plan. */
  confirm(db: Db): Promise<unknown>;
}

/** A group's run has a goal of its own. */
export interface WayBack {
  goal: Goal;
  plans: TablePlan[];
}

const heldIn = ({ groups }: Draft) => groups.filter(({ state, count }) => state === "HELD" && count > 0);

async function tableHeld(
  tx: Transaction,
  runId: string,
  plan: TablePlan,
  author: Person,
  cascades: SideEffect[],
): Promise<NewEvent[]> {
  const { pipeline, config, goal, draft, found, warnings } = plan;
  const about = { pipelineId: pipeline.id, runId };
  await plan.confirm(tx);
  const decisionId = randomUUID();
  const withheld = countIn(draft.groups, "WITHHELD");
  const aside = withheld > 0 ? [withheldByRevert(withheld)] : [];
  const judged = draft.groups.map((group) =>
    group.state === "HELD" ? { ...group, decisionId, reasons: [...group.reasons, ...aside] } : group,
  );
  const held = heldIn({ ...draft, groups: judged });
  const { groups } = await finishDraft(tx, about, draft, { judged, open: [] });
  const reasons = distinctReasons([
    ...plan.reasons,
    ...cascades.map((each) => cascadeHold(each).reason),
    ...held.flatMap((group) => group.reasons),
  ]);
  const hold = { verdict: "HELD" as const, decidedBy: null, reasons, newHold: true, cascades };
  const made = {
    stats: sumChanges(held),
    groups,
    lastEntry: draft.lastEntry,
    quorum: { needed: config.gate.approvals ?? 1, author },
    warnings: warnings.map((text) => `${text}.`),
  };
  const restoreIdentity = destinationOf(config).identity;
  return [
    ...(await keepCopies(tx, about, found)),
    deliveryEvent("PlanMade", about, { ...NO_PLAN, ...goal, restoreIdentity, ...made }),
    ...(held.length > 0 ? [gateDecided({ ...about, subject: decisionId }, held, hold)] : []),
  ];
}

/** The run comes into being together with its plan, so planning that fails or is killed leaves none. Returns its id. */
async function hold(
  tx: Transaction,
  owner: Table,
  author: Person,
  { goal, plans }: WayBack,
  cascades: SideEffect[][],
): Promise<string> {
  const [{ pipelineId }, by] = [owner.lease, author.name];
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
    plans.map((plan, at) => tableHeld(tx, runIds[at] ?? "", plan, author, cascades[at] ?? [])),
  );
  const whole = { ...NO_PLAN, ...goal, stats: noChanges(), groups: [], lastEntry: 0 };
  await append(tx, [
    await runQueued(tx, about, run),
    runStarted({ ...run, status: "QUEUED" }),
    ...(await pauseChanged(tx, pipelineId, true, by)),
    ...(grouped ? [deliveryEvent("PlanMade", about, whole)] : []),
    ...parts.flatMap(({ events }) => events),
    ...planned.flat(),
  ]);
  const held = plans.flatMap(({ draft }, at) => (heldIn(draft).length > 0 ? (runIds[at] ?? []) : []));
  await append(tx, await concluded(tx, await readRun(tx, run.id), held, { status: "SUCCEEDED" }));
  // A sync that is queued or was interrupted would deliver the very source that is being taken back.
  for (const each of overtaken) await append(tx, await allFinished(tx, each, { status: "CANCELLED", cancelledBy: by }));
  return run.id;
}

type Planner = (tables: StoredTable[], owner: Table) => Promise<WayBack>;

/** Holds what `plan` drafts. */
export function goBack(
  store: Store,
  config: PipelineConfig,
  request: WorkOptions & Decider,
  plan: Planner,
): Promise<Run> {
  return withDraft(store, config, request, plan, async (way, cascades, owner) =>
    readRun(store.sql, await owner.lease.write((tx) => hold(tx, owner, personOf(request), way, cascades))),
  );
}

/** Drafts for a pipeline's or a group's tables, once no delivery's outcome is unknown. What `use` doesn't keep is discarded. */
export async function withDraft<Result>(
  store: Store,
  config: PipelineConfig,
  request: WorkOptions,
  plan: Planner,
  use: (way: WayBack, cascades: SideEffect[][], owner: Table) => Promise<Result>,
): Promise<Result> {
  if (!config.destination) destinationOf(config);
  const { id } = await registerPipeline(store.sql, config);
  return withLease(store, id, { ...request, urgent: true }, async (held) => {
    const { lease, progress } = track(store, held, undefined, request);
    let tables: StoredTable[] = [];
    async function work(): Promise<Result> {
      tables = (await tablesOf(lease, config)).filter(isPresent);
      await refuseDuringRestore(store.sql, id);
      await progress.enter("GATING");
      await replayIntent(lease, tables);
      const way = await plan(tables, { lease, config });
      const cascades = await foreseeCascades(
        way.plans.map((each) => ({ ...each, groups: heldIn(each.draft) })),
        lease.signal,
      );
      return use(way, cascades, { lease, config });
    }
    try {
      return await concealing(store.sql, config, () => (isGroup(config) ? sharingConnections(work) : work()));
    } finally {
      await progress.stop();
      await lease.write((tx) => allOf(tables.map(({ pipeline }) => discardDraft(tx, pipeline.id))));
    }
  });
}
