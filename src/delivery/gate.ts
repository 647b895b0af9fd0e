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
import { lockPipeline, type Pipeline } from "../history/index.js";
import { sumChanges } from "../rows/index.js";
import { type Run, type RunContext, readHolds, readRun } from "../runs/index.js";
import { appendEvents, type Db, type NewEvent } from "../store/index.js";
import { foreseeCascades } from "./cascades.js";
import { commitFound } from "./copies.js";
import { lastOwnDiff, NOWHERE } from "./deliveries.js";
import { readGateMemory, saveGateMemory } from "./gate-memory.js";
import { recordGating } from "./gating.js";
import { plan as makePlan, type Plan, type Planning } from "./planner/plan.js";
import { countRespelt } from "./planner/respelt.js";
import { commitDraft } from "./plans/drafts.js";
import { countIn, openGroups, type PlanGroup, planStats } from "./plans/groups.js";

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
}

/** Whether a pipeline's changes pass the gate. Taking its settings away releases nothing that is still open. */
export async function isGated(db: Db, config: PipelineConfig, pipeline: Pipeline): Promise<boolean> {
  if (config.gated || pipeline.destinationIdentity !== NOWHERE) return config.gated;
  const passed = Math.max(pipeline.plannedSnapshot, await lastOwnDiff(db, pipeline.id));
  if (passed < pipeline.sealedSnapshot || (await openGroups(db, pipeline.id)).length > 0) return true;
  return (await readHolds(db, pipeline)).heldRun !== undefined;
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

/** Plans the newest snapshot as a draft, and says what the policy makes of that. */
export async function judge(context: RunContext, input: GateInput): Promise<Gated> {
  const { history, pipeline, target, snapshot } = input;
  const memory = await readGateMemory(context.store.sql, pipeline.id);
  const plan = await makePlan(context, { ...input, marks: { was: memory.source, is: snapshot.sourceMarks } });
  const tallies = [...plan.draft.groups, ...plan.carried];
  const undecided = context.config.gate.mode === "off" ? [] : tallies.filter(({ byPerson }) => !byPerson);
  const cascades = await foreseeCascades(context, history, target, undecided);
  const earlier = pipeline.gatedRun ? await readRun(context.store.sql, pipeline.gatedRun) : undefined;
  const earlierColumnHolds = earlier?.columnHolds ?? [];
  const columns = target.layout.columns.map(({ name, type, inferred = false, slot }) => ({
    name,
    type,
    inferred,
    filled: snapshot.filled[slot] ?? 0,
    rows: snapshot.rowCount,
  }));
  const verdict = judgePlan(context.config.gate, {
    tallies,
    sourceRows: snapshot.rowCount,
    destinationRows: plan.destinationRows,
    columns,
    approvedColumns: pipeline.approvedColumns ?? [],
    earlierColumnHolds,
    ignoredColumns: target.rules.ignored,
    signs: plan.signs,
    source: snapshot.sourceMarks,
    adopting: plan.adopting,
    respelt: await countRespelt(history, undecided),
    cascades,
    memory,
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
      : approvalReasons(context, groups),
    newHold: held && (!wasHolding || newCause || !verdict.columnHolds.every(heldBefore)),
    columnHolds: verdict.columnHolds.map((hold) => ({
      ...hold,
      since: heldBefore(hold)?.since ?? new Date().toISOString(),
    })),
    columns,
    approvedColumns: verdict.trusted ? columns : pipeline.approvedColumns,
    gateOrder: (earlier?.gateOrder ?? 0) + 1,
    cascades,
    memory: verdict.memory,
  };
}

/** Plans the newest snapshot, lets the policy decide, and makes that plan the run's in one transaction. */
export async function gate(context: RunContext, run: Run, input: GateInput): Promise<void> {
  const gated = await judge(context, input);
  const { plan, gateOrder, columnHolds, columns, approvedColumns } = gated;
  const decisionIds = { APPROVED: randomUUID(), HELD: randomUUID() };
  const groups = gated.groups.map((group) => ({
    ...group,
    gateOrder: group.gateOrder ?? gateOrder,
    decisionId: group.decisionId ?? (group.state === "HELD" ? decisionIds.HELD : decisionIds.APPROVED),
  }));
  const decided = (verdict: "APPROVED" | "HELD", reasons: string[], newHold?: boolean): NewEvent => {
    const stats = sumChanges(groups.filter(({ state, byPerson }) => state === verdict && !byPerson));
    const cascades = verdict === "HELD" && gated.cascades.length > 0 ? gated.cascades : undefined;
    const data = { verdict, decidedBy: null, reasons, stats, newHold, cascades };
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
  const { target, snapshot } = input;
  const { witness, difference: sign, destinationRows: rows } = plan;
  const destination = { identity: target.destination.identity, recipe: target.recipe, rows, witness };
  const changed: NewEvent[] = sign === undefined ? [] : [{ type: "DestinationChanged", runId: run.id, data: { sign } }];
  context.signal.throwIfAborted();
  await context.lease.write(async (tx) => {
    const pipeline = await lockPipeline(tx, run.pipelineId);
    await commitDraft(tx, run, plan.draft, groups);
    for (const id of plan.found) await commitFound(tx, run, id);
    await saveGateMemory(tx, run.pipelineId, gated.memory);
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
    await appendEvents(tx, run.pipelineId, [...changed, ...superseding, ...decisions]);
  });
}
