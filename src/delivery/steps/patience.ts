import { setTimeout as sleep } from "node:timers/promises";
import { counted } from "../../base/index.js";
import { waitReporter } from "../../connectors/index.js";

const FIRST_PAUSE_MS = 500;

/**
 * Reads a destination again and again. `lacking` says how many changes a read doesn't show, and for how many
 * milliseconds from the first read they may still come.
 */
export async function readPatiently<T>(
  signal: AbortSignal,
  read: () => Promise<T>,
  lacking: (seen: T) => { count: number; until: number },
): Promise<T> {
  const reportWait = waitReporter(signal);
  const start = performance.now();
  for (let pause = FIRST_PAUSE_MS; ; pause *= 2) {
    const began = performance.now() - start;
    const seen = await read();
    const { count, until } = lacking(seen);
    // Only a read that began afterwards shows that a request came to nothing.
    if (count === 0 || began >= until) return seen;
    const left = Math.max(0, until - (performance.now() - start));
    reportWait(`${counted(count, "change")} to show in the destination (${Math.ceil(left / 1_000)} s at most)`);
    await sleep(Math.min(pause, Math.ceil(left) + 1), undefined, { signal })
      .catch(() => signal.throwIfAborted())
      .finally(() => reportWait(null));
  }
}
