import type { NewEvent } from "./event-types.js";
import type { Transaction } from "./store.js";

/** Pauses or resumes a schedule; whoever resumes sets the next time. Returns the events that the transaction must end with. */
export async function setPaused(tx: Transaction, pipelineId: number, paused: boolean, by: string): Promise<NewEvent[]> {
  const changed = await tx`
    update rowtrail.pipelines set paused = ${paused}, next_run_at = null where id = ${pipelineId} and paused <> ${paused}`;
  return changed.count === 0 ? [] : [{ type: "SchedulePauseChanged", data: { paused, by } }];
}
