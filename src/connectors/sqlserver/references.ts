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

async function referencesTo(client: Client, members: string[], near: Table): Promise<ForeignKey[]> {
  const name = parseName(near.sql);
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

async function storageOf(client: Client, table: Table): Promise<Storage> {
  // The catalog leaves out the foreign keys of tables on which the user has no right.
  const [[id, view, isReferenced, seen, user] = []] = await inDatabaseOf(client, parseName(table.sql), (local) =>
    client.ask(
      `SELECT OBJECT_ID(@p0), OBJECT_ID(@p0, 'V'), OBJECTPROPERTY(OBJECT_ID(@p0), 'TableHasForeignRef'),
         (SELECT COUNT(*) FROM sys.foreign_keys WHERE referenced_object_id = OBJECT_ID(@p0)), USER_NAME()`,
      local,
    ),
  );
  if (view) {
    const { objects } = await reachOf(client, `SELECT * FROM ${table.sql}`);
    const [base, other] = objects.filter(({ type }) => type === "U");
    return { members: [String(base && !other ? base.id : view)], isView: true };
  }
  const unseen = `this user may not see the foreign keys to the table. Run GRANT VIEW DEFINITION TO ${quote(user ?? "")}`;
  return { members: [id ?? ""], isView: false, unseen: isReferenced === "1" && seen === "0" ? unseen : undefined };
}

export function references(client: Client): References {
  return {
    storageOf: (table) => storageOf(client, table),
    referencesTo: (members, near) => referencesTo(client, members, near),
  };
}
