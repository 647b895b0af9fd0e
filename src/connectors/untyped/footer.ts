import type { Row } from "../../rows/index.js";
import { readUnderEitherMark } from "./numbers.js";

const TOTAL = /^(?:(?:grand |sub ?)?totals?|sum|summe|summa|gesamt|totalt|totaal|totale):?$/i;

const isNumber = (cell: string) => readUnderEitherMark(cell) !== undefined;

/** Whether a table's last row looks like the sums of the others: a label, numbers, and a sign that it is no ordinary row. */
export function looksLikeTotal(last: Row, before: Row): boolean {
  const at = last.findIndex(Boolean);
  if (!TOTAL.test(last[at] ?? "")) return false;
  const rest = last.slice(at + 1).filter((cell): cell is string => Boolean(cell));
  if (rest.length === 0 || !rest.every(isNumber)) return false;
  return isNumber(before[at] ?? "") || before.some((cell, index) => cell && !last[index] && !isNumber(cell));
}

export function totalAdvice(setting: string): string {
  return `the last row looks like a total. Set ${setting} to 1 to leave it out, or to 0 to keep it.`;
}
