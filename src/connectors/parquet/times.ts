import type { TimeUnit } from "hyparquet/src/types.js";
import { withoutTrailingZeros } from "../../rows/index.js";

// Infinity and years outside 1 to 9999 are spelled as Postgres spells them, so they equal its values.

const DIGITS: Record<TimeUnit, number> = { MILLIS: 3, MICROS: 6, NANOS: 9 };
const DAYS_IN_400_YEARS = 146_097;
const JULIAN_DAY_OF_1970 = 2_440_588n;
/** DuckDB writes infinity as the largest number. */
const [ENDLESS_DAYS, ENDLESS_TICKS] = [2 ** 31 - 1, 2n ** 63n - 1n];

const two = (number: number) => String(number).padStart(2, "0");

/** Date reaches only 275,000 years, and the calendar repeats every 400. */
function calendarDay(days: number): { date: string; era: string } {
  const cycles = Math.floor(days / DAYS_IN_400_YEARS);
  const day = new Date((days - cycles * DAYS_IN_400_YEARS) * 86_400_000);
  const year = day.getUTCFullYear() + cycles * 400;
  const counted = String(year > 0 ? year : 1 - year).padStart(4, "0");
  return { date: `${counted}-${two(day.getUTCMonth() + 1)}-${two(day.getUTCDate())}`, era: year > 0 ? "" : " BC" };
}

export function dateCell(days: number): string {
  if (Math.abs(days) >= ENDLESS_DAYS) return days > 0 ? "infinity" : "-infinity";
  const { date, era } = calendarDay(days);
  return date + era;
}

/** A day's nanoseconds fit a number exactly. */
export function timeCell(ticks: number, unit: TimeUnit): string {
  const fraction = ticks % 10 ** DIGITS[unit];
  const seconds = (ticks - fraction) / 10 ** DIGITS[unit];
  const clock = `${two(Math.floor(seconds / 3600))}:${two(Math.floor(seconds / 60) % 60)}:${two(seconds % 60)}`;
  return fraction === 0 ? clock : withoutTrailingZeros(`${clock}.${String(fraction).padStart(DIGITS[unit], "0")}`);
}

export function timestampCells(unit: TimeUnit, zoned: boolean): (ticks: bigint) => string {
  const perDay = 86_400n * 10n ** BigInt(DIGITS[unit]);
  return (ticks) => {
    if (ticks === ENDLESS_TICKS || ticks === -ENDLESS_TICKS) return ticks > 0n ? "infinity" : "-infinity";
    const sinceMidnight = ((ticks % perDay) + perDay) % perDay;
    const { date, era } = calendarDay(Number((ticks - sinceMidnight) / perDay));
    const time = timeCell(Number(sinceMidnight), unit);
    if (era || date.length > 10) return `${date} ${time}${zoned ? "+00" : ""}${era}`;
    return `${date}T${time}${zoned ? "Z" : ""}`;
  };
}

/** INT96: the nanoseconds of the day, which some writers make negative before 1970, and then the Julian day. */
export function int96Nanoseconds(bytes: Buffer): bigint {
  return (BigInt(bytes.readInt32LE(8)) - JULIAN_DAY_OF_1970) * 86_400_000_000_000n + bytes.readBigInt64LE(0);
}

/** As an ISO 8601 duration. Months, days and milliseconds don't convert into each other. */
export function intervalCell(bytes: Buffer): string {
  return `P${bytes.readInt32LE(0)}M${bytes.readInt32LE(4)}DT${bytes.readUInt32LE(8) / 1000}S`;
}
