import { unescape as unescapeUrl } from "node:querystring";
import { RowtrailError } from "../../base/index.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../rows/index.js";
import type { ListRequest, Settings } from "./settings.js";

export function encoded(text: string): string {
  // A round trip through UTF-8 replaces the lone surrogates that encodeURIComponent throws on.
  return encodeURIComponent(Buffer.from(text).toString());
}

/** A query string or a form. A list repeats its name, and null is left out. */
export function encodeParameters(parameters: JsonObject): string {
  const pair = (name: string, value: Json) =>
    `${encoded(name)}=${encoded(isJsonObject(value) ? stringifyJson(value) : String(value))}`;
  return Object.entries(parameters)
    .flatMap(([name, values]) => [values].flat().flatMap((value) => (value === null ? [] : [pair(name, value)])))
    .join("&");
}

/** Sets parameters, leaving the spelling of the others alone: URLSearchParams would encode them all afresh. */
export function withParameters(url: URL, parameters: JsonObject): URL {
  const kept = url.search
    .slice(1)
    .split("&")
    .filter((pair) => !Object.hasOwn(parameters, unescapeUrl(pair.split("=")[0] ?? "")));
  const result = new URL(url);
  result.search = [...kept, encodeParameters(parameters)].filter(Boolean).join("&");
  return result;
}

export function listUrl({ base_url }: Settings, { path, query }: ListRequest): URL {
  const address = base_url + path;
  if (URL.canParse(address) && new URL(address).origin === new URL(base_url).origin) {
    return withParameters(new URL(address), query);
  }
  throw new RowtrailError("BAD_CONFIG", "listRequest.path is appended to base_url as it is, so start it with a slash.");
}
