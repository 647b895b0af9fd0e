// What was delivered for some keys. It is found through the keys, however many deliveries there were.

import { type History, LOG_START, type LogPlace, rowEvents } from "../history/index.js";
import { anyPipeline, keysetBatches } from "../store/index.js";
import {
  type Arrival,
  arrivalColumns,
  type DeliveredChange,
  deliveredEntry,
  deliveredEvent,
  type FeedRange,
} from "./feed.js";
import { spansOf } from "./outcomes.js";
import { plannedChanges } from "./plans/entries.js";
import type { PlanGroup } from "./plans/groups.js";
import { everyEntry } from "./plans/implied.js";

/** A delivered change without its rows. Its id is a plan entry's, or without a group a version's. */
export interface Sent extends LogPlace {
  deliveryId: string;
  groupId: number | null;
  restore: boolean;
  key: string;
  afterVersion: number | null;
}

type RowRange = Partial<FeedRange> & { restoresOnly?: boolean };

/** In the order of arrival. */
export function sentFor(history: History, keys: readonly string[], range: RowRange = {}): AsyncGenerator<Sent[]> {
  const { db, pipelineId, newest } = history;
  const { after = LOG_START, through = Number.MAX_SAFE_INTEGER, restoresOnly } = range;
  const ownDiffs = () => db`
    union all
    select d.position, v.id, d.id, null, false, v.key, case when kind <> 'D' then v.id end from rowtrail.row_versions v,
      lateral (select run_id from rowtrail.snapshots where pipeline_id = ${pipelineId} and number = v.snapshot limit 1) s,
      lateral (select id, position from rowtrail.deliveries where run_id = s.run_id and destination is null limit 1) d
    where v.pipeline_id = ${anyPipeline(db, pipelineId)} and v.key = any(${keys}::text[]) and kind <> 'R' and snapshot <= ${newest.number}`;
  const read = (last: LogPlace | undefined, limit: number) => db<Sent[]>`
    select * from (
      select d.position, e.id, d.id as delivery_id, e.group_id, g.restore, e.key, e.after_version from ${everyEntry(db, pipelineId, "key")} e,
        lateral (
          select delivery_id, restore, state, snapshot from rowtrail.plan_groups g where g.id = e.group_id limit 1) g,
        lateral (select id, position from rowtrail.deliveries d where d.id = g.delivery_id limit 1) d
      where e.pipeline_id = ${pipelineId} and e.key = any(${keys}::text[]) and state = 'DELIVERED' and g.snapshot <= ${newest.number}
      ${restoresOnly ? db`and g.restore` : ownDiffs()}) sent
    where (position, id) > (${(last ?? after).position}::int8, ${(last ?? after).id}::int8) and position <= ${through}
    order by position, id limit ${limit}`;
  return keysetBatches<Sent>(read, range.batchSize);
}

/** Stretches that can each be read in the order of their ids. */
function stretchesOf(sent: readonly Sent[]): Sent[][] {
  const stretches: Sent[][] = [];
  for (const each of sent) {
    const last = stretches.at(-1)?.at(-1);
    if (last && last.id < each.id && (last.groupId === null) === (each.groupId === null)) stretches.at(-1)?.push(each);
    else stretches.push([each]);
  }
  return stretches;
}

/** Loads their rows. One that was erased or pruned meanwhile is left out. */
export async function* changesSent(history: History, sent: readonly Sent[]): AsyncGenerator<DeliveredChange[]> {
  if (sent.length === 0) return;
  const { db } = history;
  const arrivals = await db<Arrival[]>`
    select ${arrivalColumns(db)} from rowtrail.deliveries where id = any(${sent.map(({ deliveryId }) => deliveryId)}::uuid[])`;
  const byId = new Map(arrivals.map((arrival) => [arrival.id, arrival]));
  for (const stretch of stretchesOf(sent)) {
    const wanted = new Map(stretch.map(({ id, deliveryId }) => [id, byId.get(deliveryId)]));
    const keys = [...new Set(stretch.map(({ key }) => key))];
    const range = { keys, afterId: (stretch[0]?.id ?? 0) - 1, throughId: stretch.at(-1)?.id };
    const among = <T extends { id: number }>(items: T[], show: (h: History, a: Arrival, item: T) => DeliveredChange) =>
      items.flatMap((item) => {
        const arrival = wanted.get(item.id);
        return arrival ? [show(history, arrival, item)] : [];
      });
    const groupIds = stretch.flatMap(({ groupId }) => groupId ?? []);
    if (groupIds.length === 0) {
      for await (const events of rowEvents(history, range)) yield among(events, deliveredEvent);
      continue;
    }
    const groups = await db<PlanGroup[]>`select * from rowtrail.plan_groups where id = any(${groupIds}::int8[])`;
    for await (const entries of plannedChanges(history, groups, range)) yield among(entries, deliveredEntry);
  }
}

/** All that is still kept of what was delivered for these keys. Open `history` after reading `through`. */
export async function* deliveredFor(
  history: History,
  keys: readonly string[],
  range: RowRange = {},
): AsyncGenerator<DeliveredChange[]> {
  for await (const sent of sentFor(history, keys, range)) {
    range.signal?.throwIfAborted();
    yield* changesSent(history, sent);
  }
}

/** For each delivery, the snapshot that was the newest when it arrived. */
async function snapshotsThen({ db, pipelineId }: History, sent: readonly Sent[]): Promise<Map<string, number>> {
  const found = await db<{ id: string; number: number }[]>`
    select d.id, s.number from rowtrail.deliveries d, lateral (
      select number from rowtrail.snapshots where pipeline_id = ${pipelineId} and created_at <= d.delivered_at
      order by created_at desc, number desc limit 1) s
    where d.id = any(${sent.map(({ deliveryId }) => deliveryId)}::uuid[])`;
  return new Map(found.map(({ id, number }) => [id, number]));
}

/** The restores that wrote the rows of these row events while each was its row's newest, oldest first. */
export async function restoresAfter(
  history: History,
  eventIds: readonly number[],
): Promise<(DeliveredChange & { eventId: number })[]> {
  const spans = await spansOf(history, eventIds);
  const restores: (DeliveredChange & { eventId: number })[] = [];
  for await (const sent of sentFor(history, [...spans.keys()], { restoresOnly: true })) {
    const then = await snapshotsThen(history, sent);
    const owners = new Map(
      sent.map(({ id, key, deliveryId }) => {
        const snapshot = then.get(deliveryId) ?? 0;
        return [id, spans.get(key)?.find(({ from, until }) => from <= snapshot && snapshot < until)?.id];
      }),
    );
    const owned = sent.filter(({ id }) => owners.get(id) !== undefined);
    for await (const changes of changesSent(history, owned)) {
      for (const each of changes) restores.push({ ...each, eventId: owners.get(each.place.id) ?? 0 });
    }
  }
  return restores;
}
