import { columnIndex, type Row } from "../../rows/columns.js";
import { within } from "../../rows/errors.js";
import { rowBatcher } from "../batches.js";
import { badFile, type Input } from "../files/input.js";
import type { ReadOptions, TableRead } from "../types.js";
import { type CellRule, readCell } from "../untyped/cells.js";
import { looksLikeTotal, totalAdvice } from "../untyped/footer.js";
import { repeatsHeader } from "../untyped/header.js";
import { knownNames } from "../untyped/names.js";
import { columnOf } from "../untyped/rules.js";
import { createSpool, type Spool } from "../untyped/spool.js";
import { surveyColumns } from "../untyped/survey.js";
import type { ExcelSettings } from "./index.js";
import { type Merge, mergeFiller, type SheetRow, sheetRows } from "./rows.js";
import { type SheetHeader, sheetHeader, textOf, textsOf } from "./table.js";
import { SHEET_TYPES } from "./types.js";
import { openSheet } from "./workbook.js";

async function* replayed(spool: Spool, signal: AbortSignal): AsyncGenerator<SheetRow> {
  for await (const piece of spool.replay()) {
    signal.throwIfAborted();
    yield* JSON.parse(piece) as SheetRow[];
  }
}

/** The rows between the header and the footer. */
async function* body(rows: AsyncIterable<SheetRow>, merges: Merge[], from: number, footerRows = 0) {
  const fill = mergeFiller(merges.filter(({ first }) => first >= from));
  const held: SheetRow[] = [];
  for await (const row of rows) {
    if (row.number < from) continue;
    fill(row);
    if (held.push(row) > footerRows) yield* held.splice(0, 1);
  }
}

async function surveyed(
  place: string,
  rows: AsyncIterable<SheetRow>,
  header: SheetHeader,
  settings: ExcelSettings,
  options: ReadOptions,
): Promise<{ rules: (CellRule | null)[]; count: number }> {
  const survey = surveyColumns(header.names, options, { ...settings, commaSeparated: false, lenient: false });
  const known = knownNames(options);
  const used = header.names.map((name, index) => header.cells[index] !== null || known.includes(name));
  let [before, last, count, number]: [Row, Row, number, number] = [[], [], 0, 0];
  for await (const row of rows) {
    [before, last, count, number] = [last, textsOf(row.cells), count + 1, row.number];
    if (repeatsHeader(header.cells, last))
      throw badFile(`${place}, row ${number}: the header appears again. Remove it.`);
    last.forEach((text, index) => {
      if (text === null) return;
      used[index] = true;
      survey.add(index, text, typeof row.cells[index] === "object");
    });
  }
  if (settings.footerRows === undefined && looksLikeTotal(last, before)) {
    throw badFile(`${place}, row ${number}: ${totalAdvice("sourceConfig.footerRows")}`);
  }
  return { rules: survey.rules().map((rule, index) => (used[index] ? rule : null)), count };
}

async function* decoded(place: string, rows: AsyncIterable<SheetRow>, rules: (CellRule | null)[]) {
  const fields = rules.flatMap((rule, index) =>
    rule ? { index, rule, stored: { ...rule, decimal: "." as const } } : [],
  );
  const batcher = rowBatcher();
  for await (const { number, cells } of rows) {
    let batch: Row[] | undefined;
    try {
      batch = batcher.add(
        fields.map(({ index, rule, stored }) => {
          const text = textOf(cells[index]);
          return text === null ? null : readCell(typeof cells[index] === "object" ? stored : rule, text);
        }),
      );
    } catch (error) {
      throw within(`${place}, row ${number}`, error);
    }
    if (batch) yield batch;
  }
  const rest = batcher.rest();
  if (rest.length > 0) yield rest;
}

/** The sheet's XML is parsed once, into a spool, from which it is surveyed and then given. */
export async function readExcel(input: Input, settings: ExcelSettings, given: ReadOptions): Promise<TableRead> {
  const types = Object.entries(settings.types ?? {});
  const declared = types.map(([name, type]) => [name, SHEET_TYPES.get(type) ?? { type: "text" as const }] as const);
  const options = { ...given, declared: new Map([...declared, ...given.declared]) };
  const sheet = await openSheet(input, settings.sheet_name?.toString());
  const { place } = sheet;
  const spool = createSpool();
  try {
    const merges: Merge[] = [];
    let width = 0;
    for await (const rows of sheetRows(sheet, merges)) {
      for (const { cells } of rows) width = Math.max(width, cells.length);
      await spool.add(JSON.stringify(rows));
    }
    await input.assertUnchanged();
    await input.close();
    const all = () => replayed(spool, options.signal);
    const header = await sheetHeader(sheet, all(), { width, headerRow: settings.headerRow }, options);
    const rows = () => body(all(), merges, Math.max(header.number + 1, settings.firstRow ?? 0), settings.footerRows);
    const { rules, count } = await surveyed(place, rows(), header, settings, options);
    const columns = rules.flatMap((rule) => (rule ? columnOf(rule) : []));
    for (const [name] of types) columnIndex(columns, name, "sourceConfig.types");
    return { place, columns, rowsExpected: count, batches: decoded(place, rows(), rules), close: spool.close };
  } catch (error) {
    await spool.close();
    throw error;
  }
}
