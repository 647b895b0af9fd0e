import { setMaxListeners } from "node:events";
import type { Db } from "../log/store.js";
import { counted, RowtrailError } from "../rows/errors.js";
import { tooSlow } from "./errors.js";
import type { Limits } from "./limits.js";
import { oneAtATime } from "./one-at-a-time.js";

/** The time and memory that one result may take. */
export interface Allowance {
  /** The clock starts when this is first asked for. */
  signal(): AbortSignal;
  /** Why the result can't be completed, if it can't. */
  exhausted(): unknown;
  /** Nobody waits for the result any more. */
  abandon(): void;
  /** Counts what was read. */
  spend(bytes: number): void;
  /** Counts a value each time that it is shown: with aliases and cycles, a little that was read can fill the memory. */
  show<T>(value: T): T;
  /** For reads so large that many at once would fill the memory before any had been counted. */
  inTurn<T>(read: () => Promise<T>): Promise<T>;
}

/** About the length of its JSON, without making that. */
function sizeOf(value: unknown): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null) return 4;
  let size = 2;
  if (Array.isArray(value)) for (const item of value) size += 1 + sizeOf(item);
  else for (const name in value) size += name.length + sizeOf((value as Record<string, unknown>)[name]);
  return size;
}

export function createAllowance({ readMilliseconds, resultBytes }: Limits): Allowance {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  let timed = false;
  const takeTurn = oneAtATime();
  function signal(): AbortSignal {
    if (!timed) setTimeout(() => controller.abort(tooSlow()), readMilliseconds).unref();
    timed = true;
    return controller.signal;
  }
  function meter(): (bytes: number) => void {
    let total = 0;
    return (bytes) => {
      total += bytes;
      if (total > resultBytes && !controller.signal.aborted) {
        const message = `The result would hold more than ${counted(resultBytes, "byte")} of rows. Ask for fewer pages or fields at once.`;
        controller.abort(new RowtrailError("RESULT_TOO_LARGE", message));
      }
      controller.signal.throwIfAborted();
    };
  }
  const countShown = meter();
  return {
    signal,
    exhausted: () => controller.signal.reason,
    abandon: () => controller.abort(new RowtrailError("ABANDONED", "The client no longer waits for the result.")),
    spend: meter(),
    show(value) {
      controller.signal.throwIfAborted();
      countShown(sizeOf(value));
      return value;
    },
    inTurn: (read) =>
      takeTurn(() => {
        signal().throwIfAborted();
        return read();
      }),
  };
}

/**
 * The store for as long as an allowance lasts. Statements that are under way then are cancelled if `cancels`: on the
 * embedded store reads share connections with writes, which a cancel request could hit.
 */
export function readsWithin(allowance: Allowance, db: Db, cancels: boolean): Db {
  return new Proxy(db, {
    apply(target, self, args) {
      const signal = allowance.signal();
      signal.throwIfAborted();
      const made = Reflect.apply(target, self, args);
      return cancels && made instanceof Promise ? (made as ReturnType<Db["unsafe"]>).signal(signal) : made;
    },
  });
}
