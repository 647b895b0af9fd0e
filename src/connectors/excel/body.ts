import type { Row } from "../../rows/index.js";
import { unpacked } from "../files/gzip.js";
import { badFile, type Input } from "../files/input.js";
import type { Spool } from "../spool.js";
import type { ReadOptions } from "../types.js";
import { columnLetters, type Merge, mergeFiller, type SheetNotes, type SheetRow, sheetRows } from "./rows.js";
import type { ExcelSettings } from "./settings.js";
import { sheetHeader } from "./table.js";
import { sheetIn, workbookIn } from "./workbook.js";

/** The table on a sheet. */
export interface Body {
  place: string;
  from1904: boolean;
  /** As written, for each of the sheet's columns. */
  header: Row;
  names: string[];
  /** The rows between the header and the footer. Can be called again. */
  rows(): AsyncGenerator<SheetRow[]>;
}

async function* between(batches: AsyncIterable<SheetRow[]>, merges: Merge[], from: number, footerRows = 0) {
  const fill = mergeFiller(merges.filter(({ first }) => first >= from));
  const held: SheetRow[] = [];
  for await (const rows of batches) {
    for (const row of rows) {
      if (row.number < from) continue;
      fill(row);
      held.push(row);
    }
    yield held.splice(0, Math.max(0, held.length - footerRows));
  }
}

/** A library that can't calculate saves 0 for each formula, unless its caller gave it the result. */
async function refuseUncalculated({ place, rows }: Body): Promise<void> {
  const firstZeros = new Map<number, number>();
  const calculated = new Set<number>();
  for await (const batch of rows()) {
    for (const { number, formulas = [] } of batch) {
      for (const [column, zero] of formulas) {
        if (!zero) calculated.add(column);
        else if (!firstZeros.has(column)) firstZeros.set(column, number);
      }
    }
  }
  for (const [column, number] of firstZeros) {
    if (calculated.has(column)) continue;
    throw badFile(
      `${place}, cell ${columnLetters(column)}${number}: the formulas in this column were never calculated, and hold only zeros. Open the workbook in a spreadsheet program, let it recalculate, and save it.`,
    );
  }
}

/** A sheet's XML is parsed once, into the spool. Nothing else of the workbook is kept. */
async function spoolSheet(packed: Input, name: string | undefined, spool: Spool, signal: AbortSignal) {
  const input = await unpacked(packed, signal);
  try {
    const sheet = await sheetIn(await workbookIn(input), name);
    const notes: SheetNotes = { merges: [], uncalculated: sheet.uncalculated };
    let width = 0;
    for await (const rows of sheetRows(sheet, notes)) {
      for (const { cells } of rows) width = Math.max(width, cells.length);
      await spool.add(JSON.stringify(rows));
    }
    await input.assertUnchanged();
    return { ...notes, width, place: sheet.place, alternatives: sheet.alternatives, from1904: sheet.from1904 };
  } finally {
    await input.close();
  }
}

export async function openBody(
  input: Input,
  settings: ExcelSettings,
  spool: Spool,
  options: ReadOptions,
): Promise<Body> {
  const { sheet_name, headerRow, firstRow, footerRows } = settings;
  const from = spool.count();
  const sheet = await spoolSheet(input, sheet_name, spool, options.signal);
  const to = spool.count();
  const all = () => spool.replay<SheetRow[]>(JSON.parse, options.signal, from, to);
  const { number, cells, names } = await sheetHeader(
    sheet,
    all(),
    { width: sheet.width, headerRow, firstRow },
    options,
  );
  const rows = () => between(all(), sheet.merges, Math.max(number + 1, firstRow ?? 0), footerRows);
  const body = { place: sheet.place, from1904: sheet.from1904, header: cells, names, rows };
  if (sheet.uncalculated) await refuseUncalculated(body);
  return body;
}
