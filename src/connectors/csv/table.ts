import type { Row } from "../../rows/index.js";
import { utf8Blocks } from "../files/encoding.js";
import type { Input } from "../files/input.js";
import { type NumberedRows, splitRecords } from "../files/split.js";
import { headerNames } from "../untyped/header.js";
import type { Expectations } from "../untyped/names.js";
import { refuseUnits } from "../untyped/units.js";
import { type CsvScanner, csvScanner } from "./boundaries.js";
import { tolerantSplitter } from "./cells.js";
import type { RecordShape } from "./decoder.js";
import { refusingTotal, withoutLast } from "./footer.js";
import { findLayout, type Layout } from "./layout.js";
import { type Quoting, quotingOf } from "./quoting.js";
import type { CsvSettings } from "./settings.js";
import { recordWriter } from "./write.js";

/** A destination is read as it is written: line ends and empty text stay, and nothing is inferred. */
export type Role = "source" | "destination";

/** A file whose header is found, and whose values are yet to be looked at. */
export interface CsvFile {
  input: Input;
  place: string;
  layout: Layout;
  header: Row;
  /** One for each cell of the header. */
  names: string[];
  shape: RecordShape;
  /** Every type is declared, as for an export that is read back, so no row is suspected of being anything else. */
  plain: boolean;
  records(scanner?: CsvScanner): AsyncGenerator<NumberedRows>;
}

/** A program that quotes every cell has no way to write NULL but `""`. */
function quotesEverything({ header: { raw, cells }, delimiter }: Layout, quoting: Quoting): boolean {
  const { quote } = quoting;
  const quoted = cells.map((cell) => quote + (cell ?? "").replaceAll(quote, quote + quote) + quote).join(delimiter);
  return quote !== "" && raw === quoted && raw !== recordWriter(delimiter, quoting)(cells);
}

/** Some programs end every row with a delimiter but not the header, or the other way round. */
function widthOf({ header, rows }: Layout): number {
  const named = header.cells.findLastIndex(Boolean) + 1;
  const width = rows[0]?.cells.length ?? 0;
  const alike = rows.every(({ cells }) => cells.length === width && !cells.slice(named).some(Boolean));
  return alike && width >= named && (rows.length > 1 || width < header.cells.length) ? width : header.cells.length;
}

function shapeOf(layout: Layout, settings: CsvSettings, role: Role, mayRepeatHeader: boolean): RecordShape {
  const quoting = quotingOf(settings);
  return {
    ...quoting,
    delimiter: layout.delimiter,
    quotedEmptyIsNull: settings.quotedEmptyIsNull ?? (role === "source" && quotesEverything(layout, quoting)),
    nullValues: settings.nullValues ?? [],
    width: widthOf(layout),
    header: mayRepeatHeader ? [] : layout.header.cells,
  };
}

export const scannerFor = (shape: RecordShape) => csvScanner(shape.delimiter, shape.quotedEmptyIsNull, shape);

/** Undefined for a file with nothing in it. */
export async function openCsvFile(
  input: Input,
  settings: CsvSettings,
  expectations: Expectations,
  role: Role,
): Promise<CsvFile | undefined> {
  const { place } = input;
  const { encoding, firstRow, footerRows } = settings;
  const layout = await findLayout(input, settings, expectations);
  if (!layout) return undefined;
  const names = headerNames(layout.header.cells, `${place}, line ${layout.header.number}`, expectations);
  const plain = role === "destination" || names.every((name) => expectations.declared.has(name));
  const shape = shapeOf(layout, settings, role, plain);
  const split = tolerantSplitter(shape);
  if (role === "source" && firstRow === undefined) {
    const top = layout.rows.map(({ number, raw }) => ({ number, cells: split(raw) }));
    refuseUnits(`${place}, line`, "connection.firstRow", names, top, expectations);
  }
  const fromLine = Math.max(layout.header.number + 1, firstRow ?? 0);
  function records({ scan } = scannerFor(shape)) {
    const all = splitRecords(place, utf8Blocks(input, encoding), scan, { fromLine });
    if (footerRows !== undefined) return withoutLast(all, footerRows);
    return plain ? all : refusingTotal(all, place, split);
  }
  return { input, place, layout, header: layout.header.cells, names, shape, plain, records };
}
