// Values in a destination's cells. Unlike a source's, they are read exactly: no text is trimmed or taken for a number.
import { type Cell, type ColumnType, exactForm, fits, parseValue, shortestDecimal } from "../../rows/index.js";
import { childrenOf, NOT_XML, type XmlElement } from "../xml/elements.js";
import { escapeUnit, unescapeUnits } from "../xml/names.js";
import { type Format, numberCell, type SheetCell } from "./formats.js";
import { cellOf } from "./rows.js";
import type { Sheet } from "./workbook.js";

export const MAX_CELL_CHARACTERS = 32_767;

export interface Value {
  type: ColumnType;
  text: string;
  /** A number with all its digits, of which a spreadsheet shows 15. */
  double?: string;
}

const KINDS: ColumnType[] = ["boolean", "date", "timestamp", "time"];

function typed(cell: SheetCell | undefined, written: string): Value | undefined {
  if (cell === null || cell === undefined) return undefined;
  if (typeof cell === "object") return { type: "decimal", text: cell.number, double: String(Number(written)) };
  // What is left is a number with zeros in front, or a duration.
  return { type: KINDS.find((type) => fits(type, cell)) ?? "decimal", text: cell };
}

function inlineText(element: XmlElement): string {
  if (element.local === "t") return element.text;
  return childrenOf(element)
    .map((child) => (child.local === "rPh" ? "" : inlineText(child)))
    .join("");
}

/** Null for a cell that is damaged. */
export function valueIn(sheet: Sheet, cell: XmlElement): Value | null | undefined {
  const { t = "n" } = cell.attributes;
  const [inner] = childrenOf(cell, t === "inlineStr" ? "is" : "v");
  if (!inner) return undefined;
  if (t === "n" || t === "b" || t === "d") {
    const read = cellOf(sheet, cell.attributes, inner.text);
    return read === undefined ? null : typed(read, inner.text);
  }
  if (t === "s" && inner.text.trim() === "") return undefined;
  const text =
    t === "s"
      ? sheet.sharedString(Number(inner.text))
      : unescapeUnits(t === "inlineStr" ? inlineText(inner) : inner.text);
  return text === undefined ? null : { type: "text", text };
}

/** A value as a column of this type has it. */
export function cellAs(type: ColumnType, value: Value | undefined): Cell {
  if (!value || value.type === "text") return value?.text ?? null;
  const text = (type === "float" && value.double) || value.text;
  return fits(type, text) ? text : (parseValue(type, text) ?? text);
}

export function isSame(type: ColumnType, value: Value | undefined, cell: Cell): boolean {
  const read = cellAs(type, value);
  return read === cell || (read !== null && cell !== null && exactForm(type, read) === exactForm(type, cell));
}

/** A value as a spreadsheet's number, and the format that shows it. */
export interface Numeral {
  number: string;
  format: Format;
  code: string;
}

const DAY_MS = 86_400_000;
const CODES = { date: "yyyy\\-mm\\-dd", timestamp: "yyyy\\-mm\\-dd\\ hh:mm:ss", time: "hh:mm:ss" };

function serial(type: keyof typeof CODES, cell: string, from1904: boolean): Numeral | undefined {
  const stamp = type === "date" ? `${cell}T00:00:00` : type === "time" ? `1970-01-01T${cell}` : cell;
  const start = type === "time" ? 0 : from1904 ? Date.UTC(1904, 0, 1) : Date.UTC(1899, 11, 30);
  const days = (Date.parse(`${stamp}Z`) - start) / DAY_MS;
  // Programs disagree about the days before March 1900, since Excel has a 29 February there.
  if (type !== "time" && days < (from1904 ? 1 : 61)) return undefined;
  return { number: String(days), format: type, code: CODES[type] + (/\.\d*[1-9]/.test(cell) ? ".000" : "") };
}

/** Undefined for what a spreadsheet has no number for. One that it gives may still be too coarse. */
export function numeralOf(type: ColumnType, cell: string, from1904: boolean): Numeral | undefined {
  if (!fits(type, cell)) return undefined;
  if (type === "date" || type === "timestamp" || type === "time") return serial(type, cell, from1904);
  const size = Math.abs(Number(cell));
  if (!(size < (type === "float" ? 9e307 : 1e15)) || (size > 0 && size < 1e-307)) return undefined;
  if (type === "float") return { number: String(Number(cell)), format: "plain", code: "General" };
  if (type !== "integer" && type !== "decimal") return undefined;
  // The general format shows a longer whole number as 1.23457E+11.
  const code = type === "integer" && size >= 1e11 ? "0" : "General";
  return { number: shortestDecimal(cell) ?? cell, format: "plain", code };
}

export const valueOfNumber = (number: string, format: Format, from1904: boolean) =>
  typed(numberCell(number, format, from1904), number);

const UNFIT = new RegExp(`_(?=x[\\da-fA-F]{4})|${NOT_XML.source}`, "gu");

/** A workbook spells what XML can't hold as `_x0001_`, so text that looks like that has its underscore spelt so. */
export const escapeUnits = (text: string) => text.replace(UNFIT, escapeUnit);
