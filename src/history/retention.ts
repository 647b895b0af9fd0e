import { allOf, RowtrailError } from "../base/index.js";
import type { KeepPolicy } from "../config/index.js";
import { allowRemoval, append, lockLog, pauseHolder, type Sql, type Transaction, unmerged } from "../store/index.js";
import { blankedVersions } from "./blanked.js";
import type { SnapshotId } from "./chunks.js";
import { historyEvent } from "./events.js";
import { openHistory } from "./history.js";
import type { Layout } from "./layouts.js";
import { lockPipeline, type Pipeline, readPipeline } from "./pipelines.js";
import { readSnapshot, requireSnapshot, retainedSnapshots, type Snapshot } from "./snapshots.js";
import { deleteChunks } from "./stage/write.js";

/** The last snapshot of each of the newest days and months that have one. */
function keptNumbers(newestFirst: readonly Snapshot[], keep: KeepPolicy | null): Set<number> {
  if (!keep) return new Set();
  const lastOfEach = (count: number, day?: "numeric") => {
    const period = new Intl.DateTimeFormat("en-US", {
      timeZone: keep.timezone,
      year: "numeric",
      month: "numeric",
      day,
    });
    const last = new Map<string, number>();
    for (const { createdAt, number } of newestFirst) {
      const name = period.format(createdAt);
      if (!last.has(name) && last.size < count) last.set(name, number);
    }
    return [...last.values()];
  };
  return new Set([...lastOfEach(keep.daily, "numeric"), ...lastOfEach(keep.monthly)]);
}

/** What retention would purge, oldest first. Kept and pinned snapshots don't count toward the number. */
export function pastRetention(
  newestFirst: readonly Snapshot[],
  { retention, keep }: Pick<Pipeline, "retention" | "keep">,
): Snapshot[] {
  const kept = keptNumbers(newestFirst, keep);
  return newestFirst
    .filter(({ number, label }) => label === null && !kept.has(number))
    .slice(retention)
    .reverse();
}

/**
 * Blanks the restatements that only this snapshot showed. One that a change replaced stays as that change's before,
 * and so does one that a plan refers to. Those on either side of a change of columns or key carry a row across it.
 */
async function blankRestatements(
  tx: Transaction,
  pipeline: Pipeline,
  purged: Snapshot,
  kept: number[],
): Promise<number[]> {
  if (kept.includes(purged.number)) return [];
  const before = Math.max(0, ...kept.filter((number) => number < purged.number));
  const next = await readSnapshot(tx, pipeline.id, Math.min(...kept.filter((number) => number > purged.number)));
  const { layouts } = await openHistory(tx, pipeline.id);
  const shapeOf = (layout?: Layout) => JSON.stringify([layout?.era, layout?.columns.map(({ slot }) => slot).sort()]);
  const changed = layouts
    .filter((layout, at) => shapeOf(layout) !== shapeOf(layouts[at - 1]))
    .map((layout) => layout.firstSnapshot);
  const blanked = await tx<{ id: number }[]>`
    update rowtrail.row_versions v set key = null, data = null, salt = null
    where pipeline_id = ${pipeline.id} and id = any(array(
        select previous_id from rowtrail.row_versions
        where pipeline_id = ${pipeline.id} and id > ${purged.lastVersion} and id <= ${next.lastVersion} and kind = 'R'
        and snapshot <> all(${changed}::int[])))
      and kind = 'R' and snapshot <> all(${changed}::int[]) and snapshot > ${before} and salt is not null
      and not exists (
        select from rowtrail.plan_entries e
        where e.pipeline_id = v.pipeline_id and e.key = v.key and v.id in (e.before_version, e.after_version) ${unmerged(tx, "entriesOfRestatement")})
    returning id`;
  return blanked.map(({ id }) => id);
}

/** Gives the snapshots whose rows must stay readable by key, whether or not they are retained. */
type StillNeeded = (tx: Transaction) => Promise<number[]>;

async function purgeOldest(tx: Transaction, pipelineId: number, needed: StillNeeded): Promise<void> {
  // A chunk that is being staged may be about to share a manifest that goes here.
  await pauseHolder(tx, pipelineId);
  const pipeline = await lockPipeline(tx, pipelineId);
  const retained = await retainedSnapshots(tx, pipelineId);
  const [oldest] = pastRetention(retained, pipeline);
  if (!oldest) return;
  await allowRemoval(tx);
  await deleteChunks(tx, oldest);
  const others = retained.filter((snapshot) => snapshot !== oldest).map(({ number }) => number);
  const ids = await blankRestatements(tx, pipeline, oldest, [...others, ...(await needed(tx))]);
  await append(tx, [
    historyEvent("SnapshotPurged", { pipelineId }, { number: oldest.number, ...blankedVersions(ids) }),
  ]);
}

/** Purges what is past the pipeline's retention. It needs no lease, and is safe beside a run. */
export async function purgeSnapshots(sql: Sql, pipelineId: number, needed: StillNeeded): Promise<void> {
  const due = pastRetention(await retainedSnapshots(sql, pipelineId), await readPipeline(sql, pipelineId));
  for (const _snapshot of due) await sql.begin((tx) => purgeOldest(tx, pipelineId, needed));
}

/** Undefined leaves a value as it is; null `historyDays` is for ever. */
export interface RetentionChange {
  snapshots?: number;
  historyDays?: number | null;
  by: string;
}

export async function changeRetention(sql: Sql, pipelineId: number, change: RetentionChange): Promise<void> {
  if ((change.snapshots ?? 1) < 1) throw new RowtrailError("BAD_RETENTION", "Keep at least 1 snapshot.");
  if ((change.historyDays ?? 1) < 1) {
    throw new RowtrailError("BAD_RETENTION", "Keep history for at least 1 day, or give null to keep it for ever.");
  }
  await sql.begin(async (tx) => {
    const pipeline = await lockPipeline(tx, pipelineId);
    const { snapshots = pipeline.retention, historyDays = pipeline.historyDays, by } = change;
    if (snapshots === pipeline.retention && historyDays === pipeline.historyDays) return;
    await append(tx, [historyEvent("RetentionChanged", { pipelineId }, { snapshots, historyDays, by })]);
  });
}

const LONGEST_LABEL = 200;

interface Pin {
  /** Null unpins. */
  label: string | null;
  by: string;
}

/** Pins all of these or none. They are one pipeline's, or one group's. */
export async function pinSnapshots(sql: Sql, snapshots: readonly SnapshotId[], { label, by }: Pin): Promise<void> {
  if (label !== null && (label.trim() === "" || label.length > LONGEST_LABEL || /[\p{Cc}\p{Cs}]/u.test(label))) {
    throw new RowtrailError(
      "BAD_LABEL",
      `Give a label of one line and up to ${LONGEST_LABEL} characters, or null to unpin.`,
    );
  }
  await sql.begin(async (tx) => {
    await lockLog(tx, ...snapshots.map(({ pipelineId }) => pipelineId));
    const found = await allOf(snapshots.map(({ pipelineId, number }) => requireSnapshot(tx, pipelineId, number)));
    const events = found
      .filter((snapshot) => snapshot.label !== label)
      .map(({ pipelineId, number }) => historyEvent("SnapshotPinned", { pipelineId }, { number, label, by }));
    await append(tx, events);
  });
}

export function pinSnapshot(sql: Sql, pipelineId: number, pin: Pin & { number: number }): Promise<void> {
  return pinSnapshots(sql, [{ pipelineId, number: pin.number }], pin);
}
