// TRUNCATE and a rewrite make a table look empty to an older snapshot, so the tables are locked before it is taken.

import { codeOf, counted } from "../../base/index.js";
import { unreadable } from "../database/moment.js";
import { DatabaseError } from "../database/sessions.js";
import type { Frozen, Session, Viewer } from "../database/types.js";
import type { TableId } from "../definitions.js";
import type { MomentOptions, ReadFacts } from "../types.js";
import type { Ask } from "./ask.js";
import { opening } from "./begin.js";
import { describeTables, type Found, HAS_HEIRS } from "./catalog.js";
import type { Client } from "./client.js";
import { readDefinitions } from "./definitions.js";
import { quote } from "./dialect.js";
import { startPosition } from "./position.js";
import { copied } from "./reading.js";
import { selectFrom } from "./select.js";
import { readStanding } from "./standing.js";
import { ownStyles } from "./styles.js";
import { type Held, orRefusal, trackTable } from "./tracking.js";

export interface Connection {
  client: Client;
  session: Session;
}

/** Tables may come and go between listing and locking them. */
const ATTEMPTS = 5;

const TABLES = `
  WITH RECURSIVE tables AS MATERIALIZED (
    SELECT c.oid, n.nspname, c.relname, c.relkind, c.relrowsecurity, n.oid AS schema, ${HAS_HEIRS} AS has_heirs
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND n.nspname NOT IN ('pg_catalog', 'information_schema')
      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')),
  family (root, oid) AS (
    SELECT oid, oid FROM tables WHERE NOT has_heirs
    UNION SELECT f.root, i.inhrelid FROM family f JOIN pg_inherits i ON i.inhparent = f.oid),
  sizes AS (
    SELECT root, string_agg(oid::text, ',' ORDER BY oid) AS members,
      sum(reltuples::float8) FILTER (WHERE reltuples > 0 AND relkind <> 'p') AS tuples
    FROM family JOIN pg_class USING (oid) GROUP BY root)
  SELECT t.oid, nspname, relname, coalesce(members, t.oid::text), tuples, relkind = 'p', has_heirs, relrowsecurity,
    has_schema_privilege(schema, 'USAGE') AND has_table_privilege(t.oid, 'SELECT')
  FROM tables t LEFT JOIN sizes ON root = t.oid
  WHERE t.oid NOT IN (SELECT oid FROM family WHERE oid <> root) ORDER BY 2, 3`;

interface Listed extends Found {
  /** The ids of the tables that store its rows, with commas. */
  members: string;
  rows: number | undefined;
  partitioned: boolean;
  secured: boolean;
  readable: boolean;
}

async function listTables(ask: Ask): Promise<Listed[]> {
  return (await ask(TABLES)).map((row) => {
    const [oid = "", schema = "", name = "", members = "", rows] = row.map((cell) => cell ?? "");
    const [partitioned = false, only = false, secured = false, readable = false] = row
      .slice(5)
      .map((flag) => flag === "t");
    // Triggers matter only to a write.
    const facts = { partitioned, only, secured, readable, hasTriggers: false };
    return { oid, schema, name, members, rows: Number(rows) || undefined, ...facts };
  });
}

const sqlOf = ({ schema, name }: TableId) => `${quote(schema)}.${quote(name)}`;

function requireReadable(tables: Listed[], user: string, defaultSchema: string): void {
  const [first, ...rest] = tables.filter(({ readable }) => !readable);
  if (!first) return;
  const schemas = [...new Set([first, ...rest].map(({ schema }) => quote(schema)))].join(", ");
  const what = rest.length === 0 ? sqlOf(first) : `ALL TABLES IN SCHEMA ${schemas}`;
  const grants = `GRANT USAGE ON SCHEMA ${schemas} TO ${user}; GRANT SELECT ON ${what} TO ${user}`;
  throw unreadable([first, ...rest], grants, defaultSchema);
}

const lockedAs = (tables: Listed[]) => tables.map((table) => (table.only ? `ONLY ${sqlOf(table)}` : sqlOf(table)));

const serverCode = (error: unknown) => codeOf(error instanceof Error ? error.cause : undefined);

