import type { Row } from "../rows/index.js";
import { bySize } from "../store/index.js";
import { chunkContents } from "./chunks.js";
import { type History, layoutAt, placesBytes } from "./history.js";
import { decodeRow, type Layout } from "./layouts.js";
import { rowReader, versionsAt } from "./past/versions.js";
import { requireSnapshot, type Snapshot } from "./snapshots.js";
import { loadData, type Version, versionsById } from "./versions.js";

/** A row of a snapshot, in the columns of that snapshot's layout. */
export interface SnapshotRow {
  pipelineId: number;
  key: string;
  /** The id of the version that holds it. Null for a row that was read from the destination. */
  version: number | null;
  cells: Row;
  bytes: number;
  layout: Layout;
}

type PlacedRow = SnapshotRow & { position: number };

/** Erased rows are left out, and keep their positions, which count from `first`. */
async function* placedRows(
  history: History,
  snapshot: number,
  versions: readonly (Version | undefined)[],
  first: number,
): AsyncGenerator<PlacedRow[]> {
  const { db, pipelineId } = history;
  const layout = layoutAt(history, snapshot);
  const places = placesBytes(history);
  let position = first - 1;
  for (const group of bySize(versions, (version) => (version?.bytes ?? 0) + places)) {
    const dataOf = await loadData(history, group);
    const rows: PlacedRow[] = [];
    for (const version of group) {
      position++;
      const data = dataOf(version);
      if (typeof version?.key !== "string" || data === null) continue;
      const { id, key, bytes } = version;
      rows.push({
        pipelineId,
        key,
        version: id,
        cells: decodeRow(layout, data).cells,
        bytes: bytes + places,
        layout,
        position,
      });
    }
    // A row is also missing when the snapshot was purged under the reader, which must not pass for erasure.
    if (rows.length < group.length) await requireSnapshot(db, pipelineId, snapshot);
    yield rows;
  }
}

export interface RowRange {
  /** Rows are numbered from 1, in the order read. */
  afterRow?: number;
  throughRow?: number;
  batchSize?: number;
}

async function chunkBefore({ db, pipelineId }: History, snapshot: number, row: number): Promise<number> {
  if (row <= 1) return 0;
  const [chunk] = await db<{ number: number }[]>`
    select number from rowtrail.chunks where pipeline_id = ${pipelineId} and snapshot = ${snapshot} and first_row <= ${row}
    order by number desc limit 1`;
  return (chunk?.number ?? 1) - 1;
}

/** A snapshot's rows in the order read. Throws if the snapshot is purged before the end. */
export async function* rowsInOrder(
  history: History,
  snapshot: Snapshot,
  { afterRow = 0, throughRow = snapshot.rowCount, batchSize = 5_000 }: RowRange = {},
): AsyncGenerator<PlacedRow[]> {
  let next = afterRow + 1;
  if (next > throughRow) return;
  const after = await chunkBefore(history, snapshot.number, next);
  for await (const { firstRow, ids } of chunkContents(history.db, snapshot, { after, limit: 1 })) {
    while (next < firstRow + ids.length) {
      const wanted = ids.slice(next - firstRow, Math.min(next + batchSize, throughRow + 1) - firstRow);
      const versions = await versionsById(history, wanted);
      yield* placedRows(
        history,
        snapshot.number,
        wanted.map((id) => versions.get(id)),
        next,
      );
      next += wanted.length;
      if (next > throughRow) return;
    }
  }
  await requireSnapshot(history.db, history.pipelineId, snapshot.number);
}

/**
 * The rows with these encoded keys, in that order, also of a purged snapshot. A key that it lacks is left out. Whether
 * history still covers the snapshot is for the caller to ask afterwards.
 */
export async function* rowsByKey(
  history: History,
  snapshot: number,
  keys: readonly string[],
): AsyncGenerator<SnapshotRow[]> {
  const { pipelineId } = history;
  const [layout, read, places] = [layoutAt(history, snapshot), rowReader(history, snapshot), placesBytes(history)];
  const versions = await versionsAt(history, keys, snapshot);
  const present = [...new Set(keys)].flatMap((key) => versions.get(key) ?? []);
  for (const group of bySize(present, ({ bytes }) => bytes + places)) {
    const dataOf = await loadData(history, group);
    const rows: SnapshotRow[] = [];
    for (const version of group) {
      const [key, data] = [version.key ?? "", dataOf(version)];
      // It was blanked just now, and another version may stand in.
      if (data === null) for await (const again of rowsByKey(history, snapshot, [key])) rows.push(...again);
      else
        rows.push({
          pipelineId,
          key,
          version: version.id,
          cells: read(version, data),
          bytes: version.bytes + places,
          layout,
        });
    }
    yield rows;
  }
}
