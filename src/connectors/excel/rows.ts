import { counted, quote } from "../../base/index.js";
import { MAX_COLUMNS, MAX_ROW_BYTES } from "../../rows/index.js";
import { badFile } from "../files/input.js";
import { ROW_LIMIT } from "../files/split.js";
import { unescapeUnits } from "../xml/names.js";
import { numberCell, type SheetCell } from "./formats.js";
import { isOn, type Sheet } from "./workbook.js";

export interface SheetRow {
  number: number;
  /** Up to the last that has a value. */
  cells: SheetCell[];
  /** The columns with a formula, and whether its saved result is 0. */
  formulas?: [number, boolean][];
}

/** Cells that are merged down a column. Only the first holds the value. */
export interface Merge {
  column: number;
  first: number;
  last: number;
}

interface OpenCell {
  attributes: Record<string, string>;
  value: string | undefined;
  inline: string | undefined;
  formula: boolean;
}

export function columnAt(reference: string): number {
  let column = 0;
  for (let at = 0; reference.charCodeAt(at) >= 65; at++) column = column * 26 + (reference.charCodeAt(at) & 31);
  return column - 1;
}

export function columnLetters(column: number): string {
  return (column < 26 ? "" : columnLetters(Math.floor(column / 26) - 1)) + String.fromCharCode(65 + (column % 26));
}

/** Undefined for a value that isn't what its kind says. */
export function cellOf(
  sheet: Sheet,
  { t = "n", s = "0" }: Record<string, string>,
  value: string,
): SheetCell | undefined {
  const text = value.trim();
  if (text === "") return null;
  if (t === "n") return numberCell(text, sheet.formats[Number(s)] ?? "plain", sheet.from1904);
  if (t === "b") return String(text === "1" || text === "true");
  if (t === "d")
    return sheet.formats[Number(s)] === "date" ? text.replace(/T00:00:00(?:\.0+)?Z?$/, "") : text.replace(/Z$/, "");
  const written = t === "s" ? sheet.sharedString(Number(text)) : unescapeUnits(text);
  return written === undefined ? undefined : written.trim().replaceAll("\r\n", "\n") || null;
}

/** What a sheet says after its rows. */
export interface SheetNotes {
  merges: Merge[];
  uncalculated: boolean;
}

/** The rows that have a value, a few at a time. `notes` is complete only after the last. */
export async function* sheetRows(sheet: Sheet, notes: SheetNotes): AsyncGenerator<SheetRow[]> {
  let ready: SheetRow[] = [];
  let row: SheetRow = { number: 0, cells: [] };
  let [column, size] = [-1, 0];
  let cell: OpenCell | undefined;
  let filling: "value" | "inline" | undefined;
  let phonetic = false;

  function fail(message: string): never {
    throw badFile(`${sheet.place}, cell ${columnLetters(column)}${row.number}: ${message}`);
  }

  function finish({ attributes, value, inline, formula }: OpenCell): void {
    if (formula && inline === undefined && (value === undefined || (value === "" && attributes.t !== "str"))) {
      fail("the formula's result wasn't saved. Open the workbook in a spreadsheet program and save it.");
    }
    const read = inline === undefined ? cellOf(sheet, attributes, value ?? "") : cellOf(sheet, { t: "str" }, inline);
    if (read === undefined) fail(`${quote(value ?? "")} is damaged. Save the workbook again.`);
    if (formula) {
      row.formulas ??= [];
      row.formulas.push([column, /^0(?:\.0+)?$/.test(inline ?? value ?? "") && attributes.t !== "s"]);
    }
    if (read === null) return;
    if (column >= MAX_COLUMNS) fail(`this is past the limit of ${counted(MAX_COLUMNS, "column")}. Clear the cell.`);
    size += typeof read === "string" ? read.length : 0;
    if (size > MAX_ROW_BYTES) fail(`the row passes ${ROW_LIMIT}. Shorten it.`);
    while (row.cells.length < column) row.cells.push(null);
    row.cells[column] = read;
  }

  function open(name: string, attributes: Record<string, string>): void {
    if (name === "c") {
      column = attributes.r ? columnAt(attributes.r) : column + 1;
      cell = { attributes, value: undefined, inline: undefined, formula: false };
    } else if (cell) {
      phonetic ||= name === "rPh";
      cell.formula ||= name === "f";
      filling = name === "v" ? "value" : name === "t" && !phonetic ? "inline" : undefined;
      if (filling) cell[filling] ??= "";
    } else if (name === "row") {
      row = { number: Number(attributes.r ?? row.number + 1), cells: [] };
      [column, size] = [-1, 0];
    } else if (name === "mergeCell") {
      const [, letters = "", first, last] = /^([A-Z]+)(\d+):[A-Z]+(\d+)$/.exec(attributes.ref ?? "") ?? [];
      if (first !== last) notes.merges.push({ column: columnAt(letters), first: Number(first), last: Number(last) });
    } else if (name === "sheetCalcPr") notes.uncalculated ||= isOn(attributes.fullCalcOnLoad);
  }

  function close(name: string): void {
    filling = undefined;
    if (name === "rPh") phonetic = false;
    else if (name === "row" && row.cells.length > 0) ready.push(row);
    else if (name === "c" && cell) {
      finish(cell);
      cell = undefined;
    }
  }

  const text = (piece: string) => {
    if (filling && cell) cell[filling] += piece;
  };
  for await (const _ of sheet.archive.stream(sheet.part, { open, text, close })) {
    if (ready.length > 0) yield ready;
    ready = [];
  }
}

/** Copies the value of merged cells to each of their rows. Rows must come in order. */
export function mergeFiller(merges: readonly Merge[]): (row: SheetRow) => void {
  const starting = new Map<number, Merge[]>();
  for (const merge of merges) starting.set(merge.first, [...(starting.get(merge.first) ?? []), merge]);
  const running = new Map<number, { last: number; cell: SheetCell }>();
  return ({ number, cells }) => {
    for (const { column, last } of starting.get(number) ?? [])
      running.set(column, { last, cell: cells[column] ?? null });
    for (const [column, { last, cell }] of running) {
      if (number > last) running.delete(column);
      else cells[column] ??= cell;
    }
  };
}
