import type { Row } from "../../rows/columns.js";
import { counted, quote } from "../../rows/errors.js";
import type { Decoder } from "../batches.js";
import { badFile } from "../files/input.js";
import { type CellRule, readCell } from "../untyped/cells.js";
import { repeatsHeader } from "../untyped/header.js";
import { cellSplitter, type Dialect } from "./cells.js";

export const DECODER_MODULE = import.meta.url;

export type RecordShape = Dialect & {
  /** How many cells each record has. */
  width: number;
  /** The header's cells, if a row that repeats them is a fault. */
  header: Row;
};

/** `rules` has null for a cell under no name, which has to stay empty. */
export type CsvDecoding = RecordShape & { rules: (CellRule | null)[] };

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
      throw badFile(
        `the row has ${counted(cells.length, "cell")} where the table has ${shape.width}. ${advice}. If the table was misread, set connection.delimiter or connection.headerRow.`,
      );
    }
    if (cells[0]?.length === firstLength && repeatsHeader(shape.header, cells)) {
      throw badFile("the header appears again, as if files were joined. Remove this line.");
    }
    return cells;
  };
}

export function createDecoder(decoding: CsvDecoding): Decoder {
  const split = recordSplitter(decoding);
  const { rules } = decoding;
  return (raw) => {
    const cells = split(raw);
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
