import { counted, quote } from "../../base/index.js";
import type { Row } from "../../rows/index.js";
import type { Decoder } from "../batches.js";
import { badFile } from "../files/input.js";
import { type CellRule, readCell } from "../untyped/cells.js";
import { repeatsHeader } from "../untyped/header.js";
import { type CsvSyntax, cellSplitter } from "./cells.js";
import { type BreakRule, withBreaks } from "./line-breaks.js";
import { QUOTE_ADVICE, quotingAdvice } from "./quoting.js";
import { linesAsRows, swallowsRows } from "./stray-quotes.js";

export const DECODER_MODULE = import.meta.url;

export type RecordShape = CsvSyntax & {
  /** How many cells each record has. */
  width: number;
  /** The header's cells, if a row that repeats them is a fault. */
  header: Row;
};

export type CsvDecoding = RecordShape & {
  /** Null for a cell under no name, which has to stay empty. */
  rules: (CellRule | null)[];
  lineEnd: string;
  /** For each cell, how the line breaks inside it are read. */
  breaks: BreakRule[];
  /** Nothing says that the file's writer quotes. */
  mayNotQuote: boolean;
};

/** Cuts a record into exactly as many cells as the table has. */
export function recordSplitter(shape: RecordShape): (raw: string) => Row {
  const split = cellSplitter(shape);
  const firstLength = shape.header[0]?.length;
  return (raw) => {
    const cells = split(raw);
    if (cells.length !== shape.width) {
      const advice =
        cells.length > shape.width
          ? `Put quotes around any cell that holds ${quote(shape.delimiter)}`
          : "The file may be cut off, or this may be a note: complete or remove the line, or set connection.footerRows";
      // The rest of a last cell that has an escaped line end stands alone.
      const rest =
        cells.length === 1 && !shape.escape
          ? ` If the line before ends in a backslash, set connection.escape to '\\'.`
          : "";
      throw badFile(
        `the row has ${counted(cells.length, "cell")} where the table has ${shape.width}. ${advice}. If the table was misread, set connection.delimiter or connection.headerRow.${quotingAdvice(raw, shape) || rest}`,
      );
    }
    if (cells[0]?.length === firstLength && repeatsHeader(shape.header, cells)) {
      throw badFile("the header appears again, as if files were joined. Remove this line.");
    }
    return cells;
  };
}

/** Cuts a record that spans several lines. */
function linesSplitter(decoding: CsvDecoding): (raw: string) => Row {
  const { delimiter, width, quote: mark, rules, lineEnd, breaks, mayNotQuote } = decoding;
  const split = recordSplitter(decoding);
  return (raw) => {
    const rows = mayNotQuote && linesAsRows(raw, delimiter, width, mark);
    if (rows && swallowsRows(rows, rules, mark)) {
      throw badFile(
        `a quote opens here and joins ${rows.length} lines that each look like a row. ${QUOTE_ADVICE}. If they are one row, set it to '"'.`,
      );
    }
    return split(raw).map((cell, at) => cell && withBreaks(cell, breaks[at] ?? "kept", lineEnd));
  };
}

export function createDecoder(decoding: CsvDecoding): Decoder {
  const [split, splitLines] = [recordSplitter(decoding), linesSplitter(decoding)];
  const { rules } = decoding;
  return (raw) => {
    const cells = raw.includes("\n") || raw.includes("\r") ? splitLines(raw) : split(raw);
    const row: Row = [];
    for (let index = 0; index < cells.length; index++) {
      const rule = rules[index];
      const text = cells[index] ?? null;
      if (rule) row.push(text === null ? null : readCell(rule, text));
      else if (text?.trim()) {
        throw badFile(`cell ${index + 1} holds ${quote(text)}, but the header has no name for it. Give it one.`);
      }
    }
    return row;
  };
}
