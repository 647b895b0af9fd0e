// Each change that reached a destination, once, in the order of arrival.

import { RowtrailError } from "../base/index.js";
import {
  type History,
  hasChanges,
  historyOpener,
  type Layout,
  LOG_START,
  type LogPlace,
  layoutAt,
  ofPipelines,
  placeAfter,
  type RowEvent,
  readSnapshot,
  rowEvents,
} from "../history/index.js";
import type { Change } from "../rows/index.js";
import { type Db, keysetBatches } from "../store/index.js";
import { layoutOfGroup, type PlannedChange, plannedChanges } from "./plans/entries.js";
import { groupsOfDelivery } from "./plans/groups.js";

/** A delivery that arrived. */
export interface Arrival {
  id: string;
  pipelineId: number;
  runId: string;
  snapshot: number;
  position: number;
  deliveredAt: Date;
  /** Without a destination or a gate, a snapshot's own diff stands in for a delivery. */
  ownDiff: boolean;
}

export const arrivalColumns = (db: Db) =>
  db`id, pipeline_id, run_id, snapshot, position, delivered_at, destination is null as own_diff`;

export interface DeliveredChange {
  /** Reading on from here gives what followed it. */
  place: LogPlace;
  arrival: Arrival;
  /** The approval. An own diff has none. */
  decisionId: string | null;
  restore: boolean;
  change: Change;
  layout: Layout;
  bytes: number;
}

export function deliveredEntry(history: History, arrival: Arrival, entry: PlannedChange): DeliveredChange {
  const { id, group, change, bytes } = entry;
  const { decisionId, restore } = group;
  const place = { position: arrival.position, id };
  return { place, arrival, decisionId, restore, change, layout: layoutOfGroup(history, group), bytes };
}

export function deliveredEvent(history: History, arrival: Arrival, event: RowEvent): DeliveredChange {
  const { id, snapshot, change, bytes } = event;
  const place = { position: arrival.position, id };
  return { place, arrival, decisionId: null, restore: false, change, layout: layoutAt(history, snapshot), bytes };
}

export interface FeedRange {
  /** Without it, each pipeline's changes start where its history does. */
  after?: LogPlace;
  /** A position that was read before, so that nothing up to it is still to be committed. */
  through: number;
  batchSize?: number;
  signal?: AbortSignal;
}

async function* contentsOf(history: History, arrival: Arrival, afterId: number, batchSize?: number) {
  const { db, pipelineId } = history;
  if (arrival.ownDiff) {
    const { afterVersion, lastVersion } = await readSnapshot(db, pipelineId, arrival.snapshot);
    const range = { afterId: Math.max(afterId, afterVersion), throughId: lastVersion, batchSize };
    for await (const events of rowEvents(history, range)) {
      yield events.map((event) => deliveredEvent(history, arrival, event));
    }
    return;
  }
  for await (const entries of plannedChanges(history, await groupsOfDelivery(db, arrival.id), { afterId, batchSize })) {
    yield entries.map((entry) => deliveredEntry(history, arrival, entry));
  }
}

/** Asked after reading, so that pruning meanwhile is noticed too. */
async function refusePruned(db: Db, { pipelineId, deliveredAt }: Arrival): Promise<void> {
  const found =
    await db`select from rowtrail.sources where pipeline_id = ${pipelineId} and history_since > ${deliveredAt}`;
  if (found.length === 0) return;
  throw new RowtrailError(
    "CURSOR_EXPIRED",
    "Changes that were delivered after that cursor were pruned by historyDays. Read the destination's present state, and go on without the cursor.",
  );
}

/** A delivery's last change has the place after all of it, so that its cursor doesn't expire with that delivery. */
async function* changesOf(history: History, arrival: Arrival, { after, batchSize, signal }: FeedRange) {
  let last: DeliveredChange | undefined;
  const afterId = after?.position === arrival.position ? after.id : 0;
  for await (const batch of contentsOf(history, arrival, afterId, batchSize)) {
    signal?.throwIfAborted();
    if (last) batch.unshift(last);
    last = batch.pop();
    if (batch.length === 0) continue;
    await refusePruned(history.db, arrival);
    yield batch;
  }
  await refusePruned(history.db, arrival);
  if (last) yield [{ ...last, place: placeAfter(arrival.position) }];
}

/** Throws CURSOR_EXPIRED on coming to a delivery that pruning may have taken from. */
export async function* deliveredChanges(
  db: Db,
  pipelineIds: readonly number[],
  range: FeedRange & { since?: Date; until?: Date },
): AsyncGenerator<DeliveredChange[]> {
  const { after, through, since, until } = range;
  const kept = () =>
    db`and delivered_at >= coalesce((select history_since from rowtrail.sources where pipeline_id = d.pipeline_id), delivered_at)`;
  const read = (last: Arrival | undefined, limit: number) => db<Arrival[]>`
    select ${arrivalColumns(db)} from rowtrail.deliveries d
    where ${ofPipelines(db, pipelineIds)} and position >= ${last ? last.position + 1 : (after?.position ?? 0)}
      and position <= ${through} and ${hasChanges(db)} ${after ? db`` : kept()}
      ${since ? db`and delivered_at >= ${since}` : db``} ${until ? db`and delivered_at <= ${until}` : db``}
    order by position limit ${limit}`;
  const open = historyOpener(db);
  for await (const arrivals of keysetBatches(read, 20, 500)) {
    for (const arrival of arrivals) yield* changesOf(await open(arrival.pipelineId), arrival, range);
  }
}

/** The earliest place from which a pipeline's feed is whole. */
export async function feedStart(db: Db, pipelineId: number): Promise<LogPlace> {
  const [pruned] = await db<{ position: number }[]>`
    select position from rowtrail.sources s, lateral (
      select position from rowtrail.deliveries
      where pipeline_id = ${pipelineId} and position is not null and delivered_at < s.history_since
      order by position desc limit 1) d
    where pipeline_id = ${pipelineId} and history_since is not null`;
  return pruned ? placeAfter(pruned.position) : LOG_START;
}

/** Whether any pipeline has delivered changes after a position of the log. */
export async function hasArrivedAfter(db: Db, position: number): Promise<boolean> {
  const found = await db`select from rowtrail.deliveries where position > ${position} and ${hasChanges(db)} limit 1`;
  return found.length > 0;
}
