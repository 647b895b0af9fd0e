// A hold outlasts the run that began it, but not all of its reasons do.

/** How the reasons begin or end that are about a change itself. All others are about a whole plan, which each sync judges anew. */
const OF_THE_CHANGE =
  /^(Rule |The gate is manual|An earlier change |It needs |It refers |The row would |The file has lost )| changed by more than \S+$|, as in a spreadsheet /;

const HELD_EARLIER = "An earlier sync held this, and nobody has released it";

/** Why a change that an earlier sync held is held now, given why the newest plan is held whole, if it is. */
export function currentReasons(earlier: readonly string[], ofPlan: readonly string[]): string[] {
  const reasons = [...new Set([...ofPlan, ...earlier.filter((reason) => OF_THE_CHANGE.test(reason))])];
  return reasons.length > 0 ? reasons : [HELD_EARLIER];
}
