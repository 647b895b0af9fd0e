// How two states of one side differ.
import { type DestinationSpan, destinationChanges } from "../../delivery/index.js";
import {
  type ComparedChange,
  type Comparison,
  type ComparisonFilter,
  checkCompared,
  compare,
  comparedChanges,
  comparedStats,
  compareWithNothing,
  directed,
  type History,
} from "../../history/index.js";
import { type ChangeStats, noChanges, STAT_OF } from "../../rows/index.js";
import type { TableState } from "./states.js";

export interface StateComparison extends Comparison {
  /** What must still be known when they have been read. A snapshot's own diff needs nothing. */
  states?: TableState[];
  destination?: DestinationSpan;
}

function isEarlier(a: TableState, b: TableState): boolean {
  return a.destination && b.destination ? a.destination.at < b.destination.at : a.snapshot.number < b.snapshot.number;
}

/** One of them may be undefined: a group's table had no rows before it joined. */
export function compareStates(
  history: History,
  from: TableState | undefined,
  to: TableState | undefined,
): StateComparison {
  const reversed = !to || (from !== undefined && isEarlier(to, from));
  const [older, newer] = reversed ? [to, from] : [from, to];
  if (!newer) throw new Error("a comparison needs a state");
  const ends = older
    ? compare(history, older.snapshot, newer.snapshot)
    : compareWithNothing(history, newer.snapshot, reversed);
  const destination = newer.destination && { older: older?.destination, newer: newer.destination };
  return { ...ends, reversed, states: older ? [older, newer] : [newer], destination };
}

function check({ history, states = [] }: StateComparison): Promise<void> {
  return checkCompared(
    history.db,
    states.map(({ snapshot }) => snapshot),
  );
}

export async function* stateChanges(
  comparison: StateComparison,
  filter: ComparisonFilter = {},
): AsyncGenerator<ComparedChange[]> {
  const { history, destination } = comparison;
  if (destination) return yield* directed(comparison, filter, destinationChanges(history, destination, filter));
  let batches = 0;
  try {
    for await (const batch of comparedChanges(comparison, filter)) {
      // For a reader that takes one page, the check at the end is enough.
      if (batches++ > 0) await check(comparison);
      yield batch;
    }
  } finally {
    await check(comparison);
  }
}

export async function stateStats(comparison: StateComparison, signal?: AbortSignal): Promise<ChangeStats> {
  if (!comparison.destination) {
    const stats = await comparedStats(comparison, signal);
    await check(comparison);
    return stats;
  }
  const stats = noChanges();
  for await (const batch of stateChanges(comparison, { signal }))
    for (const { change } of batch) stats[STAT_OF[change.kind]]++;
  return stats;
}
