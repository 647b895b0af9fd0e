import { prefetched } from "../../base/index.js";
import type { PipelineConfig } from "../../config/index.js";
import type { Source, TableDefinition } from "../../connectors/index.js";
import type { Lease } from "../../store/index.js";
import { chunkContents, versionIdsOf } from "../chunks.js";
import { keyHmac, readErasedKeys } from "../erasures.js";
import type { History } from "../history.js";
import type { Pipeline } from "../pipelines.js";
import { readSource, type SourceRead } from "../read/source.js";
import { watchRespellings, withKeySpelling } from "../read/spelling.js";
import type { StagedSnapshot } from "../seal.js";
import { confirmAbsences } from "./confirm.js";
import { deletionsOf } from "./diff.js";
import { cachedChunks } from "./fingerprints.js";
import { basisOf, prepareSlices } from "./prepare.js";
import { linkRows, startsEra } from "./rekey.js";
import { slicesOf } from "./slices.js";
import { addDeletions, addSlices, reuseSlice, type Staging } from "./staging.js";
import { createVersionTally } from "./version-tally.js";
import { type Checkpoint, discardStaging, hasStagedVersions, readCheckpoints } from "./write.js";

/** Who follows a staging. */
export interface StagingProgress {
  update(change: {
    rowsRead?: number;
    rowsExpected?: number | null;
    chunksStaged?: number;
    chunksReused?: number;
  }): void;
  enter(stage: "STAGING" | "DIFFING"): Promise<void>;
}

/** A file may be named after a person, and what an event has can't be erased. */
function withoutNames({ erasureSecret }: Pipeline, byName: Record<string, boolean>): Record<string, boolean> {
  const digest = (name: string) => keyHmac(erasureSecret, name).toString("base64url", 0, 9);
  return Object.fromEntries(Object.entries(byName).map(([name, value]) => [digest(name), value]));
}

async function beginStaging(lease: Lease, history: History, pipeline: Pipeline, source: SourceRead): Promise<Staging> {
  const { db, pipelineId, newest } = history;
  const previous = { pipelineId, number: newest.number };
  const basis = basisOf(source);
  const [erased, checkpoints, unseen, cached] = await Promise.all([
    readErasedKeys(db, pipeline),
    readCheckpoints(db, pipelineId),
    versionIdsOf(db, previous),
    cachedChunks(db, previous, basis),
  ]);
  const snapshot = { pipelineId, number: newest.number + 1 };
  const { filled } = pipeline;
  const totals = { slice: 0, chunkCount: 0, rowCount: 0, lastVersion: newest.lastVersion, filled };
  const tally = createVersionTally(newest.lastVersion, source.layout);
  const cachedDigests = new Set(cached.map(({ digest }) => digest.toString("hex")));
  const respellings = watchRespellings(history, source);
  const preparation = { ...source, history, basis, erased, cached, checkpoints, respellings };
  return { ...preparation, lease, snapshot, unseen, cachedDigests, tally, totals };
}

async function stageChunks(staging: Staging, chunkSize: number, progress: StagingProgress): Promise<void> {
  const { read, lease } = staging;
  const { signal } = lease;
  progress.update({ rowsRead: 0, chunksStaged: 0, chunksReused: 0, rowsExpected: read.rowsExpected ?? null });
  const slices = slicesOf(read, chunkSize, (rowsRead) => progress.update({ rowsRead }));
  let kept: Checkpoint | undefined;
  // A slice is staged with its checkpoint, and only deletions can be there without one.
  const leftOver = staging.checkpoints.length > 0 || (await hasStagedVersions(staging.history));
  let discarded = leftOver ? undefined : Promise.resolve();
  const discardTheRest = () => {
    discarded ??= lease.write((tx) => discardStaging(tx, lease.pipelineId, kept));
    return discarded;
  };
  for await (const { reused, prepared } of prepareSlices(staging, slices)) {
    signal.throwIfAborted();
    for (kept of reused) await reuseSlice(staging, kept);
    if (prepared.length > 0) await discardTheRest();
    await addSlices(staging, prepared);
    progress.update({ chunksStaged: staging.totals.chunkCount, chunksReused: kept?.chunkCount ?? 0 });
  }
  await discardTheRest();
  await staging.respellings.check(staging.snapshot, kept?.lastVersion);
}

async function lastRowOf({ history, snapshot, totals }: Staging): Promise<number | undefined> {
  const { value: chunk } = await chunkContents(history.db, snapshot, { after: totals.chunkCount - 1, limit: 1 }).next();
  return chunk?.ids.at(-1);
}

/** Reads the source to its end, and writes the next snapshot's chunks and versions. Nobody sees them yet. */
export async function stage(
  lease: Lease,
  config: PipelineConfig,
  pipeline: Pipeline,
  history: History,
  progress: StagingProgress,
  table?: { source: Source; definition: TableDefinition },
): Promise<StagedSnapshot> {
  const { signal } = lease;
  const { layouts, newest } = history;
  await progress.enter("STAGING");

  const earlier = {
    layouts,
    sourceColumns: await withKeySpelling(history, pipeline.sourceColumns),
    snapshot: newest.number,
    history,
  };
  const onFetched = (rowsRead: number) => progress.update({ rowsRead, rowsExpected: null });
  const open = () => readSource(config, earlier, { signal, onFetched, source: table?.source });
  let source = await open();
  let staging: Staging;
  try {
    if (startsEra(source.layout, history) && (await linkRows(lease, history, source))) {
      await source.read.close();
      source = await open();
    }
    staging = await beginStaging(lease, history, pipeline, source);
    await stageChunks(staging, config.staging.chunkSize, progress);
  } finally {
    await source.read.close();
  }
  const { position, endsLine, partsEndLine, mayMiss } = source.facts();
  // A group's moment misses nothing.
  if (mayMiss && !table) await confirmAbsences(config, staging);
  await progress.enter("DIFFING");
  for await (const deletions of prefetched(deletionsOf(history, staging.unseen))) {
    signal.throwIfAborted();
    await addDeletions(staging, deletions);
  }
  const { snapshot, layout, sourceColumns } = staging;
  const { rowCount, chunkCount, lastVersion, filled } = staging.totals;
  return {
    ...snapshot,
    ...staging.tally.finish(),
    layout,
    sourceColumns,
    rowCount,
    chunkCount,
    afterVersion: newest.lastVersion,
    lastVersion,
    filled,
    definition: table?.definition ?? null,
    erasedInSource: staging.erased,
    sourceMarks: {
      position,
      endsLine,
      partsEndLine: partsEndLine && withoutNames(pipeline, partsEndLine),
      lastVersion: endsLine === undefined ? undefined : await lastRowOf(staging),
    },
  };
}
