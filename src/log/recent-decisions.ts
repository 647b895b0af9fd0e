import type { DecisionEvent } from "./event-types.js";
import type { Db } from "./store.js";

/** A pipeline's decisions, newest first. `before` is a position. */
export async function recentDecisions(
  db: Db,
  pipelineId: number,
  { before, limit }: { before?: number; limit: number },
): Promise<DecisionEvent[]> {
  return db<DecisionEvent[]>`
    select position, pipeline_id, run_id, subject, type, at, data, note, hash from rowtrail.events
    where pipeline_id = ${pipelineId} and type = 'GateDecided'
      ${before === undefined ? db`` : db`and position < ${before}`}
    order by position desc limit ${limit}`;
}
