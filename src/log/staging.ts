import { pipeline as pipe } from "node:stream/promises";
import type { SnapshotId } from "./chunks.js";
import { dropStaleFingerprints, type Fingerprints } from "./fingerprints.js";
import type { Lease } from "./leases.js";
import { manifestDigest } from "./manifests.js";
import { COPY_COLUMNS, copyStream, type NewVersion, type PackedVersions } from "./packed-versions.js";
import type { checkpoints } from "./schema.js";
import { type Db, json, type Transaction } from "./store.js";

export type Checkpoint = Omit<typeof checkpoints.$inferSelect, "pipelineId" | "stagedAt">;

export interface StagedSlice {
  packed: PackedVersions;
  versions: NewVersion[];
  /** None when every row of the slice is erased. */
  chunk?: { firstRow: number; rowCount: number; manifest: Buffer };
  fingerprints: Fingerprints;
  checkpoint: Checkpoint;
}

/** For what is still invisible. Only the commit that makes it visible waits for the disk, and flushes all before it. */
export function writeStaged(lease: Lease, work: (tx: Transaction) => Promise<void>): Promise<void> {
  return lease.write(async (tx) => {
    await tx`set local synchronous_commit = off`;
    await work(tx);
  });
}

async function copyVersions(tx: Transaction, snapshot: SnapshotId, packed: PackedVersions, versions: NewVersion[]) {
  if (versions.length === 0) return;
  const bytes = copyStream({ pipelineId: snapshot.pipelineId, snapshot: snapshot.number }, packed, versions);
  await pipe(
    [bytes],
    await tx.unsafe(`copy rowtrail.row_versions (${COPY_COLUMNS}) from stdin (format binary)`).writable(),
  );
}

export function writeVersions(lease: Lease, snapshot: SnapshotId, packed: PackedVersions, versions: NewVersion[]) {
  return writeStaged(lease, (tx) => copyVersions(tx, snapshot, packed, versions));
}

/** Commits a slice whole. It stays invisible until its snapshot is sealed. */
export function writeSlice(lease: Lease, snapshot: SnapshotId, slice: StagedSlice): Promise<void> {
  const { pipelineId } = snapshot;
  const { chunk, fingerprints, checkpoint } = slice;
  return writeStaged(lease, async (tx) => {
    await copyVersions(tx, snapshot, slice.packed, slice.versions);
    const writes = [
      tx`insert into rowtrail.checkpoints (pipeline_id, slice, content, chunk_count, row_count, last_version, filled)
        values (${pipelineId}, ${checkpoint.slice}, ${checkpoint.content}, ${checkpoint.chunkCount},
          ${checkpoint.rowCount}, ${checkpoint.lastVersion}, ${json(tx, checkpoint.filled)})`,
    ];
    if (chunk) {
      const digest = manifestDigest(chunk.manifest);
      writes.push(
        tx`insert into rowtrail.manifests (pipeline_id, digest, version_ids)
          values (${pipelineId}, ${digest}, ${chunk.manifest}) on conflict do nothing`,
        tx`insert into rowtrail.chunks (pipeline_id, snapshot, number, first_row, row_count, digest)
          values (${pipelineId}, ${snapshot.number}, ${checkpoint.chunkCount}, ${chunk.firstRow}, ${chunk.rowCount}, ${digest})`,
      );
      writes.push(tx`
          insert into rowtrail.fingerprints (pipeline_id, digest, recipe, prints)
          values (${pipelineId}, ${digest}, ${fingerprints.recipe}, ${fingerprints.prints})
          on conflict (pipeline_id, digest) do update set recipe = excluded.recipe, prints = excluded.prints
          where ${fingerprints.renewed}`);
    }
    await Promise.all(writes);
  });
}

export async function readCheckpoints(db: Db, pipelineId: number): Promise<Checkpoint[]> {
  return db<Checkpoint[]>`
    select slice, content, chunk_count, row_count, last_version, filled from rowtrail.checkpoints
    where pipeline_id = ${pipelineId} order by slice`;
}

/** The versions of the previous snapshot that some staged versions replace. */
export async function replacedIds(db: Db, pipelineId: number, afterId: number, throughId: number): Promise<number[]> {
  const rows = await db<{ previousId: number }[]>`
    select previous_id from rowtrail.row_versions
    where pipeline_id = ${pipelineId} and id > ${afterId} and id <= ${throughId} and previous_id is not null`;
  return rows.map((row) => row.previousId);
}

/** Deletes chunks, and the manifests that no other chunk shares. */
export async function deleteChunks(tx: Transaction, snapshot: SnapshotId, after = 0): Promise<void> {
  const { pipelineId, number } = snapshot;
  const gone = await tx<{ digest: Buffer }[]>`
    delete from rowtrail.chunks where pipeline_id = ${pipelineId} and snapshot = ${number} and number > ${after}
    returning digest`;
  if (gone.length === 0) return;
  await tx`
    delete from rowtrail.manifests m
    where pipeline_id = ${pipelineId} and digest = any(${gone.map(({ digest }) => digest)}::bytea[])
      and not exists (select from rowtrail.chunks c where c.pipeline_id = m.pipeline_id and c.digest = m.digest offset 0)`;
}

/** Removes what is staged and not sealed: all of it, or what came after a checkpoint. */
export async function discardStaging(tx: Transaction, pipelineId: number, keep?: Checkpoint): Promise<void> {
  const [sealed] = await tx<{ sealedSnapshot: number; sealedVersion: number }[]>`
    select sealed_snapshot, sealed_version from rowtrail.pipelines where id = ${pipelineId}`;
  if (!sealed) return;
  await Promise.all([
    tx`delete from rowtrail.row_versions where pipeline_id = ${pipelineId} and id > ${keep?.lastVersion ?? sealed.sealedVersion}`,
    tx`delete from rowtrail.checkpoints where pipeline_id = ${pipelineId} and slice > ${keep?.slice ?? 0}`,
  ]);
  await deleteChunks(tx, { pipelineId, number: sealed.sealedSnapshot + 1 }, keep?.chunkCount);
  await dropStaleFingerprints(tx, pipelineId, sealed.sealedSnapshot);
}
