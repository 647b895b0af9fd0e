// What has some of its approvals, and waits for more.

import type { Approval, ColumnHold } from "../gate/index.js";
import { type ChangeStats, sumChanges, sumStats } from "../rows/index.js";
import type { DeliveryEvents } from "./events.js";
import type { PlanGroup, PlannedRun } from "./plans/groups.js";

/** Changes and column holds that the same people have approved. */
export interface PartlyApproved {
  approvals: Approval[];
  needed: number;
  state: "HELD" | "WITHHELD";
  stats: ChangeStats;
  /** How many column holds. */
  columns: number;
}

/** Sums up the plans of a run's tables. */
export function partlyApproved(
  plans: readonly { groups: readonly PlanGroup[]; columnHolds: readonly ColumnHold[]; needed: number }[],
): PartlyApproved[] {
  const alike = new Map<string, Omit<PartlyApproved, "stats"> & { groups: PlanGroup[] }>();
  function entryOf(approvals: Approval[], needed: number, state: PartlyApproved["state"]) {
    const name = JSON.stringify([state, needed, approvals.map(({ id }) => id)]);
    const entry = alike.get(name) ?? { approvals, needed, state, columns: 0, groups: [] };
    alike.set(name, entry);
    return entry;
  }
  for (const { groups, columnHolds, needed } of plans) {
    for (const group of groups.filter(({ approvals, count }) => approvals.length > 0 && count > 0))
      entryOf(group.approvals, needed, group.state === "HELD" ? "HELD" : "WITHHELD").groups.push(group);
    for (const { approvals } of columnHolds) if (approvals?.length) entryOf(approvals, needed, "HELD").columns++;
  }
  return [...alike.values()].map(({ groups, ...rest }) => ({ ...rest, stats: sumChanges(groups) }));
}

/** For a person's approval, all who had approved its changes by then. */
export function approversOf({ verdict, decidedBy, approvals }: DeliveryEvents["GateDecided"]): string[] {
  return approvals?.map(({ name }) => name) ?? (verdict === "APPROVED" && decidedBy !== null ? [decidedBy] : []);
}

/** The same as a member of a report, if there are any, by what the log knows of the number needed. */
export function approvalsIn(
  plans: readonly (Pick<PlannedRun, "columnHolds" | "quorum"> & { groups: readonly PlanGroup[] })[],
) {
  const approvals = partlyApproved(plans.map((plan) => ({ ...plan, needed: plan.quorum?.needed ?? 1 }))).map(
    ({ approvals, columns, ...rest }) => ({
      approvedBy: approvals.map(({ name }) => name),
      ...rest,
      columnHolds: columns,
    }),
  );
  return { ...(approvals.length > 0 && { approvals }) };
}

/** Sums up the pending ones among one person's decisions. The numbers are those of the changes that lack the most. */
export function waitingAmong(decisions: readonly DeliveryEvents["GateDecided"][]) {
  const pending = decisions.filter((each) => each.pending);
  const [furthest] = pending
    .map(({ approvals = [], quorum }) => ({ given: approvals.length, needed: quorum?.needed ?? 1 }))
    .sort((a, b) => a.given - a.needed - (b.given - b.needed));
  return furthest && { by: pending[0]?.decidedBy ?? "", stats: sumStats(pending), ...furthest };
}
