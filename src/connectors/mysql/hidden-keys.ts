// The catalog hides the foreign keys of a database on which the user has no right, and they cascade all the same.
import type { ForeignKey } from "../database/references.js";
import { DatabaseError } from "../database/sessions.js";
import type { TableId } from "../definitions.js";
import { columnRows } from "./catalog.js";
import type { Client } from "./client.js";
import { numberOf } from "./errors.js";
import { idOf, quote, sqlOf } from "./names.js";

const DENIED = [1142, 1143];

/** How many tables the server opens for a statement, which isn't run. */
async function tablesOpened({ ask, literal }: Client, statement: string): Promise<number> {
  async function soFar(): Promise<number> {
    const counts = await ask(
      "SHOW SESSION STATUS WHERE Variable_name IN ('Table_open_cache_hits', 'Table_open_cache_misses')",
    );
    return counts.reduce((sum, [, count]) => sum + Number(count), 0);
  }
  const prepare = () => ask(`PREPARE rowtrail_probe FROM ${literal(statement)}`);
  // The first time may open the server's own tables too.
  await prepare();
  const before = await soFar();
  await prepare();
  return (await soFar()) - before;
}

async function opensNoOthers(
  client: Client,
  table: TableId,
  direct: boolean,
  referencesTo: (members: string[]) => Promise<ForeignKey[]>,
): Promise<boolean> {
  const column = quote((await columnRows(client, table)).get(table.name)?.[0]?.[0] ?? "");
  const statements = {
    onDelete: `DELETE FROM ${sqlOf(table)} WHERE 0`,
    onUpdate: `UPDATE ${sqlOf(table)} SET ${column} = ${column} WHERE 0`,
  };
  for (const event of ["onDelete", "onUpdate"] as const) {
    const opened = await tablesOpened(client, statements[event]).catch((error) => {
      if (!(error instanceof DatabaseError) || error.transient) throw error;
      // What this user may not do sets nothing off.
      return direct && DENIED.includes(numberOf(error)) ? 1 : 0;
    });
    const reached = new Set<string>();
    for (let parents = [idOf(table)]; opened > 1 && parents.length > 0; ) {
      const keys = (await referencesTo(parents)).filter((key) => key[event] !== "none");
      parents = keys.flatMap(({ child }) => child.members).filter((member) => !reached.has(member));
      for (const member of parents) reached.add(member);
    }
    if (opened !== 1 + reached.size) return false;
  }
  return true;
}

/**
 * MariaDB opens every table that a statement can cascade to. If it opens just those that this user sees, there are no
 * others. MySQL gives no such sign. `direct` says that the table is written itself, and not through a view.
 */
export const provesNoneHidden: typeof opensNoOthers = async (client, ...rest) => {
  if (!client.mariadb) return false;
  if (client.mode === "write") return opensNoOthers(client, ...rest);
  // A write can't even be prepared in a transaction that only reads.
  await client.ask("START TRANSACTION READ WRITE");
  return opensNoOthers(client, ...rest).finally(() => client.ask("ROLLBACK"));
};
