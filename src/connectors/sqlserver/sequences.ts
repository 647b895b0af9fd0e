// An identity column needs nothing here: the server moves it past each id that is inserted, and never back.
import { quote as quoted } from "../../base/index.js";
import { named } from "../database/columns.js";
import type { Field, Table } from "../database/relations.js";
import { DatabaseError } from "../database/sessions.js";
import type { Client } from "./client.js";
import { literal, quote } from "./dialect.js";
import { inDatabaseOf, parseName } from "./names.js";

/** The second is how Babelfish spells it. */
const DRAWN = /^\(*(?:NEXT VALUE FOR (.*?)|nextval\('(.*)'\))\)*$/is;

/** The sequences that number the fields' columns. Throws unless this user may move them. */
async function sequencesOf(client: Client, table: Table, local: string, fields: Field[]) {
  const numbers = fields
    .map(({ column }) => column)
    .filter(({ hasDefault, capacity }) => hasDefault && ["integer", "decimal"].includes(capacity.type));
  if (numbers.length === 0) return [];
  const defaults = await client.ask(
    `SELECT COL_NAME(parent_object_id, parent_column_id), definition, USER_NAME() FROM sys.default_constraints
     WHERE parent_object_id = OBJECT_ID(@p0)`,
    local,
  );
  const found: { column: string; sequence: string }[] = [];
  for (const [name, definition, user] of defaults) {
    const column = named(numbers, name ?? "")?.name;
    if (column === undefined) continue;
    const refuse = (right: string) =>
      new DatabaseError(
        "DATABASE_REFUSED",
        `this user may not move the sequence of ${quoted(column)} past the ids that it writes. Run GRANT ${right} TO ${quote(user ?? "")}.`,
      );
    // A default's text is hidden without this right. That of a primary key can hardly be anything but a sequence.
    if (definition === null && table.primaryKey.join() === column) throw refuse(`VIEW DEFINITION ON ${local}`);
    const [, own, babelfish] = DRAWN.exec(definition ?? "") ?? [];
    const sequence = own ?? babelfish;
    if (!sequence) continue;
    if (own && (await client.ask("SELECT HAS_PERMS_BY_NAME(@p0, 'OBJECT', 'UPDATE')", own))[0]?.[0] !== "1") {
      throw refuse(`UPDATE ON ${own}`);
    }
    found.push({ column: quote(column), sequence });
  }
  return found;
}

export async function requireSequences(client: Client, table: Table, fields: Field[]): Promise<void> {
  await inDatabaseOf(client, parseName(table.sql), (local) => sequencesOf(client, table, local, fields));
}

/** Babelfish has neither the catalog of sequences nor their procedures, but has those of Postgres. */
async function stateOf(client: Client, sequence: string) {
  const name = literal(sequence).slice(1);
  const texts = (...values: string[]) => values.map((value) => `CAST(${value} AS varchar(50))`).join(", ");
  const drawn = `COALESCE(pg_sequence_last_value(${name}), nextval(${name}))`;
  const [[step, min, max, last] = []] = await client.run(
    client.babelfish
      ? `SELECT ${texts("seqincrement", "seqmin", "seqmax", drawn)} FROM pg_catalog.pg_sequence WHERE seqrelid = OBJECT_ID(${name})`
      : `SELECT ${texts(
          "increment",
          "minimum_value",
          "maximum_value",
          // Until a value is drawn, the current one is the next.
          "CAST(current_value AS decimal(38,0)) - CASE WHEN last_used_value = current_value THEN 0 ELSE CAST(increment AS decimal(38,0)) END",
        )} FROM sys.sequences WHERE object_id = OBJECT_ID(N${name})`,
  );
  return { step: BigInt(step ?? 1), min, max, last: BigInt(last ?? 0) };
}

/** Moves each sequence past the ids in the table that it could still give, in its own steps and never back. */
export function advanceSequences(client: Client, table: Table, fields: Field[]): Promise<void> {
  return inDatabaseOf(client, parseName(table.sql), async (local) => {
    for (const { column, sequence } of await sequencesOf(client, table, local, fields)) {
      const { step, min, max, last } = await stateOf(client, sequence);
      const [[furthest] = []] = await client.run(
        `SELECT CAST(CAST(${step > 0n ? "MAX" : "MIN"}(${column}) AS decimal(38,0)) AS varchar(50))
         FROM ${local} WHERE ${column} BETWEEN ${min} AND ${max}`,
      );
      const steps = furthest ? (BigInt(furthest) - last) / step : 0n;
      if (steps <= 0n) continue;
      await client.run(
        client.babelfish
          ? `SELECT setval(${literal(sequence).slice(1)}, ${last + steps * step})`
          : `DECLARE @first sql_variant; EXEC sys.sp_sequence_get_range ${literal(sequence)}, ${steps}, @first OUTPUT`,
      );
    }
  });
}
