import { quote as quoted } from "../../base/index.js";
import type { Field, Table } from "../database/relations.js";
import { DatabaseError } from "../database/sessions.js";
import type { Right } from "../database/types.js";
import type { Client } from "./client.js";
import { quote } from "./dialect.js";
import { inDatabaseOf, parseName, spellName } from "./names.js";
import { requireSequences } from "./sequences.js";

/** The quoted name that a new table would get, if this user may create it. */
export async function nameForNew(client: Client, text: string): Promise<string> {
  const name = parseName(text);
  const given = name.schema ?? "";
  const [[schema, mayCreate, mayAlter, user] = []] = await inDatabaseOf(client, name, () =>
    client.ask(
      `SELECT s.name, HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'CREATE TABLE'),
         HAS_PERMS_BY_NAME(QUOTENAME(s.name), 'SCHEMA', 'ALTER'), USER_NAME()
       FROM sys.schemas AS s WHERE s.name = ${given ? "@p0" : "SCHEMA_NAME()"}`,
      given,
    ),
  );
  if (!schema) {
    const advice = `Correct the name, or run CREATE SCHEMA ${quote(given || "dbo")}.`;
    throw new DatabaseError("UNKNOWN_TABLE", `neither the table nor its schema ${quoted(given)} exists. ${advice}`);
  }
  if (mayCreate === "0" || mayAlter === "0") {
    const grants = `GRANT CREATE TABLE TO ${quote(user ?? "")}; GRANT ALTER ON SCHEMA::${quote(schema)} TO ${quote(user ?? "")}`;
    const fault = "this user sees no such table, and may not create it";
    throw new DatabaseError("DATABASE_REFUSED", `${fault}. Grant rights on the table, create it, or run ${grants}.`);
  }
  return spellName({ ...name, schema });
}

export async function requireRights(client: Client, table: Table, rights: Right[], fields: Field[]): Promise<void> {
  // Writing an identity column takes ALTER.
  const wanted = [...rights, ...(fields.some((field) => field.column.identity) ? ["ALTER"] : [])];
  const tests = wanted.map((right) => `HAS_PERMS_BY_NAME(@p0, 'OBJECT', '${right}')`);
  const { database, ...local } = parseName(table.sql);
  const [[user, ...held] = []] = await inDatabaseOf(client, { database, ...local }, (name) =>
    client.ask(`SELECT USER_NAME(), ${tests.join(", ")}`, name),
  );
  const missing = wanted.filter((_right, at) => held[at] === "0").join(", ");
  if (!missing) return requireSequences(client, table, fields);
  // GRANT works only in the current database.
  const grant = `${database ? `USE ${quote(database)}; ` : ""}GRANT ${missing} ON ${spellName(local)} TO ${quote(user ?? "")}`;
  throw new DatabaseError("DATABASE_REFUSED", `this user lacks rights on the table. Run ${grant}.`);
}
