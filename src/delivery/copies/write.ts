import { createLineDigest, saltedDigest } from "../../history/index.js";
import {
  type About,
  append,
  type Db,
  json,
  keysetBatches,
  type Lease,
  lockLog,
  type NewEvent,
  only,
  type Sql,
  type Transaction,
} from "../../store/index.js";
import { deliveryEvent } from "../events.js";
import type { draftCopies } from "../tables.js";
import { type Copy, foundCopy, type KeptRow } from "./read.js";

export interface CopyWriter {
  id: number;
  /** It returns once the rows are on disk. */
  add(rows: readonly Pick<KeptRow, "key" | "data">[]): Promise<void>;
}

type DraftCopy = typeof draftCopies.$inferSelect;

/** Starts a draft, which `keepCopies` makes part of the log. */
export async function startCopy(lease: Lease, copy: Omit<DraftCopy, "id" | "pipelineId">): Promise<CopyWriter> {
  const { pipelineId } = lease;
  const { id } = only(
    await lease.write(
      (tx) => tx<{ id: number }[]>`
        insert into rowtrail.draft_copies (pipeline_id, cause, place, destination, layout, delivery_id)
        values (${pipelineId}, ${copy.cause}, ${copy.place}, ${copy.destination}, ${json(tx, copy.layout)}, ${copy.deliveryId})
        returning id`,
    ),
  );
  let count = 0;
  async function add(rows: readonly Pick<KeptRow, "key" | "data">[]): Promise<void> {
    const before = count;
    count += rows.length;
    const salted = rows.map(({ key, data }) => saltedDigest(data, keptKey(key)));
    await lease.write(
      (tx) => tx`
        insert into rowtrail.kept_rows (copy_id, number, pipeline_id, key, data, salt, digest)
        select ${id}, ${before}::int8 + n, ${pipelineId}, key, data, decode(salt, 'hex'), decode(digest, 'hex')
        from unnest(${rows.map(({ key }) => key)}::text[], ${rows.map(({ data }) => data)}::text[],
          ${salted.map(({ salt }) => salt)}::text[], ${salted.map(({ digest }) => digest)}::text[])
          with ordinality as r(key, data, salt, digest, n)`,
    );
  }
  return { id, add };
}

/** How a kept row's digest has its key. Part of the stored format, as is the line in its copy's digest. */
export const keptKey = (key: string | null) => JSON.stringify(key);

export const keptLine = ({ number, digest }: { number: number; digest: string }) => `${number} ${digest}`;

/** Gives the id of a draft with the same rows, for a destination that is now described in another way. */
export async function duplicateCopy(lease: Lease, copy: Copy, destination: string): Promise<number> {
  const { id } = await startCopy(lease, { ...copy, destination });
  await lease.write(
    (tx) => tx`
      insert into rowtrail.kept_rows (copy_id, number, pipeline_id, key, data, salt, digest)
      select ${id}, number, pipeline_id, key, data, salt, digest from rowtrail.kept_rows
      where copy_id = ${copy.id} and data is not null`,
  );
  return id;
}

async function digestOfCopy(db: Db, copyId: number): Promise<{ size: number; digest: string }> {
  type Digested = { number: number; digest: string };
  const lines = createLineDigest();
  const read = (last: Digested | undefined, limit: number) => db<Digested[]>`
    select number, encode(digest, 'hex') as digest from rowtrail.kept_rows
    where copy_id = ${copyId} and number > ${last?.number ?? 0} order by number limit ${limit}`;
  for await (const rows of keysetBatches(read)) for (const row of rows) lines.add(keptLine(row));
  return lines.finish();
}

async function deleteCopies(tx: Transaction, about: About, copies: readonly { id: number }[]): Promise<NewEvent[]> {
  if (copies.length === 0) return [];
  const ids = copies.map(({ id }) => id);
  await tx`delete from rowtrail.kept_rows where copy_id = any(${ids}::int8[])`;
  return [deliveryEvent("CopiesDeleted", about, { copies: ids })];
}

/**
 * Makes drafts part of the log: some of a destination as it was found, or those of a delivery. A copy from an earlier
 * look at that destination, with no delivery since, goes.
 */
export async function keepCopies(tx: Transaction, about: About, which: readonly number[] | { deliveryId: string }) {
  const { pipelineId, runId } = about;
  if (Array.isArray(which) && which.length === 0) return [];
  const drafts = await tx<DraftCopy[]>`
    delete from rowtrail.draft_copies where pipeline_id = ${pipelineId}
      and ${"deliveryId" in which ? tx`delivery_id = ${which.deliveryId}` : tx`id = any(${which}::int8[])`}
    returning *`;
  const events: NewEvent[] = [];
  for (const { pipelineId: _pipeline, ...copy } of drafts.sort((a, b) => a.id - b.id)) {
    const earlier = copy.cause === "FOUND" ? await foundCopy(tx, pipelineId, copy.destination) : undefined;
    const { size: rows, digest } = await digestOfCopy(tx, copy.id);
    events.push(...(await deleteCopies(tx, { pipelineId, runId }, earlier ? [earlier] : [])));
    events.push(deliveryEvent("CopyKept", { pipelineId, runId }, { ...copy, rows, digest }));
  }
  return events;
}

/** Those of a delivery, or with null those of a plan. */
export async function discardDraftCopies(
  tx: Transaction,
  pipelineId: number,
  deliveryId: string | null,
): Promise<void> {
  await tx`
    with drafts as (
      delete from rowtrail.draft_copies
      where pipeline_id = ${pipelineId} and delivery_id is not distinct from ${deliveryId}::uuid returning id)
    delete from rowtrail.kept_rows where copy_id = any(array(select id from drafts))`;
}

/** A table as it was found is kept whatever the retention. What a cascade took is history like any other. */
export async function pruneCopies(sql: Sql, pipelineId: number, cutoff: Date): Promise<void> {
  const expired = (db: Db) => db<{ id: number }[]>`
    select id from rowtrail.copies where pipeline_id = ${pipelineId} and cause <> 'FOUND' and kept_at < ${cutoff}`;
  if ((await expired(sql)).length === 0) return;
  await sql.begin(async (tx) => {
    await lockLog(tx, pipelineId);
    await append(tx, await deleteCopies(tx, { pipelineId }, await expired(tx)));
  });
}
