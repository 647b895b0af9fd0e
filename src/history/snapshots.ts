import { RowtrailError } from "../base/index.js";
import { type Db, only } from "../store/index.js";
import type { snapshots } from "./tables.js";

export type Snapshot = typeof snapshots.$inferSelect & { retained: boolean; label: string | null };

const allSnapshots = (db: Db) => db`
  select s.*, r.number is not null as retained, r.label
  from rowtrail.snapshots s left join rowtrail.retained_snapshots r using (pipeline_id, number)`;

/** A snapshot that exists or existed: a purged one still has its number, counts and digest. */
export async function readSnapshot(db: Db, pipelineId: number, number: number): Promise<Snapshot> {
  return only(await db<Snapshot[]>`${allSnapshots(db)} where pipeline_id = ${pipelineId} and number = ${number}`);
}

/** Purged ones too. */
export async function snapshotsByNumber(db: Db, pipelineId: number, numbers: readonly number[]): Promise<Snapshot[]> {
  return db<Snapshot[]>`
    ${allSnapshots(db)} where pipeline_id = ${pipelineId} and number = any(${numbers}::int8[])`;
}

/** By number, or the last one sealed by a time, or the newest. Undefined if there is none, or it is purged. */
export async function findSnapshot(
  db: Db,
  pipelineId: number,
  { number, asOf }: { number?: number; asOf?: Date } = {},
): Promise<Snapshot | undefined> {
  const [snapshot] = await db<Snapshot[]>`
    ${allSnapshots(db)} where pipeline_id = ${pipelineId}
      ${number === undefined ? db`` : db`and number = ${number}::int8`}
      ${asOf === undefined ? db`` : db`and created_at <= ${asOf}`}
    order by number desc limit 1`;
  return snapshot?.retained ? snapshot : undefined;
}

/** Newest first. */
export async function retainedSnapshots(
  db: Db,
  pipelineId: number,
  { before, limit }: { before?: number; limit?: number } = {},
): Promise<Snapshot[]> {
  return db<Snapshot[]>`
    select s.*, true as retained, label from rowtrail.retained_snapshots join rowtrail.snapshots s using (pipeline_id, number)
    where pipeline_id = ${pipelineId}
      ${before === undefined ? db`` : db`and number < ${before}::int8`}
    order by number desc limit ${limit ?? null}`;
}

/** A retained snapshot, or an error that says which there are. */
export async function requireSnapshot(db: Db, pipelineId: number, number?: number): Promise<Snapshot> {
  const snapshot = await findSnapshot(db, pipelineId, { number });
  if (snapshot) return snapshot;
  const retained = (await retainedSnapshots(db, pipelineId, { limit: 20 })).map((each) => each.number);
  const [newest] = retained;
  if (newest === undefined || number === undefined) {
    throw new RowtrailError("SNAPSHOT_NOT_FOUND", "The pipeline has no snapshot yet. Sync it first.");
  }
  const choices = `The newest retained snapshots are ${retained.join(", ")}.`;
  throw number >= 1 && number <= newest
    ? new RowtrailError("SNAPSHOT_PURGED", `Snapshot ${number} was purged by retention. ${choices}`)
    : new RowtrailError("SNAPSHOT_NOT_FOUND", `There is no snapshot ${number}. ${choices}`);
}
