// A table without transactions is in no snapshot. It belongs to a group's moment only for as long as nobody writes it.
import { exclusionOf } from "../database/moment.js";
import type { Relation } from "../database/relations.js";
import { DatabaseError } from "../database/sessions.js";
import { describeTable, type Listed } from "./catalog.js";
import { type Client, openClient } from "./client.js";
import type { Server } from "./connection.js";
import { sqlOf } from "./names.js";
import type { Rights } from "./rights.js";
import { rowHashOf } from "./values.js";

export interface Stillness {
  /** How a read starts. */
  select: string;
  /** Comes after each read. Throws if the rows may not be those of the moment. */
  confirm(read: Relation): Promise<void>;
  release(): Promise<void>;
}

/** On a connection of its own, since a session that locks tables can read no others. */
async function locked(server: Server, tables: Listed[]): Promise<Stillness> {
  const { ask, close } = await openClient(server, "read");
  await ask(`LOCK TABLES ${tables.map((table) => `${sqlOf(table)} READ`).join(", ")}`).catch(async (error) => {
    await close();
    throw error;
  });
  return {
    // Any other read would queue behind a write that waits for our lock.
    select: "SELECT HIGH_PRIORITY",
    confirm: async () => void (await ask("DO 0")),
    release: () => close(),
  };
}

async function watched(client: Client, rights: Rights, tables: Listed[]): Promise<Stillness> {
  const sums: { table: Listed; sum(): Promise<string>; first: string }[] = [];
  for (const table of tables) {
    const rowHash = rowHashOf((await describeTable(client, table)).columns);
    const sum = async () => String(await client.ask(`SELECT COUNT(*), SUM(${rowHash}) FROM ${sqlOf(table)} AS q`));
    sums.push({ table, sum, first: await sum() });
  }
  async function confirm({ sql }: Relation): Promise<void> {
    const isQuery = sql.startsWith("(");
    for (const { table, sum, first } of sums) {
      if ((!isQuery && sql !== sqlOf(table)) || (await sum()) === first) continue;
      const fault = `${table.schema}.${table.name} has no transactions (${table.engine}), and was written while the group was read`;
      const grant = rights.grant(["LOCK TABLES"], { schema: table.schema });
      const advice = `Run ${grant}, which lets writes wait for the read; or ${exclusionOf(table, table.schema)}.`;
      throw new DatabaseError("DATABASE_BUSY", `${fault}. ${advice}`, { transient: true });
    }
  }
  return { select: "SELECT", confirm, release: async () => {} };
}

/** Call it before the snapshot starts. */
export async function keepStill(server: Server, client: Client, rights: Rights, all: Listed[]): Promise<Stillness> {
  // One statement alone is of one moment.
  const tables = all.length > 1 ? all.filter(({ hasTransactions }) => !hasTransactions) : [];
  const mayLock = tables[0] && (await rights.holds("LOCK TABLES", { schema: tables[0].schema }));
  return mayLock ? locked(server, tables) : watched(client, rights, tables);
}
