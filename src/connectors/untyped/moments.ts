import { isDate, parseMoment, parseTime } from "../../rows/index.js";
import type { Conventions, DateOrder } from "./conventions.js";

export interface Moment {
  date: string;
  time: string | undefined;
  offset: string | undefined;
  /** The order that the text proves, by being a date in no other. */
  proves?: DateOrder;
  /** What would have to be known to be sure of `date`. */
  needs?: "dateOrder" | "centuryStart";
  /** It is another date in the other order. */
  twoWay?: boolean;
  /** For a date that starts with its day or month in figures: its separator, and `0` or `1` for `04` or `4`. */
  style?: string;
}

const MONTHS = "january february march april may june july august september october november december".split(" ");
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? /i;
const CLOCK = /^(\d\d?)((?::\d\d){1,2}(?:[.,]\d+)?)\s?(?:([ap])\.?m\.?)?$/i;
const WITH_CLOCK =
  /^(.{6,30}?)(?:T|,? {1,2}| at )(\d\d?:[\d:.,]+(?:\s?[ap]\.?m\.?)?) ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$/i;
const YEAR_FIRST = /^(\d{4})([-/.])(\d\d?)\2(\d\d?)$/;
const YEAR_LAST = /^(\d\d?)([-/]|\. ?)(\d\d?)\2(\d{4}|\d\d)$/;
const DAY_AND_NAME = /^(\d\d?)(?:st|nd|rd|th|\.)?[- /]?([a-z]{3,9})\.?,?[- /]?(\d{4}|\d\d)$/i;
const NAME_AND_DAY = /^([a-z]{3,9})\.?[- ](\d\d?)(?:st|nd|rd|th)?,?[- ](\d{4}|\d\d)$/i;
const LONGEST = 80;

export function readClock(text: string): string | undefined {
  const [, hour, rest, half] = CLOCK.exec(text) ?? [];
  if (hour === undefined) return undefined;
  if (half === undefined) return parseTime(hour + rest);
  if (Number(hour) < 1 || Number(hour) > 12) return undefined;
  return parseTime(`${(Number(hour) % 12) + (half.toLowerCase() === "p" ? 12 : 0)}${rest}`);
}

type Day = Pick<Moment, "date" | "proves" | "needs" | "twoWay" | "style">;

function dayOf(year = "", month = "", day = "", { centuryStart }: Conventions): Day | undefined {
  const start = centuryStart ?? 2000;
  const fullYear = year.length > 2 ? year : start + ((Number(year) - (start % 100) + 100) % 100);
  const date = `${fullYear}-${month.padStart(2, "0")}-${day.padStart(2, "0")}`;
  if (!isDate(date)) return undefined;
  return year.length > 2 || centuryStart !== undefined ? { date } : { date, needs: "centuryStart" };
}

function monthNumber(name = ""): string {
  return String(MONTHS.findIndex((month) => month.startsWith(name.toLowerCase())) + 1);
}

function numericDay([, first, separator = "", second, last = ""]: string[], conventions: Conventions): Day | undefined {
  const dotted = separator.startsWith(".");
  // 1.2.10 is a version.
  if (dotted && last.length === 2 && `${first}${second}`.length < 4) return undefined;
  if (conventions.dateOrder === "ymd") return last.length === 2 ? dayOf(first, second, last, conventions) : undefined;
  const readings = { dmy: dayOf(last, second, first, conventions), mdy: dayOf(last, first, second, conventions) };
  if (conventions.dateOrder) return readings[conventions.dateOrder];
  const { dmy, mdy } = readings;
  const [a = "", b = ""] = [first, second];
  const style = separator.trim() + (a[0] === "0" || b[0] === "0" ? "0" : a.length + b.length < 4 ? "1" : "");
  const only = dmy ?? mdy;
  if (!dmy || !mdy) return only && { date: only.date, needs: only.needs, style, proves: dmy ? "dmy" : "mdy" };
  if (dmy.date === mdy.date) return dmy;
  // Wherever dates are written with dots, the day comes before the month.
  return { date: dmy.date, style, twoWay: true, needs: dmy.needs ?? (dotted ? undefined : "dateOrder") };
}

function readDay(text: string, conventions: Conventions): Day | undefined {
  let match = YEAR_FIRST.exec(text);
  if (match) return dayOf(match[1], match[3], match[4], conventions);
  match = YEAR_LAST.exec(text);
  if (match) return numericDay(match, conventions);
  match = DAY_AND_NAME.exec(text);
  if (match) return dayOf(match[3], monthNumber(match[2]), match[1], conventions);
  match = NAME_AND_DAY.exec(text);
  return match ? dayOf(match[3], monthNumber(match[1]), match[2], conventions) : undefined;
}

/** A date, with or without a time and an offset, as people and spreadsheets write it. */
export function readMoment(text: string, conventions: Conventions): Moment | undefined {
  if (isDate(text)) return { date: text, time: undefined, offset: undefined };
  const iso = parseMoment(text);
  if (iso) return iso;
  if (text.length > LONGEST) return undefined;
  const bare = text.replace(WEEKDAY, "");
  const [, dayText = bare, clock, zone = ""] = WITH_CLOCK.exec(bare) ?? [];
  const day = readDay(dayText, conventions);
  if (!day) return undefined;
  const moment = clock ? parseMoment(`${day.date}T${readClock(clock)}${/^[a-z]/i.test(zone) ? "Z" : zone}`) : undefined;
  if (clock && !moment) return undefined;
  // Spreading `day` here is slow.
  const { date, proves, needs, twoWay, style } = day;
  return { date, time: moment?.time, offset: moment?.offset, proves, needs, twoWay, style };
}
