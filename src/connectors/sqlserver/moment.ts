// A snapshot can't be shared between sessions here, so one SNAPSHOT transaction reads the tables in turn.
import { exclusionOf, someOf, unreadable } from "../database/moment.js";
import { DatabaseError } from "../database/sessions.js";
import type { Frozen, Session } from "../database/types.js";
import type { TableId } from "../definitions.js";
import type { MomentOptions } from "../types.js";
import type { Client } from "./client.js";
import { type Identified, isOn, readDefinitions } from "./definitions.js";
import { quote } from "./dialect.js";
import { positionOf } from "./facts.js";
import { spellName } from "./names.js";
import { selected } from "./reading.js";
import { beforeSnapshot, tracking } from "./tracking.js";

interface Listed extends Identified {
  inMemory: boolean;
  readable: boolean;
}

const sqlOf = ({ schema, name }: TableId) => spellName({ schema, table: name });

// Management Studio marks its table of diagrams with that property. An external table's rows are in no snapshot.
const TABLES = `SELECT t.object_id, SCHEMA_NAME(t.schema_id), t.name, t.is_memory_optimized,
    HAS_PERMS_BY_NAME(QUOTENAME(SCHEMA_NAME(t.schema_id)) + N'.' + QUOTENAME(t.name), 'OBJECT', 'SELECT')
  FROM sys.tables AS t WHERE t.is_ms_shipped = 0 AND t.is_external = 0 AND t.object_id NOT IN (
    SELECT major_id FROM sys.extended_properties WHERE class = 1 AND name = 'microsoft_database_tools_support')`;

// Babelfish's sys.tables has names in lower case, and lacks the tables on which the user has no right.
const POSTGRES_TABLES = `SELECT CAST(c.oid AS int), CAST(e.orig_name AS nvarchar(128)),
    CAST(c.relname AS nvarchar(128)), 0, CAST(pg_catalog.has_table_privilege(c.oid, 'SELECT') AS int)
  FROM pg_catalog.pg_class AS c JOIN pg_catalog.pg_namespace AS n ON n.oid = c.relnamespace
  JOIN sys.babelfish_namespace_ext AS e ON e.nspname = n.nspname
  WHERE e.dbid = DB_ID() AND c.relkind IN ('r', 'p') AND CAST(c.relispartition AS int) = 0
    AND CAST(c.oid AS int) NOT IN (SELECT type_table_object_id FROM sys.table_types)`;

async function listTables(client: Client): Promise<Listed[]> {
  const spelled = client.babelfish
    ? await client.run(
        `SELECT OBJECT_ID(QUOTENAME(TABLE_SCHEMA) + N'.' + QUOTENAME(TABLE_NAME)), TABLE_NAME
         FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_TYPE = 'BASE TABLE'`,
      )
    : [];
  const spellings = new Map(spelled.map(([id, name]) => [id, name]));
  return (await client.run(client.babelfish ? POSTGRES_TABLES : TABLES)).map(
    ([id, schema, name, inMemory, readable]) => ({
      id: id ?? "",
      schema: schema ?? "",
      name: spellings.get(id) ?? name ?? "",
      inMemory: isOn(inMemory),
      readable: isOn(readable),
    }),
  );
}

const refusal = (message: string) => new DatabaseError("DATABASE_REFUSED", message);

function requireReadable(tables: Listed[], user: string, defaultSchema: string): void {
  const [first, ...rest] = tables.filter(({ readable }) => !readable);
  if (first) {
    const schemas = new Set([first, ...rest].map(({ schema }) => `SCHEMA::${quote(schema)}`));
    const grants = (rest.length === 0 ? [sqlOf(first)] : [...schemas]).map((on) => `GRANT SELECT ON ${on} TO ${user}`);
    throw unreadable([first, ...rest], grants.join("; "), defaultSchema);
  }
  const inMemory = tables.filter((table) => table.inMemory);
  if (!inMemory[0]) return;
  const fault = `a memory-optimized table can't be read in one snapshot with others: ${someOf(inMemory)}`;
  throw refusal(`${fault}. Give it a pipeline of its own, and ${exclusionOf(inMemory[0], defaultSchema)}.`);
}

