import type { OnWait } from "../waits.js";
import { DatabaseError } from "./sessions.js";
import type { Line } from "./silence.js";

/** Of silence before a session's first probe, which is how soon a lock is shown. */
const PATIENCE_SECONDS = 2;

/**
 * Follows what one session has asked for, so that its line is watched only while an answer is due. `isLockTimeout`
 * picks the errors that get the name of the lock's holder.
 */
export function followRequests(onWait: OnWait | undefined, isLockTimeout: (error: unknown) => boolean) {
  let due = 0;
  let lock: string | undefined;

  async function answer<T>(request: Promise<T>): Promise<T> {
    due++;
    lock = undefined;
    try {
      return await request;
    } catch (error) {
      if (lock === undefined || !isLockTimeout(error)) throw error;
      const message = `gave up waiting for ${lock}. Run again when that session has ended its transaction.`;
      throw new DatabaseError("DATABASE_BUSY", message, { transient: true, cause: error });
    } finally {
      due--;
    }
  }

  return {
    answer,
    /** No answer is due while the caller holds a read back. */
    async *answers<T>(items: AsyncIterable<T>): AsyncGenerator<T> {
      const iterator = items[Symbol.asyncIterator]();
      try {
        for (let next = await answer(iterator.next()); !next.done; next = await answer(iterator.next())) {
          yield next.value;
        }
      } finally {
        await iterator.return?.();
      }
    },
    line: {
      patienceSeconds: PATIENCE_SECONDS,
      expecting: () => due > 0,
      onWait(what, isLock) {
        if (isLock && what !== null) lock = what;
        onWait?.(what);
      },
    } satisfies Partial<Line>,
  };
}
