import { type Cell, type Column, isNumeric, type Row } from "../../rows/columns.js";
import { fits } from "../../rows/values.js";

// Every delimiter that a reader might guess is quoted, as is what it might strip or take for a `sep=` line.
// biome-ignore lint/suspicious/noControlCharactersInRegex: Ctrl-Z marks the end of a file on DOS
const NEEDS_QUOTES = /[",;\t|\r\n\x1a]|^\s|\s$|^$|^sep=/i;
const DECIMAL_WITH_COMMA = /^-?\d+,\d+$/;

export function needsQuotes(text: string): boolean {
  return NEEDS_QUOTES.test(text);
}

/** One record, without its line end. NULL is nothing, and empty text is `""`. */
export function delimitedRecord(cells: readonly Cell[], delimiter: string, nullValues: readonly string[] = []): string {
  const isPlain = (cell: string) =>
    !cell.includes(delimiter) && !nullValues.includes(cell) && (!needsQuotes(cell) || DECIMAL_WITH_COMMA.test(cell));
  const written = cells.map((cell) =>
    cell === null || isPlain(cell) ? (cell ?? "") : `"${cell.replaceAll('"', '""')}"`,
  );
  return written.join(delimiter);
}

/** One comma-separated record and its line feed. */
export function csvLine(cells: readonly Cell[]): string {
  return `${delimitedRecord(cells, ",")}\n`;
}

const FORMULA = /^[\t\r\n]|^\s*[=+\-@＝＋－＠]/;

/**
 * Puts an apostrophe before text that a spreadsheet would run. A number in a column of numbers is left alone.
 * The header can go through the same function.
 */
export function defuseFormulas(columns: readonly Column[]): (row: Row) => Row {
  const numeric = columns.map(({ type }) => isNumeric(type) || type === "json");
  const isNumber = (cell: string) => fits("decimal", cell) || (fits("float", cell) && cell !== "-Infinity");
  return (row) =>
    row.map((cell, index) =>
      cell !== null && FORMULA.test(cell) && !(numeric[index] && isNumber(cell)) ? `'${cell}` : cell,
    );
}
