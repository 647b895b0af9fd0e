// An erasure's part in plans and copies.

import { type History, packIds, versionsByKey } from "../../history/index.js";
import { type ChangeStats, keyParts, STAT_OF } from "../../rows/index.js";
import { type Db, only, type Transaction } from "../../store/index.js";
import { readDestination } from "../destination-state.js";
import { deliveryEvent } from "../events.js";
import { discardDraft } from "../plans/drafts.js";
import type { PlanGroup } from "../plans/groups.js";
import { holdEnded } from "../plans/parts.js";

/** A shorter text may be in another table's row by chance, and a number always may. */
const DISTINCTIVE_LENGTH = 8;

/** A condition on `kept_rows`: copies of the key's row, and of other tables' rows that plainly refer to it. */
function copiesOf(db: Db, pipelineId: number, key: string) {
  const [sole = "", ...more] = keyParts(key);
  const cell = more.length === 0 && sole.length >= DISTINCTIVE_LENGTH ? JSON.stringify(sole) : null;
  return db`pipeline_id = ${pipelineId} and (key = ${key} or (key is null and strpos(data, ${cell}::text) > 0))`;
}

export async function countPlansOf(db: Db, pipelineId: number, key: string) {
  return only(
    await db<{ planEntries: number; copies: number }[]>`
      select (select count(*) from rowtrail.plan_entries where pipeline_id = ${pipelineId} and key = ${key}) as plan_entries,
        (select count(*) from rowtrail.kept_rows where ${copiesOf(db, pipelineId, key)}) as copies`,
  );
}

/** The runs' counts without one change of each of these groups. A run has at most one for a key. */
async function statsWithout(db: Db, groups: readonly PlanGroup[]) {
  const kinds = new Map(groups.filter(({ state }) => state !== "WITHHELD").map(({ runId, kind }) => [runId, kind]));
  const plans = await db<{ runId: string; stats: ChangeStats }[]>`
    select run_id, stats from rowtrail.plans where run_id = any(${[...kinds.keys()]}::uuid[])`;
  for (const { runId, stats } of plans) stats[STAT_OF[kinds.get(runId) ?? "ADD"]]--;
  return [...plans];
}

/**
 * Blanks a key's plan entries and copies, and takes it out of the counts, since no later run will see it leave. Call it
 * while the key's versions are there. `holding` are the runs that held a change of it.
 */
export async function erasePlansOf(tx: Transaction, history: History, key: string) {
  const { pipelineId } = history;
  await discardDraft(tx, pipelineId);
  const known = await readDestination(tx, pipelineId);
  const entries = await tx<{ id: number; groupId: number }[]>`
    update rowtrail.plan_entries set key = null, before_data = null, after_data = null, salt = null
    where pipeline_id = ${pipelineId} and key = ${key} returning id, group_id`;
  const copies = await tx<{ id: number; numbers: number[] }[]>`
    with blanked as (
      update rowtrail.kept_rows set key = null, data = null, salt = null where ${copiesOf(tx, pipelineId, key)}
      returning copy_id, number)
    select copy_id as id, json_agg(number) as numbers from blanked group by copy_id`;
  // A group has at most one entry for a key.
  const groups = await tx<PlanGroup[]>`
    select * from rowtrail.plan_groups where id = any(${entries.map(({ groupId }) => groupId)}::int8[])`;
  const live = groups.filter(({ endedAt }) => endedAt === null);
  const open = live.find(({ state, restore }) => state !== "DELIVERED" && !restore);
  // An open intent adds its logged counts when it is finished.
  const inDestination = open
    ? open.kind !== (open.deliveryId === null ? "ADD" : "DELETE")
    : (await versionsByKey(history, [key], known.plannedSnapshot)).has(key);
  const data = {
    entries: packIds(entries.map(({ id }) => id)),
    groups: groups.map(({ id, count }) => ({ id, count: count - 1 })),
    emptied: live.filter(({ count }) => count === 1).map(({ id }) => id),
    plans: await statsWithout(tx, live),
    copies: copies.map(({ id, numbers }) => ({ id, rows: packIds(numbers) })),
    destinationRows: Math.max(0, known.rows - Number(inDestination)),
  };
  const touched = entries.length + copies.length > 0 || data.destinationRows !== known.rows;
  return {
    planEntries: entries.length,
    copies: copies.reduce((sum, { numbers }) => sum + numbers.length, 0),
    holding: live.filter(({ state }) => state === "HELD").map(({ runId }) => runId),
    events: [
      ...(touched ? [deliveryEvent("PlansErased", { pipelineId }, data)] : []),
      ...live.flatMap((group) => holdEnded({ pipelineId, runId: group.runId }, "ERASED", [{ ...group, count: 1 }])),
    ],
  };
}
