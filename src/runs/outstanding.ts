// Work that workers must pick up, whether or not a job says so.
import { discardDraft, hasDraft } from "../delivery/index.js";
import { discardStaging } from "../history/index.js";
import { type Db, type Transaction, unmerged } from "../store/index.js";

export interface NextRun {
  pipelineId: number;
  name: string;
  attempts: number;
  /** When its last attempt met a passing fault, if that is why it waits. */
  faultAt: Date | null;
}

/** The oldest unfinished run of each of these pipelines. */
export async function nextRuns(db: Db, names: readonly string[]): Promise<NextRun[]> {
  return db<NextRun[]>`
    select distinct on (r.pipeline_id) r.pipeline_id, p.name, r.attempts, case when r.status = 'QUEUED' then (
      select case when type = 'RunRequeued' and note_digest is not null then at end from rowtrail.events
      where run_id = r.id and type in ('RunRequeued', 'RunStarted') order by position desc limit 1) end as fault_at
    from (select * from rowtrail.runs where status in ('QUEUED', 'RUNNING') ${unmerged(db, "unfinishedRuns")}) r
      join rowtrail.pipelines p on p.id = r.pipeline_id
    where p.name = any(${names}::text[]) order by r.pipeline_id, r.sequence`;
}

const isIdle = (db: Db) => db`
  not exists (select from rowtrail.runs where status in ('QUEUED', 'RUNNING') and pipeline_id = p.id)`;

/** The idle pipelines with diff documents that were put off. */
export async function namesWithPendingDocuments(db: Db, names: readonly string[]): Promise<string[]> {
  const found = await db<{ name: string }[]>`
    select name from rowtrail.pipelines p where name = any(${names}::text[]) and ${isIdle(db)} and exists (
      select from rowtrail.diff_documents c join rowtrail.deliveries d on d.id = c.delivery_id
      where c.pipeline_id = any(array(select id from rowtrail.pipelines where group_id = p.id) || p.id) and c.pending and d.delivered_at is not null ${unmerged(db, "pendingDocuments")})`;
  return found.map(({ name }) => name);
}

/**
 * The idle pipelines, configured or not, with something staged or drafted that nobody will finish. Staged chunks are
 * kept for a day, since the next run may resume from them.
 */
export async function pipelinesWithLeftovers(db: Db): Promise<{ id: number; name: string }[]> {
  return db<{ id: number; name: string }[]>`
    select id, coalesce(name, 'a dry run') as name
    from (select pipeline_id as id from rowtrail.leases union select id from rowtrail.pipelines
      union select pipeline_id from rowtrail.checkpoints) p left join rowtrail.pipelines using (id)
    left join rowtrail.sources s on s.pipeline_id = p.id
    where ${isIdle(db)} and coalesce(
      (select max(staged_at) < now() - interval '1 day' from rowtrail.checkpoints where pipeline_id = p.id),
      exists (select from rowtrail.row_versions where pipeline_id = p.id and id > coalesce(s.sealed_version, 0))
        or ${hasDraft(db, db`p.id`)})`;
}

/** Needs the lease. Returns false if the pipeline has been used since it was found to have leftovers. */
export async function discardLeftovers(tx: Transaction, pipelineId: number): Promise<boolean> {
  if (!(await pipelinesWithLeftovers(tx)).some(({ id }) => id === pipelineId)) return false;
  await discardDraft(tx, pipelineId);
  await discardStaging(tx, pipelineId);
  return true;
}
