// A full read checks the reads of changes. Both see one moment, so what the changes foresee is merely new, and anything
// else was missed: now, or by an earlier run.

import type { IdSet } from "../../base/index.js";
import { type ChangeStats, totalChanges } from "../../rows/index.js";

/** What a snapshot's versions come to. */
export interface Outcome {
  added: number;
  /** Updates and restatements. */
  replacedCount: number;
  deleted: IdSet;
}

function countOutside(ids: IdSet, others: IdSet): number {
  let count = 0;
  for (const batch of ids.batches(5_000)) for (const id of batch) if (!others.has(id)) count++;
  return count;
}

/** Candidates are rows of the full read, so counts tell how many it has beyond them. A row wrongly taken for gone is a missed insert. */
export function missedBy(foreseen: Outcome, found: Outcome): ChangeStats | undefined {
  const missed = {
    inserts: Math.abs(found.added - foreseen.added) + countOutside(foreseen.deleted, found.deleted),
    updates: Math.abs(found.replacedCount - foreseen.replacedCount),
    deletes: countOutside(found.deleted, foreseen.deleted),
  };
  return totalChanges(missed) > 0 ? missed : undefined;
}
