// Values on their way from the server and to it.
import {
  ExactNumber,
  fits,
  isJsonObject,
  type Json,
  parseJson,
  type Row,
  shortestSingle,
  withoutTrailingZeros,
} from "../../rows/index.js";
import { baseName } from "../database/capacity.js";
import { isWholeInJson, ZERO_MOMENT } from "../database/fit-mysql.js";
import type { SqlColumn } from "../database/relations.js";
import { dialect, IS_LONG } from "./dialect.js";
import { quote } from "./names.js";
import type { Cells } from "./wire.js";

/** Selects a column in a form that is exact, and that no setting of the session changes. */
export function exactly(expression: string, { native, capacity }: SqlColumn): string {
  // A FLOAT is printed with six digits, and a DOUBLE with all that it needs.
  if (capacity.type === "float") return `(${expression} * 1e0)`;
  // A clock reading would be in the session's zone, where an hour comes twice a year.
  if (capacity.type === "timestamptz")
    return `IF(${expression} IS NULL, NULL, IFNULL(UNIX_TIMESTAMP(${expression}), 0))`;
  // ZEROFILL puts zeros in front, and a BIT comes as bytes.
  return /^(bit|year)\b/.test(native) || ["integer", "decimal"].includes(capacity.type)
    ? `(${expression} + 0)`
    : expression;
}

/** Long values are hashed, since a function gives NULL for a result past max_allowed_packet. */
export function exact(column: SqlColumn, expression: string): string {
  return `CAST(${IS_LONG.test(baseName(column.native)) ? `SHA2(${expression}, 256)` : exactly(expression, column)} AS BINARY)`;
}

/** Results of `exact`, as one that differs whenever any of them does. */
export const joined = (values: string[]) =>
  `CONCAT_WS(',', ${values.map((value) => `IFNULL(HEX(${value}), '-')`).join(", ")})`;

/** A whole number for the row `q`. */
export const rowHashOf = (columns: SqlColumn[]) =>
  dialect.hash(joined(columns.map((column) => exact(column, `q.${quote(column.name)}`))));

/** A zero date has no ISO 8601 form, and stays as MySQL spells it. */
function readClock(text: string): string {
  const clock = withoutTrailingZeros(text);
  const iso = `${clock.slice(0, 10)}T${clock.slice(11)}`;
  return fits("timestamp", iso) ? iso : clock;
}

function readMoment(text: string): string {
  const [seconds = "", fraction] = withoutTrailingZeros(text).split(".");
  if (seconds === "0" && !fraction) return ZERO_MOMENT;
  return `${new Date(Number(seconds) * 1000).toISOString().slice(0, 19)}${fraction ? `.${fraction}` : ""}+00:00`;
}

function textReader({ capacity: { type, single } }: SqlColumn): ((text: string) => string) | undefined {
  switch (type) {
    case "float":
      return (text) => String(single ? shortestSingle(Number(text)) : Number(text));
    case "boolean":
      return (text) => (text === "1" ? "true" : text === "0" ? "false" : text);
    case "time":
      return withoutTrailingZeros;
    case "timestamp":
      return readClock;
    case "timestamptz":
      return readMoment;
    default:
      return undefined;
  }
}

/** Makes a row of what the server gives for `exactly`. */
export function rowReader(columns: SqlColumn[]): (cells: Cells) => Row {
  const readers = columns.map((column): ((bytes: Buffer) => string) => {
    const read = textReader(column);
    if (read) return (bytes) => read(bytes.toString("latin1"));
    return column.capacity.type === "binary" ? (bytes) => bytes.toString("base64") : (bytes) => bytes.toString();
  });
  return (cells) => readers.map((read, at) => (cells[at] ? read(cells[at]) : null));
}

const asDouble = (value: number) => value.toExponential();

/** MySQL's own parser is sure to get any other number right. */
const MAY_BE_MISREAD = /[\d.]{16}|\d[eE][+-]?\d/;

/** Each double of a document, after its path. */
function* doublesIn(value: Json, path: string): Generator<[string, number]> {
  if (typeof value === "number" || value instanceof ExactNumber) {
    const numeral = String(value);
    if (!isWholeInJson(numeral)) yield [path, Number(numeral)];
  } else if (Array.isArray(value)) {
    for (const [at, item] of value.entries()) yield* doublesIn(item, `${path}[${at}]`);
  } else if (isJsonObject(value)) {
    for (const [name, item] of Object.entries(value)) yield* doublesIn(item, `${path}.${JSON.stringify(name)}`);
  }
}

/** MySQL reads 8.533e68 in a document as 8.532999999999999e68. In SQL it reads it right, so such numbers are set again. */
function jsonLiteral(text: string, literal: (text: string) => string): string {
  const doubles = MAY_BE_MISREAD.test(text) ? [...doublesIn(parseJson(text), "$")] : [];
  if (doubles.length === 0) return literal(text);
  const settings = doubles.map(([path, value]) => `${literal(path)}, ${asDouble(value)}`);
  return `JSON_REPLACE(${literal(text)}, ${settings.join(", ")})`;
}

/** Spells a fitted cell in SQL. The session's zone must be a fixed offset. */
export function cellWriter({ capacity }: SqlColumn, literal: (text: string) => string): (cell: string) => string {
  const number = (cell: string) => (/^-?\d+(\.\d+)?$/.test(cell) ? withoutTrailingZeros(cell) : literal(cell));
  switch (capacity.type) {
    case "integer":
    case "decimal":
      return number;
    case "boolean":
      return (cell) => (cell === "true" ? "1" : cell === "false" ? "0" : number(cell));
    case "float":
      return (cell) => asDouble(capacity.single ? Math.fround(Number(cell)) : Number(cell));
    case "time":
    case "timestamp":
      return (cell) => literal(withoutTrailingZeros(cell));
    case "timestamptz":
      return (cell) => {
        if (cell === ZERO_MOMENT) return literal(cell);
        const [fraction = ""] = /\.\d{1,6}/.exec(cell) ?? [];
        return `FROM_UNIXTIME(${Date.parse(cell.replace(/\.\d+/, "")) / 1000}${fraction})`;
      };
    case "binary":
      return (cell) => `FROM_BASE64(${literal(cell)})`;
    case "json":
      return capacity.doubles ? (cell) => jsonLiteral(cell, literal) : literal;
    default:
      return literal;
  }
}
