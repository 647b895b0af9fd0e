import type { Row } from "../../rows/columns.js";
import { quote as quoted } from "../../rows/errors.js";
import { capacityOf } from "../database/capacity.js";
import { named } from "../database/columns.js";
import { DatabaseError } from "../database/sessions.js";
import { tableNameParts } from "../database/settings.js";
import type { Field, Right, SqlColumn, Table, TableColumn } from "../database/types.js";
import type { Client } from "./client.js";
import { quote } from "./dialect.js";

export function sqlColumn(name: string, type: string, collation: string | null | undefined): SqlColumn {
  const native = type === "timestamp" ? "rowversion" : type;
  const capacity = capacityOf("sqlserver", native);
  const text = capacity.type === "text" && !capacity.opaque;
  // Every collation ignores trailing spaces.
  return { name, native, capacity, collation: (text && collation) || undefined, loose: text };
}

function nativeType([, type, length, precision, scale, fraction]: Row): string {
  const name = type ?? "";
  if (/^n?(var)?char$|^(var)?binary$/.test(name)) return `${name}(${length === "-1" ? "max" : length})`;
  if (name === "decimal" || name === "numeric") return `${name}(${precision},${scale})`;
  return ["time", "datetime2", "datetimeoffset"].includes(name) ? `${name}(${fraction})` : name;
}

/** Runs catalog queries in the database that a three-part name gives. */
export async function inDatabaseOf<T>(
  client: Client,
  name: string,
  work: (local: string[], prefix: string) => Promise<T>,
) {
  const parts = tableNameParts(name).map((part) => part.text);
  if (parts.length < 3) return work(parts, "");
  const database = quote(parts[0] ?? "");
  const [[home] = []] = await client.run("SELECT DB_NAME()");
  await client.run(`USE ${database}`);
  const result = await work(parts.slice(1), `${database}.`);
  await client.run(`USE ${quote(home ?? "")}`);
  return result;
}

async function columnsOf({ ask, babelfish }: Client, id: number, schema: string, table: string) {
  const types = await ask(
    `SELECT COLUMN_NAME, DATA_TYPE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION, COLLATION_NAME
     FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = @p0 AND TABLE_NAME = @p1 ORDER BY ORDINAL_POSITION`,
    schema,
    table,
  );
  const facts = await ask(
    `SELECT c.name, c.is_nullable, c.is_identity, c.is_computed, c.generated_always_type, c.default_object_id,
       (SELECT COUNT(*) FROM sys.foreign_key_columns AS f
        WHERE f.parent_object_id = ${id} AND f.referenced_object_id = ${id} AND f.parent_column_id = c.column_id)
     FROM sys.columns AS c WHERE c.object_id = ${id}`,
  );
  const byName = facts.map(([name, ...flags]) => ({
    name: name ?? "",
    flags: flags.map((flag) => flag !== null && flag !== "0" && flag !== "false"),
  }));
  return types.map((row): TableColumn => {
    const column = sqlColumn(row[0] ?? "", nativeType(row), row[6]);
    const [nullable = true, identity = false, computed, always, hasDefault = false, selfReference = false] =
      named(byName, column.name)?.flags ?? [];
    const generated = computed || always || column.native === "rowversion";
    return { ...column, nullable, identity, generated, hasDefault, selfReference, babelfish };
  });
}

