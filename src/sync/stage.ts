import { chunkContents, type SnapshotId, versionIdsOf } from "../log/chunks.js";
import { readErasedKeys } from "../log/erasures.js";
import { PRINT_BYTES } from "../log/fingerprints.js";
import type { History } from "../log/history.js";
import type { IdSet } from "../log/id-set.js";
import { encodeManifest } from "../log/manifests.js";
import type { NewVersion } from "../log/packed-versions.js";
import { readPipeline } from "../log/pipelines.js";
import type { StagedSnapshot } from "../log/seal.js";
import {
  type Checkpoint,
  discardStaging,
  readCheckpoints,
  replacedIds,
  writeSlice,
  writeVersions,
} from "../log/staging.js";
import { codeOf } from "../rows/errors.js";
import type { RunContext } from "./context.js";
import { deletionsOf } from "./diff.js";
import { duplicateKeyError } from "./duplicates.js";
import { encodeSlice, type Preparation, type PreparedSlice, prepareSlices, recipeOf } from "./prepare.js";
import { readSource } from "./read.js";
import { slicesOf } from "./slices.js";

const UNIQUE_VIOLATION = "23505";

interface Staging extends Preparation {
  context: RunContext;
  snapshot: SnapshotId;
  recipe: string;
  /** The previous snapshot's versions whose keys haven't been read yet. What is left at the end was deleted. */
  unseen: IdSet;
  totals: Pick<Checkpoint, "chunkCount" | "rowCount" | "lastVersion" | "filled">;
}

function plus(a: readonly number[], b: readonly number[]): number[] {
  return Array.from({ length: Math.max(a.length, b.length) }, (_, slot) => (a[slot] ?? 0) + (b[slot] ?? 0));
}

/** Takes over a slice that an interrupted attempt staged. */
async function reuseSlice(staging: Staging, checkpoint: Checkpoint): Promise<void> {
  const { history, snapshot, totals, unseen } = staging;
  if (checkpoint.chunkCount > totals.chunkCount) {
    const { value: chunk } = await chunkContents(history.db, snapshot, { after: totals.chunkCount, limit: 1 }).next();
    const replaced = await replacedIds(history.db, history.pipelineId, totals.lastVersion, checkpoint.lastVersion);
    for (const id of [...(chunk?.ids ?? []), ...replaced]) unseen.delete(id);
  }
  staging.totals = checkpoint;
}

/** Gives each changed row its new version, and every row its id. Undefined if an old key comes a second time. */
function numberVersions(
  { unseen, totals }: Staging,
  { ids, encoded, relations }: PreparedSlice,
): NewVersion[] | undefined {
  for (const id of ids) if (id !== 0 && !unseen.delete(id)) return undefined;
  const versions: NewVersion[] = [];
  for (const [index, { previousId, kind }] of relations.entries()) {
    if (previousId !== null && !unseen.delete(previousId)) return undefined;
    const id = kind ? totals.lastVersion + versions.length + 1 : (previousId ?? 0);
    if (kind) versions.push({ index, id, previousId, kind });
    ids[encoded.indexes[index] ?? 0] = id;
  }
  return versions;
}

/** Rows that still have no id are erased, and belong in neither the chunk nor the cache. */
function withoutErased({ ids, prints }: PreparedSlice): { ids: Float64Array; prints: Uint8Array } {
  if (!ids.includes(0)) return { ids, prints };
  return {
    ids: ids.filter((id) => id !== 0),
    prints: prints.filter((_, at) => ids[Math.floor(at / PRINT_BYTES)] !== 0),
  };
}

