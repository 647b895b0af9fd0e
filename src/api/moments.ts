// Times and moments as clients write them, in a query or in a path.
import type { GivenMoment } from "../history/index.js";

export const TIME_FORM = 'a time in ISO 8601 with its offset, such as "2026-01-31T23:59:59Z"';

const TIME = /^(\d{4}-\d\d-\d\d)(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d))?$/i;

/** A date is its midnight in UTC. */
export function readTime(value: string): Date | undefined {
  const [text, day] = TIME.exec(value) ?? [];
  const time = new Date(text ?? Number.NaN);
  // JavaScript would read 30 February as a day in March.
  return day && time.getUTCFullYear() > 0 && new Date(day).toJSON()?.startsWith(day) ? time : undefined;
}

/** Undefined for what starts like a time, and isn't one. */
export function readMoment(text: string): GivenMoment | undefined {
  if (/^-?\d{1,10}$/.test(text)) return Number(text);
  return /^\d{4}-\d\d-\d\d([T ]\d|$)/i.test(text) ? readTime(text) : { label: text };
}
