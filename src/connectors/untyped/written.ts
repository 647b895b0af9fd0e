// A text file as a destination. Its cells are read as the types that are written to it, however they are spelt.
import { quote, RowtrailError } from "../../base/index.js";
import { type Cell, type Column, describeKey, fits } from "../../rows/index.js";
import { readCell } from "./cells.js";
import type { DecimalMark } from "./conventions.js";

/** What a read gives for a cell's text. */
export function reread({ name, type }: Column, text: string, decimal: DecimalMark | undefined, key = false): Cell {
  return fits(type, text) ? text : readCell({ name, type, basis: "inferred", key, lenient: true, decimal }, text);
}

export function refuseRespeltKey(column: Column, cell: string, decimal: DecimalMark | undefined): void {
  const read = reread(column, cell, decimal, true);
  if (read === cell) return;
  const { name } = column;
  const fault = `the key ${describeKey([name], [cell])} would be read back as another, ${describeKey([name], [read])}`;
  throw new RowtrailError("BAD_VALUE", `${fault}. Declare it with columns: {${quote(name)}: text}.`);
}
