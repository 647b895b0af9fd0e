// Where each pipeline's last read ended, and what that holds for. It is a cache: without it, every row is read.

import type { Cursor } from "../../connectors/index.js";
import { json, type Transaction } from "../../store/index.js";
import type { History } from "../history.js";
import type { CursorTerms } from "../tables.js";
import { saveZones, type ZoneSummary, type ZoneUpdate } from "./zones.js";

export interface SavedCursor {
  snapshot: number;
  cursor: Cursor;
  terms: CursorTerms;
  /** The last snapshot for which every row was read, and how long ago that was. */
  fullSnapshot: number;
  hoursSinceFull: number;
  /** The store was loaded from a dump since. */
  moved: boolean;
  zones: ZoneSummary[];
  /** Of its snapshot. */
  rowCount: number;
  chunkCount: number;
  /** An interrupted attempt has staged something. */
  leftOver: boolean;
}

export async function readCursor({ db, pipelineId, newest }: History): Promise<SavedCursor | undefined> {
  if (newest.number === 0) return undefined;
  const [saved] = await db<SavedCursor[]>`
    select snapshot, cursor, terms, full_snapshot, (extract(epoch from now() - full_at) / 3600)::float8 as hours_since_full,
      stored_in <> r.tableoid::int8 as moved, row_count, chunk_count,
      coalesce(
        (select true from rowtrail.checkpoints where pipeline_id = ${pipelineId} limit 1),
        (select true from rowtrail.row_versions where pipeline_id = ${pipelineId} and id > ${newest.lastVersion} order by id limit 1),
        (select true from rowtrail.zones where pipeline_id = ${pipelineId} and snapshot > ${newest.number} limit 1),
        false) as left_over, (
        select coalesce(json_agg(json_build_array(zone, row_count, checksum)), '[]') from rowtrail.zones
        where pipeline_id = ${pipelineId} and snapshot <= ${newest.number}) as zones
    from rowtrail.read_cursors r, rowtrail.snapshots s
    where r.pipeline_id = ${pipelineId} and s.pipeline_id = ${pipelineId} and s.number = ${newest.number}`;
  return saved;
}

/** What the seal does to the cursor. */
export interface CursorUpdate {
  /** None if the next read has to be a full one. */
  next?: { cursor: Cursor; terms: CursorTerms; fullSnapshot: number };
  zones?: ZoneUpdate;
}

/** Fingerprints stay those of the last full read, for the next. They take along what they need of its chunks. */
function keepFingerprints(tx: Transaction, pipelineId: number, snapshot: number) {
  return tx`
    update rowtrail.fingerprints f set kept_snapshot = c.snapshot, kept_number = c.number,
      kept_ids = (select version_ids from rowtrail.manifests m where m.pipeline_id = c.pipeline_id and m.digest = c.digest)
    from rowtrail.chunks c
    where c.pipeline_id = ${pipelineId} and c.snapshot = ${snapshot} and f.pipeline_id = c.pipeline_id and f.digest = c.digest`;
}

/** In the transaction that seals the snapshot. */
export async function saveCursor(tx: Transaction, pipelineId: number, snapshot: number, { next, zones }: CursorUpdate) {
  if (!next) return forgetCursor(tx, pipelineId);
  await Promise.all([
    tx`insert into rowtrail.read_cursors as r (pipeline_id, snapshot, cursor, terms, full_snapshot, full_at, stored_in)
       values (${pipelineId}, ${snapshot}, ${json(tx, next.cursor)}, ${json(tx, next.terms)}, ${next.fullSnapshot}, now(),
         'rowtrail.read_cursors'::regclass::oid::int8)
       on conflict (pipeline_id) do update set snapshot = excluded.snapshot, cursor = excluded.cursor, terms = excluded.terms,
         full_snapshot = excluded.full_snapshot, stored_in = excluded.stored_in,
         full_at = case when excluded.full_snapshot = excluded.snapshot then excluded.full_at else r.full_at end`,
    next.fullSnapshot === snapshot - 1 && keepFingerprints(tx, pipelineId, next.fullSnapshot),
    zones && saveZones(tx, pipelineId, snapshot, zones),
  ]);
}

export async function forgetCursor(tx: Transaction, pipelineId: number): Promise<void> {
  await Promise.all([
    tx`delete from rowtrail.read_cursors where pipeline_id = ${pipelineId}`,
    tx`delete from rowtrail.zones where pipeline_id = ${pipelineId}`,
  ]);
}
