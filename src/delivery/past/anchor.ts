// What a destination had at some time: the snapshot of a plan, less the changes that were still open, plus restores since.
import { RowtrailError } from "../../base/index.js";
import { checkCovered, readReach, readSnapshot, type Snapshot, unpackIds } from "../../history/index.js";
import { type ChangeStats, totalChanges } from "../../rows/index.js";
import { type Db, keysetBatches } from "../../store/index.js";
import type { DeliveryEvents } from "../events.js";
import { type Anchor, type Arrival, whatIsLost } from "./losses.js";

export interface PastDestination {
  snapshot: Snapshot;
  anchor: Anchor;
  /** The log position of the last delivery by then, or 0. */
  position: number;
  /** The earliest time that gives this state. */
  at: Date;
  /** The groups that may have been open, and those that restores had delivered since, by their first ancestors. */
  roots: number[];
  restored: boolean;
  /** A history must reach this snapshot to show all its rows. */
  reaches: number;
}

/** Arrivals follow their starts' order, and only those are indexed by time. */
async function lastDelivery(db: Db, pipelineId: number, by: Date | undefined) {
  const byThen =
    by && db`and date < ${new Date(by.getTime() + 1).toISOString().replace(/^\+/, "9")} and delivered_at <= ${by}`;
  const [last] = await db<{ position: number; deliveredAt: Date }[]>`
    select position, delivered_at from rowtrail.deliveries where pipeline_id = ${pipelineId} and position is not null ${byThen ?? db``}
    order by ${by ? db`date` : db`position`} desc limit 1`;
  return last;
}

/** The snapshot of the last sync that had delivered by a position, or 0. */
async function lastSynced(db: Db, pipelineId: number, position: number): Promise<number> {
  const [last] = await db<{ number: number }[]>`
    select s.number from rowtrail.deliveries d, lateral (select number from rowtrail.snapshots where run_id = d.run_id limit 1) s
    where d.pipeline_id = ${pipelineId} and d.position <= ${position} order by d.position desc limit 1`;
  return last?.number ?? 0;
}

type Planned = Omit<Anchor, "made"> & { type: string; data: DeliveryEvents["PlanMade"] };

/** The plans of the snapshots in a range, the latest first. 1.0.0 logged no plans, so theirs count from the seal. */
async function* plansOf(
  db: Db,
  pipelineId: number,
  range: { from: number; through: number; by?: Date },
): AsyncGenerator<Anchor> {
  const { from, through, by } = range;
  const read = (last: Planned | undefined, limit: number) => db<Planned[]>`
    select s.pipeline_id, s.number as snapshot, s.run_id, p.gate_order, e.* from rowtrail.snapshots s, lateral (
      select gate_order from rowtrail.plans where run_id = s.run_id limit 1) p, lateral (
      select position, at, type, case when type = 'PlanMade' then data end as data from rowtrail.events
      where run_id = s.run_id and type in ('SnapshotSealed', 'PlanMade') order by type, position limit 1) e
    where s.pipeline_id = ${pipelineId} and s.number >= ${from} and s.number <= ${last ? last.snapshot - 1 : through}
      ${by ? db`and s.created_at <= ${by} and e.at <= ${by}` : db``}
    order by s.number desc limit ${limit}`;
  for await (const plans of keysetBatches(read, 1, 50)) {
    for (const { type, data, ...plan } of plans) yield { ...plan, made: type === "PlanMade" ? data : undefined };
  }
}

async function arrivalsSince(db: Db, { pipelineId, position: after }: Anchor, through: number): Promise<Arrival[]> {
  const found = await db<(Omit<Arrival, "changes"> & { stats: ChangeStats })[]>`
    select run_id, delivered_at, stats, g.* from rowtrail.deliveries d, lateral (
      select coalesce(sum(count), 0)::int8 as kept, coalesce(json_agg(root_id), '[]') as roots
      from rowtrail.plan_groups where delivery_id = d.id) g
    where d.pipeline_id = ${pipelineId} and d.position > ${after} and d.position <= ${through}`;
  return found.map(({ stats, ...arrival }) => ({ ...arrival, changes: totalChanges(stats) }));
}

async function rootsOf(db: Db, { pipelineId, runId, gateOrder, made }: Anchor): Promise<number[]> {
  if (gateOrder === null) return [];
  const found = made
    ? await db<
        { rootId: number }[]
      >`select root_id from rowtrail.plan_groups where id = any(${unpackIds(made.carried)}::int8[])`
    : await db<{ rootId: number }[]>`
        select distinct root_id from rowtrail.plan_groups where pipeline_id = ${pipelineId} and gate_order <= ${gateOrder}
          and (state <> 'DELIVERED' or by_person or run_id = ${runId})`;
  return [...(made?.groups ?? []), ...found].map(({ rootId }) => rootId);
}

/** Undefined if nothing had been planned by then. Throws where the log no longer has the answer. */
export async function destinationAt(db: Db, pipelineId: number, by?: Date): Promise<PastDestination | undefined> {
  const last = await lastDelivery(db, pipelineId, by);
  const position = last?.position ?? 0;
  const synced = await lastSynced(db, pipelineId, position);
  const { newest } = await readReach(db, pipelineId, 0);
  // The plans that followed the last delivery describe the same destination.
  async function* anchors(): AsyncGenerator<Anchor> {
    yield* plansOf(db, pipelineId, { from: synced, through: synced });
    yield* plansOf(db, pipelineId, { from: synced + 1, through: newest, by });
  }
  let refusal: unknown;
  for await (const anchor of anchors()) {
    const restores = (await arrivalsSince(db, anchor, position)).filter(({ runId }) => runId !== anchor.runId);
    const past = {
      snapshot: await readSnapshot(db, pipelineId, anchor.snapshot),
      anchor,
      position,
      at: last && last.deliveredAt > anchor.at ? last.deliveredAt : anchor.at,
      roots: [...(await rootsOf(db, anchor)), ...restores.flatMap(({ roots }) => roots)],
      restored: restores.length > 0,
      reaches: newest,
    };
    try {
      await checkKnown(db, past);
      return past;
    } catch (error) {
      if (!(error instanceof RowtrailError)) throw error;
      refusal ??= error;
    }
  }
  if (refusal) throw refusal;
  return undefined;
}

/** Throws unless the log has all that the state is made of. Syncs and pruning go on, so readers ask again afterwards. */
export async function checkKnown(db: Db, { anchor, position, at }: PastDestination): Promise<void> {
  const { historySince } = await checkCovered(db, anchor.pipelineId, anchor.snapshot);
  const lost = await whatIsLost(db, anchor, {
    position,
    historySince,
    arrivals: await arrivalsSince(db, anchor, position),
  });
  if (lost === undefined) return;
  throw new RowtrailError(
    "DESTINATION_UNKNOWN",
    `What the destination had at ${at.toISOString()} can't be told: ${lost}. Ask for a later moment, or for the source's side.`,
  );
}

/** Selects the groups that make the destination differ from the snapshot. They split, so it is asked in each statement. */
export function overlayGroups(db: Db, { anchor, position, roots }: PastDestination) {
  const arrival = db`(select position from rowtrail.deliveries d where d.id = g.delivery_id)`;
  return db`
    select * from rowtrail.plan_groups g where pipeline_id = ${anchor.pipelineId} and root_id = any(${roots}::int8[])
      and case when restore then ${arrival} > ${anchor.position} and ${arrival} <= ${position}
        else coalesce(ended_at > ${anchor.at}, true) and coalesce(${arrival} > ${position}, true) end`;
}
