// What belongs to a run or a delivery is found by that one's id alone. So a row could be added to it under another
// pipeline, whose log no head of this one vouches for.

import type { Db } from "../../store/index.js";
import { aOrAn, Finding } from "./finding.js";

/** Each as what it is, its table, and the condition on `t` by which the run `r` finds it. */
const PARTS_OF_A_RUN = [
  ["event", "events", "t.run_id = r.id"],
  ["event", "events", "t.type = 'GateDecided' and t.data ->> 'through' = r.id::text"],
  ["snapshot", "snapshots", "t.run_id = r.id"],
  ["group snapshot", "group_snapshots", "t.run_id = r.id"],
  ["plan", "plans", "t.run_id = r.id"],
  ["group of changes", "plan_groups", "t.run_id = r.id"],
  [
    "group of changes",
    "plan_groups",
    "t.delivery_id = any(array(select id from rowtrail.deliveries where run_id = r.id))",
  ],
  ["delivery", "deliveries", "t.run_id = r.id"],
  [
    "diff document",
    "diff_documents",
    "t.delivery_id = any(array(select id from rowtrail.deliveries where run_id = r.id))",
  ],
] as const;

const INTRUDER = `case ${PARTS_OF_A_RUN.map(
  ([noun, table, found]) =>
    `when (select true from rowtrail.${table} t where ${found} and t.pipeline_id <> r.pipeline_id limit 1) then '${noun}'`,
).join(" ")} end`;

export async function checkNoIntruders(db: Db, pipelineId: number): Promise<void> {
  const [intruder] = await db.unsafe<{ run: string; noun: string }[]>(
    `select * from (select id as run, ${INTRUDER} as noun from rowtrail.runs r where pipeline_id = $1) runs
     where noun is not null limit 1`,
    [pipelineId],
  );
  if (intruder)
    throw new Finding(`${aOrAn(intruder.noun)} of another pipeline was added to the run`, { run: intruder.run });
  const [child] = await db<{ run: string }[]>`
    select run from (
      select distinct on (t.pipeline_id) t.pipeline_id, parent_id as run from rowtrail.runs t
      where parent_id = any(array(select id from rowtrail.runs where pipeline_id = ${pipelineId})) order by t.pipeline_id) tables
    where (select true from rowtrail.events e where e.pipeline_id = tables.pipeline_id
      and case type when 'JoinedGroup' then data ->> 'group' end = ${String(pipelineId)} limit 1) is null
    limit 1`;
  if (child) throw new Finding("A run of a pipeline that was never in the group was added to the run", child);
}
