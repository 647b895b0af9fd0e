import { RowtrailError } from "../base/index.js";
import type { KeepPolicy } from "../config/index.js";
import { appendEvents, pauseHolder, type Sql, type Transaction } from "../store/index.js";
import { blankedVersions } from "./blanked.js";
import { lockPipeline, type Pipeline, readPipeline } from "./pipelines.js";
import { readSnapshot, requireSnapshot, retainedSnapshots, type Snapshot } from "./snapshots.js";
import { deleteChunks } from "./stage/write.js";

/** Lets this transaction do what the triggers otherwise refuse. It must append an event that says what it did. */
export async function allowRemoval(tx: Transaction): Promise<void> {
  await tx`select set_config('rowtrail.removing', 'on', true)`;
}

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
 * and so does one that a plan refers to. The next plan starts from the planned snapshot, so it counts as retained.
 */
async function blankRestatements(
  tx: Transaction,
  pipeline: Pipeline,
  purged: Snapshot,
  retained: number[],
): Promise<number[]> {
  const needed = [pipeline.plannedSnapshot, ...retained.filter((number) => number !== purged.number)];
  if (needed.includes(purged.number)) return [];
  const before = Math.max(0, ...needed.filter((number) => number < purged.number));
  const next = await readSnapshot(tx, pipeline.id, Math.min(...needed.filter((number) => number > purged.number)));
  const blanked = await tx<{ id: number }[]>`
    update rowtrail.row_versions v set key = null, data = null, salt = null
    where pipeline_id = ${pipeline.id} and id = any(array(
        select previous_id from rowtrail.row_versions
        where pipeline_id = ${pipeline.id} and id > ${purged.lastVersion} and id <= ${next.lastVersion} and kind = 'R'))
      and kind = 'R' and snapshot + 0 > ${before} and salt is not null
      and not exists (
        select from rowtrail.plan_entries e
        where e.pipeline_id = v.pipeline_id and e.key = v.key and v.id in (e.before_version, e.after_version) offset 0)
    returning id`;
  return blanked.map(({ id }) => id);
}

async function purgeOldest(tx: Transaction, pipelineId: number): Promise<void> {
  // A chunk that is being staged may be about to share a manifest that goes here.
  await pauseHolder(tx, pipelineId);
  const pipeline = await lockPipeline(tx, pipelineId);
  const retained = await retainedSnapshots(tx, pipelineId);
  const [oldest] = pastRetention(retained, pipeline);
  if (!oldest) return;
  await allowRemoval(tx);
  await deleteChunks(tx, oldest);
  const ids = await blankRestatements(
    tx,
    pipeline,
    oldest,
    retained.map(({ number }) => number),
  );
  await tx`update rowtrail.snapshots set purged_at = now() where pipeline_id = ${pipelineId} and number = ${oldest.number}`;
  await appendEvents(tx, pipelineId, [
    { type: "SnapshotPurged", data: { number: oldest.number, ...blankedVersions(ids) } },
  ]);
}

/** Purges what is past the pipeline's retention. It needs no lease, and is safe beside a run. */
export async function purgeSnapshots(sql: Sql, pipelineId: number): Promise<void> {
  const due = pastRetention(await retainedSnapshots(sql, pipelineId), await readPipeline(sql, pipelineId));
  for (const _snapshot of due) await sql.begin((tx) => purgeOldest(tx, pipelineId));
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
    await tx`update rowtrail.pipelines set retention = ${snapshots}, history_days = ${historyDays} where id = ${pipelineId}`;
    await appendEvents(tx, pipelineId, [{ type: "RetentionChanged", data: { snapshots, historyDays, by } }]);
  });
}

const LONGEST_LABEL = 200;

/** A null label unpins. */
export async function pinSnapshot(
  sql: Sql,
  pipelineId: number,
  { number, label, by }: { number: number; label: string | null; by: string },
): Promise<void> {
  if (label !== null && (label.trim() === "" || label.length > LONGEST_LABEL || /[\p{Cc}\p{Cs}]/u.test(label))) {
    throw new RowtrailError(
      "BAD_LABEL",
      `Give a label of one line and up to ${LONGEST_LABEL} characters, or null to unpin.`,
    );
  }
  await sql.begin(async (tx) => {
    await lockPipeline(tx, pipelineId);
    if ((await requireSnapshot(tx, pipelineId, number)).label === label) return;
    await allowRemoval(tx);
    await tx`update rowtrail.snapshots set label = ${label} where pipeline_id = ${pipelineId} and number = ${number}`;
    await appendEvents(tx, pipelineId, [{ type: "SnapshotPinned", data: { number, label, by } }]);
  });
}
