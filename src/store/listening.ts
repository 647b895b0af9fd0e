import { EVENTS_CHANNEL } from "./events.js";
import { isPooled } from "./pooler.js";
import type { Sql } from "./sql.js";

export interface NoticeHandlers {
  /** There may be new events. Also called whenever listening starts again, since notices were missed. */
  onEvents(): void;
  onProgress(runId: string): void;
}

const RUN_ID = /"runId":"([0-9a-f-]{36})"/;

/**
 * Hears from every process that uses the store, unless a pooler is in between. The driver reconnects by itself.
 * Returns how to stop.
 */
export async function listenForNotices(sql: Sql, handlers: NoticeHandlers): Promise<() => void> {
  if (isPooled(sql)) return () => {};
  const events = await sql.listen(EVENTS_CHANNEL, handlers.onEvents, handlers.onEvents);
  const progress = await sql.listen(PROGRESS_CHANNEL, (payload) => {
    const runId = RUN_ID.exec(payload)?.[1];
    if (runId) handlers.onProgress(runId);
  });
  // The handlers are dropped at once. The server's answer isn't worth waiting for on a connection that may be dead.
  return () => void Promise.all([events.unlisten(), progress.unlisten()]);
}

/** Its payload is a ProgressNotice in JSON. Progress is not an event: whoever misses one reads the run. */
export const PROGRESS_CHANNEL = "rowtrail_progress";
