import type { Reading } from "../database/transfer.js";
import type { Relation } from "../database/types.js";
import { estimateRows } from "./catalog.js";
import type { Client } from "./client.js";
import { quote } from "./dialect.js";
import { derive } from "./query.js";
import { exactly, rowReader } from "./values.js";

async function stream(client: Client, relation: Relation, where?: string) {
  const { sql, columns, primaryKey = [], order, prelude = "" } = relation;
  const list = columns.map((column, at) => `${exactly(`q.${quote(column.name)}`, column)} AS c${at}`);
  // Without snapshot isolation, only a scan in key order is sure to meet each row once while pages split.
  const sorted = (order ? [order] : primaryKey).map((name) => `q.${quote(name)}`).join(", ");
  const select = `${prelude} SELECT ${list.join(", ")} FROM ${sql} AS q${where ? ` WHERE ${where}` : ""}${sorted && ` ORDER BY ${sorted}`}`;
  return {
    rowsExpected: /^["[]/.test(sql) ? await estimateRows(client, sql) : undefined,
    batches: client.stream(select, rowReader(columns)),
  };
}

export function reading(client: Client, mode: "read" | "write"): Reading {
  return {
    derive: (query) => derive(client, query, mode),
    stream: (relation, where) => stream(client, relation, where),
  };
}
