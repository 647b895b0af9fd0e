import type { HistoryEvents, HowRead } from "../history/index.js";
import type { Db } from "../store/index.js";

export type SourceRead = Omit<HowRead, "reason"> & { reason: string | null };

/** How a run read its source: for a group, all its tables together. Null until it has sealed, and for a restore. */
export async function readOfRun(db: Db, runId: string): Promise<SourceRead | null> {
  // Whole, since the server can't look into JSON that holds U+0000.
  const sealed = await db<{ data: HistoryEvents["SnapshotSealed"] }[]>`
    select e.* from unnest(array(select id from rowtrail.runs where parent_id = ${runId}) || ${runId}::uuid) as r(id), lateral (
      select data from rowtrail.events where run_id = r.id and type = 'SnapshotSealed' limit 1) e`;
  if (sealed.length === 0) return null;
  const reads = sealed.map(
    ({ data: { read, rowCount } }): HowRead =>
      read ?? { method: "FULL", rows: rowCount, reason: "its release knew no other way" },
  );
  const methods = new Set(reads.map(({ method }) => method));
  const method = (["LOG", "INCREMENTAL"] as const).find((each) => methods.has(each)) ?? "FULL";
  const reasons = [...new Set(reads.flatMap(({ reason }) => reason ?? []))];
  return {
    method,
    rows: reads.reduce((sum, { rows }) => sum + rows, 0),
    reason: method === "FULL" ? reasons.join("; ") || null : null,
  };
}
