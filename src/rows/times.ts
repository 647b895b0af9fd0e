import { withoutTrailingZeros } from "./decimals.js";

const DATE = /^(\d{4})-(\d\d)-(\d\d)$/;
const TIME = /^(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?$/;
const OFFSET = /(?:Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)$/;
/** Most timestamps with an offset, and in one step: any but those of the last days of a month. */
const SURELY_MOMENT =
  /^(?!0000)\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?(?:Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)$/;
const LOOSE_TIME = /^(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?$/;
const LOOSE_MOMENT = /^(\d{4}-\d\d-\d\d)(?:[Tt ]([\d:.,]+) ?(?:([Zz]|UTC)|([+-]\d\d)(?::?(\d\d))?)?)?$/;

export function isDate(text: string): boolean {
  const match = DATE.exec(text);
  if (!match) return false;
  const [year, month, day] = [Number(match[1]), Number(match[2]), Number(match[3])];
  const leap = year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
  const days = [31, leap ? 29 : 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month - 1] ?? 0;
  return year >= 1 && day >= 1 && day <= days;
}

export function isTime(text: string): boolean {
  return TIME.test(text);
}

export function isTimestamp(text: string): boolean {
  return text[10] === "T" && isTime(text.slice(11)) && isDate(text.slice(0, 10));
}

export function isTimestampWithOffset(text: string): boolean {
  if (SURELY_MOMENT.test(text)) return true;
  const at = text.search(OFFSET);
  return at > 0 && isTimestamp(text.slice(0, at));
}

export function parseTime(text: string): string | undefined {
  const match = LOOSE_TIME.exec(text);
  if (!match) return undefined;
  const [, hour = "", minute, second = "00", fraction] = match;
  const time = `${hour.padStart(2, "0")}:${minute}:${second}${fraction ? `.${fraction}` : ""}`;
  return isTime(time) ? time : undefined;
}

/** The parts of an ISO 8601 date or moment, as databases and people spell it. A missing time is midnight. */
export function parseMoment(text: string): { date: string; time: string; offset: string | undefined } | undefined {
  const match = LOOSE_MOMENT.exec(text);
  if (!match) return undefined;
  const [, date = "", clock = "00:00", utc, offsetHours, offsetMinutes = "00"] = match;
  const time = parseTime(clock);
  const offset = utc ? "Z" : offsetHours && `${offsetHours}:${offsetMinutes}`;
  if (time === undefined || !isDate(date) || (offset && !OFFSET.test(offset))) return undefined;
  return { date, time, offset };
}

/** The UTC clock reading of a timestamp with an offset: no zone, and no trailing zeros in the fraction. */
export function utcClock(moment: string): string {
  const at = moment.length - (moment.endsWith("Z") ? "Z" : "+00:00").length;
  const offset = moment.slice(at);
  if (offset === "Z" || offset === "+00:00") return withoutTrailingZeros(moment.slice(0, at));
  // Only whole seconds pass through Date; the fraction is carried as text.
  const seconds = new Date(moment.slice(0, 19) + offset).toISOString().slice(0, -5);
  return withoutTrailingZeros(seconds + moment.slice(19, at));
}
