import type { Relation } from "../database/relations.js";
import type { Reading, ReadRequest, Streamed } from "../database/transfer.js";
import { estimateRows } from "./catalog.js";
import type { Client } from "./client.js";
import { quote } from "./dialect.js";
import { factsOf } from "./facts.js";
import { isolate } from "./isolation.js";
import { refusePolicies, refuseShortfall } from "./policies.js";
import { current, derive, splitSelect } from "./query.js";
import { reachOf } from "./reach.js";
import { exactly, rowReader } from "./values.js";

async function examine(client: Client, relation: Relation, { side, query, throughPolicies }: ReadRequest) {
  const statement = query ?? `SELECT * FROM ${relation.sql}`;
  const reach = await reachOf(client, statement);
  if (!throughPolicies) await refusePolicies(client, reach.objects, side);
  return side === "destination" ? {} : factsOf(client, reach, splitSelect(statement) !== undefined);
}

/** Runs the statement once its batches are asked for. */
export function selected(
  client: Client,
  relation: Relation,
  { where, request, rowsExpected }: { where?: string; request?: ReadRequest; rowsExpected?: number },
): Streamed {
  const { sql, columns, primaryKey = [], order, prelude = "" } = relation;
  const list = columns.map((column, at) => `${exactly(`q.${quote(column.name)}`, column)} AS c${at}`);
  // Without snapshot isolation, only a scan in key order is sure to meet each row once while pages split.
  const sorted = (order ? [order] : primaryKey).map((name) => `q.${quote(name)}`).join(", ");
  const select = `${prelude} SELECT ${list.join(", ")} FROM ${sql} AS q${where ? ` WHERE ${where}` : ""}${sorted && ` ORDER BY ${sorted}`}`;
  async function* batches() {
    let count = 0;
    for await (const rows of client.stream(select, rowReader(columns))) {
      count += rows.length;
      yield rows;
    }
    const mayBeFiltered = request && !request.throughPolicies && !where && count < (rowsExpected ?? 0);
    if (mayBeFiltered) await refuseShortfall(client, sql, request.side);
  }
  return { rowsExpected, batches: batches() };
}

async function stream(client: Client, relation: Relation, where?: string, request?: ReadRequest): Promise<Streamed> {
  const facts = request ? await examine(client, relation, request) : {};
  const rowsExpected = /^["[]/.test(relation.sql) ? await estimateRows(client, relation.sql) : undefined;
  return { ...selected(client, relation, { where, request, rowsExpected }), facts: () => facts };
}

export function reading(client: Client, mode: "read" | "write", isolationChosen = false): Reading {
  return {
    isolate: (isolation) => isolate(client, isolation, isolationChosen),
    current: (table) => current(client, table),
    derive: (query) => derive(client, query, mode),
    stream: (...request) => stream(client, ...request),
  };
}
