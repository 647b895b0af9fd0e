import { quote as quoted, tableNameParts } from "../../base/index.js";
import { DatabaseError } from "../database/sessions.js";
import type { Client } from "./client.js";
import { quote } from "./dialect.js";

export interface TableName {
  database?: string;
  schema?: string;
  table: string;
}

export function parseName(name: string): TableName {
  const [table = "", schema, database] = tableNameParts(name)
    .map((part) => part.text)
    .toReversed();
  return { database, schema, table };
}

/** Quoted, with the parts that it has. */
export function spellName({ database, schema, table }: TableName): string {
  return [database, schema, table].flatMap((part) => (part === undefined ? [] : quote(part))).join(".");
}

/** The catalog describes only the current database. `work` is given the quoted name that the table has there. */
export async function inDatabaseOf<T>(client: Client, name: TableName, work: (local: string) => Promise<T>) {
  const { database, ...rest } = name;
  const local = spellName(rest);
  if (database === undefined) return work(local);
  const [[home] = []] = await client.run("SELECT DB_NAME()");
  await client.run(`USE ${quote(database)}`);
  const result = await work(local);
  await client.run(`USE ${quote(home ?? "")}`);
  return result;
}

/** What a synonym stands for, which is never another synonym. Undefined if the name isn't one. */
export async function followSynonym(client: Client, name: TableName): Promise<TableName | undefined> {
  const parts = [4, 3, 2, 1].map((part) => `PARSENAME(base_object_name, ${part})`).join(", ");
  const [found] = await inDatabaseOf(client, name, (local) =>
    client.ask(`SELECT ${parts} FROM sys.synonyms WHERE object_id = OBJECT_ID(@p0)`, local),
  );
  if (!found) return undefined;
  const [server, database, schema, table] = found.map((part) => part || undefined);
  if (server === undefined) return { database: database ?? name.database, schema, table: table ?? "" };
  throw unusableSynonym(name, `a table on the linked server ${quoted(server)}`, "Connect to that server");
}

export function unusableSynonym(synonym: TableName, base: string, advice: string): DatabaseError {
  const reading = `to read it, give query: SELECT * FROM ${spellName(synonym)}`;
  return new DatabaseError("UNKNOWN_TABLE", `it is a synonym for ${base}. ${advice}; or, ${reading}.`);
}
