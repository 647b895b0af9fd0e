import { type ChangeKind, sumChanges } from "../rows/changes.js";
import { counted } from "../rows/errors.js";
import { type ApprovedColumn, type ColumnHold, columnHolds } from "./guards.js";
import { exceededLimits, type PlanHold } from "./limits.js";
import type { GatePolicy } from "./policy.js";
import type { Disposition } from "./rules.js";

/** Changes that the gate sees alike. */
export interface Tally extends Omit<Disposition, "state"> {
  state: Disposition["state"] | "DELIVERED";
  kind: ChangeKind;
  count: number;
  /** A person approved or rejected them. */
  byPerson: boolean;
}

export interface GatedPlan<T extends Tally> {
  tallies: readonly T[];
  sourceRows: number;
  destinationRows: number;
  columns: readonly ApprovedColumn[];
  approvedColumns: readonly ApprovedColumn[];
  /** What the run before this one is held for. */
  earlierColumnHolds: readonly ColumnHold[];
}

export interface Verdict<T extends Tally> {
  /** The plan's tallies, in the same order, as they are once limits and guards have spoken. */
  tallies: T[];
  /** Why the whole plan is held, if it is. */
  reasons: string[];
  columnHolds: ColumnHold[];
}

function heldWhole<T extends Tally>(tally: T, holds: readonly PlanHold[]): T {
  const caught = holds.some(({ kind }) => kind === undefined || kind === tally.kind);
  const own = tally.state === "HELD" ? tally.reasons : [];
  const reasons = [...new Set([...holds.map(({ reason }) => reason), ...own])];
  return {
    ...tally,
    state: "HELD",
    risk: caught ? "HIGH" : tally.risk,
    rule: own.length > 0 ? tally.rule : null,
    reasons,
  };
}

/** Limits and guards hold a whole plan. They disregard what a person has already decided. */
export function judgePlan<T extends Tally>(policy: GatePolicy, plan: GatedPlan<T>): Verdict<T> {
  const on = policy.mode !== "off";
  const counts = sumChanges(plan.tallies.filter(({ byPerson }) => !byPerson));
  const heldColumns = columnHolds(plan.approvedColumns, plan.columns, plan.sourceRows).filter(
    // Turning the gate off releases nothing.
    ({ column }) => on || plan.earlierColumnHolds.some((earlier) => earlier.column === column),
  );
  const holds: PlanHold[] = [...heldColumns];
  if (on && plan.sourceRows === 0 && counts.deletes > 0) {
    holds.push({ reason: `The source is empty, and the destination has ${counted(plan.destinationRows, "row")}` });
  }
  if (on) holds.push(...exceededLimits(policy, counts, plan.destinationRows));
  return {
    tallies: plan.tallies.map((tally) => (holds.length === 0 || tally.byPerson ? tally : heldWhole(tally, holds))),
    reasons: holds.map(({ reason }) => reason),
    columnHolds: heldColumns,
  };
}
