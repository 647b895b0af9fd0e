import { type Cell, type Column, isNumeric, namesOf, type Row } from "../../rows/columns.js";
import { quote, RowtrailError } from "../../rows/errors.js";
import { describeKey, keyColumnsOf, keyEncoder } from "../../rows/keys.js";
import { fits } from "../../rows/values.js";
import type { Changes } from "../files/changes.js";
import { checkRow, expectationsOf, type FileFormat } from "../files/destination.js";
import { badFile, type Input } from "../files/input.js";
import type { Output } from "../files/output.js";
import { eachRecord } from "../files/split.js";
import type { WriteShape } from "../types.js";
import { readCell } from "../untyped/cells.js";
import type { DecimalMark } from "../untyped/conventions.js";
import { recordSplitter } from "./decoder.js";
import type { Layout } from "./layout.js";
import { type CsvTable, openTable, readCsv } from "./read.js";
import type { CsvSettings } from "./settings.js";
import { delimitedRecord } from "./write.js";

/** Where the rows go, and how the file spells them. */
interface Target {
  place: string;
  output: Output;
  shape: WriteShape;
  delimiter: string;
  lineEnd: string;
  nullValues: string[] | undefined;
  width: number;
  /** For each of the shape's columns, its cell in a record and its decimal mark. */
  slots: { column: Column; at: number; decimal: DecimalMark | undefined }[];
}

/** Text that doesn't fit its column's type, as it is read back. */
function reread({ name, type }: Column, cell: string, key: boolean, decimal: DecimalMark | undefined): Cell {
  return readCell({ name, type, basis: "inferred", key, lenient: true, decimal }, cell);
}

function cellFor({ place, shape, delimiter }: Target, column: Column, cell: string, decimal: DecimalMark | undefined) {
  const { name, type } = column;
  if (shape.key.includes(name) && !fits(type, cell)) {
    const read = reread(column, cell, true, decimal ?? (delimiter === "," ? "." : undefined));
    if (read === cell) return cell;
    const fault = `the key ${describeKey([name], [cell])} would be read back as another, ${describeKey([name], [read])}`;
    throw new RowtrailError("BAD_VALUE", `${place}: ${fault}. Declare it with columns: {${quote(name)}: text}.`);
  }
  return decimal === "," && isNumeric(type) && fits("float", cell) ? cell.replace(".", ",") : cell;
}

/** `cells` are those of the record that the row replaces, so that the file's own columns keep their values. */
function writeRow(target: Target, row: Row, cells: Row = []): void {
  const { shape, output } = target;
  while (cells.length < target.width) cells.push(null);
  target.slots.forEach(({ at, column, decimal }, index) => {
    const cell = row[index] ?? null;
    cells[at] = cell === null ? null : cellFor(target, column, cell, decimal);
  });
  const record = delimitedRecord(cells, target.delimiter, target.nullValues);
  checkRow(target.place, output, shape, row, record);
  output.write(record + target.lineEnd);
}

async function writeRows(target: Target, batches: AsyncIterable<Row[]>): Promise<void> {
  for await (const rows of batches) {
    for (const row of rows) writeRow(target, row);
    await target.output.drain();
  }
}

function writeHeader({ place, output, lineEnd }: Target, header: string): void {
  if (!output.holds(header))
    throw badFile(`${place}: ${output.encoding} can't hold the header. Change connection.encoding.`);
  output.write(header + lineEnd);
}

/** Keeps the header on its line, since a setting may name it. */
function writeTitles(output: Output, { titles, header, lineEnd }: Layout): void {
  let line = 1;
  for (const { number, raw } of titles) {
    output.write(lineEnd.repeat(number - line) + raw + lineEnd);
    line = number + raw.split(/\r\n?|\n/).length;
  }
  output.write(lineEnd.repeat(header.number - line));
}

