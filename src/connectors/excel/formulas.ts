// A formula that was filled down is written once, in its first cell. The others need it when that row is deleted.
import { setAttribute, setText, type XmlElement } from "../xml/elements.js";
import type { GridRow } from "./grid.js";
import { columnAt, columnLetters } from "./rows.js";

const [COLUMN, ROW] = [String.raw`\$?[A-Z]{1,3}`, String.raw`\$?\d+`];
/** Text, sheet names and a table's columns are matched too, so that nothing in them is taken for a reference. */
const TOKEN = new RegExp(
  String.raw`"[^"]*"|'[^']*'|\[[^\]]*\]|(?<![\p{L}\p{N}_.$])(${COLUMN}${ROW}|${COLUMN}:${COLUMN}|${ROW}:${ROW})(?![\p{L}\p{N}_.(![])`,
  "gu",
);

export function moved(formula: string, rows: number, columns: number): string {
  const move = (part: string) =>
    part[0] === "$" ? part : /\d/.test(part) ? String(Number(part) + rows) : columnLetters(columnAt(part) + columns);
  return formula.replace(TOKEN, (token, reference) => (reference ? token.replace(/\$?(?:[A-Z]+|\d+)/g, move) : token));
}

/** A cell, a name or whole rows, as opposed to a function. */
const READS = /[\p{L}_][\p{L}\p{N}_.]*(?![\p{L}\p{N}_.(])|\d:/u;

/** Whether a formula reads its own row, as one that is filled down does, or nothing. A sum of a column does neither. */
function isAboutRow(formula: string, row: number): boolean {
  const own = String.raw`(?<![\p{L}\p{N}_.!$:])${COLUMN}${row}(?::${COLUMN}${row})?(?![\p{L}\p{N}_.(!:])|\[@|\[#This Row\]`;
  const code = formula.replace(/"[^"]*"/g, "");
  return !READS.test(code) || new RegExp(own, "u").test(code);
}

interface First {
  text: string;
  row: number;
  column: number;
  /** Its cell is gone. */
  lost?: boolean;
}

/** Is given a sheet's rows in order. */
export function sharedFormulas() {
  const firsts = new Map<string | undefined, First>();
  function note({ formulas, number }: GridRow): void {
    for (const [column, { attributes, text }] of formulas)
      if (attributes.t === "shared" && attributes.ref) firsts.set(attributes.si, { text, row: number, column });
  }
  const firstOf = ({ attributes }: XmlElement) => (attributes.t === "shared" ? firsts.get(attributes.si) : undefined);
  const textAt = (first: First, row: number, column: number) =>
    moved(first.text, row - first.row, column - first.column);
  return {
    /** For a row that is deleted: the columns of the formulas that aren't about it, and so stay. */
    lose(row: GridRow, isInTable: (column: number) => boolean): Set<number> {
      note(row);
      const staying = new Set<number>();
      for (const [column, formula] of row.formulas) {
        const first = firstOf(formula);
        const text = first ? textAt(first, row.number, column) : formula.text;
        if (!isInTable(column) || !isAboutRow(text, row.number)) staying.add(column);
        else if (first && formula.attributes.ref) first.lost = true;
      }
      return staying;
    },
    keep(row: GridRow): void {
      note(row);
      for (const [column, formula] of row.formulas) {
        const first = firstOf(formula);
        if (!first?.lost) continue;
        for (const name of ["t", "si"]) setAttribute(formula, name, undefined);
        setText(formula, textAt(first, row.number, column));
      }
    },
  };
}
