import { countIn, type PlanGroup } from "../../delivery/index.js";
import { type DecisionEvent, storableText } from "../../store/index.js";
import type { Ledger } from "./ledger.js";
import { eventsOf, type RunRecord } from "./run-record.js";

/** A decision that lists this many reasons may have had more. */
const FULL_LIST = 20;
/** How a column guard's reason starts and ends. Events tell it from the other reasons by nothing else. */
export const COLUMN_REASON =
  /^The column ".*" (is gone from the source|changed type from \w+ to \w+|had values in .* and now has .*)$/s;

function lists(decision: DecisionEvent | undefined, reason: unknown): boolean {
  const listed = decision?.data.reasons ?? [];
  return typeof reason === "string" && (listed.length >= FULL_LIST || listed.includes(storableText(reason)));
}

/** Whether a group's reasons are among those of its decision. */
export function hasItsReasons(record: RunRecord, group: PlanGroup, decision: DecisionEvent): boolean {
  const { reasons, restore, rule } = group;
  if (!Array.isArray(reasons)) return false;
  // The policy's approval lists only what its rules said.
  if (decision.data.verdict === "APPROVED" && !group.byPerson && rule === null) return true;
  // A restore that is held again keeps the reason that it was first held for.
  const listings = restore ? eventsOf(record, "GateDecided") : [decision];
  return reasons.length > 0 && reasons.every((reason) => listings.some((listing) => lists(listing, reason)));
}

/** The column holds that the newest gated run must still have, by their reasons. */
function unreleased(record: RunRecord, ledger: Ledger, hold: DecisionEvent): string[] {
  const { run, groups } = record;
  const byPeople = eventsOf(record, "GateDecided").filter(({ data }) => data.decidedBy !== null);
  if (byPeople.some(({ data }) => !data.selection || countIn(groups, "HELD") === 0)) return [];
  // Changes that an earlier run held bring its reasons along, whether or not they still apply, and may be erased since.
  if (ledger.erasuresSince(hold.position) > 0) return [];
  const inherited = groups.filter(({ gateOrder }) => gateOrder !== run.gateOrder).flatMap(({ reasons }) => reasons);
  return hold.data.reasons.filter((reason) => COLUMN_REASON.test(reason) && !inherited.includes(reason));
}

/** What about a run's column holds doesn't agree with its decisions. `open` says that it is the newest gated run. */
export function columnHoldFault(record: RunRecord, ledger: Ledger, open: boolean): string | undefined {
  const { columnHolds } = record.run;
  const decisions = eventsOf(record, "GateDecided");
  const hold = decisions.find(({ data }) => data.verdict === "HELD");
  const released = decisions.some(({ data }) => data.decidedBy !== null && !data.selection && !data.through);
  if (!Array.isArray(columnHolds) || columnHolds.some((each) => released || !lists(hold, each?.reason))) {
    return "A column hold was altered or inserted";
  }
  const due = open && hold ? unreleased(record, ledger, hold) : [];
  const kept = due.every((reason) => columnHolds.some((each) => each.reason === reason));
  return kept ? undefined : "A column hold was removed, and no decision accounts for that";
}
