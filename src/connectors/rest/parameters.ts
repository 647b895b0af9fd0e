import { unescape as unescapeUrl } from "node:querystring";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../rows/index.js";

function encoded(text: string): string {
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
