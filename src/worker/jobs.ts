// Graphile Worker's queue. A job only wakes a worker: the runs table and the lease say what there is to do.
import { type Db, lockStore, type Store } from "../store/index.js";

/** A schema of its own, because Graphile Worker also has a table named `migrations`. */
export const JOBS_SCHEMA = "rowtrail_jobs";

/** Without this table Graphile Worker creates its schema, which takes a right even if an administrator has made it. */
export async function prepareGivenSchema({ sql }: Store): Promise<void> {
  await sql.begin(async (tx) => {
    await lockStore(tx, "migrating");
    const [schema] = await tx`select from pg_catalog.pg_namespace where nspname = ${JOBS_SCHEMA}`;
    if (!schema) return;
    await tx`create table if not exists rowtrail_jobs.migrations (
      id int primary key, ts timestamptz not null default now(), breaking boolean not null default false)`;
  });
}

/** A task has at most one waiting job: this replaces it. Lock the pipeline first if the transaction will lock it. */
export async function addJob(db: Db, task: string, runAt?: Date): Promise<void> {
  await db`
    select from rowtrail_jobs.add_job(${task}, job_key => ${task}, run_at => ${runAt ?? null}::timestamptz, max_attempts => 1)`;
}

/** The tasks with a job that no worker has taken yet. A job's key alone would cost a write each time one is found. */
export async function waitingTasks(db: Db): Promise<Set<string>> {
  const jobs = await db<{ key: string }[]>`
    select key from rowtrail_jobs.jobs where key is not null and locked_at is null and attempts < max_attempts`;
  return new Set(jobs.map(({ key }) => key));
}

/**
 * Removes the jobs that dead workers took, which Graphile Worker would only unlock, after four hours. If a worker is
 * alive after all, losing its job changes nothing.
 */
export async function removeDeadJobs(db: Db): Promise<void> {
  await db`
    select from rowtrail_jobs.force_unlock_workers(array(
      select distinct locked_by from rowtrail_jobs.jobs where locked_at < now() - interval '1 minute'))`;
  await db`
    select from rowtrail_jobs.complete_jobs(array(
      select id from rowtrail_jobs.jobs where locked_at is null and attempts >= max_attempts))`;
}
