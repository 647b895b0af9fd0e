// Writes values into a row's cells. Text is only ever an inline string, which no program takes for a formula.
import { figure, quote, RowtrailError } from "../../base/index.js";
import { type Cell, type Column, type ColumnType, fits } from "../../rows/index.js";
import { childFor, markup, setAttribute, setText, type XmlElement } from "../xml/elements.js";
import type { GridRow } from "./grid.js";
import type { Layout } from "./layout.js";
import { columnLetters } from "./rows.js";
import type { Styles } from "./styles.js";
import { escapeUnits, isSame, MAX_CELL_CHARACTERS, numeralOf, type Value, valueOfNumber } from "./values.js";
import type { Sheet } from "./workbook.js";

/** A column that is written. */
export interface Field extends Column {
  /** The sheet's column. */
  at: number;
  /** The kind of cell that its values get, where that keeps them exact. */
  kind: ColumnType;
}

interface Content {
  t?: "b" | "inlineStr";
  style: number;
  written: string;
  value: Value;
}

const LOOKS_LIKE_FORMULA = /^\s*[=+\-@＝＋－＠]/;

function contentOf(
  { formats, from1904 }: Sheet,
  styles: Styles,
  { type, kind }: Field,
  cell: string,
  style: number,
): Content {
  if (kind === "boolean" && fits(kind, cell)) {
    return { t: "b", style, written: cell === "true" ? "1" : "0", value: { type: kind, text: cell } };
  }
  const numeral = numeralOf(kind, cell, from1904);
  if (numeral) {
    const { number: written, format, code } = numeral;
    const shown = valueOfNumber(written, formats[style] ?? "plain", from1904);
    const suits = code === "General" || !styles.isGeneral(style);
    if (shown && suits && isSame(type, shown, cell)) return { style, written, value: shown };
    const value = valueOfNumber(written, format, from1904);
    if (value && isSame(type, value, cell)) return { style: styles.showing(style, numeral), written, value };
  }
  const textStyle = LOOKS_LIKE_FORMULA.test(cell) ? styles.quoted(style) : style;
  return { t: "inlineStr", style: textStyle, written: escapeUnits(cell), value: { type: "text", text: cell } };
}

function add(parent: XmlElement, local: string, attributes?: Record<string, string>): XmlElement {
  const child = childFor(parent, local, attributes);
  parent.content.push(child);
  return child;
}

/** `onEmptied` hears of each cell that loses what it had. */
export function cellWriter(
  sheet: Sheet,
  layout: Layout,
  styles: Styles,
  onEmptied: (row: GridRow, at: number) => void,
) {
  const usualStyles = new Map<number, string | undefined>();

  /** Only its style stays. */
  function empty(row: GridRow, at: number): XmlElement {
    const old = row.cells.get(at);
    if (old) onEmptied(row, at);
    if (!usualStyles.has(at)) usualStyles.set(at, layout.styleOf(at));
    const s = old ? old.attributes.s : row.number > layout.header ? usualStyles.get(at) : undefined;
    const element = childFor(row.element, "c", { r: "", ...(s && { s }) });
    row.cells.set(at, element);
    row.values.delete(at);
    row.formulas.delete(at);
    row.edited = true;
    return element;
  }

  function set(row: GridRow, field: Field, cell: Cell): void {
    const { at, name } = field;
    if (isSame(field.type, row.values.get(at), cell)) return;
    const refuse = (fault: string) => new RowtrailError("BAD_VALUE", `the column ${quote(name)} ${fault}.`);
    if (row.formulas.has(at)) {
      throw refuse(
        `would overwrite the formula in ${columnLetters(at)}${row.number}. Move or clear the formula, or leave the column out with frames.drop_columns in insertionTransformers`,
      );
    }
    if (cell !== null && cell.length > MAX_CELL_CHARACTERS) {
      throw refuse(
        `has ${figure(cell.length)} characters, and a cell holds ${figure(MAX_CELL_CHARACTERS)}. Shorten it with strings.substring in insertionTransformers, or write another type of file`,
      );
    }
    const element = empty(row, at);
    if (cell === null) return;
    const { t, style, written, value } = contentOf(sheet, styles, field, cell, Number(element.attributes.s ?? 0));
    setAttribute(element, "s", style === 0 ? undefined : String(style));
    setAttribute(element, "t", t);
    const spaces = /^\s|\s$|^$|\n/.test(written) ? { "xml:space": "preserve" } : undefined;
    setText(t === "inlineStr" ? add(add(element, "is"), "t", spaces) : add(element, "v"), written);
    row.values.set(at, value);
  }

  return { set, empty };
}

/** A row's markup, under the number that it gets. */
export function rowMarkup({ element, cells, edited, number: was }: GridRow, number: number): string {
  if (!edited && number === was) return markup(element);
  setAttribute(element, "r", String(number));
  setAttribute(element, "spans", undefined);
  const sorted = [...cells].sort(([a], [b]) => a - b);
  for (const [at, cell] of sorted) setAttribute(cell, "r", columnLetters(at) + number);
  const others = element.content.filter((each) => typeof each !== "string" && each.local !== "c");
  element.content = [...sorted.map(([, cell]) => cell), ...others];
  return markup(element);
}
