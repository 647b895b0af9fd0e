// A writer that never quotes may start one cell with a quote and end a later one with another, as in "6 inch and
// pipe 8". That is also a quoted cell of several lines, and the rows in between would vanish into it.
import { fits } from "../../rows/index.js";
import { type CellRule, readCell } from "../untyped/cells.js";

/** The cells of a record's lines, if each would be a whole row with its quotes taken as text. */
export function linesAsRows(raw: string, delimiter: string, width: number, mark: string): string[][] | undefined {
  if (!mark || raw.includes(mark + mark)) return undefined;
  const rows = raw.split(/[\r\n]+/).map((line) => line.split(delimiter));
  if (rows.length < 2 || rows.some((cells) => cells.length !== width)) return undefined;
  const isQuoted = (cell: string) => cell.length > 1 && cell.startsWith(mark) && cell.endsWith(mark);
  return rows.some((cells) => cells.some(isQuoted)) ? undefined : rows;
}

/** Whether the cells that a quote would swallow are like their columns, rather than like prose. */
export function swallowsRows(rows: string[][], rules: readonly (CellRule | null)[], mark: string): boolean {
  const cells = rows.flat();
  const opening = cells.findIndex((cell) => cell.trimStart().startsWith(mark));
  const closing = cells.findLastIndex((cell) => cell.trimEnd().endsWith(mark));
  const fitting = cells.flatMap((cell, at) => {
    const rule = rules[at % rules.length];
    if (at <= opening || at >= closing || !rule || rule.type === "text" || cell.trim() === "") return [];
    const read = readCell({ ...rule, basis: "inferred", lenient: true }, cell.trim());
    return fits(rule.type, read ?? "") || !/\p{L}/u.test(cell);
  });
  if (fitting.length > 0) return fitting.filter(Boolean).length * 2 >= fitting.length;
  // Prose has a space after its commas, which this file's rows then don't have.
  const spaced = cells.flatMap((cell, at) => (at % rules.length > 0 ? { at, is: cell.startsWith(" ") } : []));
  return spaced.every(({ is }) => is) || !spaced.some(({ at, is }) => is && at > opening && at <= closing);
}
