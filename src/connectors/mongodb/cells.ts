// How a field's values become a column's cells, and back. A tagged column's `native.type` is its kind: what a cell
// without a tag is. NULL there is a missing field, or with "or null" after the kind, null.

import {
  type Cell,
  type Column,
  type ColumnType,
  fits,
  isTagged,
  looksTagged,
  parseValue,
  plainDecimal,
  shortestDecimal,
  TAGGED,
  tagOf,
  untaggedJson,
} from "../../rows/index.js";
import { fitsInt32, isNested, isNothing, isNumber, nested, tagged, type Value } from "./decode.js";
import { fractionType, jsonToBson, toBson, wholeType } from "./encode.js";
import type { Driver } from "./server.js";

const OR_NULL = " or null";

/** A kind is a BSON type, or one of three more: `int` also has Int64s too large for it, `number` has Int32s and doubles, and `any`. */
const COLUMN_TYPES: Record<string, ColumnType> = {
  int: "integer",
  long: "integer",
  number: "float",
  double: "float",
  decimal: "decimal",
  bool: "boolean",
  date: "timestamptz",
  uuid: "uuid",
  object: "json",
  array: "json",
  any: "json",
};

const KINDS: Record<ColumnType, string> = {
  text: "string",
  integer: "int",
  decimal: "decimal",
  float: "double",
  boolean: "bool",
  date: "date",
  time: "string",
  timestamp: "date",
  timestamptz: "date",
  uuid: "uuid",
  binary: "binary",
  json: "any",
};

export const columnTypeOf = (kind: string) => COLUMN_TYPES[kind] ?? (kind.startsWith("binary") ? "binary" : "text");

export function taggedColumn(name: string, kind: string, nullIsNull = false): Column {
  return { name, type: columnTypeOf(kind), native: { system: TAGGED, type: kind + (nullIsNull ? OR_NULL : "") } };
}

export function kindOf({ type, native }: Column): string {
  if (native?.system === TAGGED) return native.type.replace(OR_NULL, "");
  return type === "integer" && native?.type.startsWith("bigint") ? "long" : KINDS[type];
}

const nothingOf = (column: Column) => (!isTagged(column) || column.native?.type.endsWith(OR_NULL) ? "null" : "missing");

/** The BSON type of a cell without a tag. */
function typeUnder(kind: string, { type, inferred }: Column, cell: string): string {
  if (!fits(type, cell)) return "string";
  if (kind === "int") return wholeType(cell);
  if (kind === "long") return wholeType(cell) === "decimal" ? "decimal" : kind;
  if (kind === "number") return fits("integer", cell) && fitsInt32(cell) ? "int" : "double";
  // Nobody said that a number in a file is a decimal, and programs expect a double.
  if (kind === "decimal" && inferred) return fractionType(cell);
  return kind === "objectId" && !/^[0-9a-f]{24}$/.test(cell) ? "string" : kind;
}

function asPlain(type: ColumnType, value: Value): Cell {
  if (isNothing(value)) return null;
  if (type === "json" || isNested(value)) return untaggedJson(nested(value));
  const { text } = value;
  if (value.type === "date" && (type === "date" || type === "timestamp")) return parseValue(type, text) ?? text;
  if (!isNumber(value)) return text;
  return (type === "integer" ? shortestDecimal(text) : type === "decimal" ? plainDecimal(text) : text) ?? text;
}

export function cellReader(column: Column): (value: Value) => Cell {
  if (!isTagged(column)) return (value) => asPlain(column.type, value);
  const [kind, nothing] = [kindOf(column), nothingOf(column)];
  return (value) => {
    const { type, text } = value;
    if (type === nothing) return null;
    if (kind === "any") return nested(value);
    const isOwn = type === "string" ? kind === type : typeUnder(kind, column, text) === type;
    return isOwn && !looksTagged(text) ? text : tagged(value);
  };
}

/** Gives undefined for a field that is to be missing. */
export function cellWriter(driver: Driver, column: Column): (cell: Cell) => unknown {
  const [kind, tags] = [kindOf(column), isTagged(column)];
  const nothing = nothingOf(column) === "null" ? null : undefined;
  return (cell) => {
    if (cell === null) return nothing;
    const tag = tags && kind !== "any" ? tagOf(cell) : undefined;
    if (tag) return toBson(driver, { type: tag.type, text: tag.json[0] === '"' ? JSON.parse(tag.json) : tag.json });
    const type = typeUnder(kind, column, cell);
    return type === "any" ? jsonToBson(driver, cell, tags) : toBson(driver, { type, text: cell });
  };
}

/** What a read gives for a cell of a column without tags, once it is written. */
export function readsAs(column: Column, cell: string): Cell {
  if (column.type !== "json" || isTagged(column)) return cell;
  return cell.trim() === "null" ? null : fits("json", cell) ? cell : JSON.stringify(cell);
}

/** Each value that a read could give as this cell. Without tags, "7" may be text or a number. */
export function spellingsOf(driver: Driver, column: Column, cell: string): unknown[] {
  const own = cellWriter(driver, column)(cell);
  if (isTagged(column) || column.type === "json") return [own];
  const like = (type: string, text = cell) => [toBson(driver, { type, text })];
  const digits = cell.length <= 34 && fits("decimal", cell);
  return [
    own,
    ...(typeof own === "string" ? [] : like("string")),
    ...(/^[0-9a-f]{24}$/.test(cell) ? like("objectId") : []),
    // Numbers are found by their value, and the double 0.1 isn't the decimal.
    ...(digits && (typeof own === "string" || cell.includes(".")) ? [...like("decimal"), ...like("double")] : []),
    ...(typeof own === "string" && fits("uuid", cell) ? like("uuid") : []),
    ...(typeof own === "string" && fits("boolean", cell) ? like("bool") : []),
    ...(typeof own === "string" && /\.\d{3}Z$/.test(cell) && fits("timestamptz", cell) ? like("date") : []),
    ...(column.type === "binary" && typeof own !== "string" ? like("binary3") : []),
  ];
}
