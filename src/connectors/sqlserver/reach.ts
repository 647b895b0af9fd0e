// The dependency views are closed to all but a database's owner, so views and routines are followed through their text.
import type { Client } from "./client.js";
import { literal, quote } from "./dialect.js";
import { inDatabaseOf } from "./names.js";
import { mentionsOf } from "./tokens.js";

/** An object that a read may touch. */
export interface Reached {
  /** Undefined for the connection's own. */
  database: string | undefined;
  id: string;
  /** `dbo.orders` */
  label: string;
  /** As in sys.objects: U for a table, V for a view, and so on. */
  type: string;
  /** Words that may be the columns taken from it, or `*`. */
  wanted: ReadonlySet<string>;
}

export interface Reach {
  objects: Reached[];
  /** The words of the statement and of every definition. */
  words: Set<string>;
  /** It goes on where this user can't follow: into a hidden definition, or to another server. */
  unseen: boolean;
}

/** SQL to follow, with where its short names are looked up. */
interface Lead {
  sql: string;
  database: string | undefined;
  schema: string | undefined;
  wanted: ReadonlySet<string>;
}

/** Gives id, schema, name, type, definition and a synonym's base for the names that are objects of this database. */
function lookUp(client: Client, names: string[][], home: string | undefined) {
  const spelled = names.flatMap((parts) => {
    const [name = "", schema] = parts.toReversed();
    const schemas = schema ? [schema] : home === undefined ? [undefined] : [home, undefined];
    return schemas.map((each) => (each === undefined ? quote(name) : `${quote(each)}.${quote(name)}`));
  });
  const ids = [...new Set(spelled)].map((name) => `OBJECT_ID(${literal(name)})`);
  return client.run(
    `SELECT o.object_id, SCHEMA_NAME(o.schema_id), o.name, RTRIM(o.type), OBJECT_DEFINITION(o.object_id),
       (SELECT s.base_object_name FROM sys.synonyms AS s WHERE s.object_id = o.object_id)
     FROM sys.objects AS o WHERE o.object_id IN (${ids.join(", ")})`,
  );
}

async function mayEnter(client: Client, database: string): Promise<boolean> {
  return (await client.ask("SELECT HAS_DBACCESS(@p0)", database))[0]?.[0] === "1";
}

/** Everything that a statement may read, through views, synonyms and routines, in any database of the server. */
export async function reachOf(client: Client, statement: string): Promise<Reach> {
  const reach: Reach = { objects: [], words: new Set(), unseen: false };
  const followed = new Set<string>();
  const leads: Lead[] = [{ sql: statement, database: undefined, schema: undefined, wanted: new Set(["*"]) }];
  for (const lead of leads) {
    const { names, words } = mentionsOf(lead.sql);
    for (const word of words) reach.words.add(word);
    const wanted = new Set([...words].flatMap((word) => (word === "*" ? [...lead.wanted] : word)));
    const local = names.filter((parts) => parts.length <= 3);
    reach.unseen ||= local.length < names.length;
    const databaseOf = (parts: string[]) => parts.at(-3) ?? lead.database;
    for (const database of new Set(local.map(databaseOf))) {
      // Three parts may also be table.column.method.
      if (database !== lead.database && !(await mayEnter(client, database ?? ""))) continue;
      const there = local.filter((parts) => databaseOf(parts) === database);
      const found = await inDatabaseOf(client, { database, table: "any" }, () => lookUp(client, there, lead.schema));
      for (const [id, schema, name, type, definition, base] of found) {
        const identity = JSON.stringify([database, id, [...wanted].sort()]);
        if (followed.has(identity)) continue;
        followed.add(identity);
        reach.objects.push({ database, id: id ?? "", label: `${schema}.${name}`, type: type ?? "", wanted });
        if (type === "U") continue;
        const sql = base ? `SELECT * FROM ${base}` : definition;
        if (sql) leads.push({ sql, database, schema: schema ?? undefined, wanted });
        else reach.unseen = true;
      }
    }
  }
  return reach;
}
