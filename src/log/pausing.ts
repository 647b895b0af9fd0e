import type { NewEvent } from "./event-types.js";
import type { Transaction } from "./store.js";

/** Pauses or resumes a pipeline's schedule. Returns the events that the transaction must end with. */
export async function setPaused(tx: Transaction, pipelineId: number, paused: boolean, by: string): Promise<NewEvent[]> {
  const changed =
    await tx`update rowtrail.pipelines set paused = ${paused} where id = ${pipelineId} and paused <> ${paused}`;
  return changed.count === 0 ? [] : [{ type: "SchedulePauseChanged", data: { paused, by } }];
}
