// A pipeline's cursor in the event log is the queue of its notices, so they go out in order and none is lost.
import type { PipelineEvent } from "./event-types.js";
import type { Db } from "./store.js";

export interface NoticeCursor {
  pipelineId: number;
  through: number;
  /** The position of the failure that was last announced, until the pipeline recovers. */
  failure: number | null;
  attempts: number;
}

export type NoticeEvent = Extract<PipelineEvent, { type: "GateDecided" | "RunFinished" }>;

/** What happened before now is never announced. */
export async function startNotices(db: Db, pipelineId: number): Promise<void> {
  await db`
    update rowtrail.pipelines set notified_through = (select coalesce(max(position), 0) from rowtrail.events)
    where id = ${pipelineId} and notified_through is null`;
}

export async function stopNotices(db: Db, pipelineId: number): Promise<void> {
  await db`
    update rowtrail.pipelines set notified_through = null, notified_failure = null, notify_attempts = 0, notify_after = null
    where id = ${pipelineId} and notified_through is not null`;
}

const afterCursor = (db: Db) => db`
  from rowtrail.events e where e.pipeline_id = p.id and e.position > p.notified_through
    and (e.type = 'RunFinished' or (e.type = 'GateDecided' and e.data ->> 'newHold' = 'true'))`;

const isUnclaimed = (db: Db) => db`coalesce(notify_after <= now(), true)`;

export async function namesWithNews(db: Db, names: readonly string[]): Promise<string[]> {
  const found = await db<{ name: string }[]>`
    select name from rowtrail.pipelines p
    where name = any(${names}::text[]) and ${isUnclaimed(db)} and exists (select ${afterCursor(db)} offset 0)`;
  return found.map(({ name }) => name);
}

/** Takes the next event that may be worth a notice, and keeps other workers from it for some seconds. */
export async function claimNews(db: Db, name: string, seconds: number) {
  const [cursor] = await db<NoticeCursor[]>`
    update rowtrail.pipelines p
    set notify_after = now() + make_interval(secs => ${seconds}), notify_attempts = notify_attempts + 1
    where name = ${name} and ${isUnclaimed(db)} and exists (select ${afterCursor(db)} offset 0)
    returning id as pipeline_id, notified_through as through, notified_failure as failure, notify_attempts as attempts`;
  if (!cursor) return undefined;
  const [event] = await db<NoticeEvent[]>`
    select e.* from (select ${cursor.pipelineId}::int as id, ${cursor.through}::int8 as notified_through) p,
      lateral (select * ${afterCursor(db)} order by position limit 1) e`;
  return event && { cursor, event };
}

export async function advanceNotices(db: Db, cursor: NoticeCursor, through: number, failure: number | null) {
  await db`
    update rowtrail.pipelines
    set notified_through = ${through}, notified_failure = ${failure}, notify_attempts = 0, notify_after = null
    where id = ${cursor.pipelineId} and notified_through = ${cursor.through}`;
}

export async function postponeNotices(db: Db, cursor: NoticeCursor, seconds: number): Promise<void> {
  await db`
    update rowtrail.pipelines set notify_after = now() + make_interval(secs => ${seconds})
    where id = ${cursor.pipelineId} and notified_through = ${cursor.through}`;
}
