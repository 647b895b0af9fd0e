import { quote, RowtrailError, within } from "../../base/index.js";
import { type Cell, type Column, describeKey, fits, isNumeric, type Row } from "../../rows/index.js";
import { checkRow } from "../files/destination.js";
import { badFile } from "../files/input.js";
import type { Output } from "../files/output.js";
import type { WriteShape } from "../types.js";
import { readCell } from "../untyped/cells.js";
import type { DecimalMark } from "../untyped/conventions.js";
import type { Layout } from "./layout.js";
import type { RecordWriter } from "./write.js";

/** Where the rows go, and how the file spells them. */
export interface CsvOutput {
  place: string;
  output: Output;
  shape: WriteShape;
  delimiter: string;
  lineEnd: string;
  record: RecordWriter;
  width: number;
  /** For each of the shape's columns, its cell in a record and its decimal mark. */
  fields: { column: Column; at: number; decimal: DecimalMark | undefined }[];
}

/** Text that doesn't fit its column's type, as it is read back. */
export function reread({ name, type }: Column, cell: string, key: boolean, decimal: DecimalMark | undefined): Cell {
  return readCell({ name, type, basis: "inferred", key, lenient: true, decimal }, cell);
}

function cellFor(
  { place, shape, delimiter }: CsvOutput,
  column: Column,
  cell: string,
  decimal: DecimalMark | undefined,
) {
  const { name, type } = column;
  if (shape.key.includes(name) && !fits(type, cell)) {
    const read = reread(column, cell, true, decimal ?? (delimiter === "," ? "." : undefined));
    if (read === cell) return cell;
    const fault = `the key ${describeKey([name], [cell])} would be read back as another, ${describeKey([name], [read])}`;
    throw new RowtrailError("BAD_VALUE", `${place}: ${fault}. Declare it with columns: {${quote(name)}: text}.`);
  }
  return decimal === "," && isNumeric(type) && fits("float", cell) ? cell.replace(".", ",") : cell;
}

function recordOf({ place, shape: { columns, key }, record }: CsvOutput, row: Row, cells: Row): string {
  try {
    return record(cells);
  } catch (error) {
    const keyCells = key.map((name) => row[columns.findIndex((column) => column.name === name)] ?? null);
    throw within(`${place}, the row with ${describeKey(key, keyCells)}`, error);
  }
}

/** `cells` are those of the record that the row replaces, so that the file's own columns keep their values. */
export function writeRow(file: CsvOutput, row: Row, cells: Row = []): void {
  const { shape, output } = file;
  while (cells.length < file.width) cells.push(null);
  file.fields.forEach(({ at, column, decimal }, index) => {
    const cell = row[index] ?? null;
    cells[at] = cell === null ? null : cellFor(file, column, cell, decimal);
  });
  const record = recordOf(file, row, cells);
  checkRow(file.place, output, shape, row, record);
  output.write(record + file.lineEnd);
}

export async function writeRows(file: CsvOutput, batches: AsyncIterable<Row[]>): Promise<void> {
  for await (const rows of batches) {
    for (const row of rows) writeRow(file, row);
    await file.output.drain();
  }
}

export function writeHeader({ place, output, lineEnd }: CsvOutput, header: string): void {
  if (!output.holds(header))
    throw badFile(`${place}: ${output.encoding} can't hold the header. Change connection.encoding.`);
  output.write(header + lineEnd);
}

/** Keeps the header on its line, since a setting may name it. */
export function writeTitles(output: Output, { titles, header, lineEnd }: Layout): void {
  let line = 1;
  for (const { number, raw } of titles) {
    output.write(lineEnd.repeat(number - line) + raw + lineEnd);
    line = number + raw.split(/\r\n?|\n/).length;
  }
  output.write(lineEnd.repeat(header.number - line));
}
