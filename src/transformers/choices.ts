import {
  type Cell,
  type ColumnType,
  convertCell,
  exactForm,
  fits,
  isNumeric,
  type Json,
  plainDecimal,
  type Row,
} from "../rows/index.js";
import { cellText, cellValue, jsonCell, literal, textReader } from "./cells.js";
import { type Field, type Output, reader } from "./stage.js";

/** Where a cell may come from: a column, or a value in the configuration. */
export type Choice = Field | { value: Json };

function commonType(types: readonly ColumnType[]): ColumnType {
  if (new Set(types).size <= 1) return types[0] ?? "text";
  if (types.includes("json")) return "json";
  return types.every((type) => isNumeric(type)) ? "decimal" : "text";
}

function commonColumn(name: string, choices: readonly Choice[]): Output["column"] {
  const columns = choices.flatMap((choice) => ("column" in choice ? [choice.column] : []));
  const types = columns.map((column) => column.type);
  const own = commonType(types);
  for (const choice of choices) {
    if (!("value" in choice) || choice.value === null) continue;
    const { type, cell } = literal(choice.value);
    const adopts = columns.length > 0 && own !== "text" && own !== "json" && fits(own, cell ?? "");
    if (!adopts) types.push(type);
  }
  const type = commonType(types);
  const unsettled = columns.some((column) => column.unsettled);
  // A decimal can't hold a float's NaN, which is then kept as text.
  const inferred = columns.some((column) => column.inferred || (column.type === "float" && type === "decimal"));
  return { name, type, ...(unsettled && { unsettled }), ...(inferred && type !== "json" && { inferred }) };
}

function readAs(type: ColumnType, choice: Choice): (row: Row) => Cell {
  if ("value" in choice) {
    const { cell } = literal(choice.value);
    const decimal = type === "decimal" && cell !== null ? plainDecimal(cell) : undefined;
    const constant = type === "json" ? jsonCell(choice.value) : (decimal ?? cell);
    return () => constant;
  }
  const { column } = choice;
  return reader(choice, (cell) => {
    if (type === "json") return jsonCell(cellValue(column, cell));
    if (type === "text") return cellText(column, cell);
    return column.type === "float" && type === "decimal" && fits("float", cell) ? (plainDecimal(cell) ?? cell) : cell;
  });
}

/** A column that can hold any of the choices exactly, filled from whichever one `pick` gives the position of. */
export function chosenOutput(name: string, choices: readonly Choice[], pick: (row: Row) => number): Output {
  const column = commonColumn(name, choices);
  const readers = choices.map((choice) => readAs(column.type, choice));
  return { column, cell: (row) => readers[pick(row)]?.(row) ?? null };
}

/** Tests a column for a value of the configuration. Numbers match their text, and NULL matches NULL. */
export function equalTo(field: Field, value: Json): (row: Row) => boolean {
  const { column, index } = field;
  const readText = textReader(field);
  const { type, cell } = literal(value);
  if (cell === null) return (row) => readText(row) === null;
  if (column.type === "json" && type !== "json") return (row) => readText(row) === cell;
  const wanted = exactForm(column.type, convertCell(cell, type, column) ?? cell);
  return (row) => {
    const actual = row[index] ?? null;
    return actual !== null && exactForm(column.type, actual) === wanted;
  };
}
