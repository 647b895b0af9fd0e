import { quote as quoted, tableNameParts } from "../../base/index.js";
import { baseName, type Capacity, capacityOf, integerBits } from "../database/capacity.js";
import type { Field, SqlColumn, TableColumn } from "../database/relations.js";
import { DatabaseError } from "../database/sessions.js";
import type { Dialect } from "../database/types.js";
import { isSpatial, shapeFromText } from "./spatial.js";

const MAX_NAME_LENGTH = 128;
const MAX_PRECISION = 38;
/** A clustered index holds 900 bytes. */
const MAX_KEY_LENGTH = 450;
/** Keys that differ by case or accent are different keys. */
const KEY_COLLATION = "Latin1_General_BIN2";

export function quote(name: string): string {
  if (name === "" || name.length > MAX_NAME_LENGTH || name.includes("\u0000")) {
    const fault = `${quoted(name)} can't be a name in SQL Server, which takes 1 to ${MAX_NAME_LENGTH} characters`;
    throw new DatabaseError("BAD_NAME", `${fault}. Choose another; frames.rename_columns renames a column.`);
  }
  // Babelfish can't parse a doubled ].
  return name.includes("]") ? `"${name.replaceAll('"', '""')}"` : `[${name}]`;
}

export function literal(text: string): string {
  return `N'${text.replaceAll("'", "''")}'`;
}

/** Whether the column holds only the characters of its collation's code page. */
export function isNarrow({ native }: SqlColumn): boolean {
  return ["char", "varchar", "text"].includes(baseName(native));
}

/** Without limits of its own a decimal gets ten digits less than the most, so that it can grow on either side. */
function decimal(whole = 18, scale = 10): string {
  const precision = Math.min(Math.max(whole, 0) + Math.max(scale, 0), MAX_PRECISION);
  return `decimal(${Math.max(precision, 1)},${Math.min(Math.max(scale, 0), precision)})`;
}

function spell({ type, length, whole, scale, single, range }: Capacity, isKey: boolean): string {
  const sized = (name: string, most: number, mostInKey: number) =>
    `${name}(${isKey ? Math.min(length ?? Infinity, mostInKey) : length !== undefined && length <= most ? length : "max"})`;
  switch (type) {
    case "text":
    case "json":
      return sized("nvarchar", 4000, MAX_KEY_LENGTH);
    case "binary":
      return sized("varbinary", 8000, 2 * MAX_KEY_LENGTH);
    case "integer":
      if (whole === undefined) return "bigint";
      if (!range) return whole <= 18 ? "bigint" : decimal(MAX_PRECISION, 0);
      return { 16: "smallint", 32: "int", 64: "bigint", 0: decimal(whole, 0) }[integerBits(range) ?? 0];
    case "decimal":
      return decimal(whole, scale);
    case "float":
      return single ? "real" : "float";
    case "boolean":
      return "bit";
    case "uuid":
      return "uniqueidentifier";
    case "date":
      return "date";
    default:
      return `${{ time: "time", timestamp: "datetime2", timestamptz: "datetimeoffset" }[type]}(${Math.min(scale ?? 7, 7)})`;
  }
}

/** Text becomes nvarchar, since the other database's code page may lack characters that this one's has. */
function keep(native: string, isKey: boolean): string | undefined {
  if (native === "xml" && !isKey) return native;
  return ["text", "json", "binary"].includes(capacityOf("sqlserver", native).type) ? undefined : native;
}

function define(native: string, isKey: boolean): string {
  return isKey && native.startsWith("nvarchar") ? `${native} COLLATE ${KEY_COLLATION}` : native;
}

/** SQL Server resets whatever ALTER COLUMN doesn't repeat; Babelfish refuses to have it repeated. */
export function alterColumn(table: string, column: TableColumn, native: string, isKey = false): string {
  const kept = column.collation && native.startsWith("nvarchar") ? `${native} COLLATE ${column.collation}` : undefined;
  const definition = `${kept ?? define(native, isKey)} ${column.nullable ? "NULL" : "NOT NULL"}`;
  return `ALTER TABLE ${table} ALTER COLUMN ${quote(column.name)} ${column.babelfish ? native : definition}`;
}

