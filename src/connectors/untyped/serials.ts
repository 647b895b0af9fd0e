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

/** Days counted from 1900, as a spreadsheet shows a date that has lost its format: from 1954 to 2091. */
const SERIAL = /^[2-6]\d{4}(?:[.,]\d+)?$/;
/** From 1927 to 2119, where a person has said that they are dates. */
const DECLARED_SERIAL = /^[1-7]\d{4}(?:[.,]\d+)?$/;

/** Spells out what says "date" only in a column that is known to hold dates: `46053` and `20260131`. */
export function withoutShorthand(text: string, isDeclared: boolean): string {
  if ((isDeclared ? DECLARED_SERIAL : SERIAL).test(text))
    return serialTimestamp(Number(text.replace(",", "."))) ?? text;
  return text.replace(/^(\d{4})(\d\d)(\d\d)$/, "$1-$2-$3");
}
