import { quote, RowtrailError } from "../../base/index.js";
import type { DeclaredType } from "../../config/index.js";
import { familyOf, type NotedColumn, withoutShorthand } from "../../connectors/index.js";
import {
  type Cell,
  type Column,
  type ColumnType,
  columnIndex,
  convertCell,
  fits,
  isTagged,
  parseValue,
  type Row,
  untagged,
} from "../../rows/index.js";
import { CASTS, caster, cellValue, jsonCell, reader } from "../../transformers/index.js";

/** A column whose cells have to be converted or checked. Plain JSON, so that a decoder can take it to another thread. */
export type Conversion = {
  index: number;
  name: string;
  from: ColumnType;
  inferred: boolean;
  fromCells: boolean;
  tagged: boolean;
  to: ColumnType;
  cast: string | null;
};

/** The V1 type whose range a database's integer type has. */
const NATIVE_RANGES = new Map([
  ["tinyint", "UInt8"],
  ["smallint", "Int16"],
  ["int2", "Int16"],
  ["int", "Int32"],
  ["integer", "Int32"],
  ["int4", "Int32"],
  ["bigint", "Int64"],
  ["int8", "Int64"],
]);

function surelyFits(column: Column, { type, cast = "" }: DeclaredType): boolean {
  if (column.type !== type || cast === "Float32" || (column.inferred && type !== "text")) return false;
  const wanted = CASTS.get(cast)?.range;
  const held = CASTS.get(NATIVE_RANGES.get(column.native?.type ?? "") ?? "")?.range;
  return !wanted || (held !== undefined && held[0] >= wanted[0] && held[1] <= wanted[1]);
}

/** The columns as declared, and the work that it takes to make their cells so. */
export function declareTypes(
  before: readonly NotedColumn[],
  declared: ReadonlyMap<string, DeclaredType>,
): { columns: Column[]; conversions: Conversion[] } {
  const columns = [...before];
  const conversions: Conversion[] = [];
  for (const [name, wanted] of declared) {
    const index = columnIndex(before, name, wanted.cast ? "comparisonColumns" : "columns");
    const column = before[index];
    if (!column) continue;
    const { type: from, inferred = false, fromCells = false } = column;
    if (from !== wanted.type || inferred) columns[index] = { name, type: wanted.type };
    if (surelyFits(column, wanted)) continue;
    const tagged = isTagged(column);
    conversions.push({ index, name, from, inferred, fromCells, tagged, to: wanted.type, cast: wanted.cast ?? null });
  }
  return { columns, conversions };
}

function losslessly(column: NotedColumn, type: ColumnType): (cell: string) => Cell {
  // Behind transformers, a file's column learns only here that it holds dates.
  const mayBeShort = column.fromCells && familyOf(type) === "moment";
  return (cell) => {
    if (column.type === "json" && cell === "null") return null;
    if (type === "json" && column.type !== "text") return jsonCell(cellValue(column, cell));
    const text = mayBeShort ? withoutShorthand(cell, true) : cell;
    const converted = convertCell(text, column.type, { name: column.name, type }) ?? text;
    const result = fits(type, converted) ? converted : parseValue(type, converted);
    if (result !== undefined) return result;
    throw new RowtrailError(
      "BAD_VALUE",
      `${quote(converted)} doesn't fit the declared type ${type}. Correct the value, or declare another type.`,
    );
  };
}

/** A value that the declared type leaves as it is keeps its tag. */
function pastTags(from: ColumnType, to: ColumnType, convert: (cell: string) => Cell): (cell: string) => Cell {
  return (cell) => {
    const plain = untagged(from, cell);
    const converted = plain === null ? null : convert(plain);
    return from === to && converted === plain ? cell : converted;
  };
}

/** Converts a row into a new one, and throws on a value that doesn't fit. */
export function declaredRowConverter(conversions: readonly Conversion[]): (row: Row) => Row {
  if (conversions.length === 0) return (row) => row;
  const writes = conversions.map(({ index, name, from, inferred, fromCells, tagged, to, cast }) => {
    const column = { name, type: from, inferred, fromCells };
    const convert = cast ? caster(column, cast) : losslessly(column, to);
    return { index, read: reader({ column, index }, tagged ? pastTags(from, to, convert) : convert) };
  });
  return (row) => {
    const next = row.slice();
    for (const { index, read } of writes) next[index] = read(row);
    return next;
  };
}
