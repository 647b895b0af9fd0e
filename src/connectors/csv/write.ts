import { quote, RowtrailError } from "../../base/index.js";
import { type Cell, type Column, fits, isNumeric, type Row } from "../../rows/index.js";
import { LINE_BREAK } from "./line-breaks.js";
import { escaper, type Quoting, USUAL_QUOTING } from "./quoting.js";
import { linesAsRows } from "./stray-quotes.js";

// Every delimiter that a reader might guess is quoted, as is what it might strip or take for a `sep=` line.
// biome-ignore lint/suspicious/noControlCharactersInRegex: Ctrl-Z marks the end of a file on DOS
const NEEDS_QUOTES = /[",;\t|\r\n\x1a]|^\s|\s$|^$|^sep=/i;
const DECIMAL_WITH_COMMA = /^-?\d+,\d+$/;

function cellWriter(delimiter: string, nullValues: readonly string[], quoting: Quoting) {
  const { quote: mark, escape: backslash } = quoting;
  const escaped = backslash ? escaper(delimiter, mark) : (cell: string) => cell.replaceAll(mark, mark + mark);
  const isPlain = (cell: string) =>
    !cell.includes(delimiter) &&
    (mark === '"' || !cell.includes(mark)) &&
    !(backslash && cell.includes(backslash)) &&
    !nullValues.includes(cell) &&
    (!NEEDS_QUOTES.test(cell) || DECIMAL_WITH_COMMA.test(cell));
  function unquoted(cell: string): string {
    const text = escaped(cell);
    const breaksOut = !backslash && (cell.includes(delimiter) || /[\r\n]|^\s|\s$/.test(cell));
    if (!breaksOut && !nullValues.includes(text)) return text;
    throw new RowtrailError(
      "BAD_VALUE",
      `${quote(cell)} can't be written without quotes. Remove connection.quote${breaksOut ? ", or set connection.escape to '\\'" : ""}.`,
    );
  }
  return (cell: Cell, always = false) => {
    if (cell === null) return "";
    if (!mark) return unquoted(cell);
    return !always && isPlain(cell) ? cell : mark + escaped(cell) + mark;
  };
}

/** Writes a record, without its line end. NULL is nothing, and empty text is `""`, or nothing in a file without quotes. */
export type RecordWriter = (cells: readonly Cell[]) => string;

export function recordWriter(
  delimiter: string,
  quoting = USUAL_QUOTING,
  nullValues: readonly string[] = [],
): RecordWriter {
  const write = cellWriter(delimiter, nullValues, quoting);
  return (cells) => {
    const record = cells.map((cell) => write(cell)).join(delimiter);
    // Its other cells in quotes show a reader that these lines are one row.
    const misleads = LINE_BREAK.test(record) && linesAsRows(record, delimiter, cells.length, quoting.quote);
    return misleads ? cells.map((cell) => write(cell, true)).join(delimiter) : record;
  };
}

const commaSeparated = recordWriter(",");

/** One comma-separated record and its line feed. */
export function csvLine(cells: readonly Cell[]): string {
  return `${commaSeparated(cells)}\n`;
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
