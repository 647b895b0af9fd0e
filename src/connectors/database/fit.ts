import { counted } from "../../base/index.js";
import {
  type Column,
  type ColumnType,
  convertCell,
  decimalPlaces,
  fits,
  scaledDecimal,
  shortestDecimal,
  shortestSingle,
  withoutTrailingZeros,
} from "../../rows/index.js";
import { LONE_SURROGATE } from "../files/encoding.js";
import { arrayTypeOf, listOf } from "../postgresql/lists.js";
import type { Capacity, System, Typed } from "./capacity.js";
import { mysqlLimit, takenByMysql } from "./fit-mysql.js";
import { type Misfit, opaqueFitter } from "./fit-opaque.js";

type Limit = (text: string) => string | undefined;

export function digitsOf(plain: string): { whole: number; scale: number } {
  const point = plain.indexOf(".");
  const start = plain[0] === "-" ? 1 : 0;
  const whole = plain[start] === "0" ? 0 : (point < 0 ? plain.length : point) - start;
  return { whole, scale: point < 0 ? 0 : decimalPlaces(withoutTrailingZeros(plain)) };
}

function numberLimit({ whole = Infinity, scale = Infinity, range }: Capacity): Limit {
  return (text) => {
    const digits = digitsOf(text);
    if (digits.scale > Math.max(scale, 0)) return `has ${counted(digits.scale, "decimal place")}`;
    if (scale < 0 && BigInt(withoutTrailingZeros(text)) % 10n ** BigInt(-scale) !== 0n) return "would be rounded";
    if (digits.whole > Math.max(whole, 0)) return "is out of range";
    if (!range || (digits.whole < whole && range[0] !== "0")) return undefined;
    const value = scaledDecimal(text, scale);
    const inside = value >= scaledDecimal(range[0], scale) && value <= scaledDecimal(range[1], scale);
    return inside ? undefined : "is out of range";
  };
}

function floatLimit({ single }: Capacity, system: System): Limit {
  const smallest = single ? 2 ** -126 : 2 ** -1022;
  return (text) => {
    const value = Number(text);
    if (!Number.isFinite(value)) return system === "sqlserver" ? "isn't a finite number" : undefined;
    if (system === "sqlserver" && value !== 0 && Math.abs(value) < smallest) return "is too near zero";
    if (!single || Math.fround(value) === value || shortestSingle(Math.fround(value)) === value) return undefined;
    return "would be rounded";
  };
}

function timeLimit({ scale = Infinity, range, ticks }: Capacity): Limit {
  return (text) => {
    if (!ticks && text.indexOf(".") < 0) return undefined;
    const digits = /\.(\d*[1-9])/.exec(text)?.[1]?.length ?? 0;
    if (digits > scale) return `has ${counted(digits, "digit")} after the second`;
    if (ticks && !ticks.pattern.test(text)) return `would be rounded to ${ticks.step}`;
    const day = text.slice(0, 10);
    return range && (day < range[0] || day > range[1]) ? "is out of range" : undefined;
  };
}

function lengthLimit({ type, length, padded, inBytes }: Capacity, system: System): Limit | undefined {
  if (length === undefined) return undefined;
  if (type === "binary" || inBytes) {
    return (text) => {
      const bytes = Buffer.byteLength(text, type === "binary" ? "base64" : "utf8");
      return bytes > length || (padded && bytes < length) ? `is ${counted(bytes, "byte")} long` : undefined;
    };
  }
  return (text) => {
    // SQL Server counts UTF-16 units, and the others code points.
    const used = text.length > length && system !== "sqlserver" ? [...text].length : text.length;
    return used > length ? `is ${counted(used, "character")} long` : undefined;
  };
}

