// A column that becomes text gets the server's spelling of its values, and then Rowtrail's. Each step commits, so the
// column's comment says what is left to do, in case the process dies between them.
import type { ColumnType } from "../../rows/index.js";
import { capacityOf } from "../database/capacity.js";
import type { Field, Table, TableColumn } from "../database/relations.js";
import { temporaryColumn } from "../database/sql.js";
import { columnRows, tableOf } from "./catalog.js";
import type { Client } from "./client.js";
import { alterColumn } from "./dialect.js";
import { parseName, quote } from "./names.js";
import type { Transaction } from "./transaction.js";

const pending = (from: string) => ` COMMENT 'Rowtrail is turning this into text from ${from}'`;
const PENDING = new RegExp(`^${pending("([\\w ]+)")}$`);

/** A type, or `timestamptz key` for moments that get their exact form. Doing it twice changes nothing. */
function respelled(name: string, from: string): string | undefined {
  const trimmed = `IF(${name} LIKE '%.%', TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM ${name})), ${name})`;
  const iso = (zone: string) =>
    `CASE WHEN ${name} NOT LIKE '% %' THEN ${name} WHEN ${name} LIKE '%-00%' THEN ${trimmed} ELSE CONCAT(REPLACE(${trimmed}, ' ', 'T'), '${zone}') END`;
  const forms: Partial<Record<ColumnType | "timestamptz key", string>> & Record<string, string> = {
    boolean: `CASE ${name} WHEN '1' THEN 'true' WHEN '0' THEN 'false' ELSE ${name} END`,
    decimal: trimmed,
    time: trimmed,
    float: `IF(${name} REGEXP 'e[0-9]', REPLACE(${name}, 'e', 'e+'), ${name})`,
    timestamp: iso(""),
    timestamptz: iso("+00:00"),
    "timestamptz key": iso("Z"),
  };
  return forms[from];
}

/** The values mean what they did, so this isn't one of the delivery's writes. */
async function respell({ ask }: Client, table: string, name: string, from: string): Promise<void> {
  await ask(`UPDATE ${table} SET ${name} = ${respelled(name, from)}`);
}

/** Finishes what an earlier process didn't. */
export async function finishWidening(client: Client, { run }: Transaction, table: Table): Promise<void> {
  for (const column of table.columns) {
    const from = PENDING.exec(column.attributes ?? "")?.[1];
    if (from === undefined || !respelled("", from)) continue;
    await respell(client, table.sql, quote(column.name), from);
    column.attributes = "";
    await run(alterColumn(table.sql, column, column.native));
  }
}

async function widenedColumn(client: Client, table: Table, name: string): Promise<TableColumn | undefined> {
  const id = parseName(table.sql, client.database);
  const rows = (await columnRows(client, id)).get(id.name) ?? [];
  return tableOf(client, id, rows, undefined).columns.find((column) => column.name === name);
}

export async function widen(
  client: Client,
  { run, temporaries }: Transaction,
  [table, { source, column, staged }, native, stages, isKey]: [Table, Field, string, string[], boolean],
): Promise<void> {
  const { type, single } = column.capacity;
  const wider = capacityOf("mysql", native).type;
  // A DATETIME may be holding moments, in UTC.
  const held = type === "timestamp" && source.type === "timestamptz" ? source.type : type;
  const from = held === "timestamptz" && isKey && source.type !== "text" ? `${held} key` : held;
  const respells = wider === "text" && respelled("", from) !== undefined;
  await client.ask("SET time_zone = '+00:00'");
  // Straight to text, a FLOAT would keep only six digits.
  for (const step of single && wider === "text" ? ["double", native] : [native]) {
    const attributes = respells && step === native ? pending(from) : column.attributes;
    await run(alterColumn(table.sql, { ...column, attributes }, step));
    const widened = (await widenedColumn(client, table, column.name)) ?? column;
    for (const stage of stages) await run(`ALTER TABLE ${stage} MODIFY ${temporaryColumn(staged, widened)}`);
  }
  await client.ask(`SET time_zone = '${client.zone}'`);
  temporaries.written();
  if (!respells) return;
  for (const stage of stages) await respell(client, stage, staged, from);
  await respell(client, table.sql, quote(column.name), from);
  await run(alterColumn(table.sql, column, native));
}
