// An erasure's part in plans and copies.

import { type History, packIds, versionsByKey } from "../../history/index.js";
import { type ChangeStats, keyParts, STAT_OF } from "../../rows/index.js";
import { type Db, only, type Transaction } from "../../store/index.js";
import { readDestination } from "../destination-state.js";
import { deliveryEvent } from "../events.js";
import { discardDraft } from "../plans/drafts.js";
import type { PlanGroup } from "../plans/groups.js";
import { everyEntry } from "../plans/implied.js";
import { holdEnded } from "../plans/parts.js";
import { forgetRefusals } from "../steps/refusals.js";

/** A shorter text may be in another table's row by chance, and a number always may. */
const DISTINCTIVE_LENGTH = 8;

/** What an erasure takes from one pipeline's plans and copies. */
export interface Erasable {
  keys: readonly string[];
  /** Rows of other tables that a cascade copied here. */
  strays: readonly { copyId: number; number: number }[];
}

/** A condition on `kept_rows`: copies of the keys' rows, and of other tables' rows that plainly refer to one. */
function copiesOf(db: Db, pipelineId: number, { keys, strays }: Erasable) {
  const cells = keys.flatMap((key) => {
    const [sole = "", ...more] = keyParts(key);
    return more.length === 0 && sole.length >= DISTINCTIVE_LENGTH ? [JSON.stringify(sole)] : [];
  });
  return db`pipeline_id = ${pipelineId} and (key = any(${keys}::text[]) or (key is null and (
    exists (select from unnest(${cells}::text[]) as cell where strpos(data, cell) > 0)
    or copy_id || ' ' || number = any(${strays.map(({ copyId, number }) => `${copyId} ${number}`)}::text[]))))`;
}

export async function countPlansOf(db: Db, pipelineId: number, erasable: Erasable) {
  return only(
    await db<{ planEntries: number; copies: number }[]>`
      select (select count(*) from ${everyEntry(db, pipelineId, "key")} e
          where pipeline_id = ${pipelineId} and key = any(${erasable.keys}::text[])) as plan_entries,
        (select count(*) from rowtrail.kept_rows where ${copiesOf(db, pipelineId, erasable)}) as copies`,
  );
}

/** A group, and how many of its entries go. */
type Losing = PlanGroup & { gone: number };

/** The runs' counts without those entries. */
async function statsWithout(db: Db, groups: readonly Losing[]) {
  const counting = groups.filter(({ state }) => state !== "WITHHELD");
  const plans = await db<{ runId: string; stats: ChangeStats }[]>`
    select run_id, stats from rowtrail.plans where run_id = any(${counting.map(({ runId }) => runId)}::uuid[])`;
  const byRun = new Map(plans.map(({ runId, stats }) => [runId, stats]));
  for (const { runId, kind, gone } of counting) {
    const stats = byRun.get(runId);
    if (stats) stats[STAT_OF[kind]] -= gone;
  }
  return [...plans];
}

/**
 * Blanks some keys' plan entries and copies, and takes them out of the counts, since no later run will see them leave.
 * Call it while their versions are there. It gives the key of each entry and copied row that it blanked, and `holding`:
 * the runs that held a change of one.
 */
export async function erasePlansOf(tx: Transaction, history: History, erasable: Erasable) {
  const { pipelineId } = history;
  const { keys } = erasable;
  await discardDraft(tx, pipelineId);
  await forgetRefusals(tx, [pipelineId]);
  const known = await readDestination(tx, pipelineId);
  const ofKeys = () => tx`pipeline_id = ${pipelineId} and key = any(${keys}::text[])`;
  const entries = await tx<{ id: number; groupId: number; key: string }[]>`
    select id, group_id, key from ${everyEntry(tx, pipelineId, "key")} e where ${ofKeys()}`;
  await tx`update rowtrail.plan_entries set key = null, before_data = null, after_data = null, salt = null where ${ofKeys()}`;
  const copies = await tx<{ id: number; numbers: number[]; keys: (string | null)[] }[]>`
    select copy_id as id, json_agg(number) as numbers, json_agg(key) as keys from rowtrail.kept_rows
    where ${copiesOf(tx, pipelineId, erasable)} group by copy_id`;
  await tx`update rowtrail.kept_rows set key = null, data = null, salt = null where ${copiesOf(tx, pipelineId, erasable)}`;
  const groups = await tx<Losing[]>`
    select g.*, gone from (
      select id, count(*) as gone from unnest(${entries.map(({ groupId }) => groupId)}::int8[]) as id group by id) losing
    join rowtrail.plan_groups g using (id)`;
  const live = groups.filter(({ endedAt }) => endedAt === null);
  const open = new Map(
    live.filter(({ state, restore }) => state !== "DELIVERED" && !restore).map((group) => [group.id, group]),
  );
  const inDestination = new Set((await versionsByKey(history, keys, known.plannedSnapshot)).keys());
  for (const { groupId, key } of entries) {
    const group = open.get(groupId);
    // An open intent adds its logged counts when it is finished.
    if (group) inDestination[group.kind === (group.deliveryId === null ? "ADD" : "DELETE") ? "delete" : "add"](key);
  }
  const data = {
    entries: packIds(entries.map(({ id }) => id)),
    groups: groups.map(({ id, count, gone }) => ({ id, count: count - gone })),
    emptied: live.filter(({ count, gone }) => count === gone).map(({ id }) => id),
    plans: await statsWithout(tx, live),
    copies: copies.map(({ id, numbers }) => ({ id, rows: packIds(numbers) })),
    destinationRows: Math.max(0, known.rows - inDestination.size),
  };
  const touched = entries.length + copies.length > 0 || data.destinationRows !== known.rows;
  return {
    planEntries: entries.map(({ key }) => key),
    copies: copies.flatMap((copy) => copy.keys),
    holding: live.filter(({ state }) => state === "HELD").map(({ runId }) => runId),
    events: [
      ...(touched ? [deliveryEvent("PlansErased", { pipelineId }, data)] : []),
      ...live.flatMap((group) =>
        holdEnded({ pipelineId, runId: group.runId }, "ERASED", [{ ...group, count: group.gone }]),
      ),
    ],
  };
}
