import type { ApprovedColumn } from "../gate/index.js";
import { type ChangeStats, sumChanges } from "../rows/index.js";
import type { Run } from "../runs/index.js";
import { type Db, json, only, type Transaction } from "../store/index.js";
import { entryCondition } from "./plans/entries.js";
import { groupsOfRun, type PlanGroup, planStats, type Selection, selectGroups } from "./plans/groups.js";

/** Moves a group's selected entries into a group of their own, unless they are all or none of it. */
async function splitOff(tx: Transaction, group: PlanGroup, selection: Selection): Promise<PlanGroup | undefined> {
  if (!selection.keys && selection.column === undefined) return group;
  const selected = () =>
    tx`${selection.keys ? tx`e.group_id + 0` : tx`e.group_id`} = ${group.id} and ${entryCondition(tx, group.pipelineId, selection)}`;
  const { count } = only(
    await tx<{ count: number }[]>`select count(*) from rowtrail.plan_entries e where ${selected()}`,
  );
  if (count === 0) return undefined;
  if (count === group.count) return group;
  const part = only(
    await tx<PlanGroup[]>`
      insert into rowtrail.plan_groups (pipeline_id, run_id, gate_order, snapshot, layout, restore, state, kind, risk, rule, reasons, count)
      select pipeline_id, run_id, gate_order, snapshot, layout, restore, state, kind, risk, rule, reasons, ${count}
      from rowtrail.plan_groups where id = ${group.id} returning *`,
  );
  await tx`update rowtrail.plan_entries e set group_id = ${part.id} where ${selected()}`;
  await tx`update rowtrail.plan_groups set count = count - ${count} where id = ${group.id}`;
  return part;
}

/** Gives the selected changes among some groups a person's decision, and returns their counts and reasons. */
export async function decideGroups(
  tx: Transaction,
  groups: readonly PlanGroup[],
  decision: { id: string; state: "APPROVED" | "WITHHELD"; selection: Selection },
): Promise<{ stats: ChangeStats; reasons: string[] }> {
  const covered: PlanGroup[] = [];
  for (const group of selectGroups(groups, decision.selection)) {
    const part = await splitOff(tx, group, decision.selection);
    if (part) covered.push(part);
  }
  await tx`
    update rowtrail.plan_groups set state = ${decision.state}, decision_id = ${decision.id}, by_person = true
    where id = any(${covered.map(({ id }) => id)}::int8[])`;
  return { stats: sumChanges(covered), reasons: covered.flatMap(({ reasons }) => reasons) };
}

/** The groups that restores have written since a run. */
async function restoredSince(db: Db, { pipelineId, sequence }: Run): Promise<number[]> {
  const groups = await db<{ id: number }[]>`
    select g.id from rowtrail.runs r, lateral (
      select id from rowtrail.plan_groups where run_id = r.id and delivery_id is not null offset 0) g
    where r.pipeline_id = ${pipelineId} and r.sequence > ${sequence} and r.restored_snapshot is not null`;
  return groups.map(({ id }) => id);
}

/** How many of these keys no restore has written since a run. */
export async function countUnrestored(db: Db, run: Run, keys: readonly string[]): Promise<number> {
  const restored = keys.length === 0 ? [] : await restoredSince(db, run);
  if (restored.length === 0) return keys.length;
  const written = await db`
    select distinct key from rowtrail.plan_entries
    where pipeline_id = ${run.pipelineId} and key = any(${keys}::text[]) and group_id + 0 = any(${restored}::int8[])`;
  return keys.length - written.length;
}

/** Whether a later restore has written any of the keys that a run is about to deliver. */
export async function approvesRestoredKeys(tx: Transaction, run: Run): Promise<boolean> {
  const { id, pipelineId } = run;
  const restored = await restoredSince(tx, run);
  if (restored.length === 0) return false;
  const found = await tx`
    select from rowtrail.plan_entries e
    where group_id = any(array(select id from rowtrail.plan_groups where run_id = ${id} and state = 'APPROVED'))
      and exists (
        select from rowtrail.plan_entries other
        where other.pipeline_id = ${pipelineId} and other.key = e.key
          and other.group_id + 0 = any(${restored}::int8[]) offset 0)
    limit 1`;
  return found.length > 0;
}

/** Takes back the approval of changes that couldn't be delivered. Without `reasons` they keep their earlier ones. */
export async function holdAgain(tx: Transaction, runId: string, id: string, reasons?: string[]): Promise<ChangeStats> {
  return sumChanges(
    await tx<PlanGroup[]>`
      update rowtrail.plan_groups set state = 'HELD', decision_id = ${id}, by_person = false,
        held_since = coalesce(held_since, now())
        ${reasons ? tx`, reasons = ${json(tx, reasons)}, risk = 'HIGH', rule = null` : tx``}
      where run_id = ${runId} and state = 'APPROVED' returning *`,
  );
}

/** Releases a run's column holds, and makes later runs compare with these columns. */
export async function acceptColumns(
  tx: Transaction,
  run: { id: string; pipelineId: number },
  columns: ApprovedColumn[],
) {
  await tx`update rowtrail.pipelines set approved_columns = ${json(tx, columns)} where id = ${run.pipelineId}`;
  await tx`update rowtrail.runs set column_holds = '[]' where id = ${run.id}`;
}

/** Brings a run's stats in line with its plan after a decision, and returns that plan. */
export async function recountRun(tx: Transaction, runId: string): Promise<PlanGroup[]> {
  const groups = await groupsOfRun(tx, runId);
  await tx`update rowtrail.runs set stats = ${json(tx, planStats(groups))} where id = ${runId}`;
  return groups;
}