/** Leaves the client in a transaction whose snapshot is younger than its locks on all the wanted tables. */
async function lockAndLook(client: Client, wanted: MomentOptions["wanted"]) {
  const { ask } = client;
  const [[schema, user, lockTimeout] = []] = await ask(
    "SELECT current_schema(), quote_ident(current_user), current_setting('lock_timeout')",
  );
  // Without the right to use any schema of the search path, there is no current one.
  const defaultSchema = schema ?? "public";
  async function list(): Promise<Listed[]> {
    await ask("SET LOCAL jit = off");
    return (await listTables(ask)).filter((table) => wanted(table, defaultSchema));
  }
  const signature = (table: Listed) => `${sqlOf(table)} ${table.members}`;
  const position = await startPosition(ask);
  let tables = await list();
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    requireReadable(tables, user ?? "", defaultSchema);
    const locked = new Set(tables.map(signature));
    await client.rollback();
    const failure = await client.begin(opening(lockedAs(tables), lockTimeout ?? "0")).catch((error: unknown) => error);
    if (serverCode(failure) === "53200") {
      const fault = `the server has no room for locks on ${counted(tables.length, "table")} and their partitions`;
      throw new DatabaseError("DATABASE_REFUSED", `${fault}. Raise max_locks_per_transaction, or split the group.`);
    }
    if (failure) {
      // The table, or its schema, is gone.
      if (serverCode(failure) !== "42P01" && serverCode(failure) !== "3F000") throw failure;
      await client.rollback();
      await client.begin();
    }
    tables = await list();
    if (!failure && tables.every((table) => locked.has(signature(table))))
      return { defaultSchema, tables, lockTimeout: lockTimeout ?? "0", position };
  }
  const message = "tables are created and dropped faster than they can be locked. Exclude the passing ones in tables.";
  throw new DatabaseError("DATABASE_BUSY", message, { transient: true });
}

export async function freeze(
  first: Connection,
  connect: () => Promise<Connection>,
  wanted: MomentOptions["wanted"],
): Promise<Frozen> {
  const { ask } = first.client;
  const { defaultSchema, tables: listed, lockTimeout, position } = await lockAndLook(first.client, wanted);
  const [[snapshot] = []] = await ask("SELECT pg_export_snapshot()");
  const known = { position: await position() };
  const styles = await ownStyles(ask);
  const described = await describeTables(ask, listed);
  const subjects = described.map(({ found, table }) => {
    const hasChildren = !found.partitioned && found.members !== found.oid;
    return { ...found, table, hasChildren };
  });
  const definitions = await readDefinitions(ask, subjects);
  const bySql = new Map(listed.map((table) => [sqlOf(table), table]));
  const facts = (): ReadFacts => known;
  let standing: Promise<Held["standing"]> | undefined;

  async function viewer({ client, session }: Connection): Promise<Viewer> {
    const stream: Session["stream"] = async (relation, _where, request) => {
      const table = bySql.get(relation.sql);
      // Attaching a partition waits for none of our locks, and would bring rows that the table didn't have.
      const where =
        table && (table.partitioned || table.members !== table.oid) ? `q.tableoid IN (${table.members})` : undefined;
      if (!table || table.secured) return { ...(await session.stream(relation, where, request)), facts };
      const select = await selectFrom(client.ask, relation, where, styles);
      return { ...copied(client, select), rowsExpected: table.rows, facts };
    };
    const track: Session["track"] = async (table, _relation, request) => {
      const all = described.map((each) => each.table);
      standing ??= orRefusal(client.ask, () => readStanding(client.ask, all));
      return trackTable(client, { standing: await standing, styles, facts: known }, table, request);
    };
    await client.ask("SAVEPOINT moment");
    return { session: { ...session, stream, track }, reset: () => client.ask("ROLLBACK TO moment") };
  }

  async function join(): Promise<Viewer> {
    const connection = await connect();
    try {
      await connection.client.rollback();
      await connection.client.begin(opening(lockedAs(listed), lockTimeout, snapshot ?? ""));
      return await viewer(connection);
    } catch (error) {
      await connection.client.close();
      throw error;
    }
  }

  const tables = definitions.flatMap((definition, at) =>
    described[at] ? { definition, table: described[at].table } : [],
  );
  return { defaultSchema, tables, first: await viewer(first), join };
}