async function tableFor(input: Input, settings: CsvSettings, shape: WriteShape) {
  const table = await openTable(input, settings, expectationsOf(shape), "destination");
  if (!table) throw badFile(`${input.place} has no header. Add one, or remove the file.`);
  const positionOf = (name: string) => table.decoding.rules.findIndex((rule) => rule?.name === name);
  const added = namesOf(shape.columns).filter((name) => positionOf(name) < 0);
  const refused = shape.owned ? added.filter((name) => shape.key.includes(name)) : added;
  if (refused.length > 0) {
    throw new RowtrailError(
      "UNKNOWN_COLUMN",
      `${input.place} has no column ${refused.map(quote).join(", ")}. Add it to the file, or leave it out with frames.drop_columns in insertionTransformers.`,
    );
  }
  return { table, added, positionOf };
}

/** A record's key. Undefined if a part of it is NULL: no change can mean that row. */
function keyReader({ decoding }: CsvTable, { columns, key }: WriteShape): (cells: Row) => string | undefined {
  const encode = keyEncoder(keyColumnsOf(columns, key), key);
  const parts = key.flatMap((name) => decoding.rules.flatMap((rule, at) => (rule?.name === name ? { rule, at } : [])));
  return (cells) => {
    const values = parts.map(({ rule, at }) => (typeof cells[at] === "string" ? readCell(rule, cells[at]) : null));
    return values.includes(null) ? undefined : encode(values);
  };
}

async function merge(input: Input, output: Output, settings: CsvSettings, shape: WriteShape, changes: Changes) {
  const { table, added, positionOf } = await tableFor(input, settings, shape);
  if (changes.isEmpty && added.length === 0) return false;
  const { layout, decoding } = table;
  const { delimiter, lineEnd, header } = layout;
  const slots = shape.columns.map((column) => {
    const { name } = column;
    const at = added.includes(name) ? decoding.width + added.indexOf(name) : positionOf(name);
    return { column, at, decimal: decoding.rules[at]?.decimal ?? settings.decimal };
  });
  const width = decoding.width + added.length;
  const target = {
    place: input.place,
    output,
    shape,
    delimiter,
    lineEnd,
    nullValues: settings.nullValues,
    width,
    slots,
  };
  writeTitles(output, layout);
  const names = [...Array.from({ length: decoding.width }, (_, at) => header.cells[at] ?? null), ...added];
  writeHeader(target, added.length === 0 ? header.raw : delimitedRecord(names, delimiter));

  const matcher = changes.matcher();
  const [split, keyOf] = [recordSplitter(decoding), keyReader(table, shape)];
  const ending = delimiter.repeat(added.length) + lineEnd;
  for await (const batch of table.records()) {
    eachRecord(input.place, batch, (raw) => {
      const cells = split(raw);
      const key = keyOf(cells);
      const row = key === undefined ? undefined : matcher.take(key);
      if (row === undefined) output.write(raw + ending);
      else if (row !== null) writeRow(target, row, cells);
    });
    await output.drain();
  }
  await writeRows(target, matcher.rest());
  return true;
}

export function csvFormat(settings: CsvSettings): FileFormat {
  const { path: place, encoding, decimal, nullValues, headerRow = 1 } = settings;
  if (settings.firstRow !== undefined || settings.footerRows) {
    throw new RowtrailError(
      "BAD_CONFIG",
      `${place} is a destination, so it can't have firstRow or footerRows. Remove them.`,
    );
  }
  return {
    encoding,
    emptyAsNull: settings.quotedEmptyIsNull,
    read: (input, options) => readCsv(input, settings, options, "destination"),
    readsAs: (column, cell) => (fits(column.type, cell) ? cell : reread(column, cell, false, decimal)),
    async check(input, shape) {
      await tableFor(input, settings, shape);
    },
    merge: (input, output, shape, changes) => merge(input, output, settings, shape, changes),
    async create(output, shape, upserts) {
      const delimiter = settings.delimiter ?? (/\.tsv$/i.test(place) ? "\t" : ",");
      const slots = shape.columns.map((column, at) => ({ column, at, decimal }));
      const target = { place, output, shape, delimiter, lineEnd: "\n", nullValues, width: slots.length, slots };
      output.write("\n".repeat(headerRow - 1));
      writeHeader(target, delimitedRecord(namesOf(shape.columns), delimiter));
      await writeRows(target, upserts);
    },
  };
}
