import { type History, keysOfRows, openHistory } from "../../history/index.js";
import { anyPipeline, type Db, type Fragment, unindexed, unmerged } from "../../store/index.js";
import { Finding } from "./finding.js";

const ENTRIES_AT_A_TIME = 5_000;

interface DoubtedEntry {
  key: string;
  runId: string | null;
  snapshot: number | null;
  /** It is right if this is a key of its row. */
  beforeKey: string | null;
}

const eraOfEntry = (db: Db) =>
  db`case when ascii(e.key) = 92 then coalesce(substring(e.key from '^.([0-9]{1,9}):')::int, 0) else 0 end`;

/**
 * An entry's after is the version that its key has in the snapshot that it was planned from. For a restore, the next
 * restatement may stand in for one that was purged. In a revert it is any version of that key, or a row of its own,
 * as it is for snapshot 0. Its before is an earlier version of the row, or a row that was read from the destination.
 * A key of another era is in no snapshot of this one. A draft has no group yet.
 */
function doubtedEntries({ db, pipelineId, layouts }: History, keys: Fragment) {
  const eras = [...new Set([0, ...layouts.flatMap(({ era }) => era ?? [])])];
  return db<DoubtedEntry[]>`
    select key, run_id, snapshot, case when not wrong then before_key end as before_key from (
      select e.key, g.run_id, g.snapshot, before.key as before_key, (
        case when g.reverts then e.after_version is not null and not coalesce((
          select v.key = e.key and v.kind <> 'D' from rowtrail.row_versions v
          where v.pipeline_id = ${pipelineId} and v.id = e.after_version), false)
        else e.after_version is distinct from case when wanted.kind <> 'D'
            and ${eraOfEntry(db)} = (${eras}::int[])[width_bucket(g.snapshot, ${eras}::int[])] then wanted.id end
            and not coalesce(g.restore and e.after_version = (
              select case when kind = 'R' then id end from rowtrail.row_versions v
              where v.pipeline_id = ${anyPipeline(db, pipelineId)} and v.key = e.key and v.snapshot > g.snapshot order by snapshot limit 1), false)
          or e.after_data is not null and g.snapshot <> 0 end
        or num_nonnulls(e.after_version, e.after_data) <> (g.kind <> 'DELETE')::int
        or num_nonnulls(e.before_version, e.before_data) <> (g.kind <> 'ADD')::int
        or e.before_version is not null and before.key is null) as wrong
      from rowtrail.plan_entries e
      left join lateral (
        select *, case when restore then (select reverted_run from rowtrail.plans where run_id = g.run_id) end is not null as reverts
        from rowtrail.plan_groups g where g.id = e.group_id and ${unindexed(db, "groupOfEntry", "g.pipeline_id")} = e.pipeline_id ${unmerged(db, "groupOfEntry")}) g on true
      left join lateral (
        select id, kind from rowtrail.row_versions v
        where v.pipeline_id = ${anyPipeline(db, pipelineId)} and v.key = e.key and v.snapshot <= g.snapshot order by snapshot desc limit 1) wanted on true
      left join lateral (
        select case when kind <> 'D' then key end as key from rowtrail.row_versions v
        where v.pipeline_id = ${pipelineId} and v.id = e.before_version limit 1) before on true
      where e.pipeline_id = ${pipelineId} and ${keys} and g.id is not null) e
    where wrong or before_key <> key order by key`;
}

async function firstWrongEntry(db: Db, pipelineId: number, keys: () => Fragment): Promise<DoubtedEntry | undefined> {
  for (let history = await openHistory(db, pipelineId); ; ) {
    const doubted = await doubtedEntries(history, keys());
    const keysOf = await keysOfRows(
      history,
      doubted.flatMap(({ key, beforeKey }) => (beforeKey === null ? [] : key)),
    );
    const wrong = doubted.find(({ key, beforeKey }) => beforeKey === null || !keysOf.get(key)?.includes(beforeKey));
    // A sync may have changed the key meanwhile.
    if ((wrong?.snapshot ?? 0) <= history.newest.number) return wrong;
    const newer = await openHistory(db, pipelineId);
    if (newer.newest.number === history.newest.number) return wrong;
    history = newer;
  }
}

/** Checks each plan entry against the versions that it refers to, a range of keys at a time. */
export async function checkEntries(db: Db, pipelineId: number, signal?: AbortSignal): Promise<void> {
  let after: string | undefined;
  do {
    signal?.throwIfAborted();
    const from = () => (after === undefined ? db`e.key is not null` : db`e.key > ${after}`);
    const [last] = await db<{ key: string }[]>`
      select key from rowtrail.plan_entries e where pipeline_id = ${pipelineId} and ${from()}
      order by key offset ${ENTRIES_AT_A_TIME} limit 1`;
    const wrong = await firstWrongEntry(db, pipelineId, () => (last ? db`${from()} and e.key <= ${last.key}` : from()));
    if (wrong) {
      const place = { key: wrong.key, run: wrong.runId ?? undefined, snapshot: wrong.snapshot ?? undefined };
      throw new Finding("A planned change was altered or inserted: it doesn't agree with the row's versions", place);
    }
    after = last?.key;
  } while (after !== undefined);
}
