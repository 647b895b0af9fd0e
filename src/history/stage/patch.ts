// The next snapshot's chunks from the previous one's: less the versions that were replaced, and with the new ones at the end.

import { randomBytes } from "node:crypto";
import { codeOf, type IdSet, RowtrailError } from "../../base/index.js";
import { MAX_BATCH_BYTES } from "../../rows/index.js";
import { json, only, type Transaction } from "../../store/index.js";
import { withManifests } from "../chunks.js";
import { eachRun, ManifestWriter, manifestDigest } from "../manifests.js";
import { Doubt, REPEATED } from "./doubt.js";
import type { NewVersions } from "./packed-versions.js";
import { type Staging, UNIQUE_VIOLATION } from "./staging.js";
import { copyVersions, writeStaged } from "./write.js";

interface Piece {
  rowCount: number;
  manifest: Buffer;
  /** Only a chunk that is as it was has one. */
  digest?: Buffer;
}

function without({ rowCount, manifest }: Piece, removed: IdSet): Piece | undefined {
  const positions: number[] = [];
  let shift = 0;
  const note = (id: number) => positions.push(id + shift);
  let position = 0;
  eachRun(manifest, (start, length) => {
    shift = position - start;
    removed.eachAmong(start, length, note);
    position += length;
  });
  if (positions.length === 0) return undefined;
  return { rowCount: rowCount - positions.length, manifest: new ManifestWriter().addAll(manifest, positions).finish() };
}

const joined = (a: Piece, b: Piece): Piece => ({
  rowCount: a.rowCount + b.rowCount,
  manifest: new ManifestWriter().addAll(a.manifest).addAll(b.manifest).finish(),
});

function pieceOf(first: number, rowCount: number): Piece {
  const writer = new ManifestWriter();
  writer.add(first, rowCount);
  return { rowCount, manifest: writer.finish() };
}

/**
 * A chunk that changes joins its neighbour if the two fit in one, and new rows first fill the last. So however many runs
 * there have been, chunks are about half full or more.
 */
async function* patched({ history }: Staging, removed: IdSet, added: Range, chunkSize: number): AsyncGenerator<Piece> {
  const previous = { pipelineId: history.pipelineId, number: history.newest.number };
  let last: Piece | undefined;
  let beside = false;
  for await (const batch of withManifests(history.db, previous)) {
    for (const { rowCount, versionIds, digest } of batch) {
      const whole = { rowCount, manifest: versionIds, digest };
      const rest = without(whole, removed);
      const piece = rest ?? whole;
      if (last && last.rowCount + piece.rowCount <= chunkSize && (rest || beside)) {
        if (piece.rowCount > 0) last = joined(last, piece);
        beside = true;
      } else if (piece.rowCount > 0) {
        if (last) yield last;
        [last, beside] = [piece, rest !== undefined];
      }
    }
  }
  for (let next = added.after + 1; next <= added.through; ) {
    if (last && last.rowCount >= chunkSize) {
      yield last;
      last = undefined;
    }
    const piece = pieceOf(next, Math.min(chunkSize - (last?.rowCount ?? 0), added.through - next + 1));
    last = last ? joined(last, piece) : piece;
    next += piece.rowCount;
  }
  if (last) yield last;
}

/** Version ids. */
interface Range {
  after: number;
  through: number;
}

/** Lets the next attempt see that something is staged. No slice has this content, so it starts over. */
function markStaged(tx: Transaction, { snapshot, totals }: Staging) {
  return tx`
    insert into rowtrail.checkpoints (pipeline_id, slice, content, chunk_count, row_count, last_version, filled)
    values (${snapshot.pipelineId}, 1, ${randomBytes(32)}, 0, 0, ${totals.lastVersion}, ${json(tx, totals.filled)})
    on conflict do nothing`;
}

/** The seal takes the chunks as proof of the versions, and a crash of the store may have taken some of those back. */
async function requireVersions(tx: Transaction, pipelineId: number, { after, through }: Range): Promise<void> {
  const { count } = only(
    await tx<{ count: number }[]>`
      select count(*) from rowtrail.row_versions where pipeline_id = ${pipelineId} and id > ${after} and id <= ${through}`,
  );
  if (count === through - after) return;
  throw new RowtrailError("STORE_UNAVAILABLE", "The store lost staged rows in a restart. Sync again.", {
    transient: true,
  });
}

const MOST_BYTES = 2 * 1024 * 1024;

