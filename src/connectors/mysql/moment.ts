// A snapshot can't be shared between sessions here, so one transaction reads the tables in turn.
import { unreadable } from "../database/moment.js";
import type { Table } from "../database/relations.js";
import { DatabaseError } from "../database/sessions.js";
import type { Frozen, Session } from "../database/types.js";
import { keyOfTable, type TableDefinition, type TableId } from "../definitions.js";
import type { MomentOptions } from "../types.js";
import { columnRows, createTextOf, type Listed, listTables, tableOf } from "./catalog.js";
import type { Client } from "./client.js";
import type { Server } from "./connection.js";
import type { CreateText } from "./create-text.js";
import { numberOf } from "./errors.js";
import { sqlOf } from "./names.js";
import { startPosition } from "./position.js";
import type { Held } from "./reading.js";
import type { Rights } from "./rights.js";
import { keepStill } from "./stillness.js";

const NO_SUCH_TABLE = 1146;

function definitionOf({ schema, name }: TableId, table: Table, text: CreateText): TableDefinition {
  const definition = {
    schema,
    name,
    system: "mysql" as const,
    primaryKey: table.primaryKey,
    notNull: table.columns.filter(({ nullable }) => !nullable).map((column) => column.name),
    // Values whose beginnings are unique are unique too.
    indexes: text.indexes
      .filter((index) => index.name !== "PRIMARY")
      .map(({ name, unique, columns }) => ({
        name,
        unique,
        constraint: unique,
        columns: columns.map(({ name, descending }) => ({ name, descending })),
        included: [],
        nullsDistinct: true,
        deferrable: "no" as const,
      })),
    checks: text.checks,
    foreignKeys: text.foreignKeys,
  };
  return { ...definition, key: keyOfTable(definition) };
}

async function requireReadable(rights: Rights, tables: Listed[], schema: string): Promise<void> {
  const readable = await Promise.all(tables.map((table) => rights.holds("SELECT", table)));
  const [first, ...rest] = tables.filter((_table, at) => !readable[at]);
  if (first) throw unreadable([first, ...rest], rights.grant(["SELECT"], rest[0] ? { schema } : first), schema);
}

/** A table that was opened can't be truncated or altered until the transaction ends. The first row read starts the snapshot. */
async function startSnapshot({ ask }: Client, tables: Listed[], select: string): Promise<void> {
  await ask("ROLLBACK");
  for (const table of tables) {
    await ask(`${select} * FROM ${sqlOf(table)} LIMIT 0`).catch((error) => {
      if (numberOf(error) !== NO_SUCH_TABLE) throw error;
      throw new DatabaseError("DATABASE_BUSY", "a table was dropped as the read began. Run again.", {
        transient: true,
      });
    });
  }
  const first = tables.find(({ hasTransactions }) => hasTransactions);
  if (first) await ask(`SELECT 1 FROM ${sqlOf(first)} LIMIT 1`);
}

/** Of the connection's own database. The server's others are no more its schemas than another server's are. */
export async function freeze(
  server: Server,
  client: Client,
  rights: Rights,
  sessionFor: (held: Held) => Session,
  wanted: MomentOptions["wanted"],
): Promise<Frozen> {
  const { database: schema } = client;
  const grant = await rights.toSeeAll(schema);
  if (grant) {
    const fault = "the catalog may hide tables from this user, and they would be left out unnoticed";
    throw new DatabaseError("DATABASE_REFUSED", `${fault}. Run ${grant}, which shows no rows.`);
  }
  const all = await listTables(client, { schema });
  const listed = all.filter(({ isView, name }) => !isView && wanted({ schema, name }, schema));
  await requireReadable(rights, listed, schema);
  const { release, ...still } = await keepStill(server, client, rights, listed);
  try {
    const position = await startPosition(client);
    await startSnapshot(client, listed, still.select);
    const session = sessionFor({ ...still, position: await position() });
    const columns = await columnRows(client, { schema });
    const tables: Frozen["tables"] = [];
    for (const id of listed) {
      const text = await createTextOf(client, id);
      const table = tableOf(client, id, columns.get(id.name) ?? [], text);
      tables.push({ table, definition: definitionOf(id, table, text) });
    }
    const close = async () => void (await Promise.all([release(), session.close()]));
    return {
      defaultSchema: schema,
      tables,
      first: { session: { ...session, close }, reset: () => client.ask("DO 0") },
    };
  } catch (error) {
    await release();
    throw error;
  }
}
