// MySQL's columns take some values that their types don't, and alter others without a word, even in strict mode.
import { type Column, ExactNumber, isJsonObject, type Json, parseJson, shortestDecimal } from "../../rows/index.js";
import type { Typed } from "./capacity.js";

type Limit = (text: string) => string | undefined;

export const ZERO_MOMENT = "0000-00-00 00:00:00";

const CLOCK = "(?:[01]\\d|2[0-3]):[0-5]\\d:[0-5]\\d(?:\\.\\d+)?";
const ANY_DAY = "\\d{4}-(?:0\\d|1[0-2])-(?:[0-2]\\d|3[01])";
const HAS_ZERO = /^0000|^.{4}-00|^.{7}-00/;
const LONG_TIME = /^(?!-00:00:00$)-?(?:\d\d|[1-7]\d\d|8[0-2]\d|83[0-7]|838(?!:59:59\.)):[0-5]\d:[0-5]\d(?:\.\d+)?$/;

/** Picks the cells that a column holds although they aren't of its type: zero dates, long times, and a boolean 2. */
export function takenByMysql(
  source: Column,
  { native, capacity }: Typed,
  verbatim: boolean,
): ((cell: string) => boolean) | undefined {
  const isOwn = source.native?.system === "mysql" && source.type === capacity.type;
  // In Rowtrail's own table, the column becomes text instead.
  if (verbatim && !isOwn) return undefined;
  if (native === "tinyint(1)")
    return (cell) => /^-?[1-9]\d{0,2}$/.test(cell) && cell !== "1" && Math.abs(Number(cell) + 0.5) < 128;
  if (capacity.type === "time") return (cell) => LONG_TIME.test(cell);
  if (capacity.type === "timestamptz") return (cell) => cell === ZERO_MOMENT;
  if (capacity.type !== "date" && capacity.type !== "timestamp") return undefined;
  const form = new RegExp(`^${ANY_DAY}${capacity.type === "date" ? "" : ` ${CLOCK}`}$`);
  return (cell) => form.test(cell) && (isOwn || HAS_ZERO.test(cell));
}

/** MySQL keeps a document's number as a 64-bit integer if it is written as one, and else as a double. */
export function isWholeInJson(numeral: string): boolean {
  return /^-?\d{1,20}$/.test(numeral) && BigInt(numeral) >= -(2n ** 63n) && BigInt(numeral) < 2n ** 64n;
}

function losesDigits(value: Json): boolean {
  if (value instanceof ExactNumber)
    return !isWholeInJson(value.text) && shortestDecimal(value.text) !== shortestDecimal(String(Number(value.text)));
  return (Array.isArray(value) || isJsonObject(value)) && Object.values(value).some(losesDigits);
}

const ESCAPED: Record<string, string> = { "''": "'", "\\n": "\n", "\\r": "\r", "\\0": "\0", "\\\\": "\\" };

/** The server would take `A` for `a`, `2` for the second label, and a set in any order. */
function labelLimit(native: string): Limit {
  const labels = [...native.matchAll(/'((?:[^'\\]|''|\\.)*)'/gs)].map(([, label = ""]) =>
    label.replace(/''|\\./gs, (pair) => ESCAPED[pair] ?? pair),
  );
  // The catalog has a question mark for each emoji.
  const placeOf = (text: string) =>
    labels.findIndex((label) => label === text || label === text.replace(/[\u{10000}-\u{10ffff}]/gu, "?"));
  if (native.startsWith("enum")) return (text) => (placeOf(text) < 0 ? "isn't one of its labels" : undefined);
  return (text) => {
    const places = text === "" ? [] : text.split(",").map(placeOf);
    return places.every((place, at) => place > (places[at - 1] ?? -1))
      ? undefined
      : "isn't a list of its labels, in their order";
  };
}

const TIMESTAMP_SECONDS = 2 ** 31;

/** The limits that a capacity doesn't show. */
export function mysqlLimit({ native, capacity }: Typed): Limit | undefined {
  if (/^(enum|set)\(/.test(native)) return labelLimit(native);
  // It would take 24 for 2024.
  if (native === "year") return (text) => (text !== "0" && Number(text) < 1901 ? "is out of range" : undefined);
  if (capacity.doubles)
    return (text) => (losesDigits(parseJson(text)) ? "has a number that would be rounded" : undefined);
  if (capacity.type === "timestamptz") {
    return (text) => {
      const seconds = Date.parse(text.replace(/\.\d+/, "")) / 1000;
      return text === ZERO_MOMENT || (seconds >= 1 && seconds < TIMESTAMP_SECONDS) ? undefined : "is out of range";
    };
  }
  if (capacity.type !== "float") return undefined;
  const [, precision, scale] = /\((\d+),(\d+)\)/.exec(native) ?? [];
  return (text) => {
    const value = Number(text);
    if (!Number.isFinite(value)) return "isn't a finite number";
    if (native.endsWith("unsigned") && value < 0) return "is out of range";
    if (scale === undefined) return undefined;
    if (Math.abs(value) >= 10 ** (Number(precision) - Number(scale))) return "is out of range";
    const kept = Number(value.toFixed(Number(scale)));
    return kept === value || (capacity.single && Math.fround(kept) === Math.fround(value))
      ? undefined
      : "would be rounded";
  };
}
