import { quote as quoted, tableNameParts } from "../../base/index.js";
import type { Row } from "../../rows/index.js";
import { capacityOf } from "../database/capacity.js";
import type { Field, SqlColumn, Table, TableColumn } from "../database/relations.js";
import { DatabaseError } from "../database/sessions.js";
import type { Right } from "../database/types.js";
import type { TableId } from "../definitions.js";
import type { Ask } from "./ask.js";
import { quote, spellings } from "./dialect.js";
import { COLUMNS_OF_TABLES, typeName, withParts } from "./parts.js";
import { sequencesOf } from "./sequences.js";

export function sqlColumn([name, native, custom]: Row): SqlColumn {
  const type = typeName(native ?? "text", custom === "t");
  const capacity = capacityOf("postgresql", type.replace(/^(.*\.)?"?citext"?$/, "citext"));
  return { name: name ?? "", native: type, capacity, custom: custom === "t" };
}

const COLUMNS = `
  WITH RECURSIVE resolved AS (
    SELECT attrelid, attnum, atttypid AS type, atttypmod AS modifier FROM pg_attribute
    WHERE attrelid = ANY ($1::text::oid[]) AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT r.attrelid, r.attnum, d.typbasetype, d.typtypmod FROM resolved r JOIN pg_type d ON d.oid = r.type AND d.typtype = 'd')
  SELECT a.attname, format_type(r.type, r.modifier), y.typnamespace <> 'pg_catalog'::regnamespace,
    CASE WHEN a.attcollation NOT IN (0, y.typcollation) THEN format('%s.%I', c.collnamespace::regnamespace, c.collname) END,
    y.typname = 'citext' OR NOT c.collisdeterministic,
    NOT a.attnotnull, a.atthasdef OR a.attidentity <> '', a.attgenerated <> '', a.attidentity = 'a',
    EXISTS (SELECT FROM pg_constraint f
      WHERE f.conrelid = a.attrelid AND f.confrelid = a.attrelid AND a.attnum = ANY (f.conkey)),
    (SELECT array_position(p.conkey, a.attnum) FROM pg_constraint p WHERE p.conrelid = a.attrelid AND p.contype = 'p'),
    NOT has_column_privilege(a.attrelid, a.attnum, 'SELECT'), a.attrelid, a.attnum
  FROM resolved r
  JOIN pg_type y ON y.oid = r.type AND y.typtype <> 'd'
  JOIN pg_attribute a ON a.attrelid = r.attrelid AND a.attnum = r.attnum
  LEFT JOIN pg_collation c ON c.oid = a.attcollation
  ORDER BY a.attnum`;

// Children of INHERITS are tables of their own, unless they are partitions in the old style: a rule or trigger routes
// the parent's inserts, or each child adds a CHECK and no column. 7 is BEFORE INSERT for each row.
export const HAS_HEIRS = String.raw`c.relkind = 'r'
  AND EXISTS (SELECT FROM pg_inherits i WHERE i.inhparent = c.oid AND (
    EXISTS (SELECT FROM pg_attribute WHERE attrelid = i.inhrelid AND attnum > 0 AND NOT attisdropped AND attinhcount = 0)
    OR NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = i.inhrelid AND contype = 'c' AND coninhcount = 0)))
  AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '3' AND is_instead)
  AND NOT EXISTS (SELECT FROM pg_trigger g JOIN pg_proc p ON p.oid = g.tgfoid
    WHERE g.tgrelid = c.oid AND g.tgtype & 7 = 7 AND (p.probin IS NOT NULL AND p.proname ~ 'insert|partition'
      OR p.prosrc ~* 'return\s+null|insert\s+into'))`;

export interface Found extends TableId, Pick<Table, "hasTriggers" | "only"> {
  oid: string;
}

function tableColumn(row: Row): TableColumn {
  const [loose, nullable, hasDefault, generated, identity, selfReference] = row.slice(4).map((flag) => flag === "t");
  const flags = { nullable: !!nullable, hasDefault: !!hasDefault, generated: !!generated, identity: !!identity };
  const concealed = row[11] === "t";
  return {
    ...sqlColumn(row),
    place: `${row[12]} ${row[13]}`,
    collation: row[3] ?? undefined,
    loose,
    concealed,
    ...flags,
    selfReference: !!selfReference,
  };
}