/**
 * The snapshot starts with the first read of a table. SQL Server then fails a read of a table that was truncated or
 * altered since. Babelfish would show it empty, but keeps the lock of this read, which leaves only the time before it.
 */
async function startSnapshot(client: Client, tables: Listed[]): Promise<void> {
  if (tables.length === 0) return;
  await client.run(tables.map((table) => `SELECT TOP (1) 1 FROM ${sqlOf(table)}`).join("; "));
  if (!client.babelfish) return;
  const rewritten = await client.run(
    `SELECT 1 FROM pg_catalog.pg_class WHERE CAST(oid AS int) IN (${tables.map(({ id }) => id)})
       AND relfilenode <> pg_catalog.pg_relation_filenode(oid)`,
  );
  if (rewritten.length === 0) return;
  throw new DatabaseError("DATABASE_BUSY", "a table was truncated or altered as the read began. Run again.", {
    transient: true,
  });
}

export async function freeze(
  client: Client,
  session: Session,
  wanted: MomentOptions["wanted"],
  tracked = false,
): Promise<Frozen> {
  const [[schema, user, database, seesAll] = []] = await client.run(
    `SELECT SCHEMA_NAME(), QUOTENAME(USER_NAME()), QUOTENAME(DB_NAME()),
       HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION')`,
  );
  const defaultSchema = schema ?? "dbo";
  if (!client.allowsSnapshots) {
    const fault = "only snapshot isolation shows several tables at one moment, and this database doesn't allow it";
    throw refusal(`${fault}. Run ALTER DATABASE ${database} SET ALLOW_SNAPSHOT_ISOLATION ON.`);
  }
  if (!client.babelfish && !isOn(seesAll)) {
    const fault = "the catalog may hide tables and constraints from this user, and they would be left out unnoticed";
    throw refusal(`${fault}. Run GRANT VIEW DEFINITION TO ${user}.`);
  }
  const position = await positionOf(client);
  const { track } = tracking(client, tracked ? await beforeSnapshot(client) : undefined);
  await client.rollback();
  await client.begin("snapshot");
  const all = await listTables(client);
  const listed = all.filter((table) => wanted(table, defaultSchema));
  requireReadable(listed, user ?? "", defaultSchema);
  await startSnapshot(client, listed);
  const tables = await readDefinitions(client, all, listed);
  const ids = new Map(listed.map((table) => [sqlOf(table), table.id]));
  const sizes = await client.run(
    "SELECT object_id, SUM(rows) FROM sys.partitions WHERE index_id < 2 GROUP BY object_id",
  );
  const rows = new Map(sizes.map(([id, count]) => [id, Number(count) || undefined]));
  // Babelfish has no security policies, nor their catalog.
  const predicates = client.babelfish ? [] : await client.run("SELECT target_object_id FROM sys.security_predicates");
  const masked = tables.filter(({ table }) => table.columns.some(({ concealed }) => concealed));
  const secured = new Set([...predicates.map(([id]) => id), ...masked.map(({ table }) => ids.get(table.sql))]);
  const facts = () => ({ position, mayMiss: false });

  const stream: Session["stream"] = async (relation, where, request) => {
    const id = ids.get(relation.sql);
    if (id === undefined || secured.has(id))
      return session.stream(relation, where, request).then((read) => ({ ...read, facts }));
    return { ...selected(client, relation, { where, rowsExpected: rows.get(id) }), facts };
  };
  // Any error rolls the transaction back, and the driver then refuses its statements.
  const reset = () => client.run("SELECT 1");
  return { defaultSchema, tables, first: { session: { ...session, stream, track }, reset } };
}
