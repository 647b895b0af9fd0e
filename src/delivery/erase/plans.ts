import type { Pipeline } from "../../history/index.js";
import { hasValue, type Row, STAT_OF } from "../../rows/index.js";
import { type Run, type RunStatus, readRun } from "../../runs/index.js";
import { decisionsOfRuns, json, type Transaction } from "../../store/index.js";
import { hasDelivered } from "../deliveries.js";
import { countIn, groupsOfRun, type PlanGroup } from "../plans/groups.js";

/** A group that had an entry for the key. */
export type Shrunk = Pick<PlanGroup, "id" | "runId" | "state" | "kind" | "restore" | "deliveryId">;

/** Deletes a key's plan entries, and takes them out of their groups' counts and their runs' stats. */
export async function deleteEntries(tx: Transaction, pipelineId: number, key: string): Promise<Shrunk[]> {
  // A group has at most one entry for a key.
  const groups = await tx<Shrunk[]>`
    with deleted as (delete from rowtrail.plan_entries where pipeline_id = ${pipelineId} and key = ${key} returning group_id)
    update rowtrail.plan_groups set count = count - 1 where id = any(array(select group_id from deleted))
    returning id, run_id, state, kind, restore, delivery_id`;
  await tx`delete from rowtrail.plan_groups where id = any(${groups.map(({ id }) => id)}::int8[]) and count = 0`;
  for (const [kind, stat] of Object.entries(STAT_OF)) {
    const runIds = groups.flatMap((group) => (group.kind === kind && group.state !== "WITHHELD" && group.runId) || []);
    await tx`
      update rowtrail.runs set stats = json_build_object(
        'inserts', (stats ->> 'inserts')::int8 - ${Number(stat === "inserts")}::int,
        'updates', (stats ->> 'updates')::int8 - ${Number(stat === "updates")}::int,
        'deletes', (stats ->> 'deletes')::int8 - ${Number(stat === "deletes")}::int)
      where id = any(${runIds}::uuid[])`;
  }
  return groups;
}

/** Takes the row out of the counts that limits and guards go by, since no later run will see it leave. */
export async function uncountRow(
  tx: Transaction,
  pipeline: Pipeline,
  row: { newestCells: Row; planned: boolean; groups: readonly Shrunk[] },
): Promise<void> {
  const open = row.groups.find(({ state, restore }) => state !== "DELIVERED" && !restore);
  // An open intent adds its logged counts when it is finished.
  const inDestination = open ? open.kind !== (open.deliveryId === null ? "ADD" : "DELETE") : row.planned;
  const filled = pipeline.filled?.map((count, slot) => count - Number(hasValue(row.newestCells[slot]))) ?? null;
  await tx`
    update rowtrail.pipelines set filled = ${json(tx, filled)},
      destination_rows = greatest(0, destination_rows - ${Number(inDestination)}::int)
    where id = ${pipeline.id}`;
}

/** The held runs that have nothing left to decide, and how each should end. */
export async function emptiedRuns(
  tx: Transaction,
  groups: readonly Shrunk[],
): Promise<{ run: Run; status: RunStatus }[]> {
  const emptied: { run: Run; status: RunStatus }[] = [];
  for (const { runId, state } of groups) {
    if (state !== "HELD" || runId === null) continue;
    const run = await readRun(tx, runId);
    if (run.status !== "HELD" || run.columnHolds.length + countIn(await groupsOfRun(tx, runId), "HELD") > 0) continue;
    const rejected = (await decisionsOfRuns(tx, [runId])).some(({ data }) => data.verdict === "REJECTED");
    emptied.push({ run, status: rejected && !(await hasDelivered(tx, runId)) ? "REJECTED" : "SUCCEEDED" });
  }
  return emptied;
}
