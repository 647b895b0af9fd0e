import { stripVTControlCharacters } from "node:util";

/** Rows of cells, which may be coloured, in aligned columns. */
export function table(rows: string[][]): string[] {
  const width = (cell = "") => stripVTControlCharacters(cell).length;
  const widths = rows[0]?.map((_, index) => rows.reduce((most, row) => Math.max(most, width(row[index])), 0)) ?? [];
  return rows.map((row) =>
    row
      .map((cell, index) => cell + " ".repeat((widths[index] ?? 0) - width(cell)))
      .join("  ")
      .trimEnd(),
  );
}
