import { randomUUID } from "node:crypto";
import { shortestDecimal } from "./decimals.js";

// JSON.parse and JSON.stringify on Node 20 can't carry a number's own digits, so such a number crosses them as a
// string that starts with a mark which no data can contain.
const MARK = `exact-${randomUUID()}:`;
const MARKED = new RegExp(`"${MARK}([^"]*)"`, "g");
const MAY_BE_INEXACT = /[\d.]{16}|\d[eE][+-]?\d{3}/;
const QUOTE_OR_NUMBER = /"|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/g;

/** A JSON number that a JavaScript number would round. */
export class ExactNumber {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  toJSON(): string {
    return MARK + this.text;
  }

  toString(): string {
    return this.text;
  }
}

export type Json = null | boolean | number | string | ExactNumber | Json[] | JsonObject;
export type JsonObject = { [name: string]: Json };

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

/** The number that a JSON numeral stands for, with none of its value lost. */
export function exactNumber(numeral: string): number | ExactNumber {
  const number = Number(numeral);
  if (!MAY_BE_INEXACT.test(numeral)) return number;
  const value = shortestDecimal(numeral);
  const unsafe = Number.isInteger(number) && !Number.isSafeInteger(number);
  return !unsafe && value !== undefined && value === shortestDecimal(String(number))
    ? number
    : new ExactNumber(numeral);
}

/** The position after the string that opens at `start`. A pattern would overflow the stack on millions of escapes. */
function afterString(json: string, start: number): number {
  let at = start + 1;
  while (json[at] !== '"') at += json[at] === "\\" ? 2 : 1;
  return at + 1;
}

/** `json` must be valid. */
function markInexactNumbers(json: string): string {
  let [marked, copied] = ["", 0];
  QUOTE_OR_NUMBER.lastIndex = 0;
  for (let match = QUOTE_OR_NUMBER.exec(json); match; match = QUOTE_OR_NUMBER.exec(json)) {
    const { 0: token, index } = match;
    if (token === '"') QUOTE_OR_NUMBER.lastIndex = afterString(json, index);
    else if (typeof exactNumber(token) !== "number") {
      marked += `${json.slice(copied, index)}"${MARK}${token}"`;
      copied = index + token.length;
    }
  }
  return marked + json.slice(copied);
}

/** JSON.parse with exact numbers. */
export function parseJson(text: string): Json {
  const value: Json = JSON.parse(text);
  if (!MAY_BE_INEXACT.test(text)) return value;
  const marked = markInexactNumbers(text);
  if (marked.length === text.length) return value;
  return JSON.parse(marked, (_name, item: Json) =>
    typeof item === "string" && item.startsWith(MARK) ? new ExactNumber(item.slice(MARK.length)) : item,
  );
}

/** Undefined if the text isn't JSON. */
export function tryJson(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** Puts exact numbers back into text that something else made with JSON.stringify. */
export function restoreExactNumbers(text: string): string {
  return text.includes(MARK) ? text.replace(MARKED, "$1") : text;
}

/** JSON.stringify with exact numbers. */
export function stringifyJson(value: unknown, indent?: number): string {
  return restoreExactNumbers(JSON.stringify(value, null, indent));
}

/** A surrogate stands for a code point above every other unit. The end of the text comes first. */
function rankAt(text: string, index: number): number {
  if (index >= text.length) return -1;
  const unit = text.charCodeAt(index);
  return unit >= 0xd800 && unit <= 0xdfff ? unit + 0x10000 : unit;
}

/** Code point order, which is also UTF-8 byte order. JavaScript's own order differs past U+FFFF. */
export function byCodePoint(a: string, b: string): number {
  let index = 0;
  while (index < a.length && a.charCodeAt(index) === b.charCodeAt(index)) index++;
  return rankAt(a, index) - rankAt(b, index);
}

/** Compact, with object keys sorted and each number in its one spelling. */
export function canonicalJson(value: Json): string {
  if (typeof value === "number" || value instanceof ExactNumber) return shortestDecimal(String(value)) ?? String(value);
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isJsonObject(value)) return JSON.stringify(value);
  const members = Object.entries(value).sort(([a], [b]) => byCodePoint(a, b));
  return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${canonicalJson(member)}`).join(",")}}`;
}
