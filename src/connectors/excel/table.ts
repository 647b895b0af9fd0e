import { quote } from "../../base/index.js";
import type { Row } from "../../rows/index.js";
import { badFile } from "../files/input.js";
import { doubtfulHeader, findHeader, headerNames, SAMPLE_ROWS } from "../untyped/header.js";
import type { Expectations } from "../untyped/names.js";
import { refuseUnits } from "../untyped/units.js";
import type { SheetCell } from "./formats.js";
import type { SheetRow } from "./rows.js";
import type { Sheet } from "./workbook.js";

export function textOf(cell: SheetCell | undefined): string | null {
  return typeof cell === "object" && cell !== null ? cell.number : (cell ?? null);
}

export function textsOf(cells: readonly SheetCell[], width = cells.length): Row {
  return Array.from({ length: width }, (_, index) => textOf(cells[index]));
}

export interface SheetHeader {
  number: number;
  /** As written, for each of the sheet's columns. */
  cells: Row;
  names: string[];
}

/** Finds the header in the first rows. `width` is that of the whole sheet. */
export async function sheetHeader(
  { place, alternatives }: Pick<Sheet, "place" | "alternatives">,
  batches: AsyncIterable<SheetRow[]>,
  { width, headerRow, firstRow }: { width: number; headerRow: number | undefined; firstRow: number | undefined },
  expectations: Expectations,
): Promise<SheetHeader> {
  const top: SheetRow[] = [];
  for await (const rows of batches) {
    top.push(...rows.filter(({ number }) => number >= (headerRow ?? 0)).slice(0, SAMPLE_ROWS - top.length));
    if (top.length === SAMPLE_ROWS) break;
  }
  const texts = top.map(({ cells }) => textsOf(cells, width));
  const { index, matches, doubtful } = findHeader(headerRow === undefined ? texts : texts.slice(0, 1), expectations);
  const [number, cells] = [top[index]?.number, texts[index]];
  if (headerRow !== undefined && number !== headerRow) {
    throw badFile(`${place} has no header in row ${headerRow}. Correct sourceConfig.headerRow.`);
  }
  const isCover = alternatives.length > 0 && matches === 0 && (cells?.filter(Boolean).length ?? 0) < 2;
  if (number === undefined || !cells || isCover) {
    const others = alternatives.length > 0 ? `, such as ${alternatives.slice(0, 10).map(quote).join(" or ")}` : "";
    throw badFile(
      `${place} ${cells ? "doesn't look like a table" : "is empty"}. Set sourceConfig.sheet_name to the table's sheet${others}.`,
    );
  }
  if (doubtful) throw doubtfulHeader(`${place}, row ${number}`, "sourceConfig.headerRow");
  const names = headerNames(cells, `${place}, row ${number}`, expectations);
  const below = top.map((row, at) => ({ number: row.number, cells: texts[at] ?? [] })).slice(index + 1);
  if (firstRow === undefined) refuseUnits(`${place}, row`, "sourceConfig.firstRow", names, below, expectations);
  return { number, cells, names };
}
