import type { HistoryEvents, HowRead } from "../history/index.js";
import type { Db } from "../store/index.js";

export type SourceRead = Omit<HowRead, "reason"> & { reason: string | null };

/** By run: how it read its source. For a group's run, each of its tables'. */
export async function readsOf(db: Db, runId: string): Promise<Map<string, HowRead>> {
  // Whole, since the server can't look into JSON that holds U+0000.
  const sealed = await db<{ id: string; data: HistoryEvents["SnapshotSealed"] }[]>`
    select id, data from unnest(array(select id from rowtrail.runs where parent_id = ${runId}) || ${runId}::uuid) as r(id), lateral (
      select data from rowtrail.events where run_id = r.id and type = 'SnapshotSealed' limit 1) e`;
  const before = (rows: number): HowRead => ({ method: "FULL", rows, reason: "its release knew no other way" });
  return new Map(sealed.map(({ id, data }) => [id, data.read ?? before(data.rowCount)]));
}

/** Null until the run has sealed, and for a restore. */
export async function readOfRun(db: Db, runId: string): Promise<SourceRead | null> {
  return together([...(await readsOf(db, runId)).values()]);
}

export function together(reads: readonly HowRead[]): SourceRead | null {
  if (reads.length === 0) return null;
  const methods = new Set(reads.map(({ method }) => method));
  const method = (["LOG", "INCREMENTAL"] as const).find((each) => methods.has(each)) ?? "FULL";
  const reasons = [...new Set(reads.flatMap(({ reason }) => reason ?? []))];
  return {
    method,
    rows: reads.reduce((sum, { rows }) => sum + rows, 0),
    reason: method === "FULL" ? reasons.join("; ") || null : null,
  };
}
