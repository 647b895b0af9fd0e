import {
  copyTuples,
  type Db,
  int32Bytes,
  type Sql,
  type Transaction,
  tuple,
  unindexed,
  unmerged,
} from "../../store/index.js";
import type { SnapshotId } from "../chunks.js";
import type { History } from "../history.js";
import { eachRun } from "../manifests.js";

export const PRINT_BYTES = 16;

/** One print for each row of a chunk. Equal prints under an equal basis mean an equal stored row. */
export interface Fingerprints {
  basis: string;
  prints: Uint8Array;
}

type PrintedChunk = Fingerprints & { digest: Buffer };

export interface CachedChunk {
  digest: Buffer;
  rowCount: number;
  /** The prints of its first rows, by which a reader recognises it. */
  landmarks: Buffer;
  /** It is an older snapshot's, so some of its versions have been replaced. */
  kept?: boolean;
}

const LANDMARKS = 4;

/** A snapshot's chunks that have prints under a basis, in order. */
export async function cachedChunks(db: Db, snapshot: SnapshotId, basis: string): Promise<CachedChunk[]> {
  return db<CachedChunk[]>`
    select c.digest, c.row_count, f.landmarks from rowtrail.chunks c, lateral (
      select substring(prints from 1 for ${LANDMARKS * PRINT_BYTES}::int) as landmarks from rowtrail.fingerprints f
      where f.pipeline_id = c.pipeline_id and f.digest = c.digest and basis = ${basis} ${unmerged(db, "printsOfChunk")}) f
    where c.pipeline_id = ${snapshot.pipelineId} and c.snapshot = ${snapshot.number} order by c.number`;
}

/** The same for the last full read, once reads of changes have followed it. */
export async function keptChunks(db: Db, snapshot: SnapshotId, basis: string): Promise<CachedChunk[]> {
  return db<CachedChunk[]>`
    select digest, octet_length(prints) / ${PRINT_BYTES}::int as row_count, true as kept,
      substring(prints from 1 for ${LANDMARKS * PRINT_BYTES}::int) as landmarks
    from rowtrail.fingerprints
    where pipeline_id = ${snapshot.pipelineId} and kept_snapshot = ${snapshot.number} and basis = ${basis} order by kept_number`;
}

/** Rows' prints, and in the same order their versions' ids. */
export interface PrintedRows {
  prints: Uint8Array;
  ids: Float64Array;
}

const CHUNKS_AT_A_TIME = 20;

/** A chunk that has left the cache is left out. */
export async function loadFingerprints(
  { db, pipelineId }: History,
  chunks: readonly CachedChunk[],
  basis: string,
): Promise<PrintedRows> {
  const ids = new Float64Array(chunks.reduce((sum, { rowCount }) => sum + rowCount, 0));
  const prints = new Uint8Array(ids.length * PRINT_BYTES);
  let rows = 0;
  for (let at = 0; at < chunks.length; at += CHUNKS_AT_A_TIME) {
    const digests = chunks.slice(at, at + CHUNKS_AT_A_TIME).map(({ digest }) => digest);
    type Found = { prints: Buffer; versionIds: Buffer }[];
    const found = chunks[at]?.kept
      ? await db<Found>`
      select prints, kept_ids as version_ids from rowtrail.fingerprints
      where pipeline_id = ${pipelineId} and digest = any(${digests}::bytea[]) and basis = ${basis} and kept_ids is not null`
      : await db<Found>`
      select f.* from unnest(${digests}::bytea[]) as wanted(digest), lateral (
        select prints, version_ids from rowtrail.fingerprints f join rowtrail.manifests using (pipeline_id, digest)
        where pipeline_id = ${pipelineId} and f.digest = wanted.digest and basis = ${basis} ${unmerged(db, "printsByDigest")}) f`;
    for (const chunk of found) {
      prints.set(chunk.prints, rows * PRINT_BYTES);
      eachRun(chunk.versionIds, (start, length) => {
        for (let offset = 0; offset < length; offset++) ids[rows + offset] = start + offset;
        rows += length;
      });
    }
  }
  return { prints: prints.subarray(0, rows * PRINT_BYTES), ids: ids.subarray(0, rows) };
}

/** Makes way for new prints: the same rows may have been given in other bytes before. */
export async function forgetFingerprints(tx: Transaction, pipelineId: number, chunks: readonly PrintedChunk[]) {
  if (chunks.length === 0) return;
  await tx`
    delete from rowtrail.fingerprints
    where pipeline_id = ${pipelineId} and digest = any(${chunks.map(({ digest }) => digest)}::bytea[])`;
}

export function copyFingerprints(tx: Transaction, pipelineId: number, chunks: readonly PrintedChunk[]): Promise<void> {
  const tuples = chunks.map(({ digest, basis, prints }) =>
    tuple([int32Bytes(pipelineId), digest, Buffer.from(basis), prints]),
  );
  return copyTuples(tx, "rowtrail.fingerprints (pipeline_id, digest, basis, prints)", tuples);
}

/** Keeps only the prints of chunks from snapshot `newest` on, and of the last full read. Returns how many chunks' prints went. */
export async function dropStaleFingerprints(db: Db, pipelineId: number, newest: number): Promise<number> {
  const dropped = await db`
    delete from rowtrail.fingerprints f where pipeline_id = ${pipelineId}
    and (kept_snapshot = (select full_snapshot from rowtrail.read_cursors where pipeline_id = ${pipelineId})) is not true and not exists (
      select from rowtrail.chunks c
      where c.pipeline_id = f.pipeline_id and c.digest = f.digest and ${unindexed(db, "chunksOfPrints", "c.snapshot")} >= ${newest} ${unmerged(db, "chunksOfPrints")})`;
  return dropped.count;
}

const WORTH_A_VACUUM = 20;

/** Autovacuum would let the dead prints of several runs pile up. */
export async function tidyFingerprints(sql: Sql, pipelineId: number, newest: number): Promise<void> {
  if ((await dropStaleFingerprints(sql, pipelineId, newest)) < WORTH_A_VACUUM) return;
  await sql`vacuum (skip_locked, truncate false) rowtrail.fingerprints`;
}
