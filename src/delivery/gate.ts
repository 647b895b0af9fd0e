import { randomUUID } from "node:crypto";
import type { PipelineConfig } from "../config/index.js";
import {
  type ApprovedColumn,
  type ColumnHold,
  type GateMemory,
  judgePlan,
  type SideEffect,
  type SourceMarks,
} from "../gate/index.js";
import type { Pipeline } from "../history/index.js";
import type { Db, Lease, NewEvent, Transaction } from "../store/index.js";
import { baselineChange, readBaseline } from "./baseline.js";
import { foreseeCascades } from "./cascades.js";
import { keepCopies } from "./copies/write.js";
import { distinctReasons, gateDecided } from "./decisions.js";
import { lastOwnDiff } from "./deliveries.js";
import { NOWHERE, readDestination, saveWitness } from "./destination-state.js";
import { type Baseline, deliveryEvent, NO_PLAN } from "./events.js";
import { makePlan, type Plan, type Planning } from "./planner/plan.js";
import { countRespelt } from "./planner/respelt.js";
import { finishDraft } from "./plans/drafts.js";
import { findPlan, openGroups, type PlanGroup, planStats } from "./plans/groups.js";
import { holdEnded } from "./plans/parts.js";
import type { PlanState } from "./tables.js";
import type { Target } from "./target.js";

export interface GateInput extends Omit<Planning, "marks"> {
  snapshot: { number: number; rowCount: number; filled: readonly number[]; sourceMarks: SourceMarks };
}

/** What the policy decided about a plan. */
export interface Gated {
  plan: Plan;
  /** The whole plan. Groups that no run has shown yet have no `gateOrder`. */
  groups: PlanGroup[];
  held: boolean;
  /** Why anything is held; else why it was approved. */
  reasons: string[];
  newHold: boolean;
  columnHolds: ColumnHold[];
  columns: ApprovedColumn[];
  approvedColumns: ApprovedColumn[] | null;
  gateOrder: number;
  cascades: SideEffect[];
  memory: GateMemory;
  baseline: Baseline;
  /** The columns whose holds have ended by themselves. */
  freedColumns: string[];
}

/** Whether a pipeline's changes pass the gate. Taking its settings away releases nothing that is still open. */
export async function isGated(db: Db, config: PipelineConfig, pipeline: Pipeline): Promise<boolean> {
  if (config.gated) return true;
  const { identity, plannedSnapshot, gatedRun } = await readDestination(db, pipeline.id);
  if (identity !== NOWHERE) return false;
  const passed = Math.max(plannedSnapshot, await lastOwnDiff(db, pipeline.id));
  if (passed < pipeline.sealedSnapshot || (await openGroups(db, pipeline.id)).length > 0) return true;
  return ((await findPlan(db, gatedRun))?.columnHolds.length ?? 0) > 0;
}

function approvalReasons({ config }: Target, groups: readonly PlanGroup[]): string[] {
  const byRules = groups.filter(({ state, rule, byPerson }) => state === "APPROVED" && !byPerson && rule !== null);
  const general = config.gate.mode === "off" ? "The gate is off" : "No limit or guard holds the plan";
  return distinctReasons([general, ...byRules.flatMap(({ reasons }) => reasons)]);
}

