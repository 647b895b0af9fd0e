import { DatabaseError } from "../database/sessions.js";
import type { Relation, SqlColumn } from "../database/types.js";
import { sqlColumn } from "./catalog.js";
import type { Client } from "./client.js";
import { isNarrow, literal, quote } from "./dialect.js";

const TOKEN = /--[^\n]*|\/\*.*?\*\/|'[^']*'|"[^"]*"|\[(?:[^\]]|\]\])*\]|[\w@#$]+|\S/gs;
const NOT_IN_SUBQUERY = ["ORDER", "OPTION", "INTO", ";"];
const SPOOL = "#rowtrail_query";

/** Whether T-SQL accepts the query in brackets, as a derived table. It takes no WITH, ORDER BY or EXEC there. */
export function canNest(query: string): boolean {
  const words = [...query.matchAll(TOKEN)]
    .map(([token]) => token.toUpperCase())
    .filter((token) => !/^(--|\/\*)/.test(token));
  let depth = 0;
  for (const word of words) {
    depth += word === "(" ? 1 : word === ")" ? -1 : 0;
    if (depth <= 0 && NOT_IN_SUBQUERY.includes(word)) return false;
  }
  return words[0] === "SELECT" || words[0] === "(";
}

// Positions in the result of sp_describe_first_result_set.
const [NAME, TYPE_NAME, COLLATION] = [2, 5, 9];

async function resultColumns(client: Client, query: string): Promise<SqlColumn[]> {
  const rows = await client.run(`EXEC sp_describe_first_result_set ${literal(query)}`);
  if (rows.length === 0)
    throw new DatabaseError("BAD_QUERY", "it gives no rows. Write a SELECT: a query may only read.");
  return rows.map((row, at) => {
    const name = row[NAME];
    if (!name) throw new DatabaseError("BAD_QUERY", `column ${at + 1} of the query has no name. Give it one with AS.`);
    return sqlColumn(name, row[TYPE_NAME] ?? "sql_variant", row[COLLATION]);
  });
}

function spooledAs(column: SqlColumn): string {
  const { native, capacity, collation } = column;
  if (native === "rowversion") return "binary(8)";
  if (capacity.type !== "text" || capacity.opaque) return native;
  return `${isNarrow(column) && !collation ? "nvarchar(max)" : native} COLLATE ${collation ?? "DATABASE_DEFAULT"}`;
}

/** Exact values have to be selected from the query's result, so one that can't be nested is run into tempdb. */
export async function derive(client: Client, query: string): Promise<Relation> {
  const columns = await resultColumns(client, query);
  if (canNest(query) || new Set(columns.map(({ name }) => name)).size < columns.length)
    return { sql: `(\n${query}\n)`, columns };
  const definitions = columns.map((column) => `${quote(column.name)} ${spooledAs(column)} NULL`);
  await client.run(`DROP TABLE IF EXISTS ${SPOOL}`);
  await client.run(`CREATE TABLE ${SPOOL} (${definitions.join(", ")})`);
  // Babelfish refuses the N prefix here, and keeps every character without it.
  await client.run(`INSERT INTO ${SPOOL} EXEC (${literal(query).slice(client.babelfish ? 1 : 0)})`);
  return { sql: SPOOL, columns };
}
