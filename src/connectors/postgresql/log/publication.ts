// The publication lists each table that stores rows by itself, never a parent, a schema or all tables. So no table
// joins it unchecked.

import { codeOf } from "../../../base/index.js";
import type { Ask } from "../ask.js";
import { IS_WHOLE, type Leaf, SENDS_ALL } from "./catalog.js";
import { endangeredTables } from "./guard.js";
import type { Line } from "./line.js";

export interface Publication {
  /** It has only tables that were named, and sends all their changes. */
  sound: boolean;
  entries: { oid: string; sql: string; whole: boolean }[];
}

export async function readPublication(ask: Ask, name: string): Promise<Publication | undefined> {
  const rows = await ask(
    `SELECT ${SENDS_ALL} AND NOT p.puballtables AND NOT EXISTS (SELECT FROM pg_depend d
         WHERE d.refclassid = 'pg_publication'::regclass AND d.refobjid = p.oid AND d.classid <> 'pg_publication_rel'::regclass),
       c.oid, format('%s.%I', c.relnamespace::regnamespace, coalesce(c.relname, '')), ${IS_WHOLE}
     FROM pg_publication p LEFT JOIN pg_publication_rel r ON r.prpubid = p.oid LEFT JOIN pg_class c ON c.oid = r.prrelid
     WHERE p.pubname = $1`,
    name,
  );
  const entries = rows.flatMap(([, oid, sql, whole]) => (oid ? { oid, sql: sql ?? "", whole: whole === "t" } : []));
  return rows[0] && { sound: rows[0][0] === "t", entries };
}

export function createPublication(line: Line, name: string): Promise<void> {
  return line.write(async ({ ask }) => {
    await ask(`DROP PUBLICATION IF EXISTS ${name}`);
    await ask(`CREATE PUBLICATION ${name}`);
    await ask(`COMMENT ON PUBLICATION ${name} IS 'Made by Rowtrail. Remove it with: rowtrail drop-slot ${name}'`);
  });
}

/** The session is busy with the table, or it has just gone. The next run tries again. */
function unlessInTheWay(error: unknown): void {
  const isGone = error instanceof Error && ["42P01", "42704"].includes(codeOf(error.cause) ?? "");
  if (!isGone && codeOf(error) !== "DATABASE_BUSY") throw error;
}

const leave = (ask: Ask, name: string, table: string) => ask(`ALTER PUBLICATION ${name} DROP TABLE ONLY ${table}`);

export async function protect(line: Line, name: string): Promise<string[]> {
  const tables = await line.read(({ ask }) => endangeredTables(ask, name));
  for (const table of tables) await line.write(({ ask }) => leave(ask, name, table)).catch(unlessInTheWay);
  return tables;
}

/** What makes a sound publication list just these. */
export function differences({ entries }: Pick<Publication, "entries">, leaves: readonly Leaf[]) {
  const wanted = new Map(leaves.map((leaf) => [leaf.oid, leaf]));
  const surplus = entries.filter(({ oid, whole }) => !(whole && wanted.delete(oid)));
  return { surplus, missing: [...wanted.values()] };
}

/** Each table has a transaction of its own, so that we never hold a lock while we wait for one. No writer waits for these. */
export async function publish(line: Line, name: string, { surplus, missing }: ReturnType<typeof differences>) {
  for (const { sql } of surplus) await line.write(({ ask }) => leave(ask, name, sql)).catch(unlessInTheWay);
  for (const { sql } of missing) {
    const adding = line.write(async ({ ask }) => {
      await ask(`ALTER PUBLICATION ${name} ADD TABLE ONLY ${sql}`);
      // It may have lost its key since we looked. Now that it is locked, it can't.
      for (const table of await endangeredTables(ask, name)) await leave(ask, name, table);
    });
    await adding.catch(unlessInTheWay);
  }
}
