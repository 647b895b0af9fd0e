// A group changes in two ways only: part of it becomes a group of its own, or it is retired.

import { sumChanges, totalChanges } from "../../rows/index.js";
import { type About, type Fragment, type NewEvent, nextId, type Transaction } from "../../store/index.js";
import { type DeliveryEvents, deliveryEvent, type FormedGroup } from "../events.js";
import type { PlanState } from "../tables.js";
import { digestOfGroup } from "./digests.js";
import type { PlanGroup } from "./groups.js";
import { spellOut } from "./implied.js";

export function asFormed(group: PlanGroup): FormedGroup {
  const {
    pipelineId: _pipeline,
    count: _count,
    position: _position,
    deliveryId: _delivery,
    endedAt: _ended,
    blank: _blank,
    ...rest
  } = group;
  return { ...rest, heldSince: group.heldSince?.toISOString() ?? null };
}

/** Some of a group's entries: how many, and a condition on `e` that finds them. */
export interface Part {
  group: PlanGroup;
  count: number;
  where(): Fragment;
}

/** Gives each part as a group. One that isn't its whole group is moved to a new one, which `events` record. */
export async function splitOff(tx: Transaction, about: About, parts: readonly Part[]) {
  const groups: PlanGroup[] = [];
  const split: DeliveryEvents["PlanSplit"] = { parts: [], rest: [] };
  for (const { group, count, where } of parts.filter(({ count }) => count > 0)) {
    if (count === group.count) {
      groups.push(group);
      continue;
    }
    const id = await nextId(tx, "plan_groups");
    await spellOut(tx, group);
    await tx`update rowtrail.plan_entries e set group_id = ${id} where ${where()}`;
    const part = { ...group, id, parentId: group.id, count, ...(await digestOfGroup(tx, id)) };
    groups.push(part);
    split.parts.push(asFormed(part));
    split.rest.push({ id: group.id, count: group.count - count });
  }
  return { groups, rest: split.rest, events: split.parts.length > 0 ? [deliveryEvent("PlanSplit", about, split)] : [] };
}

/**
 * Takes groups out of their plans. The entries of those that are `forgotten` lose their keys and values, and are
 * deleted once no digest that is still of use needs them.
 */
export async function retire(
  tx: Transaction,
  about: About,
  groups: readonly PlanGroup[],
  forgotten: readonly PlanGroup[],
) {
  if (groups.length === 0) return [];
  const going = new Set(forgotten.map(({ id }) => id));
  const relatives = await tx<Pick<PlanGroup, "id" | "rootId" | "count">[]>`
    select id, root_id, count from rowtrail.plan_groups
    where pipeline_id = ${about.pipelineId} and root_id = any(${forgotten.map(({ rootId }) => rootId)}::int8[])`;
  const inUse = new Set(relatives.filter(({ id, count }) => count > 0 && !going.has(id)).map(({ rootId }) => rootId));
  const deleted = new Set([...relatives, ...forgotten].filter(({ rootId }) => !inUse.has(rootId)).map(({ id }) => id));
  const blanked = [...going].filter((id) => !deleted.has(id));
  await Promise.all([
    tx`delete from rowtrail.plan_entries where group_id = any(${[...deleted]}::int8[])`,
    tx`delete from rowtrail.implied_entries where pipeline_id = ${about.pipelineId} and group_id = any(${[...deleted]}::int8[])`,
    tx`update rowtrail.plan_entries set key = null, before_data = null, after_data = null, salt = null
       where group_id = any(${blanked}::int8[])`,
  ]);
  const ended = groups.filter(({ id, endedAt }) => endedAt === null && !deleted.has(id)).map(({ id }) => id);
  return [deliveryEvent("ChangesRetired", about, { ended, blanked, deleted: [...deleted] })];
}

/** The event for held and withheld changes, and column holds, that are gone without a decision, if there are any. */
export function holdEnded(
  about: About,
  cause: DeliveryEvents["HoldEnded"]["cause"],
  gone: readonly Pick<PlanGroup, "state" | "kind" | "count">[],
  columns: string[] = [],
): NewEvent[] {
  const among = (wanted: PlanState) => sumChanges(gone.filter(({ state }) => state === wanted));
  const [held, withheld] = [among("HELD"), among("WITHHELD")];
  if (totalChanges(held) + totalChanges(withheld) + columns.length === 0) return [];
  return [deliveryEvent("HoldEnded", about, { cause, held, withheld, columns })];
}
