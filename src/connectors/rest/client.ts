import type { RowtrailError } from "../../base/index.js";
import { isCredentialName } from "../../config/index.js";
import { isJsonObject, type JsonObject, stringifyJson } from "../../rows/index.js";
import { reasonGiven } from "./answers.js";
import { authorize } from "./authentication.js";
import { requestFailed } from "./errors.js";
import { encodeParameters, listUrl, withParameters } from "./parameters.js";
import { type GuardedRequest, sender, statusText } from "./send.js";
import { FORM_TYPE, type ListRequest, type Settings } from "./settings.js";
import { type HeaderMap, type HttpAnswer, openTransport } from "./transport.js";
import { paced } from "./waiting.js";

/** Which page to ask for: by paging parameters, or by the link that the page before gave. */
export type Position = JsonObject | URL;

/** Sends one list request's pages, with its credentials. */
export interface Client {
  url: URL;
  /** An answer with the `expected` status is given as it is, although it is a passing fault. */
  ask(position: Position, expected?: number): Promise<HttpAnswer>;
  close(): Promise<void>;
}

function bodyOf({ body, body_type, method }: ListRequest, paging: JsonObject): string | undefined {
  const whole = Object.keys(paging).length > 0 ? { ...(body as JsonObject), ...paging } : body;
  if (whole == null || (method.toUpperCase() === "GET" && Object.keys(whole).length === 0)) return undefined;
  if (typeof whole === "string") return whole;
  return body_type === FORM_TYPE && isJsonObject(whole) ? encodeParameters(whole) : stringifyJson(whole);
}

export function lowerCased(headers: HeaderMap): HeaderMap {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
}

/** A next link is whole, except that APIs leave their key out of it. */
function withQueryCredentials(link: URL, first: URL): URL {
  if (link.origin !== first.origin) return link;
  const missing = [...first.searchParams].filter(([name]) => isCredentialName(name) && !link.searchParams.has(name));
  return withParameters(link, Object.fromEntries(missing));
}

export function refusal(answer: HttpAnswer, { url }: Client): RowtrailError {
  const said = `answered ${statusText(answer)}${reasonGiven(answer)}`;
  if (answer.url.origin !== url.origin) {
    const advice = "Credentials go only to base_url's origin: if the API has moved, change base_url.";
    return requestFailed(`the API points to ${answer.url.origin}, which ${said}. ${advice}`);
  }
  const isDenied = answer.status === 401 || answer.status === 403;
  const advice = isDenied ? "authentication, and that it may read this path" : "base_url and listRequest";
  return requestFailed(`the API ${said}. Check ${advice}.`);
}

export function openClient(settings: Settings, list: ListRequest, signal: AbortSignal): Client {
  const url = listUrl(settings, list);
  const transport = paced(openTransport(settings, signal), settings, signal);
  const send = sender(transport, settings, signal);
  const ownHeaders = { ...lowerCased(settings.headers), ...lowerCased(list.headers) };
  let authorization: HeaderMap | undefined;

  function requestFor(position: Position): GuardedRequest {
    const { parametersIn = "query" } = list.pagination;
    const paging = (place: string) => (position instanceof URL || place !== parametersIn ? {} : position);
    const body = bodyOf(list, paging("body"));
    const inHeaders = Object.entries(paging("header")).map(([name, value]) => [name.toLowerCase(), String(value)]);
    return {
      url: position instanceof URL ? withQueryCredentials(position, url) : withParameters(url, paging("query")),
      origin: url.origin,
      method: list.method.toUpperCase(),
      headers: { accept: list.return_type, ...(body !== undefined && { "content-type": list.body_type }) },
      credentials: { ...ownHeaders, ...Object.fromEntries(inHeaders), ...authorization },
      body,
    };
  }

  async function ask(position: Position, expected?: number): Promise<HttpAnswer> {
    authorization ??= await authorize(settings, send);
    const answer = await send({ ...requestFor(position), expected });
    if (answer.status !== 401 || !settings.authentication?.oauth2 || answer.url.origin !== url.origin) return answer;
    // A long read can outlast its token.
    authorization = await authorize(settings, send);
    return send({ ...requestFor(position), expected });
  }

  return { url, ask, close: transport.close };
}
