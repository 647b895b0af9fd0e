// `{name}` in a request's path, query or body stands for a value of the row.

import { quote, RowtrailError } from "../../base/index.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../rows/index.js";
import { encoded, withParameters } from "./parameters.js";
import type { WriteRequest } from "./write-settings.js";

/** Undefined for a name that the row lacks. */
export type Values = (name: string) => Json | undefined;

/** The error code for a row that no request can be made of. */
export const UNSENDABLE = "UNSENDABLE";

const PLACEHOLDER = /\{([^{}"\s](?:[^{}"]*[^{}"\s])?)\}/g;

const namesIn = (text: string) => [...text.matchAll(PLACEHOLDER)].map(([, name = ""]) => name);
const wholeName = (text: string) => namesIn(text).find((name) => text === `{${name}}`);

function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return Array.isArray(value) || isJsonObject(value) ? Object.values(value).flatMap(textsIn) : [];
}

/** In order. In a body, only a text that is nothing else is one, since a query language may have braces of its own. */
export function placeholdersOf({ path, query, body }: WriteRequest): string[] {
  return [...[path, ...textsIn(query)].flatMap(namesIn), ...textsIn(body).flatMap((text) => wholeName(text) ?? [])];
}

/** Throws UNSENDABLE if the row has none. */
export function textOf(name: string, values: Values): string {
  const value = values(name) ?? "";
  if (value !== "") return typeof value === "string" ? value : stringifyJson(value);
  throw new RowtrailError(UNSENDABLE, `the request needs a value in column ${quote(name)}, and the row has none`);
}

function filledPath(path: string, values: Values): string {
  const [steps = "", ...query] = path.split("?");
  const fill = (text: string) => text.replace(PLACEHOLDER, (_whole, name: string) => encoded(textOf(name, values)));
  const filled = steps.split("/").map((step) => {
    const text = fill(step);
    // No escape keeps these from leading elsewhere, and some servers unescape a slash before they resolve them.
    if (text === step || !text.split(/%2F|%5C/).some((part) => /^\.\.?(%3B|$)/.test(part))) return text;
    throw new RowtrailError(UNSENDABLE, "a value with a dot or two dots as a step of its own can't be part of a path");
  });
  return [filled.join("/"), ...query.map(fill)].join("?");
}

function mapTexts(value: Json, change: (text: string) => Json): Json {
  if (typeof value === "string") return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, mapTexts(member, change)]));
}

export function filledUrl(baseUrl: string, { path, query }: WriteRequest, values: Values): URL {
  const parameters = mapTexts(query, (text) =>
    text.replace(PLACEHOLDER, (_whole, name: string) => textOf(name, values)),
  );
  return withParameters(new URL(baseUrl + filledPath(path, values)), parameters as JsonObject);
}

/** A copy, in which each value keeps its type. */
export function filledBody({ body }: WriteRequest, values: Values): Json {
  return mapTexts((body ?? null) as Json, (text) => {
    const name = wholeName(text);
    return name === undefined ? text : (values(name) ?? null);
  });
}
