import { setTimeout as sleep } from "node:timers/promises";
import { waitReporter } from "../waits.js";
import { spentFor } from "./rate-limits.js";
import type { Settings } from "./settings.js";
import type { Transport } from "./transport.js";

const FIRST_BACKOFF_MS = 500;
const LONGEST_BACKOFF_MS = 30_000;

export function backoffMs(tries: number): number {
  return Math.min(FIRST_BACKOFF_MS * 2 ** (tries - 1), LONGEST_BACKOFF_MS) * (0.5 + Math.random() / 2);
}

export async function pause(ms: number, { host }: URL, isRateLimit: boolean, signal: AbortSignal): Promise<void> {
  const reportWait = waitReporter(signal);
  reportWait(`${isRateLimit ? `the rate limit of ${host}` : `another try at ${host}`} (${Math.ceil(ms / 1_000)} s)`);
  await sleep(ms, undefined, { signal })
    .catch(() => signal.throwIfAborted())
    .finally(() => reportWait(null));
}

/** Keeps to `requestsPerSecond`. If it `looksAhead`, it also waits when an answer says that no requests remain. */
export function paced(transport: Transport, settings: Settings, signal: AbortSignal, looksAhead = false): Transport {
  let due = 0;
  return {
    close: transport.close,
    async exchange(request) {
      const wait = due - performance.now();
      if (wait > 0) await pause(Math.ceil(wait), request.url, true, signal);
      if (settings.requestsPerSecond) due = performance.now() + 1_000 / settings.requestsPerSecond;
      const answer = await transport.exchange(request);
      const spent = looksAhead && answer.status < 400 ? (spentFor(answer) ?? 0) : 0;
      if (spent <= settings.maxRetryAfterSeconds * 1_000) due = Math.max(due, performance.now() + spent);
      return answer;
    },
  };
}