interface Counts {
  chunkCount: number;
  rowCount: number;
}

interface Patch {
  before: Counts;
  removed: IdSet;
  removedCount: number;
  added: Range;
  /** The last of the added versions, which aren't in the store yet. */
  unwritten: readonly NewVersions[];
}

/** A chunk's bytes aren't known without reading it, so its rows are judged by the newest versions, old and new. */
async function rowsInAChunk({ history }: Staging, written: Range, { unwritten }: Patch, chunkSize: number) {
  const { db, pipelineId } = history;
  const meanThrough = (id: number) => db`(
    select avg(octet_length(data)) from (select data from rowtrail.row_versions
      where pipeline_id = ${pipelineId} and id <= ${id} and data is not null order by id desc limit 200) newest)`;
  const { mean } = only(
    await db<{ mean: number }[]>`
      select greatest(${meanThrough(written.after)}, ${meanThrough(written.through)}, 1)::float8 as mean`,
  );
  const means = unwritten.map(({ packed }) => packed.bytes.length / packed.ends.length);
  return Math.min(chunkSize, Math.ceil(MAX_BATCH_BYTES / Math.max(mean, ...means)));
}

/** Stages the chunks, and counts them and their rows. */
export async function patchChunks(staging: Staging, patch: Patch, chunkSize: number): Promise<Counts> {
  const { before, removed, removedCount, added, unwritten } = patch;
  const { lease, snapshot } = staging;
  const { pipelineId, number } = snapshot;
  const written = {
    ...added,
    through: added.through - unwritten.reduce((sum, { versions }) => sum + versions.length, 0),
  };
  if (removedCount === 0 && added.through === added.after) {
    await writeStaged(lease, async (tx) => {
      await Promise.all([
        markStaged(tx, staging),
        tx`insert into rowtrail.chunks (pipeline_id, snapshot, number, first_row, row_count, digest)
           select pipeline_id, ${number}, number, first_row, row_count, digest from rowtrail.chunks
           where pipeline_id = ${pipelineId} and snapshot = ${number - 1}`,
      ]);
    });
    return { chunkCount: before.chunkCount, rowCount: before.rowCount };
  }
  let chunks: { number: number; firstRow: number; rowCount: number; digest: Buffer; manifest?: Buffer }[] = [];
  let [chunkCount, rowCount, bytes] = [0, 0, 0];
  const write = (isLast: boolean) =>
    writeStaged(lease, async (tx) => {
      if (isLast) await copyVersions(tx, snapshot, unwritten);
      const each = <Name extends keyof (typeof chunks)[number]>(name: Name) => chunks.map((chunk) => chunk[name]);
      const fresh = chunks.filter(({ manifest }) => manifest);
      await Promise.all([
        // Versions show it too.
        (!isLast || added.through === added.after) && markStaged(tx, staging),
        tx`insert into rowtrail.manifests (pipeline_id, digest, version_ids)
           select ${pipelineId}, * from unnest(${fresh.map(({ digest }) => digest)}::bytea[],
             ${fresh.flatMap(({ manifest }) => manifest ?? [])}::bytea[]) on conflict do nothing`,
        tx`insert into rowtrail.chunks (pipeline_id, snapshot, number, first_row, row_count, digest)
           select ${pipelineId}, ${number}, * from unnest(
             ${each("number")}::int[], ${each("firstRow")}::int8[], ${each("rowCount")}::int[], ${each("digest")}::bytea[])`,
      ]);
      if (isLast && written.through > written.after) await requireVersions(tx, pipelineId, written);
      [chunks, bytes] = [[], 0];
    });
  for await (const piece of patched(staging, removed, added, await rowsInAChunk(staging, written, patch, chunkSize))) {
    if (bytes > MOST_BYTES) await write(false);
    const content = piece.digest ? { digest: piece.digest } : { ...piece, digest: manifestDigest(piece.manifest) };
    chunks.push({ ...content, number: ++chunkCount, firstRow: rowCount + 1, rowCount: piece.rowCount });
    rowCount += piece.rowCount;
    bytes += 64 + (piece.digest ? 0 : piece.manifest.length);
  }
  if (rowCount !== before.rowCount - removedCount + added.through - added.after)
    throw new Doubt("the changes don't fit the last snapshot");
  await write(true).catch((error) => Promise.reject(codeOf(error) === UNIQUE_VIOLATION ? new Doubt(REPEATED) : error));
  return { chunkCount, rowCount };
}
