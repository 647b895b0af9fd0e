import type { Delivery, PlanGroup, StoredDocument } from "../../delivery/index.js";
import {
  type Db,
  type DecisionEvent,
  decisionsById,
  type EventType,
  type PipelineEvent,
  type runs,
} from "../../store/index.js";

/** A run with everything that belongs to it. */
export interface RunRecord {
  run: typeof runs.$inferSelect;
  /** Oldest first. */
  events: PipelineEvent[];
  groups: (PlanGroup & { entries: number })[];
  deliveries: (Delivery & { documents: Pick<StoredDocument, "uuid" | "pending" | "stats">[] })[];
  /** Its groups' decisions by id. A group that was handed on keeps the one from an earlier run. */
  decisions: ReadonlyMap<string | null, DecisionEvent>;
}

export function eventsOf<Type extends EventType>({ events }: RunRecord, type: Type) {
  return events.filter((event): event is Extract<PipelineEvent, { type: Type }> => event.type === type);
}

function byRun<Row extends { runId: string | null }>(rows: readonly Row[]): (runId: string) => Row[] {
  const lists = new Map<string | null, Row[]>();
  for (const row of rows) {
    const list = lists.get(row.runId) ?? [];
    lists.set(row.runId, list);
    list.push(row);
  }
  return (runId) => lists.get(runId) ?? [];
}

export async function readRunRecords(db: Db, pipelineId: number, after: number, limit: number): Promise<RunRecord[]> {
  const page = await db<RunRecord["run"][]>`
    select * from rowtrail.runs where pipeline_id = ${pipelineId} and sequence > ${after} order by sequence limit ${limit}`;
  const ours = () => db`run_id = any(${page.map(({ id }) => id)}::uuid[]) and pipeline_id + 0 = ${pipelineId}`;
  const [events, groups, deliveries] = await Promise.all([
    db<PipelineEvent[]>`
      select position, run_id, subject, type, at, data from rowtrail.events where ${ours()} order by position + 0`,
    db<RunRecord["groups"]>`
      select *, (select count(*) from rowtrail.plan_entries e where e.group_id = g.id and e.pipeline_id + 0 = g.pipeline_id) as entries
      from rowtrail.plan_groups g where ${ours()}`,
    db<RunRecord["deliveries"]>`
      select *, (
        select coalesce(json_agg(json_build_object('uuid', uuid, 'pending', pending, 'stats', stats) order by part), '[]')
        from rowtrail.diff_documents c where c.delivery_id = d.id) as documents
      from rowtrail.deliveries d where ${ours()}`,
  ]);
  const decided = await decisionsById(
    db,
    groups.flatMap(({ decisionId }) => decisionId ?? []),
  );
  const decisions = new Map(
    decided.filter((event) => event.pipelineId === pipelineId).map((event) => [event.subject, event]),
  );
  const [eventsOfRun, groupsOfRun, deliveriesOfRun] = [byRun(events), byRun(groups), byRun(deliveries)];
  return page.map((run) => ({
    run,
    events: eventsOfRun(run.id),
    groups: groupsOfRun(run.id),
    deliveries: deliveriesOfRun(run.id),
    decisions,
  }));
}
