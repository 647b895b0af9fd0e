import { type Db, only, type runs } from "../store/index.js";

export const RUN_STATUSES = [
  "QUEUED",
  "RUNNING",
  "HELD",
  "SUCCEEDED",
  "REJECTED",
  "SUPERSEDED",
  "CANCELLED",
  "FAILED",
] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];

export type RunStage = "WAITING" | "STAGING" | "DIFFING" | "GATING" | "DELIVERING" | "DONE";

export interface Progress {
  rowsRead: number;
  rowsExpected: number | null;
  chunksStaged: number;
  chunksReused: number;
  /** What keeps it from going on, as words that follow "waiting for". */
  waitingFor?: string | null;
}

export const NO_PROGRESS: Progress = { rowsRead: 0, rowsExpected: null, chunksStaged: 0, chunksReused: 0 };

export type Run = typeof runs.$inferSelect & {
  /** Why it failed, or why it waits for another attempt. Null once erased. */
  error: string | null;
};

const runsWithErrors = (db: Db) => db`
  select r.*, case when status in ('FAILED', 'QUEUED', 'HELD') then (
    select note from rowtrail.events e where e.run_id = r.id and type in ('RunFinished', 'RunRequeued')
    order by position desc limit 1) end as error
  from rowtrail.runs r`;

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

/** In no order. Text that isn't a run's id finds nothing. */
export async function runsById(db: Db, ids: readonly string[]): Promise<Run[]> {
  return db<Run[]>`${runsWithErrors(db)} where id = any(${ids.filter((id) => UUID.test(id))}::uuid[])`;
}

export async function findRun(db: Db, id: string): Promise<Run | undefined> {
  return (await runsById(db, [id]))[0];
}

/** The runs whose ids start with these eight digits, which is how the dashboard shows an id. */
export async function runsByShortId(db: Db, shortId: string): Promise<Run[]> {
  if (!/^[0-9a-f]{8}$/i.test(shortId)) return [];
  const [first, last] = [shortId.padEnd(32, "0"), shortId.padEnd(32, "f")];
  return db<Run[]>`${runsWithErrors(db)} where id between ${first}::uuid and ${last}::uuid`;
}

export async function readRun(db: Db, id: string): Promise<Run> {
  return only(await runsById(db, [id]));
}

/** Newest first. `before` is a run's `sequence`. */
export async function listRuns(
  db: Db,
  pipelineId: number,
  { status, before, limit }: { status?: RunStatus; before?: number; limit: number },
): Promise<Run[]> {
  return db<Run[]>`
    ${runsWithErrors(db)} where pipeline_id = ${pipelineId}
      ${status ? db`and status = ${status}` : db``} ${before === undefined ? db`` : db`and sequence < ${before}`}
    order by sequence desc limit ${limit}`;
}

/** The runs that are queued or running, oldest first: of one pipeline, or of all. */
export async function unfinishedRuns(db: Db, pipelineId?: number): Promise<Run[]> {
  return db<Run[]>`
    ${runsWithErrors(db)} where status in ('QUEUED', 'RUNNING')
      ${pipelineId === undefined ? db`` : db`and pipeline_id = ${pipelineId}`}
    order by sequence + 0`;
}
