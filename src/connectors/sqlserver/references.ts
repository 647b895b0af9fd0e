import type { Cell, Row } from "../../rows/index.js";
import type { Action, End, ForeignKey, References, Storage } from "../database/references.js";
import type { Table } from "../database/relations.js";
import type { Client } from "./client.js";
import { literal, quote } from "./dialect.js";
import { inDatabaseOf, parseName, spellName } from "./names.js";
import { reachOf } from "./reach.js";

const ACTIONS: Action[] = ["none", "cascade", "reset", "reset"];

const factsOfEnd = (id: string) => `${id}, OBJECT_SCHEMA_NAME(${id}), OBJECT_NAME(${id}), USER_NAME()`;

function endOf([id, schema, table, user]: Row, database: string | undefined, reads: Cell = "1"): End {
  const local = { schema: schema ?? "", table: table ?? "" };
  const name = spellName({ database, ...local });
  const grant = `GRANT SELECT ON ${spellName(local)} TO ${quote(user ?? "")}`;
  return {
    name,
    from: name,
    members: [id ?? ""],
    unreadable: reads === "0" ? `this user may not read them. Run ${grant}` : undefined,
  };
}

async function referencesTo(client: Client, members: string[], near: string): Promise<ForeignKey[]> {
  const place = parseName(near);
  const child = "QUOTENAME(OBJECT_SCHEMA_NAME(f.parent_object_id)) + '.' + QUOTENAME(OBJECT_NAME(f.parent_object_id))";
  const rows = await inDatabaseOf(client, place, () =>
    client.run(
      `SELECT f.object_id, f.name, f.delete_referential_action, f.update_referential_action,
         COL_NAME(k.parent_object_id, k.parent_column_id), COL_NAME(k.referenced_object_id, k.referenced_column_id),
         CASE WHEN f.delete_referential_action > 0 OR f.update_referential_action > 0
           THEN HAS_PERMS_BY_NAME(${child}, 'OBJECT', 'SELECT') END,
         ${factsOfEnd("f.parent_object_id")}, ${factsOfEnd("f.referenced_object_id")}
       FROM sys.foreign_keys AS f JOIN sys.foreign_key_columns AS k ON k.constraint_object_id = f.object_id
       WHERE f.referenced_object_id IN (${members.join(", ")}) AND f.is_disabled = 0
       ORDER BY f.object_id, k.constraint_column_id`,
    ),
  );
  const keys = new Map<Cell | undefined, ForeignKey>();
  for (const [id, name, onDelete, onUpdate, from, to, reads, ...ends] of rows) {
    const key: ForeignKey = keys.get(id) ?? {
      id: id ?? "",
      name: name ?? "",
      child: endOf(ends, place.database, reads),
      parent: endOf(ends.slice(4), place.database),
      columns: [],
      onDelete: ACTIONS[Number(onDelete)] ?? "none",
      onUpdate: ACTIONS[Number(onUpdate)] ?? "none",
      waits: false,
    };
    key.columns.push({ child: from ?? "", parent: to ?? "", resetOnDelete: true });
    keys.set(id, key);
  }
  return [...keys.values()];
}

async function idsOf(client: Client, tables: string[]) {
  const names = tables.map((table, at) => `(${at}, ${literal(spellName(parseName(table)))})`);
  const rows = await client.run(
    `SELECT OBJECT_ID(v.name) FROM (VALUES ${names.join(", ")}) AS v (n, name) ORDER BY v.n`,
  );
  return rows.map(([id]) => id ?? undefined);
}

/** The table under a view, if it has just one. `hidden` says that this user can't follow the view to its end. */
async function tableUnder(client: Client, view: Table) {
  const { objects, unseen } = await reachOf(client, `SELECT * FROM ${view.sql}`);
  const tables = objects.filter(({ type }) => type === "U");
  const [first] = tables;
  if (!first || tables.some(({ id }) => id !== first.id)) return { hidden: unseen };
  const [facts = []] = await inDatabaseOf(client, { ...first, table: "any" }, () =>
    client.run(`SELECT ${factsOfEnd(first.id)}`),
  );
  return { hidden: false, base: endOf(facts, first.database).name };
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
    idsOf: (tables) => idsOf(client, tables),
    storageOf: (table) => storageOf(client, table),
    referencesTo: (members, near) => referencesTo(client, members, near),
  };
}
