import { unescape as unescapeUrl } from "node:querystring";
import { type Cell, isJsonObject, type Json, keyParts, parseJson, stringifyJson } from "../rows/index.js";

/** Messages shorten what they quote, so a long value is recognised by its start. */
const START_LENGTH = 32;
/** From this length on, a value is recognised inside a longer word too. */
const DISTINCTIVE_LENGTH = 12;
/** Nearly every message holds "1" or "no". Such a value counts only between quotation marks. */
const COMMON = /^(?:[ -~]{1,2}|true|false|null)$/;
const QUOTATION_MARK = /["'`]/;
const WORD = /[a-z0-9]/;
export const MASK = "[erased]";

/** Lowercase, with every character where it was. */
function fold(text: string): string {
  return text
    .replace(/[^İ]+/g, (part) => part.toLowerCase())
    .replaceAll("İ", "i")
    .replaceAll("ς", "σ");
}

const ESCAPED: Record<string, string> = { n: "\n", r: "\r", t: "\t", b: "\b", f: "\f" };

function unescaped(text: string): string {
  return text.replace(/\\u([0-9a-fA-F]{4})|\\(.)/gs, (_, code: string | undefined, letter: string) =>
    code ? String.fromCharCode(Number.parseInt(code, 16)) : (ESCAPED[letter] ?? letter),
  );
}

/** As it stands, and without the escapes of JSON (a quoted message is escaped twice), SQL, CSV and URLs. */
function readings(text: string): Set<string> {
  const once = unescaped(text);
  return new Set([text, once, unescaped(once), once.replace(/(["'])\1/g, "$1"), unescapeUrl(once)]);
}

function leavesOf(value: Json): string[] {
  if (Array.isArray(value)) return value.flatMap(leavesOf);
  if (isJsonObject(value)) return Object.values(value).flatMap(leavesOf);
  return [typeof value === "string" ? value : stringifyJson(value)];
}

function nestedValues(cell: string): string[] {
  try {
    return /^[[{"]/.test(cell) ? leavesOf(parseJson(cell)) : [];
  } catch {
    return [];
  }
}

/** Finds where free text mentions some rows: a key or one of their values, in any case. */
export class Mentions {
  /** By the text to look for: the length of the whole value, and whether it has to be quoted. */
  readonly #values = new Map<string, { length: number; quoted: boolean }>();
  readonly #lengths = new Set<number>();

  constructor(keys: string | readonly string[]) {
    for (const key of [keys].flat()) for (const part of [key, ...keyParts(key)]) this.#add(part, true);
  }

  addRow(cells: readonly Cell[]): void {
    for (const cell of cells) {
      for (const value of cell === null ? [] : [cell, ...nestedValues(cell)]) this.#add(value, false);
    }
  }

  #add(value: string, isKey: boolean): void {
    const whole = value.trim();
    const start = fold(whole.slice(0, START_LENGTH));
    if (start === "") return;
    const known = this.#values.get(start);
    const quoted = !isKey && COMMON.test(start) && (known?.quoted ?? true);
    // The copy lets go of the row that the slice points into.
    this.#values.set([...start].join(""), { length: Math.max(whole.length, known?.length ?? 0), quoted });
    this.#lengths.add(start.length);
  }

  /** The length of the longest value that folded text has at a position, or 0. */
  #lengthAt(text: string, at: number): number {
    let longest = 0;
    for (const length of this.#lengths) {
      const start = text.slice(at, at + length);
      const value = start.length === length ? this.#values.get(start) : undefined;
      if (!value) continue;
      const [before, after] = [text.charAt(at - 1), text.charAt(at + length)];
      const insideWord =
        (WORD.test(before) && WORD.test(start.charAt(0))) || (WORD.test(after) && WORD.test(start.slice(-1)));
      const counts = value.quoted
        ? QUOTATION_MARK.test(before) && before === after
        : length >= DISTINCTIVE_LENGTH || !insideWord;
      if (counts) longest = Math.max(longest, value.length);
    }
    return longest;
  }

  foundIn(text: string): boolean {
    for (const reading of readings(text)) {
      const folded = fold(reading);
      for (let at = 0; at < folded.length; at++) if (this.#lengthAt(folded, at) > 0) return true;
    }
    return false;
  }

  /** The text with each mention masked. */
  maskedIn(text: string): string {
    const folded = fold(text);
    const kept = [""];
    for (let at = 0, maskedUntil = 0; at < text.length; at++) {
      const length = this.#lengthAt(folded, at);
      if (length > 0 && at >= maskedUntil) kept.push("");
      maskedUntil = Math.max(maskedUntil, at + length);
      if (at >= maskedUntil) kept[kept.length - 1] += text.charAt(at);
    }
    // A mention with escapes in it has no exact place in the text.
    return this.foundIn(kept.join("\uffff")) ? MASK : kept.join(MASK);
  }
}
