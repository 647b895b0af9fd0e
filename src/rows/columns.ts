import { quote, RowtrailError, suggest } from "../base/index.js";

export const COLUMN_TYPES = [
  "text",
  "integer",
  "decimal",
  "float",
  "boolean",
  "date",
  "time",
  "timestamp",
  "timestamptz",
  "uuid",
  "binary",
  "json",
] as const;

export type ColumnType = (typeof COLUMN_TYPES)[number];

export function isNumeric(type: ColumnType): boolean {
  return type === "integer" || type === "decimal" || type === "float";
}

export interface Column {
  name: string;
  type: ColumnType;
  /** The type was guessed from the data, so a value that doesn't fit it is kept, and compared, as text. */
  inferred?: boolean;
  /** The type as a database declares it, such as `decimal(38,10)`: used to create and check destination columns. */
  native?: { system: string; type: string };
}

/** A value as exact text, in the form that `fits` accepts for its column's type. Null is NULL. */
export type Cell = string | null;

/** One cell for each column, in the columns' order. */
export type Row = Cell[];

export interface ColumnChange {
  column: string;
  typeBefore: ColumnType | null;
  typeAfter: ColumnType | null;
}

/** Neither NULL nor blank. Most cells show it by their first character. */
export function hasValue(cell: Cell | undefined): boolean {
  return typeof cell === "string" && ((cell > "!" && cell < "\x7f") || cell.trim() !== "");
}

export function namesOf(columns: readonly Column[]): string[] {
  return columns.map((column) => column.name);
}

/** The position of a column that `setting` names, or an error that suggests the nearest. */
export function columnIndex(columns: readonly Column[], name: string, setting: string): number {
  const index = columns.findIndex((column) => column.name === name);
  if (index >= 0) return index;
  throw new RowtrailError(
    "UNKNOWN_COLUMN",
    `${setting} names the column ${quote(name)}, which doesn't exist. ${suggest(name, namesOf(columns))}`,
  );
}

export function columnChanges(before: readonly Column[], after: readonly Column[]): ColumnChange[] {
  const typesBefore = new Map(before.map((column) => [column.name, column.type]));
  const typesAfter = new Map(after.map((column) => [column.name, column.type]));
  return [...new Set([...typesBefore.keys(), ...typesAfter.keys()])]
    .map((column) => ({
      column,
      typeBefore: typesBefore.get(column) ?? null,
      typeAfter: typesAfter.get(column) ?? null,
    }))
    .filter((change) => change.typeBefore !== change.typeAfter);
}
