import type { Relation } from "../database/relations.js";
import { DatabaseError } from "../database/sessions.js";
import type { Reading, ReadRequest, Streamed } from "../database/transfer.js";
import type { ReadFacts } from "../types.js";
import type { Trailer } from "./addresses.js";
import type { Ask } from "./ask.js";
import { sqlColumn } from "./catalog.js";
import type { Client } from "./client.js";
import { rawBatches } from "./copy.js";
import { explain } from "./errors.js";
import { COLUMNS_OF_RESULT, withParts } from "./parts.js";
import { namingPolicies, refusePolicies } from "./policies.js";
import { startPosition } from "./position.js";
import { type Select, selectFrom } from "./select.js";
import { backToTheirs, ownStyles } from "./styles.js";

interface ResultColumn {
  name: string;
  type: number;
  /** Where it comes from, if it is a table's column as it stands. */
  table: number;
  number: number;
}

/** A query's columns, and the primary key if they all come from one table and include it. */
async function describeResult(ask: Ask, result: readonly ResultColumn[]) {
  const listed = JSON.stringify(result.map(({ name, type, table, number }) => ({ name, type, table, number })));
  // Without a modifier, not even -1, char and bit would be spelled as the types that have a length of 1.
  // No table can have a column of a pseudo-type, such as record.
  const rows = await ask(
    `SELECT r.name, format_type(r.type, CASE WHEN a.atttypid = r.type THEN a.atttypmod ELSE -1 END),
       y.typnamespace <> 'pg_catalog'::regnamespace OR y.typtype = 'p', array_position(p.conkey, r.number), cardinality(p.conkey)
     FROM ROWS FROM (json_to_recordset($1::text::json) AS (name text, type oid, "table" oid, number int2))
       WITH ORDINALITY AS r (name, type, "table", number, position)
     JOIN pg_type y ON y.oid = r.type
     LEFT JOIN pg_attribute a ON a.attrelid = r."table" AND a.attnum = r.number
     LEFT JOIN pg_constraint p ON p.conrelid = r."table" AND p.contype = 'p'
     ORDER BY r.position`,
    listed,
  );
  const key = rows.filter((row) => row[3] !== null).sort((a, b) => Number(a[3]) - Number(b[3]));
  const oneTable = new Set(result.map((column) => column.table).filter(Boolean)).size === 1;
  const whole = key.length === Number(key[0]?.[4]) && key.every((row, at) => Number(row[3]) === at + 1);
  const columns = await withParts(ask, rows.map(sqlColumn), COLUMNS_OF_RESULT, listed, ({ name }) => name);
  return { columns, primaryKey: oneTable && whole ? key.map(([name]) => name ?? "") : [] };
}

async function derive(client: Client, query: string): Promise<Relation> {
  // Parsed alone first, so that it is known to be one whole statement before it is put inside another.
  const result = await client.describe(query);
  if (result.length === 0)
    throw new DatabaseError("BAD_QUERY", "it gives no rows. Write a SELECT: a query may only read.");
  return { sql: `(\n${query}\n)`, ...(await describeResult(client.ask, result)) };
}

/** Runs the statement once its batches are asked for. */
export function copied(client: Client, { sql, types }: Select, trailer?: Trailer) {
  async function* batches() {
    try {
      yield* client.copyOut(`COPY (${sql}) TO STDOUT`, (stream) => rawBatches(stream, trailer));
      // The rows are known to be all only once the server has finished the statement without an error.
      await client.ask("SELECT 1");
    } catch (error) {
      throw explain(error);
    }
  }
  return {
    batches: batches(),
    decoder: { module: new URL("./decoder.js", import.meta.url).href, settings: { types } },
  };
}

async function stream(client: Client, relation: Relation, where?: string, request?: ReadRequest): Promise<Streamed> {
  const { ask } = client;
  const select = await selectFrom(ask, relation, where, await ownStyles(ask));
  const { batches: rows, decoder } = copied(client, select);
  const guarded = request !== undefined && !request.throughPolicies;
  if (guarded) await refusePolicies(ask, request.query === undefined ? relation.sql : request.table);
  const fail = async (error: unknown) =>
    Promise.reject(guarded ? await namingPolicies(ask, explain(error), request.side) : explain(error));
  const [[plan] = []] = await ask(`EXPLAIN (FORMAT JSON) ${select.sql}`).catch(fail);
  const facts: ReadFacts = {};
  async function* batches() {
    try {
      const position = request?.side === "source" ? await startPosition(ask) : undefined;
      yield* rows;
      await backToTheirs(ask, select.switched);
      facts.position = await position?.();
    } catch (error) {
      await fail(error);
    }
  }
  const rowsExpected = Number(JSON.parse(plan ?? "")[0].Plan["Plan Rows"]);
  return { batches: batches(), decoder, rowsExpected, facts: () => facts };
}

export function reading(client: Client): Reading {
  return { derive: (query) => derive(client, query), stream: (...request) => stream(client, ...request) };
}
