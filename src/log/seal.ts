import { type ChangeStats, noChanges } from "../rows/changes.js";
import { type Column, columnChanges } from "../rows/columns.js";
import { RowtrailError } from "../rows/errors.js";
import { digestOfDigests, snapshotDigest, VERSION_BLOCK } from "./digests.js";
import type { NewEvent } from "./event-types.js";
import type { History } from "./history.js";
import type { Layout } from "./layouts.js";
import type { Snapshot } from "./snapshots.js";
import { type Db, json, only, type Transaction } from "./store.js";

/** A snapshot whose chunks and versions are all written, and still invisible. */
export interface StagedSnapshot {
  pipelineId: number;
  number: number;
  layout: Layout;
  sourceColumns: Column[];
  rowCount: number;
  chunkCount: number;
  afterVersion: number;
  lastVersion: number;
  /** How many rows have a value, by slot. */
  filled: number[];
}

export interface Summary {
  stats: ChangeStats;
  versionsDigest: Buffer;
  chunksDigest: Buffer;
}

/** The history as it will be once a snapshot is sealed. */
export function historyWith(history: History, { number, lastVersion, layout }: StagedSnapshot): History {
  const layouts = layout.firstSnapshot === number ? [...history.layouts, layout] : history.layouts;
  return { ...history, layouts, newest: { number, lastVersion } };
}

/** Counts and digests what is really in the store, whichever attempts wrote it. */
export async function summarize(db: Db, staged: StagedSnapshot): Promise<Summary> {
  const { pipelineId, number, afterVersion, lastVersion } = staged;
  const blocks = await db<(ChangeStats & { digest: Buffer; count: number })[]>`
    select block.* from generate_series(${afterVersion}::int8, ${lastVersion - 1}::int8, ${VERSION_BLOCK}::int8) as start, lateral (
      select count(*), count(*) filter (where kind = 'A') as inserts, count(*) filter (where kind = 'U') as updates,
        count(*) filter (where kind = 'D') as deletes,
        sha256(string_agg(int8send(id) || int8send(coalesce(previous_id, 0)) || textsend(kind) || digest, '')) as digest
      from (
        select * from rowtrail.row_versions
        where pipeline_id = ${pipelineId} and id > start and id <= least(start + ${VERSION_BLOCK}, ${lastVersion})
        order by id offset 0) v) block
    order by start`;
  const chunks = await db<{ digest: Buffer }[]>`
    select digest from rowtrail.chunks where pipeline_id = ${pipelineId} and snapshot = ${number} order by number`;
  const stats = noChanges();
  let versions = 0;
  for (const block of blocks) {
    for (const stat of ["inserts", "updates", "deletes"] as const) stats[stat] += block[stat];
    versions += block.count;
  }
  // Staging doesn't wait for the disk, so a crash of the store can take back commits that were reported.
  if (versions !== lastVersion - afterVersion || chunks.length !== staged.chunkCount) {
    throw new RowtrailError("STORE_UNAVAILABLE", "The store lost staged rows in a restart. Sync again.", {
      transient: true,
    });
  }
  const digestOf = (rows: { digest: Buffer }[]) => digestOfDigests(rows.map(({ digest }) => digest));
  return { stats, versionsDigest: digestOf(blocks), chunksDigest: digestOf(chunks) };
}

/** Makes a staged snapshot visible and immutable. Returns the events that the transaction must end with. */
export async function sealSnapshot(
  tx: Transaction,
  history: History,
  staged: StagedSnapshot & Summary & { runId: string; connectorId: string },
): Promise<NewEvent[]> {
  const { pipelineId, number, layout, runId, rowCount, stats } = staged;
  const { previous, createdAt } = only(
    await tx<{ previous: Snapshot["digest"] | null; createdAt: Date }[]>`
      select date_trunc('milliseconds', clock_timestamp()) as created_at,
        (select digest from rowtrail.snapshots where pipeline_id = ${pipelineId} and number = ${number - 1}) as previous`,
  );
  const digest = snapshotDigest(previous ?? undefined, { ...staged, createdAt }, layout);
  if (layout.firstSnapshot === number) {
    await tx`
      insert into rowtrail.layouts (pipeline_id, first_snapshot, columns, key, rules)
      values (${pipelineId}, ${number}, ${json(tx, layout.columns)}, ${json(tx, layout.key)}, ${json(tx, layout.rules)})`;
  }
  await Promise.all([
    tx`insert into rowtrail.snapshots (pipeline_id, number, run_id, connector_id, created_at, row_count, chunk_count,
        after_version, last_version, stats, versions_digest, chunks_digest, digest)
      values (${pipelineId}, ${number}, ${runId}, ${staged.connectorId}, ${createdAt}, ${rowCount}, ${staged.chunkCount},
        ${staged.afterVersion}, ${staged.lastVersion}, ${json(tx, stats)}, ${staged.versionsDigest},
        ${staged.chunksDigest}, ${digest})`,
    tx`update rowtrail.pipelines set sealed_snapshot = ${number}, sealed_version = ${staged.lastVersion},
        filled = ${json(tx, staged.filled)}, key_columns = ${json(tx, layout.key)},
        source_columns = ${json(tx, staged.sourceColumns)}
      where id = ${pipelineId}`,
    tx`update rowtrail.runs set snapshot = ${number} where id = ${runId}`,
    tx`delete from rowtrail.checkpoints where pipeline_id = ${pipelineId}`,
  ]);
  const before = history.layouts.at(-1);
  const changes = before ? columnChanges(before.columns, layout.columns) : [];
  const events: NewEvent[] = [
    { type: "SnapshotSealed", runId, data: { number, digest: digest.toString("hex"), rowCount, stats } },
  ];
  if (changes.length > 0) events.push({ type: "ColumnsChanged", runId, data: { snapshot: number, changes } });
  return events;
}
