import { hash } from "node:crypto";
import type { Cell, Column, ColumnType, Row } from "./columns.js";
import { roundDecimal, shortestDecimal, withoutTrailingZeros } from "./decimals.js";
import { byCodePoint, canonicalJson, parseJson } from "./json.js";
import { utcClock } from "./times.js";
import { fits } from "./values.js";

/** What makes two rows equal. Every snapshot records its own. */
export interface HashRules {
  trim: boolean;
  /** Decimal places for every decimal and float column, or for some by name. Null is exact. */
  precision: number | Record<string, number> | null;
  ignored: string[];
}

/** A value's one spelling, with nothing trimmed or rounded. */
export function exactForm(type: ColumnType, text: string): string {
  switch (type) {
    case "decimal":
      return fits(type, text) ? (shortestDecimal(text) ?? text) : text;
    case "float":
      return fits(type, text) ? (shortestDecimal(String(Number(text))) ?? text) : text;
    case "time":
    case "timestamp":
      return fits(type, text) ? withoutTrailingZeros(text) : text;
    case "timestamptz":
      return fits(type, text) ? `${utcClock(text)}Z` : text;
    case "json":
      return fits(type, text) ? canonicalJson(parseJson(text)) : text;
    default:
      return text;
  }
}

function placesFor(name: string, { precision }: HashRules): number | undefined {
  if (precision === null || typeof precision === "number") return precision ?? undefined;
  return Object.hasOwn(precision, name) ? precision[name] : undefined;
}

/** Up to 15 digits survive a float, so rounding to 15 would give them back. */
const isShortAndPlain = (float: string) => float.length <= 15 && !float.includes("e");

function canonicalForm({ name, type }: Column, rules: HashRules): (text: string) => string {
  const asText = (text: string) => (rules.trim ? text.trim() : text);
  if (type !== "decimal" && type !== "float") return (text) => exactForm(type, asText(text));
  const places = placesFor(name, rules);
  return (cell) => {
    const text = asText(cell);
    if (!fits(type, text)) return text;
    const value = shortestDecimal(type === "float" && !isShortAndPlain(text) ? Number(text).toPrecision(15) : text);
    if (value === undefined) return text;
    return places === undefined ? value : withoutTrailingZeros(roundDecimal(value, places));
  };
}

const MAY_NEED_ESCAPES = /[\\|=\ud800-\udfff]/;

/** UTF-8 has no form for half a surrogate pair, and all would hash as U+FFFD, so those are spelled \uXXXX. */
function escapeSeparators(text: string): string {
  if (!MAY_NEED_ESCAPES.test(text)) return text;
  return text.replace(/[\\|=]/g, "\\$&").replace(/\p{Cs}/gu, (half) => `\\u${half.charCodeAt(0).toString(16)}`);
}

export interface Hasher {
  canonical(row: Row): string;
  /** SHA-256 of the canonical string, in hex. */
  hash(row: Row): string;
  /** Whether two rows have the same canonical string, without building it. */
  same(a: Row, b: Row): boolean;
  /** The positions of the columns in which the canonical strings differ. A missing row is all NULL. */
  differing(a: Row | null, b: Row | null): number[];
}

export function createHasher(columns: readonly Column[], rules: HashRules): Hasher {
  const ignored = new Set(rules.ignored);
  const fields = columns
    .map((column, index) => ({
      name: column.name,
      index,
      label: `${escapeSeparators(column.name)}=`,
      form: canonicalForm(column, rules),
    }))
    .filter((field) => !ignored.has(field.name));
  const sorted = fields.toSorted((a, b) => byCodePoint(a.name, b.name));

  const equal = (form: (text: string) => string, a: Cell = null, b: Cell = null) =>
    a === b || (a !== null && b !== null && form(a) === form(b));

  function canonical(row: Row): string {
    let text = "";
    for (const { index, label, form } of sorted) {
      const cell = row[index] ?? null;
      if (cell !== null) text += (text && "|") + label + escapeSeparators(form(cell));
    }
    return text;
  }

  return {
    canonical,
    hash: (row) => hash("sha256", canonical(row)),
    same: (a, b) => fields.every(({ index, form }) => equal(form, a[index], b[index])),
    differing: (a, b) =>
      fields.filter(({ index, form }) => !equal(form, a?.[index], b?.[index])).map(({ index }) => index),
  };
}
