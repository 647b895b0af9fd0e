// A database's own messages hold values in every way: in quotes without escapes, in brackets, or bare.

import { codeOf } from "../../base/index.js";
import { causeOf } from "../../connectors/index.js";
import { HIDDEN } from "./quoted.js";

/** SQLSTATE classes about connections, rights, locks, resources and the statement's text. */
const NOT_ABOUT_ROWS = /^(08|0A|25|28|3D|3F|40|42|53|55|57)/;
/** SQL Server's numbers from here on are for messages that users write. */
const FIRST_USER_NUMBER = 50_000;
/** A built-in message says what is wrong in words and names before it gives a value. */
const WORDS_AND_NAMES =
  /^(?:[A-Za-z ,.-]|(?<=(?:constraint|column(?: name)?|relation|table|object(?: name)?|index|schema|database) )(["'])[^"']*\1)*/;

const field = (error: Error, name: string): unknown => Reflect.get(error, name);

/** An error and all that led to it, the first cause last. */
export function causesOf(error: unknown): Error[] {
  if (!(error instanceof Error)) return [];
  return [error, ...[field(error, "precedingErrors"), error.cause].flat().flatMap(causesOf)];
}

/** Each text that a server sent with an error, and how much of its start may be shown. */
function wordsOf(error: Error): { text: string; safe: number }[] {
  const number = field(error, "number");
  if (field(error, "severity") === undefined && typeof number !== "number") return [];
  const byUser = field(error, "routine") === "exec_stmt_raise" || Number(number) >= FIRST_USER_NUMBER;
  const harmless = !byUser && NOT_ABOUT_ROWS.test(codeOf(error) ?? "");
  return ["message", "detail", "hint"].flatMap((name) => {
    const text = causeOf(field(error, name) ?? "");
    const start = name === "message" && !byUser ? (WORDS_AND_NAMES.exec(text)?.[0].length ?? 0) : 0;
    return text === "" ? [] : [{ text, safe: harmless ? text.length : start }];
  });
}

/** How much of a text a message has at a position. Long ones are cut short. */
function lengthAt(message: string, at: number, text: string): number {
  let length = 0;
  while (length < text.length && message[at + length] === text[length]) length++;
  return length >= Math.min(text.length, 40) ? length : 0;
}

/** A message cut into Rowtrail's own words, at the even places, and a server's without their values, at the odd. */
export function splitAtServerWords(message: string, causes: readonly Error[]): string[] {
  const words = causes.flatMap(wordsOf);
  const parts: string[] = [];
  let from = 0;
  for (let at = 0; at < message.length; at++) {
    const [found] = words
      .map(({ text, safe }) => ({ safe, length: lengthAt(message, at, text) }))
      .sort((a, b) => b.length - a.length);
    if (!found?.length) continue;
    const { safe, length } = found;
    const kept = message.slice(at, at + Math.min(safe, length));
    parts.push(message.slice(from, at), safe >= length ? kept : `${kept.trimEnd()} ${HIDDEN}`.trimStart());
    from = at + length;
    at = from - 1;
  }
  return [...parts, message.slice(from)];
}
