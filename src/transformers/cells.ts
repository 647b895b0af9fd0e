import { quote } from "../base/index.js";
import {
  type Cell,
  type Column,
  cellToJson,
  ExactNumber,
  exactNumber,
  fits,
  type Json,
  parseJson,
  type Row,
  shortestDecimal,
  stringifyJson,
} from "../rows/index.js";
import type { InOut } from "./settings.js";
import {
  badValue,
  type Field,
  fieldOf,
  type Output,
  reader,
  type Stage,
  type TracedColumn,
  withColumn,
} from "./stage.js";

/** A cell as text: a JSON string loses its quotes, and a whole float gains `.0`. */
export function cellText({ type, inferred }: Column, cell: string): Cell {
  // An inferred type can widen between runs, and that mustn't change the text.
  if (type === "float") return !inferred && fits("integer", cell) ? `${cell}.0` : cell;
  if (type !== "json" || (cell[0] !== '"' && cell !== "null")) return cell;
  return jsonText(cellToJson(type, cell));
}

export function jsonText(value: Json): Cell {
  return value === null || typeof value === "string" ? value : stringifyJson(value);
}

export function jsonCell(value: Json): Cell {
  return value === null ? null : stringifyJson(value);
}

/** A cell as a member of a list or an object, where every number can be a number. */
export function cellValue({ type }: Column, cell: string): Json {
  return (type === "integer" || type === "decimal") && fits(type, cell) ? exactNumber(cell) : cellToJson(type, cell);
}

/** A cell that holds a list or an object, perhaps as JSON text. */
export function nestedValue(column: TracedColumn, cell: string): Json {
  const value = cellValue(column, cell);
  if (typeof value !== "string") return value;
  try {
    return parseJson(value);
  } catch {
    if (column.type === "json" && !column.unsettled && fits("json", cell)) return value;
    throw badValue(`${quote(value)} isn't JSON. Correct the value, or filter its row out first.`);
  }
}

export function listReader(field: Field): (row: Row) => Json[] | null {
  return reader(field, (cell) => {
    const value = nestedValue(field.column, cell);
    if (value === null || Array.isArray(value)) return value;
    throw badValue(
      `${quote(cell)} isn't a list. Name a column of lists, or make one with strings.split_into_listfield.`,
    );
  });
}

export function textReader(field: Field): (row: Row) => Cell {
  return reader(field, (cell) => cellText(field.column, cell));
}

export function textReaders(columns: readonly TracedColumn[], names: readonly string[], setting: string) {
  const readers = names.map((name) => textReader(fieldOf(columns, name, setting)));
  return (row: Row): Cell[] => readers.map((read) => read(row));
}

/** Booleans as Python writes them, which V1's templates and GUIDs do. */
export function pythonText(column: Column, cell: string): Cell {
  const text = cellText(column, cell);
  if ((column.type !== "boolean" && column.type !== "json") || !fits("boolean", cell)) return text;
  return cell === "true" ? "True" : "False";
}

export function textOutput(field: Field, column: Output["column"], change: (text: string) => Cell): Output {
  return {
    column,
    cell: reader(field, (cell) => {
      const text = cellText(field.column, cell);
      return text === null ? null : change(text);
    }),
  };
}

/** The commonest step: a function of `inField`'s text gives `outField`. */
export function mapText(
  config: InOut,
  columns: readonly TracedColumn[],
  change: (text: string) => Cell,
  type: Column["type"] = "text",
): Stage {
  const field = fieldOf(columns, config.inField, "inField");
  const { column, cell } = textOutput(field, { name: config.outField ?? config.inField, type }, change);
  return withColumn(columns, column, cell);
}

/** A value from the configuration, with the type that it is written in. */
export function literal(value: Json): { type: Column["type"]; cell: Cell } {
  if (value === null || typeof value === "string") return { type: "text", cell: value };
  if (typeof value === "boolean") return { type: "boolean", cell: String(value) };
  if (typeof value !== "number" && !(value instanceof ExactNumber)) return { type: "json", cell: stringifyJson(value) };
  const plain = shortestDecimal(String(value)) ?? String(value);
  if (fits("integer", plain)) return { type: "integer", cell: plain };
  return typeof value === "number" ? { type: "float", cell: String(value) } : { type: "decimal", cell: plain };
}
