import type { Changes, Since, Tracking } from "../tracking.js";
import type { TrackRequest } from "./transfer.js";

/** What to ask of the session, or why every row is read. */
export function trackRequest(
  { query, read }: { query?: string; read?: "full" | "log" | "tracked" },
  since: Since | undefined,
): TrackRequest | string | undefined {
  if (!since) return undefined;
  if (read === "full") return "sourceConfig.read is full";
  return query === undefined ? (since.needsAll ?? { ...since, read }) : "the source is a query";
}

type Step = <T>(work: () => Promise<T>) => Promise<T>;
type Pull = <T>(batches: AsyncIterable<T>) => AsyncIterable<T>;

function stepwise(step: Step): Pull {
  return async function* (batches) {
    const iterator = batches[Symbol.asyncIterator]();
    const next = () => step(() => iterator.next());
    for (let batch = await next(); !batch.done; batch = await next()) yield batch.value;
  };
}

function guardedAbsent(absent: Changes["absent"], step: Step, pull: Pull): Changes["absent"] {
  if (absent.kind === "keys") return { ...absent, keys: () => pull(absent.keys()) };
  if (absent.kind === "count") return { ...absent, count: () => step(() => absent.count()) };
  return { ...absent, list: (zones) => step(() => absent.list(zones)) };
}

/** The same, with all that uses the session going through `step`. */
export function guarded(tracking: Tracking, step: Step, pull = stepwise(step)): Tracking {
  const { changes } = tracking;
  if (!changes) return tracking;
  const absent = guardedAbsent(changes.absent, step, pull);
  return { ...tracking, changes: { candidates: () => pull(changes.candidates()), absent } };
}
