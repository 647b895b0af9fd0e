// A pipeline's cursor in the event log is the queue of its notices, so they go out in order and none is lost.

import { unmerged } from "./hints.js";
import type { Db } from "./sql.js";
import type { cursors } from "./tables.js";

export type NoticeCursor = Omit<typeof cursors.$inferSelect, "claimedUntil">;

/** What happened before now is never announced. */
export async function startNotices(db: Db, pipelineId: number): Promise<void> {
  await db`
    insert into rowtrail.cursors (pipeline_id, through)
    select ${pipelineId}, coalesce(max(position), 0) from rowtrail.events on conflict do nothing`;
}

export async function stopNotices(db: Db, pipelineId: number): Promise<void> {
  await db`delete from rowtrail.cursors where pipeline_id = ${pipelineId}`;
}

const afterCursor = (db: Db) => db`
  from rowtrail.events e where e.pipeline_id = c.pipeline_id and e.position > c.through
  and case when e.type in ('GateDecided', 'GroupHeld') then 'true' in (e.data ->> 'newHold', e.data ->> 'pending')
    else e.type in ('RunFinished', 'ChangesMissed', 'GroupApproved') end`;

const unclaimed = (db: Db) => db`coalesce(claimed_until <= now(), true)`;
const anyNews = (db: Db) => db`exists (select ${afterCursor(db)} ${unmerged(db, "news")})`;
const hasNews = (db: Db) => db`${unclaimed(db)} and ${anyNews(db)}`;

export async function namesWithNews(db: Db, names: readonly string[]): Promise<string[]> {
  const found = await db<{ name: string }[]>`
    select name from rowtrail.pipelines p join rowtrail.cursors c on c.pipeline_id = p.id
    where name = any(${names}::text[]) and ${hasNews(db)}`;
  return found.map(({ name }) => name);
}

async function claim(db: Db, name: string, seconds: number, condition: ReturnType<typeof hasNews>) {
  const [cursor] = await db<NoticeCursor[]>`
    update rowtrail.cursors c set claimed_until = now() + make_interval(secs => ${seconds}), attempts = attempts + 1
    where pipeline_id = (select id from rowtrail.pipelines where name = ${name}) and ${condition}
    returning pipeline_id, through, failure, stale, attempts`;
  return cursor;
}

/** Takes the turn to announce `stale`, unless that was done or events come first. */
export function claimStale(db: Db, name: string, seconds: number): Promise<NoticeCursor | undefined> {
  return claim(db, name, seconds, db`not stale and ${unclaimed(db)} and not ${anyNews(db)}`);
}

export async function isAnnouncedStale(db: Db, pipelineId: number): Promise<boolean> {
  return (await db`select from rowtrail.cursors where pipeline_id = ${pipelineId} and stale`).length > 0;
}

/** Takes the next event that may be worth a notice, and keeps other workers from it for some seconds. */
export async function claimNews<Event extends object>(db: Db, name: string, seconds: number) {
  const cursor = await claim(db, name, seconds, hasNews(db));
  if (!cursor) return undefined;
  const [event] = await db<Event[]>`
    select e.* from (select ${cursor.pipelineId}::int as pipeline_id, ${cursor.through}::int8 as through) c,
      lateral (select * ${afterCursor(db)} order by position limit 1) e`;
  return event && { cursor, event };
}

export async function advanceNotices(db: Db, cursor: NoticeCursor, to: Partial<NoticeCursor>) {
  const { through, failure, stale } = { ...cursor, ...to };
  await db`
    update rowtrail.cursors set through = ${through}, failure = ${failure}, stale = ${stale},
      attempts = 0, claimed_until = null
    where pipeline_id = ${cursor.pipelineId} and through = ${cursor.through}`;
}

export async function postponeNotices(db: Db, cursor: NoticeCursor, seconds: number): Promise<void> {
  await db`
    update rowtrail.cursors set claimed_until = now() + make_interval(secs => ${seconds})
    where pipeline_id = ${cursor.pipelineId} and through = ${cursor.through}`;
}
