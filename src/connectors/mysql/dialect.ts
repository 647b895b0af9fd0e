import { baseName, type Capacity, integerBits, MYSQL_KEY_LENGTH } from "../database/capacity.js";
import type { TableColumn } from "../database/relations.js";
import type { Dialect } from "../database/types.js";
import { listOf, quote } from "./names.js";

const [MAX_PRECISION, MAX_SCALE] = [65, 30];
/** All of a row's varchars share 64 kB, and a text column takes none of that. */
const MAX_VARCHAR = 1000;
/** Three such columns fit one index. */
const USUAL_KEY_LENGTH = 255;

/** Without limits of its own, a decimal leaves room to grow on either side. */
function decimal(whole = 18, scale = 10): string {
  const places = Math.min(Math.max(scale, 0), MAX_SCALE);
  return `decimal(${Math.max(Math.min(Math.max(whole, 0) + places, MAX_PRECISION), 1)},${places})`;
}

function spell({ type, length, whole, scale, range }: Capacity, isKey: boolean): string {
  const sized = (varying: string, long: string) => {
    if (isKey) return `${varying}(${Math.min(length ?? USUAL_KEY_LENGTH, MYSQL_KEY_LENGTH)})`;
    return length !== undefined && length <= MAX_VARCHAR ? `${varying}(${length})` : long;
  };
  switch (type) {
    case "text":
      return sized("varchar", "longtext");
    case "json":
      return sized("varchar", "json");
    case "binary":
      return sized("varbinary", "longblob");
    case "integer": {
      if (whole === undefined || (!range && whole <= 18)) return "bigint";
      const bits = range && integerBits(range);
      return bits ? { 16: "smallint", 32: "int", 64: "bigint" }[bits] : decimal(Math.max(whole, 38), 0);
    }
    case "decimal":
      return decimal(whole, scale);
    // Also for 4-byte floats: a FLOAT that has to become text would keep only six digits.
    case "float":
      return "double";
    case "boolean":
      return "tinyint(1)";
    case "uuid":
      return "char(36)";
    case "date":
      return "date";
    default:
      return `${{ time: "time", timestamp: "datetime", timestamptz: "timestamp" }[type]}(${Math.min(scale ?? 6, 6)})`;
  }
}

/** The source may gain labels, and the other types aren't on every server or don't turn into text as they are read. */
const RESPELLED = /^(enum|set|bit|uuid|inet[46]|vector)\b/;
export const IS_LONG = /^(\w*(text|blob)|json|geom\w*|(multi)?(point|linestring|polygon)|vector)$/;

const keep = (native: string, isKey: boolean) =>
  RESPELLED.test(native) || (isKey && IS_LONG.test(native)) ? undefined : native;

/** MODIFY resets whatever it doesn't repeat. */
export function alterColumn(table: string, column: TableColumn, native: string): string {
  const collation =
    column.collation && /char|text|^(enum|set)/.test(baseName(native)) ? ` COLLATE ${column.collation}` : "";
  const { attributes = "" } = column;
  // The default of a long type has to be an expression.
  const kept = IS_LONG.test(native)
    ? attributes.replace(/^ DEFAULT ('(?:[^'\\]|\\.|'')*')/s, " DEFAULT ($1)")
    : attributes;
  const rest = `${column.nullable ? "NULL" : "NOT NULL"}${kept}`;
  return `ALTER TABLE ${table} MODIFY ${quote(column.name)} ${native}${collation} ${rest}`;
}

const sameText = (a: string, b: string) => `CAST(${a} AS BINARY) = CAST(${b} AS BINARY)`;

export const dialect: Dialect = {
  system: "mysql",
  definitionsCommit: true,
  checksEachRow: true,
  hasLooseTables: true,
  quote,
  boolean: (value) => (value ? "1" : "0"),
  temporary: (name) => `${name}_temporary`,
  createTemporary: (table, definitions) =>
    `CREATE TEMPORARY TABLE ${table} (${definitions.join(", ")}) ENGINE = InnoDB`,
  spell,
  keep,
  // A table of ours has a collation that tells all texts apart.
  define: (native) => native,
  addColumn: (table, name, definition) => `ALTER TABLE ${table} ADD COLUMN ${quote(name)} ${definition} NULL`,
  renameColumn: (table, from, to) => `ALTER TABLE ${table} RENAME COLUMN ${quote(from)} TO ${quote(to)}`,
  alterColumn,
  staged: (alias, { staged }) => `${alias}.${staged}`,
  comparable(value, from, { collation }) {
    // COLLATE keeps an index from being used.
    if (!collation || from.collation === collation) return value;
    return `CONVERT(${value} USING ${collation.replace(/_.*/, "")}) COLLATE ${collation}`;
  },
  identical: (_column, a, b) => sameText(a, b),
  sameText,
  hash: (text) => `CAST(CONV(LEFT(SHA2(${text}, 256), 14), 16, 10) AS SIGNED)`,
  asText: (expression) => `CAST(${expression} AS CHAR)`,
  update: (table, assignments, joined, on) => `UPDATE ${table} AS t JOIN ${joined} ON ${on} SET ${assignments}`,
  delete: (table, joined, on) => `DELETE t FROM ${table} AS t JOIN ${joined} ON ${on}`,
  insert: (table, columns, select) => `INSERT INTO ${table} (${listOf(columns.map(({ name }) => name))}) ${select}`,
  countLocking: (from, where) => `SELECT COUNT(*) FROM ${from} AS t WHERE ${where} FOR UPDATE`,
  selectFirst: (count, rest) => `SELECT ${rest} LIMIT ${count}`,
};
