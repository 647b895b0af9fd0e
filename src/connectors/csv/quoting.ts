import { RowtrailError } from "../../base/index.js";
import type { CsvSettings } from "./settings.js";

/** How a file gets a delimiter or a line end into a cell. Each is one character, or empty if the file has none. */
export type Quoting = { quote: string; escape: string };

export const USUAL_QUOTING: Quoting = { quote: '"', escape: "" };

export function quotingOf({ path, delimiter, quote = '"', escape: mark }: CsvSettings): Quoting {
  if (delimiter && (delimiter === quote || delimiter === mark)) {
    throw new RowtrailError(
      "BAD_CONFIG",
      `${path}: connection.delimiter must differ from connection.quote and connection.escape.`,
    );
  }
  // A quote that is written twice is always understood.
  return { quote: quote === "none" ? "" : quote, escape: mark === "\\" ? mark : "" };
}

export const QUOTE_ADVICE = "If quotes are ordinary characters in this file, set connection.quote to none";
const ESCAPE_ADVICE = "If a backslash escapes the next character, set connection.escape to '\\'";

/** What to add to a message about a record that can't be cut, in case the file quotes in another way. */
export function quotingAdvice(raw: string, quoting: Quoting): string {
  const advice = [
    !quoting.escape && raw.includes("\\") && ESCAPE_ADVICE,
    quoting.quote && raw.includes(quoting.quote) && QUOTE_ADVICE,
    quoting.quote === '"' && /(?:^|[,;\t|])'/.test(raw) && `If cells are in single quotes, set connection.quote to "'"`,
  ];
  return advice.map((sentence) => (sentence ? ` ${sentence}.` : "")).join("");
}

/** For use in a pattern. */
export function literal(character: string): string {
  return `\\x${character.charCodeAt(0).toString(16).padStart(2, "0")}`;
}

/** A backslash and what it escapes. */
export const ESCAPES = /\\(?:\r\n|[\s\S])/gu;

/** The letters that database dumps write after a backslash. */
const CONTROLS: Record<string, string> = { 0: "\0", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v", Z: "\x1a" };

export function unescaped(sequence: string): string {
  const rest = sequence.slice(1);
  // No writer escapes another letter, so the backslash of C:\data is text.
  return CONTROLS[rest] ?? (/[\p{L}\p{N}]/u.test(rest) ? sequence : rest);
}

const LETTERS: Record<string, string> = { "\n": "n", "\r": "r" };

/** Escapes what would end a cell or be taken for padding. */
export function escaper(delimiter: string, quote: string): (text: string) => string {
  const pattern = new RegExp(quote ? `[\\\\${quote}]` : `[\\\\\r\n${literal(delimiter)}]|^\\s|\\s$`, "g");
  return (text) => text.replace(pattern, (character) => `\\${LETTERS[character] ?? character}`);
}
