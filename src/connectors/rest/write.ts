// Sends a request that changes something. Unlike a read, it is repeated only where that can do no harm.

import { RowtrailError } from "../../base/index.js";
import type { StepOutcome, StepTurn } from "../steps.js";
import { rowReason } from "./answers.js";
import { longExcerpt, requestFailed, shownUrl } from "./errors.js";
import { setbackOf } from "./rate-limits.js";
import { COMMON_HEADERS, statusText } from "./send.js";
import type { Settings } from "./settings.js";
import { type HttpAnswer, type HttpRequest, Silence, type Transport } from "./transport.js";
import { backoffMs, pause } from "./waiting.js";

export type Unknown = Extract<StepOutcome, { state: "unknown" }>;

/** An answer that asking again wouldn't change, unless the outcome is unknown. It throws only if nothing was written. */
export type SendWrite = (request: HttpRequest, options: { repeatable: boolean }) => Promise<HttpAnswer | Unknown>;

const MAX_REDIRECTS = 5;
/** The application itself gave up. Behind any other such status, a gateway did, and the application may go on. */
const ENDED = [500, 501, 503];

export const unknown = (reason: string, running: boolean): Unknown => ({
  state: "unknown",
  reason: reason.replace(/\.$/, ""),
  running,
});

export function writeSender(
  transport: Transport,
  settings: Settings,
  { confirm, signal }: Omit<StepTurn, "actions">,
): SendWrite {
  async function once(request: HttpRequest): Promise<HttpAnswer | (Unknown & { silent?: boolean })> {
    let { url } = request;
    for (let redirects = 0; ; redirects++) {
      let hasLeft = false;
      async function beforeSending(): Promise<void> {
        await confirm();
        hasLeft = true;
      }
      const headers = { ...COMMON_HEADERS, ...request.headers };
      const answer = await transport.exchange({ ...request, url, headers, beforeSending }).catch((error: unknown) => {
        if (!hasLeft || signal.aborted || !(error instanceof RowtrailError)) throw error;
        const reason = error.message.replace(/ Try again\.$| or ask for smaller pages/, "");
        return { ...unknown(reason, error.transient), silent: error instanceof Silence };
      });
      if ("state" in answer || ![301, 307, 308].includes(answer.status) || !answer.headers.location) return answer;
      const next = URL.canParse(answer.headers.location, url.href) ? new URL(answer.headers.location, url) : undefined;
      // Only 307 and 308 promise that nothing was done, and that the same request is wanted there.
      if (answer.status === 301 || next?.origin !== url.origin || redirects === MAX_REDIRECTS) {
        // The address may have the row's key in it, so it is quoted as a value is.
        throw requestFailed(
          `the API points to ${next ? longExcerpt(shownUrl(next)) : "no HTTP address"}, and rows aren't sent on. If that is right, put it in the configuration.`,
        );
      }
      url = next;
    }
  }

  return async (request, { repeatable }) => {
    let doubt: Unknown | undefined;
    for (let tries = 1; ; tries++) {
      const isLast = tries > settings.retries;
      const result = await once(request).catch((error: unknown) => {
        const passes = error instanceof RowtrailError && error.transient && !(error instanceof Silence);
        if (signal.aborted || ((isLast || !passes) && !doubt)) throw error;
        return undefined;
      });
      const setback = result && "status" in result ? setbackOf(result) : undefined;
      const asked = setback?.waitMs;
      const isTooLong = asked !== undefined && asked > settings.maxRetryAfterSeconds * 1_000;
      // A request that may still be running could overtake its own repeat, and later ones.
      if (result && "state" in result && result.silent) return result;
      if (result && "state" in result) doubt = result;
      else if (result && result.status >= 500) {
        doubt = unknown(
          `the API answered ${statusText(result)}${rowReason(result)}`,
          doubt?.running || !ENDED.includes(result.status),
        );
      } else if (result && !setback) {
        // A repeat may be refused just because the first try was written.
        return doubt && result.status >= 400 ? doubt : result;
      } else if (result && (isLast || isTooLong) && !doubt) {
        const limit = setback?.isRateLimit ? ", as its rate limit is reached" : "";
        const wait = isTooLong
          ? ` It asks for a wait of ${Math.ceil(asked / 1_000)} s, which is over maxRetryAfterSeconds.`
          : "";
        throw requestFailed(
          `${request.url.host} answered ${statusText(result)}${limit}. Try again later.${wait}`,
          true,
        );
      }
      const ends = doubt !== undefined && (!repeatable || isLast || isTooLong);
      // The next request, whichever it is, keeps to the wait that was asked for.
      if (!ends || (asked !== undefined && !isTooLong)) {
        await pause(asked ?? backoffMs(tries), request.url, setback?.isRateLimit ?? false, signal);
      }
      if (ends && doubt) return doubt;
    }
  };
}
