import { quote, RowtrailError } from "../../base/index.js";
import type { ColumnType } from "../../rows/index.js";
import type { Conventions, Spelling } from "./conventions.js";
import type { Expected, NotedColumn } from "./names.js";

/** A column's type, and what becomes of a value that doesn't fit it. */
export type TypeRule = {
  name: string;
  type: ColumnType;
  /** `inferred`: it is kept as text. `declared`: it fails. `cast`: it is left to the V1 cast that follows. */
  basis: "inferred" | "declared" | "cast";
};

/** A declared type wins, and then the last snapshot's, so that the values decide only once. */
export function typeRule(name: string, { declared, previous }: Expected, infer: () => ColumnType): TypeRule {
  if (declared) return { name, type: declared.type, basis: declared.cast ? "cast" : "declared" };
  return { name, type: previous?.type ?? infer(), basis: "inferred" };
}

/** A column that is left to a cast may hold anything until then, so it counts as inferred. */
export function columnOf(rule: TypeRule & Conventions & Spelling & Pick<NotedColumn, "fromCells">): NotedColumn {
  const { name, type, basis, decimal, dateOrder, padded, fromCells } = rule;
  const notes = { inferred: basis !== "declared" || undefined, fromCells, decimal, dateOrder, padded };
  return { name, type, ...Object.fromEntries(Object.entries(notes).filter(([, note]) => note !== undefined)) };
}

export function misfit({ name, type, basis }: TypeRule, text: string): string {
  if (basis !== "declared") return text;
  throw new RowtrailError(
    "BAD_VALUE",
    `the column ${quote(name)} is declared as ${type}, which ${quote(text)} isn't. Correct the value, or declare another type.`,
  );
}
