import { quote } from "../base/index.js";
import {
  type Cell,
  type Column,
  type ColumnType,
  fits,
  parseValue,
  plainDecimal,
  scaledDecimal,
  shortestSingle,
} from "../rows/index.js";
import { cellText } from "./cells.js";
import { badValue } from "./stage.js";

/** One of V1's casts. */
export interface Cast {
  type: ColumnType;
  /** The least and the greatest value of an integer type. */
  range?: readonly [bigint, bigint];
  /** Undefined for text that can't be cast. */
  convert(text: string): string | undefined;
}

function numeral(text: string): string {
  return text === "true" ? "1" : text === "false" ? "0" : text;
}

function integer(least: bigint, greatest: bigint): Cast {
  return {
    type: "integer",
    range: [least, greatest],
    convert(text) {
      const plain = fits("integer", text) ? text : plainDecimal(numeral(text));
      if (plain === undefined) return undefined;
      const whole = plain.includes(".") ? scaledDecimal(plain, 0) : BigInt(plain);
      return whole >= least && whole <= greatest ? String(whole) : undefined;
    },
  };
}

/** The shortest numeral that stands for the same single-precision number. */
function single(text: string): string | undefined {
  const double = parseValue("float", numeral(text));
  if (double === undefined || !Number.isFinite(Number(double))) return double;
  const rounded = Math.fround(Number(double));
  return Number.isFinite(rounded) ? String(shortestSingle(rounded)) : undefined;
}

function truth(text: string): string | undefined {
  if (fits("boolean", text)) return text;
  const plain = plainDecimal(text);
  return plain === undefined ? parseValue("boolean", text) : String(/[1-9]/.test(plain));
}

const NUMBER_CASTS: [string, Cast][] = [
  ...[8n, 16n, 32n, 64n].flatMap((bits): [string, Cast][] => [
    [`Int${bits}`, integer(-(2n ** (bits - 1n)), 2n ** (bits - 1n) - 1n)],
    [`UInt${bits}`, integer(0n, 2n ** bits - 1n)],
    [`Uint${bits}`, integer(0n, 2n ** bits - 1n)],
  ]),
  ["Float32", { type: "float", convert: single }],
  ["Float64", { type: "float", convert: (text) => parseValue("float", numeral(text)) }],
];

export const NUMBER_CAST_NAMES = NUMBER_CASTS.map(([name]) => name);

/** V1's other type names (`Date`, `Decimal`, `List`, …) cast nothing. */
export const CASTS: ReadonlyMap<string, Cast> = new Map([
  ...NUMBER_CASTS,
  ["Utf8", { type: "text", convert: (text) => text }],
  ["String", { type: "text", convert: (text) => text }],
  ["Boolean", { type: "boolean", convert: truth }],
]);

/** Casts the cells of a column to the V1 type `name`, and throws on one that doesn't fit. */
export function caster(from: Column, name: string): (cell: string) => Cell {
  const cast = CASTS.get(name);
  if (!cast) return (cell) => cell;
  const range = cast.range ? ` (${cast.range[0]} to ${cast.range[1]})` : "";
  return (cell) => {
    const text = from.type === "json" || cast.type === "text" ? cellText(from, cell) : cell;
    const result = text === null ? null : cast.convert(text);
    if (result !== undefined) return result;
    throw badValue(`${quote(text ?? cell)} doesn't fit ${name}${range}. Correct the value, or choose another type.`);
  };
}