export function describeTable(client: Client, name: string): Promise<Table | null> {
  return inDatabaseOf(client, name, async (local, prefix) => {
    const [found] = await client.ask(
      `SELECT o.id, OBJECT_SCHEMA_NAME(o.id), OBJECT_NAME(o.id), (SELECT COUNT(*) FROM sys.triggers WHERE parent_id = o.id)
       FROM (SELECT COALESCE(OBJECT_ID(@p0, 'U'), OBJECT_ID(@p0, 'V')) AS id) AS o WHERE o.id IS NOT NULL`,
      local.map(quote).join("."),
    );
    if (!found) return null;
    const [id, schema, table, triggers] = found.map((value) => value ?? "") as [string, string, string, string];
    const columns = await columnsOf(client, Number(id), schema, table);
    const key = await client.run(
      `SELECT COL_NAME(k.object_id, k.column_id) FROM sys.index_columns AS k
       WHERE k.object_id = ${id} AND k.key_ordinal > 0
         AND k.index_id = (SELECT index_id FROM sys.indexes WHERE object_id = ${id} AND is_primary_key = 1)
       ORDER BY k.key_ordinal`,
    );
    return {
      sql: `${prefix}${quote(schema)}.${quote(table)}`,
      label: `${schema}.${table}`,
      columns,
      primaryKey: key.flatMap(([column]) => named(columns, column ?? "")?.name ?? []),
      hasTriggers: triggers !== "0",
    };
  });
}

export async function estimateRows({ ask }: Client, table: string): Promise<number | undefined> {
  const [[rows] = []] = await ask(
    "SELECT SUM(p.rows) FROM sys.partitions AS p WHERE p.object_id = OBJECT_ID(@p0) AND p.index_id < 2",
    table,
  );
  return Number(rows) > 0 ? Number(rows) : undefined;
}

export async function tableNames({ run }: Client): Promise<string[]> {
  const rows = await run("SELECT TOP (5000) TABLE_SCHEMA, TABLE_NAME FROM INFORMATION_SCHEMA.TABLES ORDER BY 1, 2");
  return rows.map((row) => row.join("."));
}

export function nameForNew(client: Client, name: string): Promise<string> {
  return inDatabaseOf(client, name, async (local, prefix) => {
    const [table = "", given = ""] = local.toReversed();
    const [[schema, mayCreate, mayAlter, user] = []] = await client.ask(
      `SELECT s.name, HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'CREATE TABLE'),
         HAS_PERMS_BY_NAME(QUOTENAME(s.name), 'SCHEMA', 'ALTER'), USER_NAME()
       FROM sys.schemas AS s WHERE s.name = ${given ? "@p0" : "SCHEMA_NAME()"}`,
      given,
    );
    if (!schema) {
      const advice = `Correct the name, or run CREATE SCHEMA ${quote(given || "dbo")}.`;
      throw new DatabaseError("UNKNOWN_TABLE", `neither the table nor its schema ${quoted(given)} exists. ${advice}`);
    }
    if (mayCreate === "0" || mayAlter === "0") {
      const grants = `GRANT CREATE TABLE TO ${quote(user ?? "")}; GRANT ALTER ON SCHEMA::${quote(schema)} TO ${quote(user ?? "")}`;
      const fault = "this user sees no such table, and may not create it";
      throw new DatabaseError("DATABASE_REFUSED", `${fault}. Grant rights on the table, create it, or run ${grants}.`);
    }
    return `${prefix}${quote(schema)}.${quote(table)}`;
  });
}

export async function requireRights(client: Client, table: Table, rights: Right[], fields: Field[]): Promise<void> {
  // Writing an identity column takes ALTER.
  const wanted = [...rights, ...(fields.some((field) => field.column.identity) ? ["ALTER"] : [])];
  const tests = wanted.map((right) => `HAS_PERMS_BY_NAME(@p0, 'OBJECT', '${right}')`);
  const [[user, ...held] = []] = await inDatabaseOf(client, table.sql, (local) =>
    client.ask(`SELECT USER_NAME(), ${tests.join(", ")}`, local.map(quote).join(".")),
  );
  const missing = wanted.filter((_right, at) => held[at] === "0").join(", ");
  if (!missing) return;
  const grant = `GRANT ${missing} ON ${table.sql} TO ${quote(user ?? "")}`;
  throw new DatabaseError("DATABASE_REFUSED", `this user lacks rights on the table. Run ${grant}.`);
}