async function stageSlice(staging: Staging, prepared: PreparedSlice): Promise<void> {
  const { context, history, read, layout, totals, recipe } = staging;
  const { slice, content, encoded } = prepared;
  const duplicate = async () =>
    duplicateKeyError(history, { read, key: layout.key }, slice, await encodeSlice(staging, slice, () => true));
  const versions = numberVersions(staging, prepared);
  if (!versions) throw await duplicate();
  const { ids, prints } = withoutErased(prepared);
  const checkpoint = {
    slice: slice.number,
    content,
    chunkCount: totals.chunkCount + (ids.length > 0 ? 1 : 0),
    rowCount: totals.rowCount + ids.length,
    lastVersion: totals.lastVersion + versions.length,
    filled: plus(totals.filled, prepared.filledChange),
  };
  const chunk =
    ids.length > 0 ? { firstRow: totals.rowCount + 1, rowCount: ids.length, manifest: encodeManifest(ids) } : undefined;
  const fingerprints = { recipe, prints, renewed: encoded.indexes.length > 0 };
  try {
    await writeSlice(context.lease, staging.snapshot, {
      packed: encoded.packed,
      versions,
      chunk,
      fingerprints,
      checkpoint,
    });
  } catch (error) {
    // The store's index notices when a new key comes a second time.
    throw codeOf(error) === UNIQUE_VIOLATION ? await duplicate() : error;
  }
  staging.totals = checkpoint;
}

async function stageChunks(staging: Staging): Promise<void> {
  const { config, lease, progress, signal } = staging.context;
  const slices = slicesOf(staging.read, config.staging.chunkSize, (rowsRead) => progress.update({ rowsRead }));
  let kept: Checkpoint | undefined;
  let discarded: Promise<void> | undefined;
  const discardTheRest = () => {
    discarded ??= lease.write((tx) => discardStaging(tx, lease.pipelineId, kept));
    return discarded;
  };
  for await (const prepared of prepareSlices(staging, slices)) {
    signal.throwIfAborted();
    if ("checkpoint" in prepared) {
      kept = prepared.checkpoint;
      await reuseSlice(staging, kept);
    } else {
      await discardTheRest();
      await stageSlice(staging, prepared);
    }
    progress.update({ chunksStaged: staging.totals.chunkCount, chunksReused: kept?.chunkCount ?? 0 });
  }
  await discardTheRest();
}

async function stageDeletions(staging: Staging): Promise<void> {
  const { lease, signal } = staging.context;
  for await (const { packed, versions, filledChange } of deletionsOf(staging.history, staging.unseen)) {
    signal.throwIfAborted();
    const { lastVersion, filled } = staging.totals;
    const numbered = versions.map((version, at) => ({ ...version, id: lastVersion + at + 1 }));
    await writeVersions(lease, staging.snapshot, packed, numbered);
    staging.totals = {
      ...staging.totals,
      lastVersion: lastVersion + versions.length,
      filled: plus(filled, filledChange),
    };
  }
}

/** Reads the source to its end, and writes the next snapshot's chunks and versions. Nobody sees them yet. */
export async function stage(context: RunContext, history: History): Promise<StagedSnapshot> {
  const { store, config, progress, signal } = context;
  const { pipelineId, layouts, newest } = history;
  await progress.enter("STAGING");
  const pipeline = await readPipeline(store.sql, pipelineId);
  const [erased, checkpoints, unseen] = await Promise.all([
    readErasedKeys(store.sql, pipeline),
    readCheckpoints(store.sql, pipelineId),
    versionIdsOf(store.sql, { pipelineId, number: newest.number }),
  ]);
  const source = await readSource(
    config,
    { layouts, sourceColumns: pipeline.sourceColumns, snapshot: newest.number },
    signal,
  );
  const snapshot = { pipelineId, number: newest.number + 1 };
  const totals = { chunkCount: 0, rowCount: 0, lastVersion: newest.lastVersion, filled: pipeline.filled };
  const staging: Staging = {
    ...source,
    context,
    history,
    erased,
    checkpoints,
    snapshot,
    recipe: recipeOf(source),
    unseen,
    totals,
  };
  try {
    progress.update({ rowsRead: 0, chunksStaged: 0, chunksReused: 0, rowsExpected: source.read.rowsExpected ?? null });
    await stageChunks(staging);
  } finally {
    await source.read.close();
  }
  await progress.enter("DIFFING");
  await stageDeletions(staging);
  const { rowCount, chunkCount, lastVersion, filled } = staging.totals;
  const { layout, sourceColumns } = source;
  return {
    ...snapshot,
    layout,
    sourceColumns,
    rowCount,
    chunkCount,
    afterVersion: newest.lastVersion,
    lastVersion,
    filled,
  };
}
