import { type Db, unindexed, unmerged } from "../../store/index.js";
import { Finding } from "./finding.js";

const ENTRIES_AT_A_TIME = 5_000;

interface WrongEntry {
  key: string;
  runId: string | null;
  snapshot: number | null;
}

/**
 * An entry's after is the version that its key has in the snapshot that it was planned from. Its before is an earlier
 * version of that key, or a row that was read from the destination. Snapshot 0 has no versions.  A draft has no group yet.
 */
async function firstWrongEntry(db: Db, pipelineId: number, keys: ReturnType<Db["unsafe"]>) {
  const [wrong] = await db<WrongEntry[]>`
    select e.key, g.run_id, g.snapshot from rowtrail.plan_entries e
    left join lateral (
      select * from rowtrail.plan_groups g where g.id = e.group_id and ${unindexed(db, "groupOfEntry", "g.pipeline_id")} = e.pipeline_id ${unmerged(db, "groupOfEntry")}) g on true
    left join lateral (
      select id, kind from rowtrail.row_versions v
      where v.pipeline_id = ${pipelineId} and v.key = e.key and v.snapshot <= g.snapshot order by snapshot desc limit 1) wanted on true
    where e.pipeline_id = ${pipelineId} and ${keys} and g.id is not null and ((
      e.after_version is distinct from case when wanted.kind <> 'D' then wanted.id end
      or num_nonnulls(e.after_version, e.after_data) <> (g.kind <> 'DELETE')::int
      or e.after_data is not null and g.snapshot <> 0
      or num_nonnulls(e.before_version, e.before_data) <> (g.kind <> 'ADD')::int
      or e.before_version is not null and not coalesce((
        select v.key = e.key and v.kind <> 'D' from rowtrail.row_versions v
        where v.pipeline_id = ${pipelineId} and v.id = e.before_version), false)))
    order by e.key limit 1`;
  return wrong;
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
    const wrong = await firstWrongEntry(db, pipelineId, last ? db`${from()} and e.key <= ${last.key}` : from());
    if (wrong) {
      const place = { key: wrong.key, run: wrong.runId ?? undefined, snapshot: wrong.snapshot ?? undefined };
      throw new Finding("A planned change was altered or inserted: it doesn't agree with the row's versions", place);
    }
    after = last?.key;
  } while (after !== undefined);
}
