import { STATUS_CODES } from "node:http";
import { RowtrailError } from "../../base/index.js";
import { excerpt, requestFailed, shownUrl } from "./errors.js";
import { type Setback, setbackOf } from "./rate-limits.js";
import type { Settings } from "./settings.js";
import { type HeaderMap, type HttpAnswer, type HttpRequest, Silence, type Transport } from "./transport.js";
import { backoffMs, pause } from "./waiting.js";

/** `credentials` and the body go only to `origin`, wherever redirects and next links lead. */
export interface GuardedRequest extends HttpRequest {
  origin: string;
  credentials: HeaderMap;
  /** A status that isn't tried again. */
  expected?: number;
}

export type Send = (request: GuardedRequest) => Promise<HttpAnswer>;

const REDIRECTS = [301, 302, 303, 307, 308];
const MAX_REDIRECTS = 10;
export const COMMON_HEADERS = { "user-agent": "rowtrail", "accept-encoding": "gzip, br" };

export function statusText({ status }: HttpAnswer): string {
  return `${status} ${STATUS_CODES[status] ?? ""}`.trim();
}

/** Where a redirect or a next link in an answer from `from` leads. */
export function followed(reference: string, from: URL): URL {
  const url = URL.canParse(reference, from.href) ? new URL(reference, from) : undefined;
  if (url?.protocol !== "https:" && url?.protocol !== "http:") {
    throw requestFailed(`the API points to ${excerpt(reference.split("?")[0] ?? "")}, which isn't an HTTP address.`);
  }
  if (from.protocol === "https:" && url.protocol === "http:") {
    const advice = "Have the API give https addresses, or page by page, offset or cursor.";
    throw requestFailed(`the API points from https to ${shownUrl(url)}, which isn't encrypted. ${advice}`);
  }
  return url;
}

async function followRedirects(transport: Transport, request: GuardedRequest): Promise<HttpAnswer> {
  let { url, method, body } = request;
  for (let count = 0; count <= MAX_REDIRECTS; count++) {
    const isHome = url.origin === request.origin;
    if (!isHome && body !== undefined) {
      const advice = "If that address is right, put it in the configuration.";
      throw requestFailed(`the API points to ${url.origin}, and a request's body isn't sent there. ${advice}`);
    }
    const headers = { ...COMMON_HEADERS, ...request.headers, ...(isHome && request.credentials) };
    const answer = await transport.exchange({ url, method, headers, body });
    if (!REDIRECTS.includes(answer.status) || !answer.headers.location) return answer;
    url = followed(answer.headers.location, url);
    // Browsers drop the body at 301 and 302 too, but without its filter the API would list other rows.
    if (answer.status === 303) [method, body] = ["GET", undefined];
  }
  throw requestFailed(`the API redirected more than ${MAX_REDIRECTS} times. Check the address.`);
}

/** Follows redirects and retries passing faults. What it returns may still be a refusal. */
export function sender(transport: Transport, settings: Settings, signal: AbortSignal): Send {
  return async (request) => {
    for (let tries = 1; ; tries++) {
      let fault: string;
      let setback: Setback | undefined;
      try {
        const answer = await followRedirects(transport, request);
        setback = setbackOf(answer);
        if (!setback || answer.status === request.expected) return answer;
        const limit = setback.isRateLimit ? ", as its rate limit is reached" : "";
        fault = `${answer.url.host} answered ${statusText(answer)}${limit}. Try again later.`;
      } catch (error) {
        if (signal.aborted || !(error instanceof RowtrailError && error.transient)) throw error;
        // By default, one silence is all that a run spends on an API that may be dead.
        if (error instanceof Silence && settings.timeoutSeconds === undefined) throw error;
        fault = error.message;
      }
      const asked = setback?.waitMs;
      if (tries > settings.retries) throw requestFailed(tries > 1 ? `after ${tries} tries, ${fault}` : fault, true);
      if (asked !== undefined && asked > settings.maxRetryAfterSeconds * 1_000) {
        const wait = `It asks for a wait of ${Math.ceil(asked / 1_000)} s, which is over maxRetryAfterSeconds.`;
        throw requestFailed(`${fault} ${wait}`, true);
      }
      await pause(asked ?? backoffMs(tries), request.url, setback?.isRateLimit ?? false, signal);
    }
  };
}
