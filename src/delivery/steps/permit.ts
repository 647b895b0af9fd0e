// No lock at the destination can fence off a process that has lost its lease. So each request needs a permit that is
// only a moment old, and whoever takes over waits until the last permit's request has had its time.

import { type Db, explainStoreError, type Lease, only } from "../../store/index.js";

const PERMIT_MS = 1_000;

/** Notes that a request may be under way from now on. */
export async function noteSending(lease: Lease): Promise<void> {
  await lease.write(
    (tx) => tx`
      insert into rowtrail.sendings (pipeline_id, sent_at) values (${lease.pipelineId}, clock_timestamp())
      on conflict (pipeline_id) do update set sent_at = excluded.sent_at`,
  );
}

/** Gives a `StepTurn`'s `confirm`. */
export function permits(lease: Lease): () => Promise<void> {
  let asked = { steady: Number.NEGATIVE_INFINITY, wall: 0 };
  // The steady clock stands still while the machine is suspended, and the wall clock can be set back.
  const age = () => Math.max(performance.now() - asked.steady, Date.now() - asked.wall);
  return async () => {
    // A store that is always slower than a permit lasts mustn't stop all sending.
    for (let tries = 0; age() > PERMIT_MS * 2 ** Math.max(0, tries - 2); tries++) {
      lease.signal.throwIfAborted();
      const now = { steady: performance.now(), wall: Date.now() };
      await noteSending(lease).catch((error: unknown) => Promise.reject(explainStoreError(error)));
      asked = now;
    }
    lease.signal.throwIfAborted();
  };
}

/** For how many more milliseconds a request of the pipeline may come to show: one that has ended, and any. */
export async function timeToSettle(db: Db, pipelineId: number, settleSeconds: number) {
  const { since } = only(
    await db<{ since: number | null }[]>`
      select (select extract(epoch from now() - sent_at)::float8 from rowtrail.sendings where pipeline_id = ${pipelineId}) as since`,
  );
  const ended = (settleSeconds - Math.max(0, since ?? 0)) * 1_000;
  return { ended, running: ended + PERMIT_MS };
}
