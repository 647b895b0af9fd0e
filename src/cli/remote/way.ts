// Asks a server.

import { setTimeout as sleep } from "node:timers/promises";
import { USE_CASE_PATH, type UseCase, VERSION_HEADER, WIRE_TYPE } from "../../app/index.js";
import { codeOf, messageOf, RowtrailError, version } from "../../base/index.js";
import { warn } from "../exit.js";
import type { Way } from "../way.js";
import { causeOf, request, requirePrivate, serverAddress } from "./address.js";
import { readAnswer, wholeLines } from "./answer.js";
import { refusalIn } from "./refusal.js";
import { type Bearer, bearerFor } from "./tokens.js";

/** A server shows life every few seconds, so a connection that is silent for this long is dead. */
const SILENCE_MS = 60_000;
const PATIENCE_MINUTES = 10;
const FIRST_RETRY_MS = 200;
const SLOWEST_RETRY_MS = 5_000;

const MAY_BE_DONE = 'The server may have done some or all of it, which "runs" and "review" show.';

async function post(address: string, bearer: Bearer, useCase: UseCase, input: unknown, signal: AbortSignal) {
  async function send(token: string | undefined): Promise<Response> {
    if (token !== undefined) requirePrivate(address);
    const authorization: Record<string, string> = token === undefined ? {} : { authorization: `Bearer ${token}` };
    const headers = { ...authorization, "content-type": "application/json", [VERSION_HEADER]: version };
    return request(address, USE_CASE_PATH + useCase.name, {
      method: "POST",
      headers,
      body: JSON.stringify(input),
      signal,
    });
  }
  const token = await bearer.token();
  let response = await send(token);
  const renewed = response.status === 401 ? await bearer.token(token) : token;
  if (renewed !== token) response = await send(renewed);
  if (response.ok && response.body && response.headers.get("content-type") === WIRE_TYPE) return response.body;
  const refusal = await refusalIn(address, response);
  throw refusal.code === "UNAUTHENTICATED" ? bearer.refused(token, refusal) : refusal;
}

export function openRemote(given: string, bearerOf = bearerFor): Way {
  const address = serverAddress(given);
  const bearer = bearerOf(address);
  /** When the server last sent something. */
  let heardAt: number | undefined;

  const open: Way["open"] = async (useCase, input, use, { signal, finishes, ...watching }) => {
    const connection = new AbortController();
    const stopping = finishes ? undefined : signal;
    const hangUp = () => connection.abort();
    const doubt = useCase.kind === "work" && !finishes ? ` ${MAY_BE_DONE}` : "";
    function lost(cause: string): RowtrailError {
      const message = `The connection to ${address} was lost before the answer was complete (${cause}).${doubt}`;
      return new RowtrailError("SERVER_AWAY", message, { transient: true });
    }
    /** The clock runs only while the server is waited for, and not while the output is. */
    async function heard<T>(waiting: Promise<T>): Promise<T> {
      const silence = setTimeout(hangUp, SILENCE_MS);
      try {
        return await waiting;
      } catch (error) {
        if (stopping?.aborted) throw new RowtrailError("CANCELLED", messageOf(stopping.reason) + doubt);
        if (connection.signal.aborted) throw lost(`it was silent for ${SILENCE_MS / 1000} seconds`);
        throw error instanceof RowtrailError ? error : lost(causeOf(error));
      } finally {
        clearTimeout(silence);
      }
    }
    stopping?.throwIfAborted();
    stopping?.addEventListener("abort", hangUp);
    try {
      const body = await heard(post(address, bearer, useCase, input, connection.signal));
      const lines = wholeLines(body.pipeThrough(new TextDecoderStream()));
      async function nextLine(): Promise<string> {
        const { done, value } = await heard(lines.next());
        if (done) throw lost("it was closed");
        // A server that only ever refuses isn't worth waiting for.
        if (value === "") heardAt = Date.now();
        return value;
      }
      const answered = await readAnswer(nextLine, watching).then(
        (answer) => ({ answer }),
        (error) => (codeOf(error) === "UNAUTHENTICATED" ? undefined : Promise.reject(error)),
      );
      heardAt = Date.now();
      // The token expired while the work waited its turn, so nothing is done. It is renewed, or refused at once.
      if (!answered) return await open(useCase, input, use, { signal, finishes, ...watching });
      return await use(answered.answer as Parameters<typeof use>[0]);
    } finally {
      stopping?.removeEventListener("abort", hangUp);
      hangUp();
    }
  };

  async function persist<T>(attempt: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    let [pause, awaySince] = [FIRST_RETRY_MS, 0];
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof RowtrailError && error.transient) || heardAt === undefined || signal?.aborted)
          throw error;
        if (heardAt > awaySince) {
          [pause, awaySince] = [FIRST_RETRY_MS, Date.now()];
          warn(`${error.message} Trying again for up to ${PATIENCE_MINUTES} minutes.`);
        } else if (Date.now() - awaySince > PATIENCE_MINUTES * 60_000) throw error;
        await sleep(pause, undefined, { signal }).catch(() => signal?.throwIfAborted());
        pause = Math.min(2 * pause, SLOWEST_RETRY_MS);
      }
    }
  }

  return { open, persist, close: async () => {} };
}
