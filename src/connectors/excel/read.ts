import { columnIndex, type Row } from "../../rows/columns.js";
import { convertedBatches } from "../convert.js";
import { badFile, type Input } from "../files/input.js";
import { withSpool } from "../spool.js";
import type { ReadOptions, TableRead } from "../types.js";
import { type CellRule, readCell } from "../untyped/cells.js";
import { looksLikeTotal, totalAdvice } from "../untyped/footer.js";
import { repeatsHeader } from "../untyped/header.js";
import { knownNames } from "../untyped/names.js";
import { columnOf } from "../untyped/rules.js";
import { surveyColumns } from "../untyped/survey.js";
import { type Merge, mergeFiller, type SheetRow, sheetRows } from "./rows.js";
import { type ExcelSettings, sheetTypes } from "./settings.js";
import { type SheetHeader, sheetHeader, textOf, textsOf } from "./table.js";
import { openSheet } from "./workbook.js";

/** The rows between the header and the footer. */
async function* body(batches: AsyncIterable<SheetRow[]>, merges: Merge[], from: number, footerRows = 0) {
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

async function surveyed(
  place: string,
  batches: AsyncIterable<SheetRow[]>,
  header: SheetHeader,
  settings: ExcelSettings,
  options: ReadOptions,
): Promise<{ rules: (CellRule | null)[]; numbers: number[] }> {
  const survey = surveyColumns(header.names, options, { ...settings, place, commaSeparated: false, lenient: false });
  const known = knownNames(options);
  const used = header.names.map((name, index) => header.cells[index] !== null || known.includes(name));
  const numbers: number[] = [];
  let [before, last, number]: [Row, Row, number] = [[], [], 0];
  function add(row: SheetRow): void {
    [before, last, number] = [last, textsOf(row.cells), row.number];
    numbers.push(number);
    if (repeatsHeader(header.cells, last))
      throw badFile(`${place}, row ${number}: the header appears again. Remove it.`);
    last.forEach((text, index) => {
      if (text === null) return;
      used[index] = true;
      survey.add(index, text, typeof row.cells[index] === "object");
    });
  }
  for await (const rows of batches) rows.forEach(add);
  if (settings.footerRows === undefined && looksLikeTotal(last, before)) {
    throw badFile(`${place}, row ${number}: ${totalAdvice("sourceConfig.footerRows")}`);
  }
  return { rules: survey.rules().map((rule, index) => (used[index] ? rule : null)), numbers };
}

function rowDecoder(rules: (CellRule | null)[]): (row: SheetRow) => Row[] {
  const fields = rules.flatMap((rule, index) =>
    rule ? { index, rule, stored: { ...rule, decimal: "." as const } } : [],
  );
  return ({ cells }) => [
    fields.map(({ index, rule, stored }) => {
      const text = textOf(cells[index]);
      return text === null ? null : readCell(typeof cells[index] === "object" ? stored : rule, text);
    }),
  ];
}

/** The sheet's XML is parsed once, into a spool, from which it is surveyed and then given. */
export async function readExcel(input: Input, settings: ExcelSettings, given: ReadOptions): Promise<TableRead> {
  const types = sheetTypes(settings);
  const options = { ...given, declared: new Map([...types, ...given.declared]) };
  const sheet = await openSheet(input, settings.sheet_name?.toString());
  const [{ place }, { signal }] = [sheet, options];
  return withSpool(async (spool) => {
    const merges: Merge[] = [];
    let width = 0;
    for await (const rows of sheetRows(sheet, merges)) {
      for (const { cells } of rows) width = Math.max(width, cells.length);
      await spool.add(JSON.stringify(rows));
    }
    await input.assertUnchanged();
    await input.close();
    const all = () => spool.replay<SheetRow[]>(JSON.parse, signal);
    const header = await sheetHeader(sheet, all(), { width, headerRow: settings.headerRow }, options);
    const rows = () => body(all(), merges, Math.max(header.number + 1, settings.firstRow ?? 0), settings.footerRows);
    const { rules, numbers } = await surveyed(place, rows(), header, settings, options);
    const columns = rules.flatMap((rule) => (rule ? columnOf(rule) : []));
    for (const name of types.keys()) columnIndex(columns, name, "sourceConfig.types");
    const numberOf = (position: number) => numbers[position - 1];
    const batches = convertedBatches(rows(), rowDecoder(rules), { place, signal, numberOf });
    return { place, columns, rowsExpected: numbers.length, numberOf, batches, close: spool.close };
  });
}
