import type { FieldPacket } from "mysql2";
import { DatabaseError } from "../database/sessions.js";
import type { Reading } from "../database/transfer.js";
import { describeTable, estimateRows, findTable, sqlColumn } from "./catalog.js";
import type { Client } from "./client.js";
import { quote } from "./names.js";
import type { Transaction } from "./transaction.js";
import { exactly, rowReader } from "./values.js";

const [UNSIGNED, BINARY_CHARACTERS] = [32, 63];
/** By the protocol's numbers. */
const INTEGERS: Record<number, string> = { 1: "tinyint", 2: "smallint", 3: "int", 8: "bigint", 9: "mediumint" };
const TIMES: Record<number, string> = { 7: "timestamp", 11: "time", 12: "datetime" };
const PLAIN: Record<number, string> = {
  4: "float",
  5: "double",
  6: "text",
  10: "date",
  13: "year",
  245: "json",
  255: "geometry",
};
const [BIT, DECIMAL, VARCHAR, CHAR] = [16, 246, 253, 254];

function nativeOf(field: FieldPacket & { extendedFormat?: string; extendedTypeName?: string }): string {
  const { columnType: type = VARCHAR, columnLength: length = 0, decimals } = field;
  const isUnsigned = (Number(field.flags) & UNSIGNED) !== 0;
  if (field.extendedFormat === "json") return "json";
  if (type === 1 && length === 1 && !isUnsigned) return "tinyint(1)";
  if (INTEGERS[type]) return `${INTEGERS[type]}${isUnsigned ? " unsigned" : ""}`;
  if (TIMES[type]) return decimals > 0 ? `${TIMES[type]}(${Math.min(decimals, 6)})` : TIMES[type];
  if (type === BIT) return `bit(${Math.min(length, 64)})`;
  if (type === DECIMAL) {
    // The length counts the sign and the point.
    const [digits, scale] = [length - Number(!isUnsigned) - Number(decimals > 0), Math.min(decimals, 30)];
    return `decimal(${Math.min(Math.max(digits, scale, 1), 65)},${scale})`;
  }
  const known = PLAIN[type] ?? field.extendedTypeName;
  if (known) return known;
  const isShort = (type === VARCHAR || type === CHAR) && length > 0 && length <= 4000;
  if (field.characterSet === BINARY_CHARACTERS) return isShort ? `varbinary(${length})` : "longblob";
  return isShort ? `varchar(${Math.ceil(length / 4)})` : "longtext";
}

const TOKEN = /(?:--\s|#)[^\n]*|\/\*.*?\*\/|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|[()]|[\w.@$]+/gs;

/** Within another statement, a query's ORDER BY is dropped unless it has a LIMIT. */
function keepingOrder(query: string): string {
  let [depth, isSorted] = [0, false];
  for (const [token] of query.matchAll(TOKEN)) {
    depth += Number(token === "(") - Number(token === ")");
    if (depth === 0 && /^(order|limit|offset|fetch|for|lock)$/i.test(token)) isSorted = /^order$/i.test(token);
  }
  return isSorted ? `${query}\nLIMIT 18446744073709551615` : query;
}

/** A function's result that is too long becomes NULL or is cut, with only one of these warnings. */
const TOO_LONG = ["1260", "1301"];

async function refuseCutValues({ ask }: Client): Promise<void> {
  const warning = (await ask("SHOW WARNINGS")).find(([, number]) => TOO_LONG.includes(number ?? ""));
  if (!warning) return;
  const fault = `the server cut a value short (${warning[2]})`;
  throw new DatabaseError("BAD_QUERY", `${fault}. Raise its max_allowed_packet, or select a shorter value.`);
}

export function reading(client: Client, { temporaries }: Transaction): Reading {
  return {
    async current(table) {
      // From here on it can't be altered. This also fails if the catalog has hidden a column from this user.
      await client.ask(`SELECT * FROM ${table.sql} LIMIT 0`);
      const found = await findTable(client, table.sql);
      return found ? describeTable(client, found) : table;
    },
    async derive(query) {
      const sql = `(${client.mode === "read" ? keepingOrder(query) : query}\n)`;
      const { fields } = await client.send(`SELECT * FROM ${sql} AS q LIMIT 0`);
      return { sql, columns: fields.map((field) => sqlColumn(client, field.name, nativeOf(field))) };
    },
    async stream({ sql, columns }, where) {
      const list = columns.map((column) => exactly(`q.${quote(column.name)}`, column)).join(", ");
      const select = await temporaries.openOnce(`SELECT ${list} FROM ${sql} AS q${where ? ` WHERE ${where}` : ""}`);
      async function* batches() {
        yield* client.stream(select, rowReader(columns));
        await refuseCutValues(client);
      }
      return { batches: batches(), rowsExpected: sql.startsWith("`") ? await estimateRows(client, sql) : undefined };
    },
  };
}
