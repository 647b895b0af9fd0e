import { quote } from "../base/index.js";
import {
  type Column,
  decimalPlaces,
  isNumeric,
  plainDecimal,
  scaledDecimal,
  shortestDecimal,
  withoutTrailingZeros,
} from "../rows/index.js";
import { badValue, invalid } from "./stage.js";

// Python's format specification: [[fill]align][sign][#][0][width][grouping][.precision][type]
const SPEC = /^(?:(.)?([<>^=]))?([-+ ])?(#)?(0)?(\d{1,4})?([,_])?(?:\.(\d{1,3}))?([sdfFeEgG%xXob])?$/su;
const RADIXES: Record<string, number> = { d: 10, x: 16, X: 16, o: 8, b: 2 };

function shifted(plain: string, places: number): string {
  return plainDecimal(`${plain}e${places}`) ?? plain;
}

/** Exactly `places` places, rounding half to even as Python does. */
function fixed(plain: string, places: number): string {
  const kept = scaledDecimal(plain, places);
  const dropped = decimalPlaces(plain) > places ? plain.slice(plain.indexOf(".") + 1 + places) : "";
  const up = /^50*$/.test(dropped) ? kept % 2n === 1n : dropped > "5";
  return shifted(String(up ? kept + 1n : kept), -places);
}

function scientific(plain: string, places: number): { mantissa: string; exponent: number } {
  const first = plain.replace(".", "").search(/[1-9]/);
  const exponent = first < 0 ? 0 : `${plain}.`.indexOf(".") - first - 1;
  const mantissa = fixed(shifted(plain, -exponent), places);
  return mantissa.startsWith("10") ? { mantissa: fixed("1", places), exponent: exponent + 1 } : { mantissa, exponent };
}

function fractionalDigits(plain: string, type: string, precision: number): string {
  if (type === "f") return fixed(plain, precision);
  const places = type === "e" ? precision : Math.max(precision, 1) - 1;
  const { mantissa, exponent } = scientific(plain, places);
  // No type is like g, except that it keeps room for one decimal place.
  if (type !== "e" && exponent >= -4 && exponent < places + (type === "g" ? 1 : 0)) {
    const digits = withoutTrailingZeros(fixed(plain, places - exponent));
    return type === "g" || digits.includes(".") ? digits : `${digits}.0`;
  }
  const power = `e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;
  return (type === "e" ? mantissa : withoutTrailingZeros(mantissa)) + power;
}

/** A number's digits, without its sign. */
function digitsOf(text: string, column: Column, type: string | undefined, precision: number | undefined): string {
  const plain = plainDecimal(text)?.replace("-", "");
  if (plain === undefined) throw badValue(`${quote(text)} isn't a number. Correct the value, or the format_string.`);
  if (type === undefined && precision === undefined) return plain;
  const radix = RADIXES[type ?? ""];
  if (radix === undefined) {
    const scale = type === "%" ? 2 : 0;
    // Python rounds the binary value that a float holds, so 2.675 goes down.
    const binary = column.type === "float" ? plainDecimal((Number(plain) * 10 ** scale).toFixed(100)) : undefined;
    const exact = binary ?? shifted(plain, scale);
    if (type === "%") return `${fixed(exact, precision ?? 6)}%`;
    return fractionalDigits(exact, type?.toLowerCase() ?? "", precision ?? 6);
  }
  const whole = shortestDecimal(plain) ?? plain;
  if (whole.includes(".")) throw badValue(`${quote(text)} isn't a whole number. Use {value:.0f} to round it.`);
  return BigInt(whole).toString(radix);
}

function grouped(digits: string, separator: string, size: number, width: number): string {
  const end = size === 4 ? digits.length : `${digits}.`.search(/\D/);
  const rest = digits.slice(end);
  let whole = "";
  for (let count = 0; count < end || whole.length + rest.length < width; count++) {
    whole = (digits[end - 1 - count] ?? "0") + (count > 0 && count % size === 0 ? separator : "") + whole;
  }
  return whole + rest;
}

function padded(head: string, body: string, width: number, fill: string, align: string): string {
  const room = Math.max(0, width - [...head, ...body].length);
  if (align === "=") return head + fill.repeat(room) + body;
  const before = align === ">" ? room : align === "^" ? Math.floor(room / 2) : 0;
  return fill.repeat(before) + head + body + fill.repeat(room - before);
}

/** Writes values by the part of a placeholder that follows the colon, in decimal arithmetic. */
export function specWriter(spec: string, column: Column): (text: string) => string {
  const match = SPEC.exec(spec);
  if (!match) throw invalid(`format_string has the format ${quote(spec)}. Write one such as 04d, .2f, >8 or %Y-%m-%d.`);
  const [, givenFill, givenAlign, sign, alternate, zero, givenWidth, separator, places, type] = match;
  const fill = givenFill ?? (zero ? "0" : " ");
  const width = Number(givenWidth ?? 0);
  const precision = places === undefined ? undefined : Number(places);
  const asText = (text: string) => padded("", [...text].slice(0, precision).join(""), width, fill, givenAlign ?? "<");
  const numeric = isNumeric(column.type) || column.type === "json";
  if (type === "s" || (!type && !numeric && !sign && !separator)) return asText;

  const align = givenAlign ?? (zero ? "=" : ">");
  const otherRadix = /[xXob]/.test(type ?? "");
  const prefix = alternate && otherRadix ? `0${type}` : "";
  return (text) => {
    if (!type && plainDecimal(text) === undefined) return asText(text);
    const head = (text[0] === "-" ? "-" : sign === "-" ? "" : (sign ?? "")) + prefix;
    const special = /^(NaN|-?Infinity)$/.test(text) ? text.replace("-", "").slice(0, 3).toLowerCase() : undefined;
    let digits = special ?? digitsOf(text === "True" ? "1" : text === "False" ? "0" : text, column, type, precision);
    if (separator && !special) {
      digits = grouped(digits, separator, otherRadix ? 4 : 3, fill === "0" && align === "=" ? width - head.length : 0);
    }
    return padded(head, /[A-Z]/.test(type ?? "") ? digits.toUpperCase() : digits, width, fill, align);
  };
}
