import { unescape as unescapeUrl } from "node:querystring";
import { codeOf } from "../base/index.js";
import { isGroup, type PipelineConfig, runnables } from "../config/index.js";
import { advanceNotices, claimNews, namesWithNews, postponeNotices } from "../store/index.js";
import type { WorkerContext } from "./context.js";
import { judgeNews, type NoticeEvent, noticeBody } from "./notices.js";

const DEFAULT_PUBLIC_URL = "http://127.0.0.1:4000";
const TIMEOUT_SECONDS = 10;
const LONGEST_BACKOFF_SECONDS = 300;
const OLDEST_NOTICE_MS = 3 * 86_400_000;
/** These answers are about one notice, which must not keep the later ones waiting for days. */
const REFUSALS = { statuses: [400, 413, 422], attempts: 5 };

/** The answer's status, or the code of what kept it from coming. An error's text could quote the secret URL. */
async function post(webhook: string, body: object): Promise<number | string> {
  const { EnvHttpProxyAgent, request } = await import("undici");
  const dispatcher = new EnvHttpProxyAgent();
  const timeout = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  try {
    const { username, password } = new URL(webhook);
    const credentials = Buffer.from(`${unescapeUrl(username)}:${unescapeUrl(password)}`).toString("base64");
    const headers = {
      "content-type": "application/json",
      "user-agent": "rowtrail",
      ...((username || password) && { authorization: `Basic ${credentials}` }),
    };
    const answer = await request(webhook, {
      method: "POST",
      headers,
      body: JSON.stringify(body),
      dispatcher,
      signal: timeout,
    });
    await answer.body.dump().catch(() => {});
    return answer.statusCode;
  } catch (error) {
    return timeout.aborted ? `no answer in ${TIMEOUT_SECONDS} seconds` : (codeOf(error) ?? "no connection");
  } finally {
    await dispatcher.destroy();
  }
}

/** Deals with a pipeline's next event. Returns whether to go on to the one after it. */
async function announceNext({ store, config, logger }: WorkerContext, pipeline: PipelineConfig) {
  const { name, notify } = pipeline;
  const claimed = await claimNews<NoticeEvent>(store.sql, name, TIMEOUT_SECONDS * 2);
  if (!claimed) return false;
  const { cursor, event } = claimed;
  const { notice, failure, run } = await judgeNews(store.sql, cursor, event);
  if (notice && notify?.on.includes(notice)) {
    const log = logger.child({ pipeline: name, run: run.id, notice });
    const body = noticeBody(name, notice, event, run, config.api.publicUrl ?? DEFAULT_PUBLIC_URL, isGroup(pipeline));
    const stale = Date.now() - event.at.getTime() > OLDEST_NOTICE_MS;
    const answer = stale ? "older than three days" : await post(notify.webhook, body);
    const status = typeof answer === "number" ? answer : 0;
    if (status >= 200 && status < 300) log.info("Webhook called");
    else if (stale || (REFUSALS.statuses.includes(status) && cursor.attempts >= REFUSALS.attempts)) {
      log.error({ answer }, "Webhook given up");
    } else {
      const seconds = Math.min(2 ** (cursor.attempts - 1), LONGEST_BACKOFF_SECONDS);
      log.warn({ answer, attempt: cursor.attempts }, `Webhook failed, and will be called again in ${seconds} s`);
      await postponeNotices(store.sql, cursor, seconds);
      return false;
    }
  }
  await advanceNotices(store.sql, cursor, event.position, failure);
  return true;
}

/** Each pipeline goes its own way, so that one slow webhook delays no other. */
export async function announce(context: WorkerContext): Promise<void> {
  const { store, config, signal, spawn } = context;
  const notifying = runnables(config).filter(({ notify }) => notify);
  if (notifying.length === 0) return;
  const names = await namesWithNews(
    store.sql,
    notifying.map(({ name }) => name),
  );
  for (const pipeline of notifying.filter(({ name }) => names.includes(name))) {
    void spawn(`notices ${pipeline.name}`, async () => {
      for (let more = true; more && !signal.aborted; ) more = await announceNext(context, pipeline);
    });
  }
}
