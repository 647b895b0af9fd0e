const NUMBER = /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?$/;
/** Most are. Those between -1 and 0 may be a negative zero. */
const ALREADY_PLAIN = /^(?:0|-?[1-9]\d*)(?:\.\d+)?$/;
/** Past any database's range, and short of what would fill memory when written out. */
const MAX_EXPONENT = 16_384;

/** A number written out without an exponent, keeping its decimal places; undefined if the text isn't a number. */
export function plainDecimal(text: string): string | undefined {
  if (ALREADY_PLAIN.test(text)) return text;
  const match = NUMBER.exec(text);
  if (!match) return undefined;
  const [, sign, whole = "", fraction = "", exponent = "0"] = match;
  const digits = whole + fraction;
  if (digits === "" || Math.abs(Number(exponent)) > MAX_EXPONENT) return undefined;
  const point = whole.length + Number(exponent);
  const left =
    point <= 0
      ? "0"
      : digits
          .slice(0, point)
          .padEnd(point, "0")
          .replace(/^0+(?=\d)/, "");
  const right = point < 0 ? "0".repeat(-point) + digits : digits.slice(point);
  return `${sign === "-" && /[1-9]/.test(digits) ? "-" : ""}${left}${right && `.${right}`}`;
}

/** Drops the zeros that end a fraction, and the point if nothing is left of it. */
export function withoutTrailingZeros(text: string): string {
  if (!text.includes(".")) return text;
  let end = text.length;
  while (text[end - 1] === "0") end--;
  return text.slice(0, text[end - 1] === "." ? end - 1 : end);
}

/** The one spelling of a number's value: no exponent, no trailing zeros, no negative zero. */
export function shortestDecimal(text: string): string | undefined {
  const plain = plainDecimal(text);
  return plain === undefined ? undefined : withoutTrailingZeros(plain);
}

/** A plain decimal as a whole number of units of 10^-places, cutting off further digits. */
export function scaledDecimal(plain: string, places: number): bigint {
  const [whole = "0", fraction = ""] = plain.split(".");
  return BigInt(whole + fraction.slice(0, places).padEnd(places, "0"));
}

export function decimalPlaces(plain: string): number {
  const point = plain.indexOf(".");
  return point < 0 ? 0 : plain.length - point - 1;
}

/** Rounds a plain decimal half away from zero. */
export function roundDecimal(plain: string, places: number): string {
  if (decimalPlaces(plain) <= places) return plain;
  const scaled = scaledDecimal(plain, places + 1);
  return plainDecimal(`${(scaled + (scaled < 0n ? -5n : 5n)) / 10n}e-${places}`) ?? plain;
}

/** The shortest decimal that stands for a 4-byte float: 0.1, not 0.10000000149011612. */
export function shortestSingle(value: number): number {
  for (let digits = 1; digits < 9; digits++) {
    const shorter = Number(value.toPrecision(digits));
    if (Math.fround(shorter) === value) return shorter;
  }
  return Number(value.toPrecision(9));
}