function limitOf(capacity: Capacity, system: System): Limit | undefined {
  switch (capacity.type) {
    case "integer":
    case "decimal":
      return capacity.whole === undefined ? undefined : numberLimit(capacity);
    case "float":
      return capacity.single || system === "sqlserver" ? floatLimit(capacity, system) : undefined;
    case "time":
    case "timestamp":
    case "timestamptz":
      return timeLimit(capacity);
    default:
      return lengthLimit(capacity, system);
  }
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: U+0000 is what Postgres text can't hold
const SUSPECT = /[\u0000\ud800-\udfff]/;
const NOT_IN_JSONB = /(?<!\\)(?:\\\\)*\\u0000/;
/** Values of Postgres's numbers and times that have no ISO 8601 or decimal form. */
const POSTGRES_SPECIALS = /^(?:NaN|-?[Ii]nfinity|24:00:00|\d{5,7}-\d\d-\d\d.*|\d{4}-\d\d-\d\d.* BC)$/;

const ENDLESS = /^-?infinity$/;
const hasDay = (type: ColumnType) => type === "date" || type.startsWith("timestamp");

/** Quicker than `fits`, for values that Postgres itself gave. */
const USUAL_FORMS: Partial<Record<ColumnType, RegExp>> = {
  date: /^\d{4}-\d\d-\d\d$/,
  timestamp: /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?$/,
  timestamptz: /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?\+00:00$/,
  float: /^-?\d{1,20}(?:\.\d{1,20})?$/,
};

function unstorable(text: string, native: string): Misfit | undefined {
  if (native !== "jsonb" && !SUSPECT.test(text)) return undefined;
  if (text.includes("\u0000") || (native === "jsonb" && text.includes("\\u0000") && NOT_IN_JSONB.test(text))) {
    return { reason: "contains the character U+0000, which Postgres can't store", hopeless: true };
  }
  if (!LONE_SURROGATE.test(text)) return undefined;
  return { reason: "contains half of a surrogate pair, which Postgres can't store", hopeless: true };
}

function halfCharacter(text: string): Misfit | undefined {
  if (!SUSPECT.test(text) || !LONE_SURROGATE.test(text)) return undefined;
  return { reason: "contains half of a surrogate pair, which MySQL can't store", hopeless: true };
}

/** A cell of one type as a cell of another; undefined if that would lose anything. */
function converted(cell: string, source: Column, { type }: Capacity, verbatim: boolean): string | undefined {
  const from = fits(source.type, cell) ? source.type : "text";
  if (type === "json" && from !== "text" && !fits("json", cell)) return JSON.stringify(cell);
  const text = convertCell(cell, from, { name: source.name, type });
  if (text === null || !fits(type, text)) return undefined;
  if (from === "text" && (verbatim || /^\s*[+-]?0\d+(\.\d*)?\s*$/.test(cell)) && text !== cell) return undefined;
  const exact = shortestDecimal(cell);
  return type === "float" && exact !== undefined && exact !== shortestDecimal(text) ? undefined : text;
}

/**
 * Gives the cell to write into a column, or why it can't be written whole. With `verbatim`, text fits a column of
 * another type only if it would read back spelled the same.
 */
export function fitter(
  source: Column,
  target: { capacity: Capacity; native: string; babelfish?: boolean },
  { system, verbatim }: { system: System; verbatim: boolean },
): (cell: string) => string | Misfit {
  const { capacity, native } = target;
  const { type } = capacity;
  const limit = limitOf(capacity, system);
  const screened = (system === "postgresql" || target.babelfish) && (type === "text" || type === "json");
  const keepsSpecials = system === "postgresql" && !source.inferred && source.type === type;
  const keepsEndless = system === "postgresql" && !source.inferred && [source.type, type].every(hasDay);
  const usual = keepsSpecials && source.native?.system === system ? USUAL_FORMS[type] : undefined;
  const plain = (part: Typed) => fitter({ name: source.name, type: "text" }, part, { system, verbatim: false });
  const parsed = system === "postgresql" && capacity.opaque ? opaqueFitter(source, target, plain) : undefined;
  const array = type === "json" ? arrayTypeOf(source) : undefined;
  const isTaken = system === "mysql" ? takenByMysql(source, target, verbatim) : undefined;
  const further = system === "mysql" ? mysqlLimit(target) : undefined;
  return (cell) => {
    const given = parsed ? parsed(cell) : array && listOf(cell, array);
    if (typeof given === "object") return given;
    let text: string | undefined = given ?? cell;
    if (given === undefined && type !== "text" && (type !== source.type || !(usual?.test(cell) || fits(type, cell)))) {
      if (keepsSpecials && POSTGRES_SPECIALS.test(cell)) return cell;
      if (keepsEndless && ENDLESS.test(cell)) return cell;
      text = isTaken?.(cell) ? cell : converted(cell, source, capacity, verbatim);
      if (text === undefined) return { reason: `isn't exactly a value of type ${type}` };
    }
    const fault = screened ? unstorable(text, native) : system === "mysql" ? halfCharacter(text) : undefined;
    if (fault) return fault;
    const reason = limit?.(text) ?? further?.(text);
    return reason === undefined ? text : { reason };
  };
}
