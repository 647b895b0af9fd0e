import type { Row } from "../../rows/index.js";
import { named } from "../database/columns.js";
import type { Table, TableColumn } from "../database/relations.js";
import type { Client } from "./client.js";
import { nativeType, sqlColumn } from "./columns.js";
import { followSynonym, inDatabaseOf, parseName, spellName, type TableName, unusableSynonym } from "./names.js";

export const TYPES_OF_COLUMNS = `COLUMN_NAME, DATA_TYPE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE,
  DATETIME_PRECISION, COLLATION_NAME FROM INFORMATION_SCHEMA.COLUMNS`;

/** `selfReference` is the SQL for that flag. */
export const columnFacts = (selfReference: string) =>
  `c.name, c.is_nullable, c.is_identity, c.is_computed, c.generated_always_type, c.default_object_id, ${selfReference},
   c.is_masked, c.object_id, c.column_id FROM sys.columns AS c`;

/** From one table's rows of those two selections. */
export function tableColumns({ babelfish }: Client, types: Row[], facts: Row[]): TableColumn[] {
  const byName = facts.map(([name, ...flags]) => ({
    name: name ?? "",
    place: flags.slice(-2).join(" "),
    flags: flags.map((flag) => flag !== null && flag !== "0" && flag !== "false"),
  }));
  return types.map(([name, type, length, precision, scale, fraction, collation]): TableColumn => {
    const native = nativeType(type ?? "", {
      length: length === "-1" ? "max" : Number(length),
      precision: Number(precision),
      scale: Number(type?.includes("time") ? fraction : scale),
    });
    const column = sqlColumn(name ?? "", native, collation);
    const [nullable = true, identity = false, computed, always, hasDefault = false, selfReference = false, concealed] =
      named(byName, column.name)?.flags ?? [];
    const generated = computed || always || column.native === "rowversion";
    const { place } = named(byName, column.name) ?? {};
    return { ...column, place, nullable, identity, generated, hasDefault, selfReference, concealed, babelfish };
  });
}

async function columnsOf(client: Client, id: number, schema: string, table: string) {
  const types = await client.ask(
    `SELECT ${TYPES_OF_COLUMNS} WHERE TABLE_SCHEMA = @p0 AND TABLE_NAME = @p1 ORDER BY ORDINAL_POSITION`,
    schema,
    table,
  );
  const selfReference = `(SELECT COUNT(*) FROM sys.foreign_key_columns AS f
    WHERE f.parent_object_id = ${id} AND f.referenced_object_id = ${id} AND f.parent_column_id = c.column_id)`;
  return tableColumns(
    client,
    types,
    await client.ask(`SELECT ${columnFacts(selfReference)} WHERE c.object_id = ${id}`),
  );
}

function findTable(client: Client, name: TableName): Promise<Table | null> {
  return inDatabaseOf(client, name, async (local) => {
    const [found] = await client.ask(
      `SELECT o.id, OBJECT_SCHEMA_NAME(o.id), OBJECT_NAME(o.id), (SELECT COUNT(*) FROM sys.triggers WHERE parent_id = o.id),
        OBJECT_ID(@p0, 'V')
      FROM (SELECT COALESCE(OBJECT_ID(@p0, 'U'), OBJECT_ID(@p0, 'V')) AS id) AS o WHERE o.id IS NOT NULL`,
      local,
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
      sql: spellName({ ...name, schema, table }),
      label: `${schema}.${table}`,
      // ALTER VIEW numbers the columns anew.
      columns: found[4] === null ? columns : columns.map((column) => ({ ...column, place: undefined })),
      primaryKey: key.flatMap(([column]) => named(columns, column ?? "")?.name ?? []),
      hasTriggers: triggers !== "0",
    };
  });
}

/** A synonym gives the table that it stands for, since ALTER TABLE and IDENTITY_INSERT take no synonym. */
export async function describeTable(client: Client, text: string): Promise<Table | null> {
  const name = parseName(text);
  const table = await findTable(client, name);
  const base = table ? undefined : await followSynonym(client, name);
  if (!base) return table;
  const found = await findTable(client, base);
  if (found) return found;
  const unseen = `${spellName(base)}, which isn't a table or view that this user sees`;
  throw unusableSynonym(name, unseen, "Create it, or grant rights on it and not only on the synonym");
}

export async function primaryKeyConstraint(client: Client, table: Table): Promise<string> {
  const [[name] = []] = await inDatabaseOf(client, parseName(table.sql), (local) =>
    client.ask("SELECT name FROM sys.key_constraints WHERE parent_object_id = OBJECT_ID(@p0) AND type = 'PK'", local),
  );
  return name ?? "";
}

export async function estimateRows(client: Client, table: string): Promise<number | undefined> {
  const [[rows] = []] = await inDatabaseOf(client, parseName(table), (local) =>
    client.ask(
      "SELECT SUM(p.rows) FROM sys.partitions AS p WHERE p.object_id = OBJECT_ID(@p0) AND p.index_id < 2",
      local,
    ),
  );
  return Number(rows) > 0 ? Number(rows) : undefined;
}

export async function tableNames({ run }: Client): Promise<string[]> {
  const rows = await run("SELECT TOP (5000) TABLE_SCHEMA, TABLE_NAME FROM INFORMATION_SCHEMA.TABLES ORDER BY 1, 2");
  return rows.map((row) => row.join("."));
}
