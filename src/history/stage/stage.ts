import type { PipelineConfig } from "../../config/index.js";
import type { Since, Source, TableDefinition } from "../../connectors/index.js";
import type { SourceMarks } from "../../gate/index.js";
import type { ChangeStats } from "../../rows/index.js";
import type { Lease } from "../../store/index.js";
import { chunkContents } from "../chunks.js";
import { keyHmac, readErasedKeys } from "../erasures.js";
import type { HowRead } from "../events.js";
import type { History } from "../history.js";
import type { Pipeline } from "../pipelines.js";
import { readSource, type SourceRead } from "../read/source.js";
import { withKeySpelling } from "../read/spelling.js";
import type { StagedSnapshot } from "../seal.js";
import { type CursorUpdate, readCursor } from "./cursors.js";
import { Doubt } from "./doubt.js";
import { missedBy, type Outcome } from "./missed.js";
import { linkRows, startsEra } from "./rekey.js";
import type { Staging } from "./staging.js";
import { askFor, type ReadWishes, type Terms, termsOf } from "./terms.js";
import { foresee, type StagingProgress, stageAll, stageChanges, type Work } from "./ways.js";

/** A file may be named after a person, and what an event has can't be erased. */
function withoutNames({ erasureSecret }: Pipeline, byName: Record<string, boolean>): Record<string, boolean> {
  const digest = (name: string) => keyHmac(erasureSecret, name).toString("base64url", 0, 9);
  return Object.fromEntries(Object.entries(byName).map(([name, value]) => [digest(name), value]));
}

async function lastRowOf({ history, snapshot, totals }: Staging): Promise<number | undefined> {
  const { value: chunk } = await chunkContents(history.db, snapshot, { after: totals.chunkCount - 1, limit: 1 }).next();
  return chunk?.ids.at(-1);
}

async function marksOf(pipeline: Pipeline, staging: Staging, { method }: HowRead): Promise<SourceMarks> {
  const { position, endsLine, partsEndLine } = staging.facts();
  if (method !== "FULL" && staging.tracking?.untouched) return { ...pipeline.sourceMarks, position };
  return {
    position,
    endsLine,
    partsEndLine: partsEndLine && withoutNames(pipeline, partsEndLine),
    lastVersion: endsLine === undefined ? undefined : await lastRowOf(staging),
  };
}

type Way = { staging: Staging; read: HowRead; foreseen?: Outcome };

/** Takes the changes if they prove enough, and else every row. */
async function readAndStage(
  work: Work,
  asked: ReturnType<typeof askFor>,
  open: (since: Since) => Promise<SourceRead>,
  alone: boolean,
): Promise<Way> {
  const { lease, history } = work;
  const afresh = { ...asked.since, cursor: null, checking: false };
  let source = await open(asked.since);
  const reopen = async () => {
    await source.read.close();
    source = await open(afresh);
  };
  try {
    const { tracking } = source;
    let reason = tracking ? (tracking.reason ?? asked.reason) : "this kind of source can't tell what changed";
    let foreseen: Outcome | undefined;
    try {
      if (tracking?.changes || tracking?.untouched) {
        if (asked.since.checking) foreseen = await foresee(work, source);
        else {
          const staging = await stageChanges(work, source);
          return { staging, read: { method: tracking.method ?? "INCREMENTAL", rows: staging.rows() } };
        }
      }
    } catch (error) {
      if (!(error instanceof Doubt)) throw error;
      reason = error.message;
      await reopen();
    }
    if (startsEra(source.layout, history) && (await linkRows(lease, history, source))) await reopen();
    const staging = await stageAll(work, source, alone);
    return { staging, read: { method: "FULL", rows: staging.rows(), reason }, foreseen };
  } finally {
    await source.read.close();
  }
}

async function nextCursor({ saved }: Work, { staging, read }: Way, terms: Terms): Promise<CursorUpdate | undefined> {
  const cursor = await staging.tracking?.cursor?.();
  const zones = staging.zones?.finish();
  if (!cursor || (staging.zones && !zones)) return saved && {};
  const fullSnapshot = read.method === "FULL" || !saved ? staging.snapshot.number : saved.fullSnapshot;
  const all = { ...terms, met: [...staging.erased.met], zones: zones?.sum ?? null };
  const noZones = saved?.zones.length ? { staged: false, rest: [] } : undefined;
  return { next: { cursor, terms: all, fullSnapshot }, zones: zones?.update ?? noZones };
}

function missedChanges({ history, saved }: Work, { staging, foreseen }: Way, stats: ChangeStats) {
  if (!foreseen || !saved) return undefined;
  const replacedCount = staging.totals.lastVersion - history.newest.lastVersion - stats.inserts - stats.deletes;
  const missed = missedBy(foreseen, { added: stats.inserts, replacedCount, deleted: staging.unseen });
  return missed && { stats: missed, lastFull: saved.fullSnapshot };
}

/** Reads the source, and writes the next snapshot's chunks and versions. Nobody sees them yet. */
export async function stage(
  lease: Lease,
  config: PipelineConfig,
  pipeline: Pipeline,
  history: History,
  progress: StagingProgress,
  table?: { source: Source; definition: TableDefinition },
  wishes: ReadWishes = {},
): Promise<StagedSnapshot> {
  const { signal } = lease;
  const { db, layouts, newest } = history;
  await progress.enter("STAGING");

  const [sourceColumns, erased, saved] = await Promise.all([
    withKeySpelling(history, pipeline.sourceColumns),
    readErasedKeys(db, pipeline),
    readCursor(history),
  ]);
  const earlier = { layouts, sourceColumns, snapshot: newest.number, history };
  const onFetched = (rowsRead: number) => progress.update({ rowsRead, rowsExpected: null });
  const open = (since: Since) => readSource(config, earlier, { signal, onFetched, source: table?.source, since });
  const work = { lease, config, pipeline, history, erased, saved, progress, rehearsal: wishes.rehearsal ?? false };
  const terms = termsOf(config, erased);
  const way = await readAndStage(work, askFor(config, history, { saved, terms, erased }, wishes), open, !table);
  const { staging, read } = way;
  const { rowCount, chunkCount, lastVersion, filled } = staging.totals;
  const versions = staging.tally.finish();
  return {
    ...staging.snapshot,
    ...versions,
    layout: staging.layout,
    sourceColumns: staging.sourceColumns,
    rowCount,
    chunkCount,
    afterVersion: newest.lastVersion,
    lastVersion,
    filled,
    definition: table?.definition ?? null,
    erasedInSource: staging.erased,
    sourceMarks: await marksOf(pipeline, staging, read),
    read,
    missed: missedChanges(work, way, versions.stats),
    cursor: await nextCursor(work, way, terms),
    sealed: staging.tracking?.sealed,
  };
}
