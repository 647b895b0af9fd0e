import type { Relation, SqlColumn, Table } from "../database/relations.js";
import { DatabaseError } from "../database/sessions.js";
import type { Client, ResultColumn } from "./client.js";
import { nativeType, sqlColumn } from "./columns.js";
import { isNarrow, literal, quote } from "./dialect.js";
import { TOKEN } from "./tokens.js";

/** Reserved words that a SELECT statement which only reads doesn't have outside its brackets. */
const NOT_SELECT =
  /^(;|INTO|INSERT|UPDATE|DELETE|MERGE|TRUNCATE|CREATE|ALTER|DROP|EXEC|EXECUTE|GRANT|DENY|REVOKE|BEGIN|COMMIT|ROLLBACK|DECLARE|SET)$/;
const SPOOL = "#rowtrail_query";

/** A SELECT statement, cut so that `body` can stand in brackets: T-SQL takes no WITH, ORDER BY or OPTION there. */
export function splitSelect(query: string): { prelude: string; body: string; tail: string } | undefined {
  const outer: { word: string; at: number }[] = [];
  let depth = 0;
  for (const { 0: token, index } of query.matchAll(TOKEN)) {
    if (token === ")" && --depth < 0) return undefined;
    if (depth === 0 && !/^(--|\/\*)/.test(token)) outer.push({ word: token.toUpperCase(), at: index });
    if (token === "(") depth++;
  }
  const first = outer[0]?.word ?? "";
  if (!["SELECT", "WITH", "("].includes(first) || outer.some(({ word }) => NOT_SELECT.test(word))) return undefined;
  const start = first === "WITH" ? outer.find(({ word }) => word === "SELECT")?.at : 0;
  // TOP … WITH TIES is an error without its ORDER BY, which TOP lets stand in brackets.
  const withTies = outer.some(({ word }, at) => word === "TIES" && outer[at - 1]?.word === "WITH");
  const end = outer.find(({ word }) => (word === "ORDER" && !withTies) || word === "OPTION")?.at ?? query.length;
  if (start === undefined) return undefined;
  return { prelude: query.slice(0, start), body: query.slice(start, end), tail: query.slice(end) };
}

function resultColumn({ name, type, length, precision, scale, udt }: ResultColumn): SqlColumn {
  const base = udt?.name ?? type?.declaration ?? "sql_variant";
  const size = length > 8000 ? "max" : base.startsWith("n") ? length / 2 : length;
  return sqlColumn(name, nativeType(base, { length: size || 1, precision, scale }), null);
}

/**
 * The catalog keeps a view's types as they were when it was made, and reading by those would cut or round what has grown
 * since. The catalog stays right about the types that travel as others: opaque ones, JSON, and what arrives encrypted.
 */
export async function current(client: Client, table: Table): Promise<Relation> {
  if (table.primaryKey.length > 0) return table;
  const actual = (await client.shape(`SELECT * FROM ${table.sql} WHERE 1 = 0`)).map(resultColumn);
  const columns = table.columns.map((column) => {
    const now = actual.find(({ name }) => name === column.name);
    const disguised = column.capacity.opaque || column.capacity.type === "json" || now?.capacity.type === "binary";
    return !now || disguised ? column : { ...column, native: now.native, capacity: now.capacity };
  });
  return { ...table, columns };
}

// Positions in the result of sp_describe_first_result_set.
const [NAME, TYPE_NAME, CLR_TYPE_NAME] = [2, 5, 13];

async function columnsOfBatch(client: Client, batch: string): Promise<SqlColumn[]> {
  const rows = await client.run(`EXEC sp_describe_first_result_set ${literal(batch)}`);
  if (rows.length === 0) {
    throw new DatabaseError("BAD_QUERY", "it gives no rows. Write a SELECT: a query may only read.");
  }
  return rows.map((row, at) => {
    const name = row[NAME];
    if (!name) throw new DatabaseError("BAD_QUERY", `column ${at + 1} of the query has no name. Give it one with AS.`);
    return sqlColumn(name, row[TYPE_NAME] ?? row[CLR_TYPE_NAME] ?? "sql_variant", null);
  });
}

function spooledAs(column: SqlColumn): string {
  const { native, capacity } = column;
  if (native === "rowversion") return "binary(8)";
  if (capacity.type !== "text" || capacity.opaque) return native;
  const { length = Infinity } = capacity;
  const type = isNarrow(column) || native === "ntext" ? `nvarchar(${length <= 4000 ? length : "max"})` : native;
  return `${type} COLLATE DATABASE_DEFAULT`;
}

/** Runs a query that can't be nested into tempdb, where exact values can be selected from it in the same order. */
async function spool(client: Client, query: string, columns: SqlColumn[]): Promise<Relation> {
  const definitions = columns.map((column) => `${quote(column.name)} ${spooledAs(column)} NULL`);
  // In INSERT … EXEC, Babelfish takes neither an identity column nor the N prefix, and needs neither.
  const order = client.babelfish ? undefined : "rowtrail_position";
  if (order) definitions.push(`${order} bigint IDENTITY PRIMARY KEY`);
  const names = columns.map(({ name }) => quote(name)).join(", ");
  await client.run(`DROP TABLE IF EXISTS ${SPOOL}`);
  await client.run(`CREATE TABLE ${SPOOL} (${definitions.join(", ")})`);
  await client.run(`INSERT INTO ${SPOOL} (${names}) EXEC (${literal(query).slice(client.babelfish ? 1 : 0)})`);
  return { sql: SPOOL, columns, order };
}

/** There are no read-only transactions here: a read is always rolled back, and a delivery takes only a SELECT. */
export async function derive(client: Client, query: string, mode: "read" | "write"): Promise<Relation> {
  const select = splitSelect(query);
  if (!select) {
    if (mode === "read") return spool(client, query, await columnsOfBatch(client, query));
    throw new DatabaseError("BAD_QUERY", "a destination's query may only read. Write it as one SELECT statement.");
  }
  const { prelude, body, tail } = select;
  const sql = `(\n${body}\n)`;
  const columns = (await client.shape(`${prelude} SELECT * FROM ${sql} AS q WHERE 1 = 0`)).map(resultColumn);
  return tail ? spool(client, query, columns) : { sql, prelude, columns };
}
