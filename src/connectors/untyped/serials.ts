const DAY_MS = 86_400_000;
const LAST_DAY = 2_958_465;

/**
 * The timestamp that a spreadsheet's count of days stands for, to the millisecond, which is all that it holds.
 * Counting from 1900, day 60 is a 29 February that never was.
 */
export function serialTimestamp(days: number, from1904 = false): string | undefined {
  if (!(days >= 0 && days < LAST_DAY + 1) || (!from1904 && Math.floor(days) === 60)) return undefined;
  const start = from1904 ? Date.UTC(1904, 0, 1) : Date.UTC(1899, 11, days < 60 ? 31 : 30);
  return new Date(start + Math.round(days * DAY_MS)).toISOString().replace(/(?:\.000)?Z$/, "");
}