/** Values are staged as text and cast by the server, since the driver's typed parameters round. */
function staged(alias: string, { staged: name, column }: Field): string {
  const { native, capacity, collation } = column;
  const value = `${alias}.${name}`;
  if (capacity.type === "binary") return value;
  if (capacity.type === "float") return `CAST(${value}_float AS ${native})`;
  if (native === "sql_variant") return `CAST(CAST(${value} AS nvarchar(4000)) AS sql_variant)`;
  if (isSpatial(column)) return shapeFromText(value, column);
  // Without style 1, the white space between elements is dropped.
  if (native === "xml" && !column.babelfish) return `CONVERT(xml, ${value}, 1)`;
  if (capacity.type !== "text" || capacity.opaque) return `CAST(${value} AS ${native})`;
  // Babelfish updates an nchar column to question marks when the value has a COLLATE.
  const plain = !collation || (column.babelfish && baseName(native) === "nchar");
  const collated = plain ? value : `${value} COLLATE ${collation}`;
  // Never a cast to a sized type, which would cut the text short.
  return isNarrow(column) ? `CAST(${collated} AS varchar(max))` : collated;
}

/** A condition. `=` alone would ignore trailing zeros. */
function sameBytes(a: string, b: string): string {
  return `${a} = ${b} AND DATALENGTH(${a}) = DATALENGTH(${b})`;
}

/** A condition on the characters of two texts, which no collation or padding rule applies to. */
export function sameText(a: string, b: string): string {
  const bytesOf = (text: string) => `CAST(CAST(${text} AS nvarchar(max)) AS varbinary(max))`;
  return sameBytes(bytesOf(a), bytesOf(b));
}

export const dialect: Dialect = {
  system: "sqlserver",
  quote,
  boolean: (value) => (value ? "1" : "0"),
  temporary: (name) => `#${name}`,
  createTemporary: (table, definitions) => `CREATE TABLE ${table} (${definitions.join(", ")})`,
  spell,
  keep,
  define,
  addColumn: (table, name, definition) => `ALTER TABLE ${table} ADD ${quote(name)} ${definition} NULL`,
  renameColumn(table, from, to) {
    // The procedure works in the database that it is called in.
    const parts = tableNameParts(table).map(({ text }) => quote(text));
    const procedure = parts.length > 2 ? `${parts[0]}.sys.sp_rename` : "sp_rename";
    return `EXEC ${procedure} ${literal([...parts.slice(-2), quote(from)].join("."))}, ${literal(to)}, 'COLUMN'`;
  },
  alterColumn: (table, column, native) => alterColumn(table, column, native),
  staged,
  identical({ capacity }, a, b) {
    if (capacity.type === "binary") return sameBytes(a, b);
    return capacity.padded ? sameText(`RTRIM(${a})`, `RTRIM(${b})`) : sameText(a, b);
  },
  sameText,
  hash: (text) => `CAST(CAST(HASHBYTES('SHA2_256', ${text}) AS binary(7)) AS bigint)`,
  asText: (expression) => `CAST(${expression} AS nvarchar(4000))`,
  update: (table, assignments, joined, on) => `UPDATE t SET ${assignments} FROM ${table} AS t JOIN ${joined} ON ${on}`,
  delete: (table, joined, on) => `DELETE t FROM ${table} AS t JOIN ${joined} ON ${on}`,
  insert(table, columns, select) {
    const insert = `INSERT INTO ${table} (${columns.map((column) => quote(column.name)).join(", ")}) ${select}`;
    if (!columns.some((column) => column.identity)) return insert;
    return `SET IDENTITY_INSERT ${table} ON; ${insert}; SET IDENTITY_INSERT ${table} OFF`;
  },
  // HOLDLOCK also keeps out new rows that would meet the condition.
  countLocking: (from, where) => `SELECT COUNT(*) FROM ${from} AS t WITH (UPDLOCK, HOLDLOCK) WHERE ${where}`,
  selectFirst: (count, rest) => `SELECT TOP (${count}) ${rest}`,
};
