import { setTimeout as sleep } from "node:timers/promises";

/** How long an item waits for company when its source is slow. */
const LONGEST_WAIT_MS = 200;

/** Groups items until their weights add up to 1, so that light ones share a round trip to the store. */
export async function* gather<T>(items: AsyncIterable<T>, weightOf: (item: T) => number): AsyncGenerator<T[]> {
  const source = items[Symbol.asyncIterator]();
  const pull = () => source.next().catch((error: unknown) => ({ error }));
  let group: T[] = [];
  let weight = 0;
  let deadline: Promise<"late">[] = [];
  try {
    for (let next = pull(); ; ) {
      const result = await Promise.race([next, ...deadline]);
      if (result !== "late" && !("error" in result) && !result.done) {
        if (group.length === 0) deadline = [sleep(LONGEST_WAIT_MS, "late", { ref: false })];
        group.push(result.value);
        weight += weightOf(result.value);
        next = pull();
        if (weight < 1) continue;
      }
      // What came before a failure is still given, so that it can be kept.
      if (group.length > 0) yield group;
      [group, weight, deadline] = [[], 0, []];
      if (result === "late") continue;
      if ("error" in result) throw result.error;
      if (result.done) return;
    }
  } finally {
    // Not awaited: a source that has stalled ends only when its reader closes it.
    source.return?.().catch(() => {});
  }
}
