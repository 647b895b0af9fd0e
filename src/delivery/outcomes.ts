import type { Db } from "../store/index.js";
import type { PlanState } from "./tables.js";

export interface Outcome {
  /** The row event's id. */
  id: number;
  state: PlanState;
  decisionId: string | null;
  deliveredAt: Date | null;
}

/**
 * What became of row events: each one's first plan entry from its own snapshot until the key's next change.
 * An event that was overtaken before delivery has none, since its entry was replaced.
 */
export async function outcomesOf(db: Db, pipelineId: number, eventIds: readonly number[]): Promise<Outcome[]> {
  return db<Outcome[]>`
    select v.id, g.state, g.decision_id,
      (select delivered_at from rowtrail.deliveries d where d.id = g.delivery_id) as delivered_at
    from (
      select id, key, snapshot, (
        select snapshot from rowtrail.row_versions w
        where w.pipeline_id = v.pipeline_id and w.key = v.key and w.snapshot > v.snapshot and w.kind <> 'R'
        order by snapshot limit 1) as next_snapshot
      from rowtrail.row_versions v where pipeline_id = ${pipelineId} and id = any(${eventIds}::int8[])) v,
    lateral (
      select g.* from rowtrail.plan_entries e, lateral (select * from rowtrail.plan_groups g where g.id = e.group_id) g
      where e.pipeline_id = ${pipelineId} and e.key = v.key and g.ended_at is null and not g.restore
        and g.snapshot >= v.snapshot and g.snapshot < coalesce(v.next_snapshot, 2147483647)
      order by e.id limit 1) g`;
}
