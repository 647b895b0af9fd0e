// A connector knows its run only by the run's signal, so that is where it says what it waits for.

/** Told what is waited for, as words that follow "waiting for", and null when the wait is over. */
export type OnWait = (what: string | null) => void;

const followers = new WeakMap<AbortSignal, { onWait: OnWait; waits: Map<OnWait, string> }>();

/** Hears of the waits of all work that is given this signal. Of several at once, it is told the oldest. */
export function followWaits(signal: AbortSignal, onWait: OnWait): void {
  followers.set(signal, { onWait, waits: new Map() });
}

/** How one connection or request tells of its waits. Anyone may read them, so they must not quote a row. */
export function waitReporter(signal: AbortSignal): OnWait {
  const follower = followers.get(signal);
  return function report(what) {
    if (!follower) return;
    const { waits, onWait } = follower;
    const [before] = waits.values();
    if (what === null) waits.delete(report);
    else waits.set(report, what);
    const [now] = waits.values();
    if (now !== before) onWait(now ?? null);
  };
}
