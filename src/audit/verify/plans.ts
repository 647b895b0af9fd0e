import { countIn, type PlanState, planStats } from "../../delivery/index.js";
import type { Pipeline } from "../../history/index.js";
import { sumChanges, totalChanges } from "../../rows/index.js";
import type { GateVerdict } from "../../store/index.js";
import { STATS, sameStats } from "./finding.js";
import type { Ledger } from "./ledger.js";
import { columnHoldFault, hasItsReasons } from "./reasons.js";
import { eventsOf, type RunRecord } from "./run-record.js";

const VERDICT_BEHIND: Record<PlanState, GateVerdict> = {
  APPROVED: "APPROVED",
  DELIVERED: "APPROVED",
  HELD: "HELD",
  WITHHELD: "REJECTED",
};

const decidedBy = ({ groups }: RunRecord, id: string | null) =>
  sumChanges(groups.filter(({ decisionId }) => decisionId === id));

function groupFault(record: RunRecord, group: RunRecord["groups"][number]): string | undefined {
  const { state, count, entries } = group;
  if (entries !== count) return `A planned change was ${entries < count ? "removed" : "inserted"}, or a count altered`;
  if (group.restore !== (record.run.restoredSnapshot !== null)) return "Whether the run is a restore was altered";
  const decision = record.decisions.get(group.decisionId);
  const byPerson = typeof decision?.data.decidedBy === "string";
  // A policy's approval doesn't outlive its run.
  const stale = decision?.data.verdict === "APPROVED" && !byPerson && decision.runId !== record.run.id;
  if (!decision || decision.data.verdict !== VERDICT_BEHIND[state] || group.byPerson !== byPerson || stale) {
    return `Changes are ${state}, and no decision in the log says so`;
  }
  const covered = decidedBy(record, group.decisionId);
  // A withheld update becomes a withheld insert when the destination loses the row, and the reverse.
  const beyond =
    state === "WITHHELD"
      ? totalChanges(covered) > totalChanges(decision.data.stats)
      : STATS.some((stat) => covered[stat] > decision.data.stats[stat]);
  if (beyond) return `More changes are ${state} than event ${decision.position} decided`;
  return hasItsReasons(record, group, decision) ? undefined : `The reasons of ${state} changes were altered`;
}

/** Until a later run takes its plan over, a run still has all that was held, approved or rejected in it. */
function openPlanFault(record: RunRecord, ledger: Ledger): string | undefined {
  const decisions = eventsOf(record, "GateDecided");
  const erased = decisions[0] ? ledger.erasuresSince(decisions[0].position) : 0;
  let [least, most, rejected, withheld] = [-erased, 0, 0, 0];
  const heldAgain = decisions.reduce((sum, { data }) => sum + (data.again ? totalChanges(data.stats) : 0), 0);
  for (const { subject, data } of decisions) {
    const count = totalChanges(data.stats);
    if (data.verdict === "HELD") [least, most] = [least + count, most + count];
    else if (data.decidedBy !== null) {
      least -= count;
      // An approval by selection may have been of withheld changes.
      if (data.verdict === "REJECTED" || !data.selection) most -= count;
    }
    const left = totalChanges(decidedBy(record, subject));
    if (data.verdict === "REJECTED") [rejected, withheld] = [rejected + count, withheld + left];
    const stays = data.verdict === "APPROVED" && record.run.restoredSnapshot === null;
    if (stays && left < count - erased - heldAgain) return "Approved changes were removed";
  }
  const held = countIn(record.groups, "HELD");
  if (held < least) return "Held changes were removed or released, and no decision accounts for that";
  if (held + withheld < least + rejected) return "Withheld changes were removed, and no decision accounts for that";
  return held > most ? "Held changes were inserted" : undefined;
}

/** Whether the run's whole plan is still its own, so that its stats can be counted again. */
function hasWholePlan(record: RunRecord, ledger: Ledger): boolean {
  const { run, events } = record;
  const lastOf = (type: string) => events.findLast((event) => event.type === type)?.position ?? 0;
  const unpruned = events[0] !== undefined && events[0].at >= ledger.prunedBefore;
  return (
    unpruned &&
    (run.restoredSnapshot !== null || (run.status === "SUCCEEDED" && lastOf("Delivered") > lastOf("RunStarted")))
  );
}

/** What about a run's plan doesn't agree with the decisions in the log. */
export function planFault(record: RunRecord, ledger: Ledger, { gatedRun, restoreRun }: Pipeline): string | undefined {
  const { run, groups } = record;
  const open = run.id === gatedRun || run.id === restoreRun;
  const fault =
    groups.map((group) => groupFault(record, group)).find(Boolean) ??
    columnHoldFault(record, ledger, run.id === gatedRun) ??
    (open && openPlanFault(record, ledger));
  if (fault) return fault;
  const planned = run.gateOrder !== null || run.restoredSnapshot !== null;
  if (!planned && eventsOf(record, "GateDecided").length > 0) return "That the run was gated was altered";
  if (planned && !open && !hasWholePlan(record, ledger)) return undefined;
  const expected = planned ? planStats(groups) : record.deliveries[0]?.stats;
  return sameStats(run.stats, expected) ? undefined : "The run's counts were altered";
}
