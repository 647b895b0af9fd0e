import { readEvents } from "../audit/index.js";
import { isGroup, type Notify, type PipelineConfig, runnables } from "../config/index.js";
import { findPipeline } from "../history/index.js";
import {
  advanceNotices,
  claimNews,
  claimStale,
  type Db,
  isAnnouncedStale,
  type NoticeCursor,
  namesWithNews,
  postponeNotices,
} from "../store/index.js";
import { configured, type WorkerContext } from "./context.js";
import { FORMATS } from "./formats.js";
import {
  eventMessage,
  judgeNews,
  type Message,
  type NoticeEvent,
  type Spell,
  type Subject,
  staleMessage,
} from "./notices.js";
import { type Answer, post, TIMEOUT_SECONDS } from "./post.js";
import { storeTime } from "./timers.js";
import { readTotals } from "./totals.js";

const DEFAULT_PUBLIC_URL = "http://127.0.0.1:4000";
const CLAIM_SECONDS = TIMEOUT_SECONDS * 2;
const LONGEST_BACKOFF_SECONDS = 300;
const OLDEST_NOTICE_SECONDS = 3 * 86_400;
/** How often a notice is tried that gets one of these answers. Waiting won't cure them, and later notices wait too. */
const MOST_ATTEMPTS: Record<Answer["answer"], number> = { 400: 5, 404: 5, 410: 1, 413: 5, 422: 5 };

function subjectOf({ config }: WorkerContext, pipeline: PipelineConfig): Subject {
  return { name: pipeline.name, isGroup: isGroup(pipeline), publicUrl: config.api.publicUrl ?? DEFAULT_PUBLIC_URL };
}

/** Returns whether the notice is dealt with. If it isn't, the cursor waits for the next attempt. */
async function send(
  { store, logger }: WorkerContext,
  notify: Notify,
  cursor: NoticeCursor,
  message: Message,
  tooOld: boolean,
) {
  const { id, pipeline, run, event } = message.facts;
  const log = logger.child({ pipeline, run: run ?? undefined, notice: event });
  const { answer, waitSeconds = 0 }: Answer = tooOld
    ? { answer: "older than three days" }
    : await post(notify, id, JSON.stringify(FORMATS[notify.format](message)));
  if (typeof answer === "number" && answer >= 200 && answer < 300) log.info("Webhook called");
  else if (tooOld || cursor.attempts >= (MOST_ATTEMPTS[answer] ?? Number.POSITIVE_INFINITY)) {
    const advice = answer === 404 || answer === 410 ? ": its address is gone. Correct notify.webhook" : "";
    log.error({ answer }, `Webhook given up${advice}`);
  } else {
    const seconds = Math.max(waitSeconds, Math.min(2 ** (cursor.attempts - 1), LONGEST_BACKOFF_SECONDS));
    log.warn({ answer, attempt: cursor.attempts }, `Webhook failed, and will be called again in ${seconds} s`);
    await postponeNotices(store.sql, cursor, seconds);
    return false;
  }
  return true;
}

/** Deals with a pipeline's next event. Returns whether to go on to the one after it. */
async function announceNext(context: WorkerContext, name: string): Promise<boolean> {
  const { sql } = context.store;
  const pipeline = configured(context, name);
  const claimed = pipeline?.notify && (await claimNews<NoticeEvent>(sql, name, CLAIM_SECONDS));
  if (!claimed || !pipeline.notify) return false;
  const { cursor, event } = claimed;
  const { notice, run, failure, stale } = await judgeNews(sql, cursor, event);
  if (notice && pipeline.notify.on.includes(notice)) {
    const message = eventMessage(subjectOf(context, pipeline), notice, event, run);
    const tooOld = Date.now() - event.at.getTime() > OLDEST_NOTICE_SECONDS * 1000;
    if (!(await send(context, pipeline.notify, cursor, message, tooOld))) return false;
  }
  await advanceNotices(sql, cursor, { through: event.position, failure, stale });
  return true;
}

/** A success is what it is for the metric `seconds_since_last_success`. */
async function readSpell(db: Db, pipelineId: number, limitMs: number): Promise<Spell & { leftMs: number }> {
  const now = (await storeTime(db)).getTime();
  const { lastSuccess } = await readTotals(db, pipelineId);
  const since = lastSuccess ?? (await readEvents(db, { pipelineId, after: 0, limit: 1 }))[0]?.at.getTime() ?? now;
  const staleAt = since + limitMs;
  return { pipelineId, since, hasSucceeded: lastSuccess !== null, staleAt, leftMs: staleAt - now };
}

/** Announces `stale` if that is due. Returns the milliseconds for which it surely won't be. */
async function announceStale(context: WorkerContext, pipeline: PipelineConfig, notify: Notify): Promise<number> {
  const { sql } = context.store;
  const limitMs = (notify.staleAfterSeconds ?? 0) * 1000;
  const id = (await findPipeline(sql, pipeline.name))?.id;
  if (id === undefined) return 0;
  const { leftMs } = await readSpell(sql, id, limitMs);
  if (leftMs > 0) return leftMs;
  if (await isAnnouncedStale(sql, id)) return limitMs;
  const cursor = await claimStale(sql, pipeline.name, CLAIM_SECONDS);
  if (!cursor) return 0;
  // Another worker may have passed a success just before the claim.
  const spell = await readSpell(sql, id, limitMs);
  const stale = spell.leftMs <= 0;
  const tooOld = cursor.attempts > OLDEST_NOTICE_SECONDS / LONGEST_BACKOFF_SECONDS;
  if (!stale || (await send(context, notify, cursor, staleMessage(subjectOf(context, pipeline), spell), tooOld)))
    await advanceNotices(sql, cursor, { stale });
  return 0;
}

/** A duty. Each pipeline goes its own way, so that one slow webhook delays no other. */
export function announcer(context: WorkerContext): () => Promise<void> {
  const { store, signal, spawn } = context;
  /** By settings, so that new ones are looked at anew. */
  const freshUntil = new WeakMap<Notify, number>();
  return async () => {
    const notifying = runnables(context.config).filter(({ notify }) => notify);
    if (notifying.length === 0) return;
    const names = await namesWithNews(
      store.sql,
      notifying.map(({ name }) => name),
    );
    for (const pipeline of notifying) {
      const { name, notify } = pipeline;
      const mayBeStale = notify?.staleAfterSeconds !== undefined && (freshUntil.get(notify) ?? 0) <= Date.now();
      if (!names.includes(name) && !mayBeStale) continue;
      void spawn(`notices ${name}`, async () => {
        for (let more = names.includes(name); more && !signal.aborted; ) more = await announceNext(context, name);
        if (mayBeStale && !signal.aborted && configured(context, name) === pipeline)
          freshUntil.set(notify, Date.now() + (await announceStale(context, pipeline, notify)));
      });
    }
  };
}
