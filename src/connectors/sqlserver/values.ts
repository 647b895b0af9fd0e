import { quote } from "../../base/index.js";
import {
  type Cell,
  parseValue,
  plainDecimal,
  type Row,
  shortestSingle,
  withoutTrailingZeros,
} from "../../rows/index.js";
import { baseName, unpadded } from "../database/capacity.js";
import type { SqlColumn } from "../database/relations.js";
import { DatabaseError } from "../database/sessions.js";
import { isNarrow } from "./dialect.js";
import { isSpatial, shapeAsText } from "./spatial.js";

/** Style 126 keeps the digits of times, floats and money, and is an error for bytes. */
function variantAsText(variant: string): string {
  const isBinary = `CAST(SQL_VARIANT_PROPERTY(${variant}, 'BaseType') AS nvarchar(128)) LIKE '%binary'`;
  const hex = `CONVERT(nvarchar(max), CAST(${variant} AS varbinary(8000)), 1)`;
  return `CASE WHEN ${isBinary} THEN ${hex} ELSE CONVERT(nvarchar(max), ${variant}, 126) END`;
}

/** Selects a column in a form that the driver passes on exactly. It would round decimals, money and times. */
export function exactly(expression: string, column: SqlColumn): string {
  const { native, capacity } = column;
  if (native.endsWith("money")) return `CONVERT(varchar(50), CAST(${expression} AS decimal(19,4)))`;
  if (native === "sql_variant") return variantAsText(expression);
  if (isSpatial(column)) return shapeAsText(expression);
  if (capacity.opaque || native === "json" || baseName(native).endsWith("text"))
    return `CAST(${expression} AS nvarchar(max))`;
  switch (capacity.type) {
    case "decimal":
      return `CONVERT(varchar(50), ${expression})`;
    case "date":
    case "time":
    case "timestamp":
    case "timestamptz":
      return `CONVERT(varchar(50), ${expression}, ${capacity.ticks ? 126 : 121})`;
    case "text":
      return isNarrow(column)
        ? `CAST(${expression} AS nvarchar(${(capacity.length ?? Infinity) <= 4000 ? 4000 : "max"}))`
        : expression;
    default:
      return expression;
  }
}

/** Makes a cell of what the driver gives for `exactly`. */
export function cellReader({ capacity }: SqlColumn): (value: unknown) => Cell {
  const { type, padded, single } = capacity;
  switch (type) {
    case "text":
      return padded ? (value) => unpadded(String(value)) : String;
    case "decimal":
      return (value) => plainDecimal(String(value)) ?? String(value);
    case "float":
      return single ? (value) => String(shortestSingle(Number(value))) : String;
    case "binary":
      return (value) => (value as Buffer).toString("base64");
    case "uuid":
      return (value) => String(value).toLowerCase();
    case "date":
    case "time":
    case "timestamp":
    case "timestamptz":
      return (value) => parseValue(type, String(value)) ?? String(value);
    default:
      return String;
  }
}

/** Makes a row of what the driver gives for these columns. */
export function rowReader(columns: SqlColumn[]): (values: unknown[]) => Row {
  const readers = columns.map((column) => {
    const read = cellReader(column);
    return (value: unknown) => {
      if (value === null) return null;
      if (column.capacity.type === "binary" || !Buffer.isBuffer(value)) return read(value);
      const fault = `the column ${quote(column.name)} (${column.native}) arrives as bytes, as an Always Encrypted one does`;
      throw new DatabaseError("BAD_QUERY", `${fault}. Rowtrail can't decrypt it: give a query that leaves it out.`);
    };
  });
  return (values) => readers.map((read, at) => read(values[at]));
}

const XML_DECLARATION = /^\ufeff?\s*<\?xml\s[^>]*\?>\s*|^\ufeff/;

/**
 * Drops what the server would refuse and never keep: zeros past a column's last digit, and XML's declaration, whose
 * encoding is no longer that of the text.
 */
export function castable({ native, capacity }: SqlColumn): ((cell: string) => string) | undefined {
  if (native === "xml") return (cell) => cell.replace(XML_DECLARATION, "");
  const { type, scale } = capacity;
  if (type === "integer" || scale === undefined) return undefined;
  const tooLong = new RegExp(`\\.\\d{${scale + 1},}`);
  return (cell) => cell.replace(tooLong, withoutTrailingZeros);
}

/** For text that has a decimal point and no spaces. */
function withoutFinalZeros(text: string): string {
  const trimmed = `REPLACE(RTRIM(REPLACE(${text}, '0', ' ')), ' ', '0')`;
  return `REPLACE(RTRIM(REPLACE(${trimmed}, '.', ' ')), ' ', '.')`;
}

/** A column's values as text that is spelled as cells are. */
export function asCellText(name: string, column: SqlColumn): string {
  const text = exactly(name, column);
  switch (column.capacity.type) {
    case "boolean":
      return `CASE ${name} WHEN 1 THEN 'true' WHEN 0 THEN 'false' END`;
    case "float": {
      // The 17 digits of style 3 always name the same float; a decimal is easier to read, where it does too.
      const decimal = `TRY_CAST(${name} AS decimal(24,9))`;
      const plain = withoutFinalZeros(`CONVERT(varchar(50), ${decimal})`);
      const long = `LTRIM(RTRIM(CONVERT(varchar(50), ${name}, 3)))`;
      return `CASE WHEN CAST(${decimal} AS ${column.native}) = ${name} THEN ${plain} ELSE ${long} END`;
    }
    case "uuid":
      return `LOWER(CONVERT(varchar(36), ${name}))`;
    case "timestamp":
      return `REPLACE(${text}, ' ', 'T')`;
    case "timestamptz":
      return `STUFF(REPLACE(${text}, ' ', ''), 11, 0, 'T')`;
    default:
      return `CAST(${text} AS nvarchar(max))`;
  }
}

/** A key column's values as text, in their exact form: no zeros at the end of a fraction, and moments in UTC. */
export function asKeyText(name: string, column: SqlColumn): string {
  const { type, scale } = column.capacity;
  if (type === "timestamptz") {
    const utc = `CONVERT(varchar(50), CAST(SWITCHOFFSET(${name}, '+00:00') AS datetime2(7)), 121)`;
    return `${withoutFinalZeros(`REPLACE(${utc}, ' ', 'T')`)} + 'Z'`;
  }
  const text = asCellText(name, column);
  return scale ? `CASE WHEN ${text} LIKE '%.%' THEN ${withoutFinalZeros(text)} ELSE ${text} END` : text;
}
