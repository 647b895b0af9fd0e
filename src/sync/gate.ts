import { randomUUID } from "node:crypto";
import type { ApprovedColumn, ColumnHold } from "../gate/guards.js";
import { judgePlan } from "../gate/verdict.js";
import type { NewEvent } from "../log/event-types.js";
import { appendEvents } from "../log/events.js";
import { recordGating } from "../log/gating.js";
import { lockPipeline, type Pipeline } from "../log/pipelines.js";
import { commitDraft } from "../log/plan-drafts.js";
import { countIn, type PlanGroup, planStats } from "../log/plan-groups.js";
import { type Run, readRun } from "../log/runs.js";
import { sumChanges } from "../rows/changes.js";
import type { RunContext } from "./context.js";
import type { Plan } from "./plan.js";
import type { Target } from "./target.js";

export interface GateInput {
  pipeline: Pipeline;
  target: Target;
  plan: Plan;
  snapshot: { number: number; rowCount: number; filled: readonly number[] };
}

/** What the policy decided about a plan. */
export interface Gated {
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
}

const MOST_REASONS = 20;

export function distinctReasons(reasons: readonly string[]): string[] {
  return [...new Set(reasons)].slice(0, MOST_REASONS);
}

function approvalReasons({ config }: RunContext, groups: readonly PlanGroup[]): string[] {
  const byRules = groups.filter(({ state, rule, byPerson }) => state === "APPROVED" && !byPerson && rule !== null);
  const general = config.gate.mode === "off" ? "The gate is off" : "No limit or guard holds the plan";
  return distinctReasons([general, ...byRules.flatMap(({ reasons }) => reasons)]);
}

export async function judge(context: RunContext, { pipeline, target, plan, snapshot }: GateInput): Promise<Gated> {
  const earlier = pipeline.gatedRun ? await readRun(context.store.sql, pipeline.gatedRun) : undefined;
  const earlierColumnHolds = earlier?.columnHolds ?? [];
  const columns = target.layout.columns.map(({ name, type, inferred = false, slot }) => ({
    name,
    type,
    inferred,
    filled: snapshot.filled[slot] ?? 0,
  }));
  const verdict = judgePlan(context.config.gate, {
    tallies: [...plan.draft.groups, ...plan.carried],
    sourceRows: snapshot.rowCount,
    destinationRows: plan.destinationRows,
    columns,
    approvedColumns: pipeline.approvedColumns ?? [],
    earlierColumnHolds,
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
  const trusted = verdict.reasons.length === 0 && snapshot.rowCount > 0;
  return {
    groups,
    held,
    reasons: held
      ? distinctReasons([...verdict.reasons, ...heldAlone.flatMap(({ reasons }) => reasons)])
      : approvalReasons(context, groups),
    newHold: held && (!wasHolding || newCause || !verdict.columnHolds.every(heldBefore)),
    columnHolds: verdict.columnHolds.map((hold) => ({
      ...hold,
      since: heldBefore(hold)?.since ?? new Date().toISOString(),
    })),
    columns,
    approvedColumns: trusted ? columns : pipeline.approvedColumns,
    gateOrder: (earlier?.gateOrder ?? 0) + 1,
  };
}

/** Lets the policy decide a plan, and makes that plan the run's in one transaction. */
export async function gate(context: RunContext, run: Run, input: GateInput): Promise<void> {
  const gated = await judge(context, input);
  const { gateOrder, columnHolds, columns, approvedColumns } = gated;
  const decisionIds = { APPROVED: randomUUID(), HELD: randomUUID() };
  const groups = gated.groups.map((group) => ({
    ...group,
    gateOrder: group.gateOrder ?? gateOrder,
    decisionId: group.decisionId ?? (group.state === "HELD" ? decisionIds.HELD : decisionIds.APPROVED),
  }));
  const decided = (verdict: "APPROVED" | "HELD", reasons: string[], newHold?: boolean): NewEvent => {
    const stats = sumChanges(groups.filter(({ state, byPerson }) => state === verdict && !byPerson));
    const data = { verdict, decidedBy: null, reasons, stats, newHold };
    return { type: "GateDecided", runId: run.id, subject: decisionIds[verdict], data };
  };
  const decisions = [
    ...(countIn(
      groups.filter(({ byPerson }) => !byPerson),
      "APPROVED",
    ) > 0
      ? [decided("APPROVED", approvalReasons(context, groups))]
      : []),
    ...(gated.held ? [decided("HELD", gated.reasons, gated.newHold)] : []),
  ];
  const { target, plan, snapshot } = input;
  const destination = { identity: target.destination.identity, recipe: target.recipe, rows: plan.destinationRows };
  context.signal.throwIfAborted();
  await context.lease.write(async (tx) => {
    const pipeline = await lockPipeline(tx, run.pipelineId);
    await commitDraft(tx, run, plan.draft, groups);
    const superseding = await recordGating(tx, pipeline, {
      runId: run.id,
      gateOrder,
      snapshot: snapshot.number,
      stats: planStats(groups),
      columnHolds,
      columns,
      approvedColumns,
      destination,
    });
    await appendEvents(tx, run.pipelineId, [...superseding, ...decisions]);
  });
}
