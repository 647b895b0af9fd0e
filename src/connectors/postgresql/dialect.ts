import { quote as quoted, tableNameParts } from "../../base/index.js";
import type { Capacity } from "../database/capacity.js";
import { integerBits } from "../database/capacity.js";
import type { SqlColumn } from "../database/relations.js";
import { DatabaseError } from "../database/sessions.js";
import type { Dialect } from "../database/types.js";

const MAX_NAME_BYTES = 63;

export function quote(name: string): string {
  // Postgres would cut a longer name short, and say so only in a notice.
  if (name === "" || Buffer.byteLength(name) > MAX_NAME_BYTES || name.includes("\u0000")) {
    const fault = `${quoted(name)} can't be a name in Postgres, which takes 1 to ${MAX_NAME_BYTES} bytes`;
    throw new DatabaseError("BAD_NAME", `${fault}. Choose another; frames.rename_columns renames a column.`);
  }
  return `"${name.replaceAll('"', '""')}"`;
}

function spell({ type, length, whole, scale, single, range, inBytes }: Capacity): string {
  switch (type) {
    case "text":
      return length === undefined || inBytes ? "text" : `character varying(${length})`;
    case "integer":
      if (whole === undefined) return "bigint";
      if (!range) return whole <= 18 ? "bigint" : "numeric";
      return { 16: "smallint", 32: "integer", 64: "bigint", 0: `numeric(${whole},0)` }[integerBits(range) ?? 0];
    case "decimal":
      return whole === undefined || scale === undefined || whole + scale > 1000
        ? "numeric"
        : `numeric(${whole + scale},${scale})`;
    case "float":
      return single ? "real" : "double precision";
    case "time":
    case "timestamp":
      return `${type} without time zone`;
    case "timestamptz":
      return "timestamp with time zone";
    case "binary":
      return "bytea";
    case "json":
      return "jsonb";
    default:
      return type;
  }
}

/** Money is written in the server's locale, so it travels as a number. */
export function travelsAs({ native }: SqlColumn): string {
  return native === "money" ? "numeric" : native;
}

/** A column's values in another type. Those that become text are spelled as cells are, or in their exact form. */
export function conversion(expression: string, from: SqlColumn, native: string, exact: boolean): string {
  const { type } = from.capacity;
  if (native !== "text") return `${expression}::${native}`;
  if (exact && type === "decimal") return `trim_scale(${expression})::text`;
  if (!type.startsWith("timestamp")) return `${expression}::text`;
  const iso = `to_json(${expression}) #>> '{}'`;
  return exact ? `replace(${iso}, '+00:00', 'Z')` : iso;
}

const sameText = (a: string, b: string) => `${a}::text COLLATE "C" = ${b}::text COLLATE "C"`;

export const dialect: Dialect = {
  system: "postgresql",
  quote,
  boolean: String,
  temporary: (name) => `pg_temp.${name}`,
  createTemporary: (table, definitions) => `CREATE TEMPORARY TABLE ${table} (${definitions.join(", ")}) ON COMMIT DROP`,
  spell,
  keep: (native, isKey) => (native === "money" ? "numeric" : native === "json" && isKey ? "jsonb" : native),
  define: (native) => native,
  addColumn: (table, name, definition) => `ALTER TABLE ${table} ADD COLUMN ${quote(name)} ${definition}`,
  renameColumn: (table, from, to) => `ALTER TABLE ${table} RENAME COLUMN ${quote(from)} TO ${quote(to)}`,
  alterColumn(table, column, native) {
    const name = quote(column.name);
    const using =
      native.startsWith("character") || native === "text" || native.startsWith("numeric")
        ? ""
        : ` USING ${name}::${native}`;
    return `ALTER TABLE ${table} ALTER COLUMN ${name} TYPE ${native}${using}`;
  },
  staged: (alias, { staged, column }) => `${alias}.${staged}${column.native === "money" ? "::money" : ""}`,
  identical: (_column, a, b) => sameText(a, b),
  sameText,
  hash: (text) => `hashtextextended(${text} COLLATE "C", 0)`,
  asText: (expression) => `${expression}::text`,
  update: (table, assignments, joined, on) => `UPDATE ${table} AS t SET ${assignments} FROM ${joined} WHERE ${on}`,
  delete: (table, joined, on) => `DELETE FROM ${table} AS t USING ${joined} WHERE ${on}`,
  insert: (table, columns, select) =>
    `INSERT INTO ${table} (${columns.map((column) => quote(column.name)).join(", ")}) OVERRIDING SYSTEM VALUE ${select}`,
  // Each part runs when its count is asked for.
  atOnce: (statements) =>
    `WITH ${statements.map((statement, at) => `w${at} AS (${statement} RETURNING 1)`).join(", ")} ` +
    `SELECT count(*) FROM (${statements.map((_statement, at) => `SELECT FROM w${at}`).join(" UNION ALL ")}) AS written`,
  countLocking: (from, where) => `SELECT COUNT(*) FROM (SELECT FROM ${from} AS t WHERE ${where} FOR UPDATE OF t) AS l`,
  // Materialised, so that the planner doesn't bet on finding a row early: these searches usually find none.
  selectFirst: (count, rest) => `WITH found AS MATERIALIZED (SELECT ${rest}) SELECT * FROM found LIMIT ${count}`,
};

/** A name as written, and then as Postgres would fold it. */
export function spellings(name: string): string[] {
  const parts = tableNameParts(name);
  const folded = parts.map((part) => (part.quoted ? part.text : part.text.replace(/[A-Z]/g, (c) => c.toLowerCase())));
  return [parts.map((part) => part.text), folded].map((texts) => texts.map(quote).join("."));
}
