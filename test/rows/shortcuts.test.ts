import fc from "fast-check";
import { expect, test } from "vitest";
import { createHasher, fits, isDate, isTime, plainDecimal, rowToJson, shortestDecimal } from "../../src/rows/index.js";
import { isTimestampWithOffset, utcClock } from "../../src/rows/times.js";
import { columnsOf, DEFAULT_RULES, SEEDED } from "./helpers.js";

const MANY = { ...SEEDED, numRuns: 3_000 };
const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.join(""));
const oneOf = fc.constantFrom;
const digits = (maxLength) => fc.string({ unit: oneOf(..."0001599"), maxLength, size: "max" });

test("a decimal without an exponent is written as it is with one of 0", () => {
  const numeral = joined(oneOf("", "", "-", "+"), digits(3), oneOf("", ".", "."), digits(3));
  fc.assert(
    fc.property(numeral, (text) => {
      expect(plainDecimal(text)).toBe(plainDecimal(`${text}e0`));
    }),
    MANY,
  );
});

test("a float of any length is hashed as its 15 significant digits", () => {
  const { canonical } = createHasher(columnsOf({ f: "float" }), DEFAULT_RULES);
  const whole = fc.oneof(oneOf("0"), joined(oneOf("1", "9"), digits(17)));
  const fraction = fc.oneof(oneOf(""), joined(oneOf("."), digits(17), oneOf(..."059")));
  const float = joined(oneOf("", "-"), whole, fraction, oneOf("", "", "", "e+21", "e-7", "e-324"));
  fc.assert(
    fc.property(float, (text) => {
      expect(fits("float", text)).toBe(true);
      expect(canonical([text])).toBe(`f=${shortestDecimal(Number(text).toPrecision(15))}`);
    }),
    { ...MANY, examples: [["1000000000000001"], ["4e-324"]] },
  );
});

const date = joined(
  oneOf("0000", "0001", "1900", "2023", "2024"),
  oneOf("-00", "-01", "-02", "-02", "-04", "-12", "-13"),
  oneOf("-00", "-01", "-19", "-28", "-29", "-30", "-31", "-32"),
);
const time = joined(
  oneOf("00", "19", "23", "23", "24"),
  oneOf(":00", ":59", ":59", ":60"),
  oneOf(":00", ":59", ":59", ":60"),
  oneOf("", "", ".000", ".120", "."),
);
const OFFSETS = ["Z", "+00:00", "-00:00", "+05:30", "-23:59"];

test("a timestamp with an offset is a date, a time and an offset", () => {
  const offset = oneOf(...OFFSETS, ...OFFSETS, "", "+24:00", "+05:60", "+05", "Z\n");
  fc.assert(
    fc.property(date, time, offset, (day, clock, zone) => {
      const valid = isDate(day) && isTime(clock) && OFFSETS.includes(zone);
      expect(isTimestampWithOffset(`${day}T${clock}${zone}`)).toBe(valid);
    }),
    MANY,
  );
});

test("a moment's UTC clock is what Date makes of it", () => {
  fc.assert(
    fc.property(date.filter(isDate), time.filter(isTime), oneOf(...OFFSETS), (day, clock, zone) => {
      const moment = `${day}T${clock}${zone}`;
      expect(utcClock(moment)).toBe(new Date(moment).toISOString().replace(/\.?0*Z$/, ""));
    }),
    SEEDED,
  );
});

test("a column named __proto__ is a member like any other", () => {
  const columns = [{ name: "__proto__", type: "json" }];
  expect(JSON.stringify(rowToJson(columns, ['{"a":1}']))).toBe('{"__proto__":{"a":1}}');
});
