// A value that the server parses is checked part by part, by the rules for a column of each part's type.

import { counted } from "../../base/index.js";
import { type Column, parseValue, shortestDecimal, tryJson } from "../../rows/index.js";
import { keepsInterval } from "../postgresql/intervals.js";
import { arrayOf, asArrayType } from "../postgresql/lists.js";
import { type Items, mapFields, mapItems, parseArray, spellArray } from "../postgresql/literals.js";
import { type Parts, type Typed, unpadded } from "./capacity.js";

type Fit = (text: string) => string | Misfit;
/** Fits text to a column of a type that isn't opaque. */
type PlainFitter = (target: Typed) => Fit;

const NUMERAL = /(?<![\w.])[\d.]+(?:e[+-]?\d+)?/gi;
const NOT_FINITE = /^[+-]?(nan|inf|infinity)$/i;
/** Times that have no ISO 8601 form, and days in any form: with no time of day, there is nothing to round. */
const SERVERS_OWN = /^(24:00:00|\d{5,7}-\d\d-\d\d.*|.* BC|[^:T]*\d[^:T]*)$/;

function tooPrecise(text: string, scale: number): Misfit | undefined {
  const digits = /\.(\d*[1-9])/.exec(/:\d\d\.\d+/.exec(text)?.[0] ?? "")?.[1]?.length ?? 0;
  return digits > scale ? { reason: `has ${counted(digits, "digit")} after the second` } : undefined;
}

/** For the types that hold floats in a syntax of their own. */
function numerals(single: boolean, plain: PlainFitter): Fit {
  const toColumn = plain({ native: "", capacity: { type: "float", single } });
  // Programs print a float with 17 digits where fewer would name it.
  const namesFloat = (numeral: string) => shortestDecimal(Number(numeral).toPrecision(17)) === numeral;
  const isKept = (numeral = "0") => typeof toColumn(numeral) === "string" || (!single && namesFloat(numeral));
  return (text) =>
    (text.match(NUMERAL) ?? []).every((numeral) => isKept(shortestDecimal(numeral)))
      ? text
      : { reason: "would be rounded" };
}

function simpleFitter({ native }: Typed, plain: PlainFitter): Fit {
  const size = /\((\d+)\)/.exec(native)?.[1];
  if (/^interval\b/.test(native)) {
    const keeps = keepsInterval(native);
    return (text) => (keeps(text) ? text : { reason: "would be rounded" });
  }
  if (/^time\b.* with time zone$/.test(native)) {
    return (text) => tooPrecise(text, Number(size ?? 6)) ?? (/^[\d:.]+$/.test(text) ? `${text}+00` : text);
  }
  if (/^bit\b/.test(native) && size) {
    const holds = (length: number) => length === Number(size) || (length < Number(size) && native.includes("varying"));
    return (text) =>
      /[^01]/.test(text) || holds(text.length) ? text : { reason: `has ${counted(text.length, "bit")}` };
  }
  if (/^(point|line|lseg|box|path|polygon|circle)$/.test(native)) return numerals(false, plain);
  return /(^|\.)vector\b/.test(native) ? numerals(true, plain) : (text) => text;
}

function partFitter(part: Typed, plain: PlainFitter): Fit {
  const { type, opaque, parts, padded, scale } = part.capacity;
  if (opaque) return parts ? compoundFitter(parts, plain) : simpleFitter(part, plain);
  if (type === "binary" || type === "json") return (text) => text;
  const toColumn = plain(part);
  if (type === "text") return padded ? (text) => toColumn(unpadded(text)) : toColumn;
  const isMoment = type === "date" || type.startsWith("time");
  return (text) => {
    const cell = type === "integer" || type === "decimal" ? parseValue("decimal", text) : undefined;
    const fitted = toColumn(cell ?? (type === "float" ? (shortestDecimal(text.trim()) ?? text) : text));
    if (typeof fitted === "string") return fitted;
    if (NOT_FINITE.test(text.trim())) return text;
    if (part.native === "money" && cell === undefined && !/\.\d\d\d/.test(text)) return text;
    const isServers = isMoment && parseValue(type, text) === undefined && SERVERS_OWN.test(text);
    return isServers ? (tooPrecise(text, scale ?? 0) ?? text) : fitted;
  };
}

/** The lengths of an array's dimensions. Undefined if its lists differ in length or are empty, as no array's do. */
function dimensionsOf(item: Items[number]): string | undefined {
  if (!Array.isArray(item)) return "";
  const [inner, ...others] = new Set(item.map(dimensionsOf));
  return inner === undefined || others.length > 0 ? undefined : `${item.length} ${inner}`;
}

function compoundFitter({ form, of, delimiter }: Parts, plain: PlainFitter): Fit {
  const fits = of.map((part) => partFitter(part, plain));
  const noun = { array: "an element", range: "a bound", record: "a field" }[form];
  return (text) => {
    let misfit: Misfit | undefined;
    function change(part: string, at = 0): string {
      const fitted = fits[form === "record" ? at : 0]?.(part) ?? part;
      if (typeof fitted === "string") return fitted;
      misfit ??= { ...fitted, reason: `has ${noun} that ${fitted.reason}` };
      return part;
    }
    if (form !== "array") {
      const changed = mapFields(text, form, change);
      return misfit ?? changed;
    }
    const array = parseArray(text, delimiter);
    if (!array) return { reason: "is neither an array, {1,2}, nor a list, [1,2]" };
    if (array.items.length > 0 && !dimensionsOf(array.items))
      return { reason: "holds lists that are empty or of unequal lengths" };
    const items = mapItems(array.items, change);
    return misfit ?? array.bounds + spellArray(items, delimiter);
  };
}

/** Gives the text to write into an opaque column of Postgres, or why the server wouldn't keep all of it. */
export function opaqueFitter(source: Column, target: Typed, plain: PlainFitter): Fit | undefined {
  if (source.native?.system === "postgresql" && source.native.type === target.native) return undefined;
  const toColumn = partFitter(target, plain);
  const array = asArrayType(target.capacity.parts);
  return (cell) => {
    const value = source.type === "json" && cell[0] === '"' ? tryJson(cell) : cell;
    const text = typeof value === "string" ? value : cell;
    return toColumn((array && arrayOf(text, array)) ?? text);
  };
}

/** Why a column can't hold a value: the end of a sentence about the value. */
export interface Misfit {
  reason: string;
  /** No type of that database would hold it. */
  hopeless?: boolean;
  /** What to do, when changing the column is not the answer. */
  advice?: string;
}