/** In one statement, or two if there are types that a user made. The tables must be locked. */
export async function describeTables<F extends Found>(ask: Ask, all: readonly F[]) {
  const oids = `{${all.map(({ oid }) => oid)}}`;
  const listed = (await ask(COLUMNS, oids)).map((row) => ({
    ...tableColumn(row),
    oid: row[12],
    keyAt: Number(row[10]),
  }));
  const columns = await withParts(ask, listed, COLUMNS_OF_TABLES, oids, ({ oid, name }) => `${oid} ${name}`);
  const tables = all.map((found) => {
    const { schema, name, hasTriggers, only } = found;
    const names = { sql: `${quote(schema)}.${quote(name)}`, label: `${schema}.${name}` };
    const table: Table = { ...names, columns: [], primaryKey: [], hasTriggers, only };
    return { found, table };
  });
  const byOid = new Map(tables.map(({ found, table }) => [found.oid, table]));
  for (const { oid, keyAt, ...column } of columns) {
    const table = byOid.get(oid ?? "");
    table?.columns.push(column);
    if (table && keyAt > 0) table.primaryKey[keyAt - 1] = column.name;
  }
  return tables;
}

export async function describeTable(ask: Ask, name: string): Promise<Table | null> {
  const [found] = await ask(
    `SELECT c.oid, n.nspname, c.relname,
       EXISTS (SELECT FROM pg_trigger g WHERE g.tgrelid = c.oid AND NOT g.tgisinternal), c.relhassubclass
     FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
     WHERE c.oid = coalesce(to_regclass($1), to_regclass($2)) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')`,
    ...spellings(name),
  );
  if (!found) return null;
  const [oid = "", schema = "", table = "", hasTriggers, mayHaveHeirs] = found.map((cell) => cell ?? "");
  // Parsing takes the table's lock, so its columns stay as they are read here.
  await ask(`SELECT FROM ${quote(schema)}.${quote(table)} LIMIT 0`);
  // Asked apart, since planning it takes longer than all the rest.
  const [[hasHeirs] = []] =
    mayHaveHeirs === "t" ? await ask(`SELECT ${HAS_HEIRS} FROM pg_class c WHERE c.oid = ${oid}`) : [];
  const facts = { oid, schema, name: table, hasTriggers: hasTriggers === "t", only: hasHeirs === "t" };
  return (await describeTables(ask, [facts]))[0]?.table ?? null;
}

export async function tableNames(ask: Ask): Promise<string[]> {
  const rows = await ask(
    `SELECT table_schema || '.' || table_name FROM information_schema.tables
     WHERE table_schema NOT IN ('pg_catalog', 'information_schema') ORDER BY 1 LIMIT 5000`,
  );
  return rows.map(([name]) => name ?? "");
}

export async function nameForNew(ask: Ask, name: string): Promise<string> {
  const [table, given] = tableNameParts(name).reverse();
  const [[schema, allowed, user] = []] = await ask(
    `SELECT n.nspname, has_schema_privilege(n.oid, 'CREATE'), quote_ident(current_user) FROM pg_namespace n
     WHERE n.nspname IN (coalesce(nullif($1, ''), current_schema()), $2) ORDER BY n.nspname <> $1`,
    given?.text ?? "",
    given && !given.quoted ? given.text.toLowerCase() : "",
  );
  if (!schema) {
    const missing = given?.text ?? "public";
    const message = `neither the table nor its schema ${quoted(missing)} exists. Correct the name, or run CREATE SCHEMA ${quote(missing)}.`;
    throw new DatabaseError("UNKNOWN_TABLE", message);
  }
  if (allowed !== "t") {
    const grant = `GRANT CREATE ON SCHEMA ${quote(schema)} TO ${user}`;
    throw new DatabaseError(
      "DATABASE_REFUSED",
      `the table doesn't exist, and this user may not create it. Create it, or run ${grant}.`,
    );
  }
  return `${quote(schema)}.${quote(table?.text ?? "")}`;
}

export async function requireRights(ask: Ask, table: Table, rights: Right[], fields: Field[]): Promise<void> {
  const tests = rights.map(
    (right) => `has_${right === "DELETE" ? "table" : "any_column"}_privilege($1::text, '${right}')`,
  );
  const [[user, temporary, standby, ...held] = []] = await ask(
    `SELECT quote_ident(current_user), has_database_privilege(current_database(), 'TEMPORARY'), pg_is_in_recovery(), ${tests.join(", ")}`,
    table.sql,
  );
  const refuse = (message: string) => new DatabaseError("DATABASE_REFUSED", message);
  const missing = rights.filter((_right, at) => held[at] !== "t").join(", ");
  if (standby === "t") throw refuse("the server is a read-only replica. Connect to the primary.");
  if (missing) throw refuse(`this user lacks rights on the table. Run GRANT ${missing} ON ${table.sql} TO ${user}.`);
  if (fields.length > 0 && temporary !== "t") {
    throw refuse(`this user may not create temporary tables. Grant TEMPORARY on the database to ${user}.`);
  }
  await sequencesOf(ask, table, fields);
}
