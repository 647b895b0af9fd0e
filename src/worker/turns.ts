// When a continuous schedule may queue its next run. It is all in the store, so that workers agree.

import { TIMING } from "../connectors/index.js";
import { lockPipeline } from "../history/index.js";
import { findSlot, isPaused, queueRun, recentRuns, type SlotId, unfinishedRestore } from "../runs/index.js";
import type { Db, Store } from "../store/index.js";
import { addJob } from "./jobs.js";
import { taskOf } from "./queue.js";

const AFTER_FAILURE_SECONDS = { first: 5, longest: 600 };
/** Each run takes over from the held one, and a person needs time to review that. */
const WHILE_HELD_SECONDS = 300;

export async function readTurn(db: Db, pipelineId: number, id: SlotId) {
  const [slot, { runs, busy }, paused] = await Promise.all([
    findSlot(db, id),
    recentRuns(db, pipelineId),
    isPaused(db, pipelineId),
  ]);
  const [last] = runs;
  const failures = [...runs, undefined].findIndex((run) => run?.status !== "FAILED" && run?.status !== "CANCELLED");
  const { first, longest } = AFTER_FAILURE_SECONDS;
  const held = last?.status === "HELD";
  const rest = failures > 0 ? Math.min(first * 2 ** (failures - 1), longest) : held ? WHILE_HELD_SECONDS : 0;
  const stopped = paused || (held && (await unfinishedRestore(db, pipelineId)) !== undefined);
  return {
    slot,
    busy,
    /** A run may be queued now. */
    open: !busy && !stopped && (last?.ageMs ?? 0) >= rest * TIMING.secondMs,
    /** What the last run sealed may not have been delivered, and the log won't tell of it again. */
    failed: failures > 0,
    /** The same for as long as nothing has been queued, run or advanced. */
    version: JSON.stringify([last?.id, last?.status, slot?.mark?.to, slot?.mark?.shape]),
  };
}

export type Turn = Awaited<ReturnType<typeof readTurn>>;

/** `seen` was read before the source was looked at. The lock makes it happen once, however many workers have looked. */
export function takeTurn({ sql }: Store, pipelineId: number, id: SlotId, seen: Turn): Promise<string | undefined> {
  return sql.begin(async (tx) => {
    const { name } = await lockPipeline(tx, pipelineId);
    const now = await readTurn(tx, pipelineId, id);
    if (!now.open || now.version !== seen.version) return undefined;
    await addJob(tx, taskOf(name));
    return queueRun(tx, pipelineId, { triggeredBy: "schedule", reconcile: false });
  });
}
