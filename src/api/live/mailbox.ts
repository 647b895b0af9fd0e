import { counted, RowtrailError } from "../../base/index.js";
import type { Loaders } from "../loaders.js";

/** Something that happened, with loaders that all its subscribers share, so that they don't each ask the store. */
export interface Published<T> {
  item: T;
  load: Loaders;
}

/** What waits for one subscriber. Putting never waits, so a slow client can't slow anyone else. */
export interface Mailbox<T> {
  /** Replaces what still waits under the same key. */
  put(key: unknown, item: T): void;
  /** Ends when the signal aborts, and throws once the subscriber has fallen too far behind. */
  items(signal: AbortSignal): AsyncGenerator<T>;
}

export function createMailbox<T>(capacity: number): Mailbox<T> {
  const waiting = new Map<unknown, T>();
  let overflowed = false;
  let wake = () => {};
  return {
    put(key, item) {
      waiting.set(key, item);
      overflowed ||= waiting.size > capacity;
      if (overflowed) waiting.clear();
      wake();
    },
    async *items(signal) {
      signal.addEventListener("abort", () => wake(), { once: true });
      while (!signal.aborted) {
        if (overflowed) {
          throw new RowtrailError(
            "SLOW_CLIENT",
            `The subscription fell more than ${counted(capacity, "event")} behind. Subscribe again, with \`after\` set to the last cursor that you got.`,
          );
        }
        const [next] = waiting;
        if (next) {
          waiting.delete(next[0]);
          yield next[1];
        } else {
          await new Promise<void>((resolve) => {
            wake = resolve;
          });
        }
      }
    },
  };
}
