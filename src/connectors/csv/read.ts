import { within } from "../../rows/errors.js";
import { utf8Blocks } from "../files/encoding.js";
import { badFile, type Input } from "../files/input.js";
import { eachRecord, type NumberedRows, splitRecords } from "../files/split.js";
import type { TableRead } from "../types.js";
import { headerNames } from "../untyped/header.js";
import { type Expectations, knownNames } from "../untyped/names.js";
import { columnOf } from "../untyped/rules.js";
import { surveyColumns } from "../untyped/survey.js";
import { type CsvScanner, csvScanner } from "./boundaries.js";
import { tolerantSplitter } from "./cells.js";
import { type CsvDecoding, DECODER_MODULE, type RecordShape, recordSplitter } from "./decoder.js";
import { refusingTotal, withoutLast } from "./footer.js";
import { findLayout, type Layout } from "./layout.js";
import type { CsvSettings } from "./settings.js";
import { needsQuotes } from "./write.js";

/** A destination is read as it is written: line ends and empty text stay, and nothing is inferred. */
export type Role = "source" | "destination";

export interface CsvTable {
  layout: Layout;
  decoding: CsvDecoding;
  rowsExpected: number;
  records(scanner?: CsvScanner): AsyncGenerator<NumberedRows>;
}

/** A program that quotes every cell has no way to write NULL but `""`. */
function quotesEverything({ header, delimiter }: Layout): boolean {
  const quoted = header.cells.map((cell) => `"${(cell ?? "").replaceAll('"', '""')}"`).join(delimiter);
  return header.raw === quoted && header.cells.some((cell) => cell && !needsQuotes(cell));
}

/** Some programs end every row with a delimiter but not the header, or the other way round. */
function widthOf({ header, rows }: Layout): number {
  const named = header.cells.findLastIndex(Boolean) + 1;
  const width = rows[0]?.cells.length ?? 0;
  const alike = rows.every(({ cells }) => cells.length === width && !cells.slice(named).some(Boolean));
  return alike && width >= named && (rows.length > 1 || width < header.cells.length) ? width : header.cells.length;
}

function shapeOf(layout: Layout, settings: CsvSettings, role: Role, mayRepeatHeader: boolean): RecordShape {
  const source = role === "source";
  return {
    delimiter: layout.delimiter,
    quotedEmptyIsNull: settings.quotedEmptyIsNull ?? (source && quotesEverything(layout)),
    nullValues: settings.nullValues ?? [],
    lineEnd: source ? layout.lineEnd : "\n",
    width: widthOf(layout),
    header: mayRepeatHeader ? [] : layout.header.cells,
  };
}

function recordsOf(
  input: Input,
  settings: CsvSettings,
  layout: Layout,
  shape: RecordShape,
  mayEndInTotal: boolean,
  { scan }: CsvScanner,
) {
  const { encoding, firstRow = 0, footerRows } = settings;
  const fromLine = Math.max(layout.header.number + 1, firstRow);
  const records = splitRecords(input.place, utf8Blocks(input, encoding), scan, { fromLine });
  if (footerRows !== undefined) return withoutLast(records, footerRows);
  return mayEndInTotal ? records : refusingTotal(records, input.place, tolerantSplitter(shape));
}

function namesIn({ header }: Layout, place: string, expectations: Expectations): string[] {
  try {
    return headerNames(header.cells, expectations);
  } catch (error) {
    throw within(`${place}, line ${header.number}`, error);
  }
}

/**
 * Reads as much of a file as it takes to know how to decode it: all of it when a type has to be inferred, and
 * usually only the top when the types are known. Undefined for a file with nothing in it.
 */
export async function openTable(
  input: Input,
  settings: CsvSettings,
  expectations: Expectations,
  role: Role,
): Promise<CsvTable | undefined> {
  const layout = await findLayout(input, settings, expectations);
  if (!layout) return undefined;
  const names = namesIn(layout, input.place, expectations);
  const lenient = role === "destination";
  // With every type declared, as for an export that is read back, no row is suspected of being anything else.
  const plain = role === "destination" || names.every((name) => expectations.declared.has(name));
  const shape = shapeOf(layout, settings, role, plain);
  const records = (scanner = csvScanner(shape.delimiter, shape.quotedEmptyIsNull)) =>
    recordsOf(input, settings, layout, shape, plain, scanner);

  const commaSeparated = shape.delimiter === ",";
  const decimal = settings.decimal ?? (lenient && commaSeparated ? "." : undefined);
  const survey = surveyColumns(names, expectations, {
    ...settings,
    place: input.place,
    decimal,
    commaSeparated,
    lenient,
  });
  const known = knownNames(expectations);
  const used = names.map((name, index) => Boolean(layout.header.cells[index]?.trim()) || known.includes(name));
  const split = recordSplitter(shape);
  let [rows, bytes, whole] = [0, 0, true];
  for await (const batch of records()) {
    eachRecord(input.place, batch, (raw) => {
      split(raw).forEach((text, index) => {
        if (!text) return;
        used[index] = true;
        survey.add(index, text);
      });
    });
    rows += batch.ends.length;
    bytes += batch.bytes.length + batch.ends.length * layout.lineEnd.length;
    whole = !survey.settled(expectations.previous.length > 0 ? used : undefined);
    if (!whole) break;
  }

  const rules = survey.rules().map((rule, index) => (used[index] ? rule : null));
  const rowsExpected = whole || bytes * 2 > input.size ? rows : Math.round((rows * input.size) / bytes);
  return { layout, decoding: { ...shape, rules: rules.slice(0, shape.width) }, rowsExpected, records };
}

export async function readCsv(
  input: Input,
  settings: CsvSettings,
  expectations: Expectations,
  role: Role = "source",
): Promise<TableRead> {
  const table = await openTable(input, settings, expectations, role);
  if (!table) throw badFile(`${input.place} is empty. Save it again, with its header even if it has no rows.`);
  const scanner = csvScanner(table.decoding.delimiter, table.decoding.quotedEmptyIsNull);
  return {
    place: input.place,
    columns: table.decoding.rules.flatMap((rule) => (rule ? columnOf(rule) : [])),
    rowsExpected: table.rowsExpected,
    decoder: { module: DECODER_MODULE, settings: table.decoding },
    batches: table.records(scanner),
    facts: () => ({ endsLine: scanner.endsLine() }),
    close: input.close,
  };
}
