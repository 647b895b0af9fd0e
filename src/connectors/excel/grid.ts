// A destination's sheet as elements, so that whatever isn't written stays as it is.
import { createHash } from "node:crypto";
import { badFile } from "../files/input.js";
import { childrenOf, type XmlElement } from "../xml/elements.js";
import { cut, type Piece } from "../xml/parse.js";
import { PART_LIMITS } from "./parts.js";
import { columnAt, columnLetters } from "./rows.js";
import { type Value, valueIn } from "./values.js";
import type { Sheet } from "./workbook.js";

export interface GridRow {
  number: number;
  element: XmlElement;
  /** By column, from 0. */
  cells: Map<number, XmlElement>;
  /** A formula's result is the sheet's own business, and no value. */
  values: Map<number, Value>;
  formulas: Map<number, XmlElement>;
  /** Its cells aren't as the element has them. */
  edited?: boolean;
}

export const emptyRow = (number: number, element: XmlElement): GridRow => ({
  number,
  element,
  cells: new Map(),
  values: new Map(),
  formulas: new Map(),
});

/** A formula in one cell, whose results fill a range. */
type Spill = Range & { formula: XmlElement };

function rowIn(sheet: Sheet, element: XmlElement, last: number, spills: Spill[]): GridRow {
  const row = emptyRow(Number(element.attributes.r ?? last + 1), element);
  const damaged = (where: string) => badFile(`${sheet.place}: ${where} is damaged. Save the workbook again.`);
  if (!(row.number > last)) throw damaged(`the row after row ${last}`);
  let column = -1;
  for (const cell of childrenOf(element, "c")) {
    column = cell.attributes.r ? columnAt(cell.attributes.r) : column + 1;
    row.cells.set(column, cell);
    const [formula = spills.find((range) => covers(range, row.number, column))?.formula] = childrenOf(cell, "f");
    const { t, ref } = childrenOf(cell, "f")[0]?.attributes ?? {};
    if (formula && ref && t !== "shared") spills.push({ ...rangeOf(ref), formula });
    const value = formula ? undefined : valueIn(sheet, cell);
    if (value === null) throw damaged(`cell ${columnLetters(column)}${row.number}`);
    if (value) row.values.set(column, value);
    if (formula) row.formulas.set(column, formula);
  }
  return row;
}

/** Each row is a piece, and so is each section before and after them. */
export async function* sheetPieces(sheet: Sheet): AsyncGenerator<{ piece: Piece; row?: GridRow }[]> {
  const isWhole = ({ local }: XmlElement, depth: number) => (depth === 1 ? local !== "sheetData" : depth === 2);
  let [last, spills]: [number, Spill[]] = [0, []];
  for await (const pieces of cut(sheet.place, sheet.archive.texts(sheet.part), isWhole, PART_LIMITS)) {
    yield pieces.map((piece) => {
      if (piece.kind !== "whole" || piece.element.local !== "row") return { piece };
      const row = rowIn(sheet, piece.element, last, spills);
      last = row.number;
      if (spills.length > 0) spills = spills.filter(({ bottom }) => bottom > last);
      return { piece, row };
    });
  }
}

export async function* gridRows(sheet: Sheet): AsyncGenerator<GridRow[]> {
  for await (const pieces of sheetPieces(sheet)) yield pieces.flatMap(({ row }) => row ?? []);
}

/** Of a sheet's values alone, so that it outlasts new styles, another sheet's changes, and being saved again. */
export function valueDigest(): { add(row: GridRow): void; finish(): string } {
  const hash = createHash("sha256");
  return {
    add({ values }) {
      const sorted = [...values].sort(([a], [b]) => a - b);
      const cells = sorted.map(([at, { type, text, double }]) => [at, type, text, double]);
      if (cells.length > 0) hash.update(JSON.stringify(cells));
    },
    finish: () => hash.digest("hex"),
  };
}

/** Columns count from 0. */
export type Range = Record<"top" | "bottom" | "left" | "right", number>;

export const covers = ({ top, bottom, left, right }: Range, row: number, column: number) =>
  top <= row && row <= bottom && left <= column && column <= right;

/** `B2:D9`, or one cell. */
export function rangeOf(reference = ""): Range {
  const [first = "", last = first] = reference.split(":");
  const rowOf = (cell: string) => Number(cell.replace(/\D/g, ""));
  return { top: rowOf(first), bottom: rowOf(last), left: columnAt(first), right: columnAt(last) };
}
