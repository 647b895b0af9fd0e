import type { Action, End, ForeignKey, References, Storage } from "../database/references.js";
import type { Table } from "../database/types.js";
import type { Client } from "./client.js";
import { quote } from "./dialect.js";
import { inDatabaseOf, parseName, spellName } from "./names.js";
import { reachOf } from "./reach.js";

const ACTIONS: Action[] = ["none", "cascade", "reset", "reset"];

async function endOf(client: Client, id: string, database: string | undefined): Promise<End> {
  const [[schema, table] = []] = await client.run(`SELECT OBJECT_SCHEMA_NAME(${id}), OBJECT_NAME(${id})`);
  const local = { schema: schema ?? "", table: table ?? "" };
  const [[reads, user] = []] = await client.ask(
    "SELECT HAS_PERMS_BY_NAME(@p0, 'OBJECT', 'SELECT'), USER_NAME()",
    spellName(local),
  );
  const name = spellName({ database, ...local });
  const grant = `GRANT SELECT ON ${spellName(local)} TO ${quote(user ?? "")}`;
  return {
    name,
    from: name,
    members: [id],
    unreadable: reads === "0" ? `this user may not read them. Run ${grant}` : undefined,
  };
}

async function referencesTo(client: Client, members: string[], near: string): Promise<ForeignKey[]> {
  const name = parseName(near);
  return inDatabaseOf(client, name, async () => {
    const rows = await client.run(
      `SELECT object_id, parent_object_id, referenced_object_id, delete_referential_action, update_referential_action
       FROM sys.foreign_keys WHERE referenced_object_id IN (${members.join(", ")}) AND is_disabled = 0
         AND (delete_referential_action > 0 OR update_referential_action > 0) ORDER BY object_id`,
    );
    const keys: ForeignKey[] = [];
    for (const [id, child, parent, onDelete, onUpdate] of rows) {
      const pairs = await client.run(
        `SELECT COL_NAME(parent_object_id, parent_column_id), COL_NAME(referenced_object_id, referenced_column_id)
         FROM sys.foreign_key_columns WHERE constraint_object_id = ${id}`,
      );
      keys.push({
        id: id ?? "",
        child: await endOf(client, child ?? "", name.database),
        parent: await endOf(client, parent ?? "", name.database),
        columns: pairs.map(([from, to]) => ({ child: from ?? "", parent: to ?? "", resetOnDelete: true })),
        onDelete: ACTIONS[Number(onDelete)] ?? "none",
        onUpdate: ACTIONS[Number(onUpdate)] ?? "none",
      });
    }
    return keys;
  });
}

/** The table under a view, if it has just one. `hidden` says that this user can't follow the view to its end. */
async function tableUnder(client: Client, view: Table) {
  const { objects, unseen } = await reachOf(client, `SELECT * FROM ${view.sql}`);
  const tables = objects.filter(({ type }) => type === "U");
  const [first] = tables;
  if (!first || tables.some(({ id }) => id !== first.id)) return { hidden: unseen };
  const { name } = await inDatabaseOf(client, { ...first, table: "any" }, () =>
    endOf(client, first.id, first.database),
  );
  return { hidden: false, base: name };
}

async function uniqueColumns(client: Client, table: string) {
  const rows = await inDatabaseOf(client, parseName(table), (local) =>
    client.ask(
      `SELECT COL_NAME(k.object_id, k.column_id) FROM sys.index_columns AS k
       JOIN sys.indexes AS i ON i.object_id = k.object_id AND i.index_id = k.index_id
       WHERE k.object_id = OBJECT_ID(@p0) AND i.is_unique = 1 AND k.key_ordinal > 0`,
      local,
    ),
  );
  return rows.map(([name]) => ({ name: name ?? "" }));
}

// The catalog leaves out the foreign keys of tables on which the user has no right. A right on the whole database, as
// db_datareader has, shows them all.
const FACTS = `SELECT OBJECT_ID(@p0), (SELECT name FROM sys.views WHERE object_id = OBJECT_ID(@p0)),
  OBJECTPROPERTY(OBJECT_ID(@p0), 'TableHasForeignRef'),
  (SELECT COUNT(*) FROM sys.foreign_keys WHERE referenced_object_id = OBJECT_ID(@p0)),
  (SELECT COUNT(*) FROM sys.foreign_keys WHERE delete_referential_action > 0 AND is_disabled = 0), USER_NAME(),
  HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION'),
  HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'SELECT')`;

export async function storageOf(client: Client, table: Table): Promise<Storage> {
  async function factsOf(name: string) {
    const [[id, view, isReferenced, seen, cascading, user, ...rights] = []] = await inDatabaseOf(
      client,
      parseName(name),
      (local) => client.ask(FACTS, local),
    );
    const seesAll = rights.includes("1");
    return {
      id: id ?? "",
      isView: Boolean(view),
      user: quote(user ?? ""),
      missesKeys: isReferenced === "1" && (!seesAll || seen === "0"),
      mayCascade: !seesAll || cascading !== "0",
    };
  }
  const own = await factsOf(table.sql);
  const { base, hidden } = own.isView ? await tableUnder(client, table) : { base: undefined, hidden: false };
  const { id, missesKeys, mayCascade, user } = base ? await factsOf(base) : own;
  const what = hidden && mayCascade ? "the table under the view" : missesKeys && "every foreign key to the table";
  const unseen = what ? `this user may not see ${what}. Run GRANT VIEW DEFINITION TO ${user}` : undefined;
  const referable = missesKeys ? await uniqueColumns(client, base ?? table.sql) : [];
  return { members: [id], isView: own.isView, base, unseen, referable };
}

export function references(client: Client): References {
  return {
    storageOf: (table) => storageOf(client, table),
    referencesTo: (members, near) => referencesTo(client, members, near),
  };
}
