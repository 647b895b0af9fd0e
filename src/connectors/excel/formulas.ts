// A formula that was filled down is written once, in its first cell. The others need it when that row is deleted.
import { setAttribute, setText } from "../xml/elements.js";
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

/** Is given a sheet's rows in order. */
export function sharedFormulas(): { lose(row: GridRow): void; keep(row: GridRow): void } {
  const lost = new Map<string | undefined, { text: string; row: number; column: number }>();
  return {
    lose({ formulas, number }) {
      for (const [column, { attributes, text }] of formulas) {
        if (attributes.t === "shared" && attributes.ref) lost.set(attributes.si, { text, row: number, column });
      }
    },
    keep({ formulas, number }) {
      for (const [column, formula] of formulas) {
        const first = formula.attributes.t === "shared" && !formula.attributes.ref && lost.get(formula.attributes.si);
        if (!first) continue;
        for (const name of ["t", "si"]) setAttribute(formula, name, undefined);
        setText(formula, moved(first.text, number - first.row, column - first.column));
      }
    },
  };
}
