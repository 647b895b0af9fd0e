import fc from "fast-check";
import { expect, test } from "vitest";
import {
  canonicalJson,
  parseJson,
  plainDecimal,
  roundDecimal,
  scaledDecimal,
  shortestDecimal,
  stringifyJson,
} from "../../src/rows/index.js";
import { byCodePoint } from "../../src/rows/json.js";
import { utcClock } from "../../src/rows/times.js";
import { SEEDED, trickyText } from "./helpers.js";

const digits = fc.bigInt({ min: -(10n ** 40n), max: 10n ** 40n });

test.each([
  ["1.50e1", "15.0", "15"],
  ["-12e-5", "-0.00012", "-0.00012"],
  ["+007.", "7", "7"],
  ["-0.0", "0.0", "0"],
  ["0e3", "0", "0"],
  [".", undefined, undefined],
  ["1e", undefined, undefined],
])("%s is written out as %s, and shortest as %s", (text, plain, shortest) => {
  expect([plainDecimal(text), shortestDecimal(text)]).toEqual([plain, shortest]);
});

test("writing a double out keeps its value", () => {
  const property = fc.property(fc.double({ noNaN: true, noDefaultInfinity: true }), (number) => {
    const text = shortestDecimal(String(number));
    return !text.includes("e") && Number(text) === number;
  });
  fc.assert(property, SEEDED);
});

test("rounding gives the nearest value, and of two the one further from zero", () => {
  const size = (number) => (number < 0n ? -number : number);
  const property = fc.property(digits, fc.integer({ min: 1, max: 3 }), fc.nat(12), (units, dropped, places) => {
    const rounded = roundDecimal(plainDecimal(`${units}e-${places + dropped}`), places);
    const [result, step] = [scaledDecimal(rounded, places + dropped), 10n ** BigInt(dropped)];
    const twiceTheError = 2n * size(result - units);
    return result % step === 0n && (twiceTheError < step || (twiceTheError === step && size(result) > size(units)));
  });
  fc.assert(property, SEEDED);
});

test("a JSON number keeps its value, and a string that looks like one stays a string", () => {
  const property = fc.property(digits, fc.integer({ min: -400, max: 400 }), (units, exponent) => {
    for (const numeral of [`${units}`, `${units}e${exponent}`, plainDecimal(`${units}e${exponent % 30}`)]) {
      const written = stringifyJson(parseJson(`["\\"${numeral}",${numeral}]`));
      const [, text, number] = /^\["\\"(.*)",(.*)\]$/.exec(written);
      expect([text, shortestDecimal(number)]).toEqual([numeral, shortestDecimal(numeral)]);
    }
  });
  fc.assert(property, SEEDED);
});

test("exact numbers are found beside a string with millions of escapes", () => {
  const text = `[${JSON.stringify('"\n'.repeat(6_000_000))},9007199254740993]`;
  expect(String(parseJson(text)[1])).toBe("9007199254740993");
});

test("canonical JSON holds the same value, whatever the order of members", () => {
  const reversed = (_name, value) =>
    value && typeof value === "object" && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).reverse())
      : value;
  const property = fc.property(fc.json({ stringUnit: trickyText }), (text) => {
    const canonical = canonicalJson(parseJson(text));
    expect(JSON.parse(canonical)).toEqual(JSON.parse(text));
    expect(canonicalJson(parseJson(JSON.stringify(JSON.parse(text), reversed, 1)))).toBe(canonical);
  });
  fc.assert(property, { ...SEEDED, numRuns: 200 });
});

test("code point order is the order of UTF-8 bytes", () => {
  const text = fc.string({ unit: fc.constantFrom("a", "B", "\0", "é", "\ud7ff", "\ue000", "\uffff", "😀", "😁", "𐀀") });
  const property = fc.property(text, text, text, (start, a, b) => {
    return Math.sign(byCodePoint(start + a, start + b)) === Buffer.compare(Buffer.from(a), Buffer.from(b));
  });
  fc.assert(property, SEEDED);
});

test("names with half a surrogate pair sort the same from any starting order", () => {
  const [a, b, c] = ["\ud800\udc00", "\ud800\uffff", "\ue000"];
  const sorted = [
    [a, b, c],
    [b, c, a],
    [c, a, b],
  ].map((names) => names.sort(byCodePoint).join());
  expect(new Set(sorted).size).toBe(1);
});

test("a moment has the same UTC clock at every offset", () => {
  const moment = fc.date({ min: new Date("0002-01-01"), max: new Date("9998-01-01"), noInvalidDate: true });
  const property = fc.property(moment, fc.integer({ min: -1439, max: 1439 }), (date, minutes) => {
    const clock = (time) => `${new Date(time).toISOString().slice(0, -1)}456789`;
    const offset = (minutes < 0 ? "-" : "+") + new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16);
    expect(utcClock(clock(date.getTime() + minutes * 60_000) + offset)).toBe(clock(date));
  });
  fc.assert(property, SEEDED);
});
