// Rowtrail's own messages put all text that isn't theirs through `quote`. What isn't known to be a name is a value.
import { distance } from "fastest-levenshtein";
import { quote } from "../../base/index.js";
import type { Privacy } from "./privacy.js";

export const HIDDEN = "[hidden]";

const TEXT = String.raw`"(?:[^"\\]|\\.)*"`;
const KEY_PART = String.raw`([^\s"=(]+)=(${TEXT})`;
/** A key as `describeKey` writes it, or one quoted text. A quotation mark inside a word, as in a path, opens none. */
const QUOTED = new RegExp(String.raw`(${KEY_PART}(?:, ${KEY_PART})*)|(?<![\p{L}\p{N}])${TEXT}`, "gu");

/** What comes before a name, in a sentence or in SQL that the message suggests. */
const BEFORE_NAME =
  /(\b([Pp]ipeline|table|schema|sheet|constraint|trigger|policy|role|user|Set|TABLE|SCHEMA|COLUMN|USE|ON|TO) |"\.)$/;
const BEFORE_COLUMN = /(\bcolumn |Columns: \[)$/;
const BEFORE_SETTING = /\bconnection\.\w+ to $/;
const MARK = /^"(\\?[^\p{L}\p{N}]|\\t)?"$/u;

interface Rules extends Privacy {
  /** Otherwise the header that named the columns may have been a row. */
  trustsColumns: boolean;
}

/** So near to what the configuration says that it is that name, spelt otherwise. */
function respells(text: string, name: string): boolean {
  return distance(text.toLowerCase(), name.toLowerCase()) <= Math.min(2, (name.length - 2) * 0.4);
}

function unquoted(text: string): string {
  try {
    return JSON.parse(text);
  } catch {
    return "…";
  }
}

export function withoutQuotedValues(message: string, { names, showsKey, trustsColumns }: Rules): string {
  const known = new Set(names.map(quote));
  const isName = (text: string, before: string) =>
    known.has(text) ||
    MARK.test(text) ||
    BEFORE_NAME.test(before) ||
    BEFORE_SETTING.test(before) ||
    (trustsColumns && BEFORE_COLUMN.test(before)) ||
    (before.endsWith("Did you mean ") && [...known].some((name) => respells(text, name)));
  const shown = message.replace(QUOTED, (text: string, key: string | undefined, ...rest: unknown[]) => {
    if (key === undefined) return isName(text, message.slice(0, Number(rest.at(-2)))) ? text : HIDDEN;
    const parts = [...key.matchAll(new RegExp(KEY_PART, "g"))];
    if (showsKey(Object.fromEntries(parts.map(([, name, value = ""]) => [name, unquoted(value)])))) return key;
    return parts.map(([, name]) => `${name}=${HIDDEN}`).join(", ");
  });
  return shown.replace(/\[hidden\](, \[hidden\])+/g, HIDDEN);
}
