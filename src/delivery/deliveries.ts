import { randomUUID } from "node:crypto";
import type { Witness } from "../connectors/index.js";
import { appendEvents, type Db, type deliveries, json, only, type Transaction } from "../store/index.js";
import type { DocumentPart } from "./documents/stored.js";

export type Delivery = typeof deliveries.$inferSelect;

/** Starts the recipe of a destination that doesn't exist, until a delivery creates it. */
export const NOT_CREATED = "missing ";

/** The identity that stands for no destination, where a pipeline's changes pass the gate only into diff documents. */
export const NOWHERE = "nowhere";

export interface NewDelivery
  extends Pick<Delivery, "pipelineId" | "runId" | "snapshot" | "destination" | "createsTable" | "stats"> {
  parts: DocumentPart[];
  /** There is a diff destination that has to get the documents. */
  pending: boolean;
}

async function insertDelivery(
  tx: Transaction,
  delivery: NewDelivery,
): Promise<{ inserted: Delivery; uuids: string[] }> {
  const { pipelineId, parts, destination } = delivery;
  const inserted = only(
    await tx<Delivery[]>`
      insert into rowtrail.deliveries (id, pipeline_id, run_id, snapshot, destination, creates_table, stats, date, delivered_at)
      values (${randomUUID()}, ${pipelineId}, ${delivery.runId}, ${delivery.snapshot}, ${destination}, ${delivery.createsTable},
        ${json(tx, delivery.stats)}, to_char(now() at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US'),
        case when ${destination === null} then now() end)
      returning *`,
  );
  const documents = parts.map((part) => ({ ...part, uuid: randomUUID() }));
  await Promise.all(
    documents.map(
      ({ uuid, afterId, lastId, stats }, index) => tx`
        insert into rowtrail.diff_documents (uuid, pipeline_id, delivery_id, part, parts, after_id, last_id, stats, pending)
        values (${uuid}, ${pipelineId}, ${inserted.id}, ${index + 1}, ${parts.length}, ${afterId}, ${lastId},
          ${json(tx, stats)}, ${delivery.pending})`,
    ),
  );
  return { inserted, uuids: documents.map(({ uuid }) => uuid) };
}

/** Without a destination, the documents hold the snapshot's own diff, and are due as soon as it is sealed. */
export async function recordOwnDiff(
  tx: Transaction,
  diff: Omit<NewDelivery, "destination" | "createsTable">,
): Promise<void> {
  await insertDelivery(tx, { ...diff, destination: null, createsTable: false });
  await tx`update rowtrail.runs set stats = ${json(tx, diff.stats)} where id = ${diff.runId}`;
}

/** Logs what is about to be delivered, so that whoever comes next can finish it. */
export async function recordIntent(
  tx: Transaction,
  delivery: NewDelivery & { groupIds: number[]; restore: boolean },
): Promise<Delivery> {
  const { pipelineId, runId, stats } = delivery;
  const { inserted, uuids } = await insertDelivery(tx, delivery);
  await tx`update rowtrail.plan_groups set delivery_id = ${inserted.id} where id = any(${delivery.groupIds}::int8[])`;
  if (delivery.restore) await forgetDestination(tx, pipelineId);
  await appendEvents(tx, pipelineId, [
    { type: "DeliveryStarted", runId, subject: inserted.id, data: { stats, documents: uuids } },
  ]);
  return inserted;
}

/** Makes the next sync read the destination. */
export async function forgetDestination(tx: Transaction, pipelineId: number): Promise<void> {
  await tx`update rowtrail.pipelines set destination_recipe = null where id = ${pipelineId}`;
}

/** Null makes the next sync read the destination, without doubting what it should have. */
export async function saveWitness(tx: Transaction, pipelineId: number, witness: Witness | null): Promise<void> {
  await tx`update rowtrail.pipelines set destination_witness = ${json(tx, witness)} where id = ${pipelineId}`;
}

export async function recordDelivered(tx: Transaction, delivery: Delivery, witness: Witness | null): Promise<void> {
  const { id, pipelineId, runId, stats } = delivery;
  await Promise.all([
    saveWitness(tx, pipelineId, witness),
    tx`update rowtrail.pipelines set destination_rows = greatest(0, destination_rows + ${stats.inserts - stats.deletes}),
        created_destination = case when ${delivery.createsTable} then ${delivery.destination} else created_destination end,
        destination_recipe = replace(destination_recipe, ${NOT_CREATED}, '')
      where id = ${pipelineId}`,
    tx`update rowtrail.deliveries set delivered_at = clock_timestamp() where id = ${id}`,
    tx`update rowtrail.plan_groups set state = 'DELIVERED' where delivery_id = ${id}`,
  ]);
  await appendEvents(tx, pipelineId, [{ type: "Delivered", runId, subject: id, data: { stats } }]);
}

/** Closes an intent. Unless it is `certain` that nothing arrived, the next sync reads the destination. */
export async function recordRollback(
  tx: Transaction,
  { id, pipelineId, runId }: Delivery,
  certain: boolean,
): Promise<void> {
  if (certain) await tx`delete from rowtrail.copies where pipeline_id = ${pipelineId} and delivery_id = ${id}`;
  else await forgetDestination(tx, pipelineId);
  await tx`update rowtrail.plan_groups set delivery_id = null where delivery_id = ${id}`;
  await tx`delete from rowtrail.deliveries where id = ${id}`;
  await appendEvents(tx, pipelineId, [{ type: "DeliveryRolledBack", runId, subject: id, data: { certain } }]);
}

/** The delivery whose outcome is unknown, if there is one. */
export async function openIntent(db: Db, pipelineId: number): Promise<Delivery | undefined> {
  return (
    await db<Delivery[]>`select * from rowtrail.deliveries where pipeline_id = ${pipelineId} and delivered_at is null`
  )[0];
}

export async function hasDelivered(db: Db, runId: string): Promise<boolean> {
  return (await db`select from rowtrail.deliveries where run_id = ${runId} limit 1`).length > 0;
}

/** The first delivery to a destination, if there was one. */
export async function firstDelivery(db: Db, pipelineId: number, destination: string): Promise<Delivery | undefined> {
  const [first] = await db<Delivery[]>`
    select * from rowtrail.deliveries where pipeline_id = ${pipelineId} and destination = ${destination} order by date limit 1`;
  return first;
}

/** The snapshot whose own diff was the pipeline's last delivery, or else 0. */
export async function lastOwnDiff(db: Db, pipelineId: number): Promise<number> {
  const [last] = await db<
    Delivery[]
  >`select * from rowtrail.deliveries where pipeline_id = ${pipelineId} order by date desc limit 1`;
  return last?.destination === null ? last.snapshot : 0;
}

export async function hasOwnDiff(db: Db, runId: string): Promise<boolean> {
  return (await db`select from rowtrail.deliveries where run_id = ${runId} and destination is null limit 1`).length > 0;
}
