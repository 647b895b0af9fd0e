import { respellingCounter } from "../../gate/index.js";
import type { History } from "../../history/index.js";
import { sumChanges } from "../../rows/index.js";
import { planEntries } from "../plans/entries.js";
import type { PlanGroup } from "../plans/groups.js";

/** Enough to tell "most" by, in memory that doesn't grow with the plan. */
const DELETES_LOOKED_AT = 2_000;

/** Of some of a draft plan's deletes, how many come back as adds whose keys are only spelt differently. */
export async function countRespelt(
  history: History,
  groups: readonly PlanGroup[],
): Promise<{ pairs: number; of: number }> {
  const { inserts, deletes } = sumChanges(groups);
  if (deletes < 2 || inserts <= deletes / 2) return { pairs: 0, of: deletes };
  const step = Math.ceil(deletes / DELETES_LOOKED_AT);
  const deleted: string[] = [];
  let seen = 0;
  for await (const entries of planEntries(history, groups, { kinds: ["DELETE"], unreplaced: true })) {
    for (const { key } of entries) if (seen++ % step === 0) deleted.push(key);
  }
  const counter = respellingCounter(deleted);
  for await (const entries of planEntries(history, groups, { kinds: ["ADD"], unreplaced: true })) {
    for (const { key } of entries) counter.add(key);
  }
  return { pairs: counter.count(), of: deleted.length };
}