/** Plans the newest snapshot as a draft, and says what the policy makes of that. */
export async function judge(lease: Lease, input: GateInput): Promise<Gated> {
  const { history, pipeline, known, target, snapshot } = input;
  const baseline = await readBaseline(lease.db, pipeline.id);
  const plan = await makePlan(lease, { ...input, marks: { was: baseline.source, is: snapshot.sourceMarks } });
  const tallies = [...plan.draft.groups, ...plan.carried];
  const undecided = target.config.gate.mode === "off" ? [] : tallies.filter(({ byPerson }) => !byPerson);
  const cascades = await foreseeCascades(lease.signal, history, target, undecided);
  const earlier = await findPlan(lease.db, known.gatedRun);
  const earlierColumnHolds = earlier?.columnHolds ?? [];
  const columns = target.layout.columns.map(({ name, type, inferred = false, slot }) => ({
    name,
    type,
    inferred,
    filled: snapshot.filled[slot] ?? 0,
    rows: snapshot.rowCount,
  }));
  const verdict = judgePlan(target.config.gate, {
    tallies,
    sourceRows: snapshot.rowCount,
    destinationRows: plan.destinationRows,
    columns,
    approvedColumns: baseline.approvedColumns ?? [],
    earlierColumnHolds,
    ignoredColumns: target.rules.ignored,
    signs: plan.signs,
    source: snapshot.sourceMarks,
    adopting: plan.adopting,
    respelt: await countRespelt(history, undecided),
    cascades,
    memory: baseline,
    now: Date.now(),
  });
  // What was already held keeps the reasons that it was first held for.
  const groups = [...verdict.tallies.slice(0, plan.draft.groups.length), ...plan.carried];
  const heldGroups = groups.filter(({ state, count }) => state === "HELD" && count > 0);
  const held = heldGroups.length > 0 || verdict.columnHolds.length > 0;
  const heldBefore = (hold: ColumnHold) => earlierColumnHolds.find(({ column }) => column === hold.column);
  const wasHolding = plan.carried.some(({ state }) => state === "HELD") || earlierColumnHolds.length > 0;
  // Changes that merely join a plan that is held whole are no news.
  const newCause = plan.draft.groups.some(({ state, heldSince }) => state === "HELD" && heldSince === null);
  const heldAlone = verdict.reasons.length > 0 ? plan.draft.groups.filter(({ state }) => state === "HELD") : heldGroups;
  return {
    plan,
    groups,
    held,
    reasons: held
      ? distinctReasons([...verdict.reasons, ...heldAlone.flatMap(({ reasons }) => reasons)])
      : approvalReasons(target, groups),
    newHold: held && (!wasHolding || newCause || !verdict.columnHolds.every(heldBefore)),
    columnHolds: verdict.columnHolds.map((hold) => ({
      ...hold,
      since: heldBefore(hold)?.since ?? new Date().toISOString(),
    })),
    columns,
    approvedColumns: verdict.trusted ? columns : baseline.approvedColumns,
    gateOrder: (earlier?.gateOrder ?? 0) + 1,
    cascades,
    memory: verdict.memory,
    baseline,
    freedColumns: earlierColumnHolds
      .map(({ column }) => column)
      .filter((name) => !verdict.columnHolds.some(({ column }) => column === name)),
  };
}

/** The events that make a judged plan the run's. Needs the pipeline's lock. */
export async function planMade(tx: Transaction, runId: string, input: GateInput, gated: Gated): Promise<NewEvent[]> {
  const { pipeline, target, snapshot } = input;
  const { plan, gateOrder, columnHolds, baseline, memory, columns, approvedColumns } = gated;
  const about = { pipelineId: pipeline.id, runId };
  const decisionIds = { APPROVED: randomUUID(), HELD: randomUUID() };
  const groups = gated.groups.map((group) => ({
    ...group,
    gateOrder: group.gateOrder ?? gateOrder,
    decisionId: group.decisionId ?? (group.state === "HELD" ? decisionIds.HELD : decisionIds.APPROVED),
  }));
  const byPolicy = (wanted: PlanState) =>
    groups.filter(({ state, byPerson, count }) => state === wanted && !byPerson && count > 0);
  const decided = (
    verdict: "APPROVED" | "HELD",
    data: Pick<Gated, "reasons"> & Partial<Pick<Gated, "newHold" | "cascades">>,
  ) =>
    gateDecided({ ...about, subject: decisionIds[verdict] }, byPolicy(verdict), { verdict, decidedBy: null, ...data });
  const { draft, open, difference: sign } = plan;
  const formed = await finishDraft(tx, about, draft, { judged: groups.slice(0, draft.groups.length), open });
  const lapsed = open.map((group) => ({ ...group, count: draft.lapsed.get(group.id) ?? 0 }));
  await saveWitness(tx, pipeline.id, plan.witness, target.basis);
  return [
    ...(sign === undefined ? [] : [deliveryEvent("DestinationChanged", about, { sign })]),
    ...(await keepCopies(tx, about, plan.found)),
    ...formed.events,
    ...holdEnded(about, "NO_DIFFERENCE", lapsed, gated.freedColumns),
    deliveryEvent("PlanMade", about, {
      ...NO_PLAN,
      gateOrder,
      columnHolds,
      stats: planStats(groups),
      groups: formed.groups,
      carried: plan.carried.filter(({ count }) => count > 0).map(({ id }) => id),
      lastEntry: draft.lastEntry,
      destination: {
        plannedSnapshot: snapshot.number,
        identity: target.destination.identity,
        rows: plan.destinationRows,
      },
    }),
    ...baselineChange(about, baseline, { ...memory, plannedColumns: columns, approvedColumns }),
    ...(byPolicy("APPROVED").length > 0 ? [decided("APPROVED", { reasons: approvalReasons(target, groups) })] : []),
    ...(gated.held
      ? [decided("HELD", { reasons: gated.reasons, newHold: gated.newHold, cascades: gated.cascades })]
      : []),
  ];
}
