import type { Row } from "../../rows/index.js";
import { capacityOf } from "../database/capacity.js";
import { named } from "../database/columns.js";
import type { SqlColumn, Table, TableColumn } from "../database/relations.js";
import type { TableId } from "../definitions.js";
import type { Client } from "./client.js";
import { type CreateText, parseCreateText } from "./create-text.js";
import { parseName, sqlOf } from "./names.js";

export interface Listed extends TableId {
  isView: boolean;
  engine: string;
  hasTransactions: boolean;
  comment: string;
}

export const NOT_THE_SERVERS = "TABLE_SCHEMA NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')";

/** A condition on a view of the catalog, in the form that spares MariaDB from opening other tables. */
export const isTable = ({ literal }: Client, { schema, name }: { schema: string; name?: string }) =>
  `TABLE_SCHEMA = ${literal(schema)}${name === undefined ? "" : ` AND TABLE_NAME = ${literal(name)}`}`;

export async function listTables(client: Client, which: { schema: string; name?: string }): Promise<Listed[]> {
  const rows = await client.ask(
    `SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE, t.ENGINE, TABLE_COMMENT,
       (SELECT MAX(e.TRANSACTIONS) FROM information_schema.ENGINES AS e WHERE e.ENGINE = t.ENGINE)
     FROM information_schema.TABLES AS t WHERE ${isTable(client, which)} AND TABLE_TYPE NOT IN ('SEQUENCE', 'TEMPORARY')`,
  );
  return rows.map(([schema, name, type, engine, comment, transactions]) => ({
    schema: schema ?? "",
    name: name ?? "",
    isView: Boolean(type?.includes("VIEW")),
    engine: engine ?? "",
    hasTransactions: transactions === "YES",
    comment: comment ?? "",
  }));
}

/** As written, and then in lower case. */
export async function findTable(client: Client, text: string): Promise<Listed | undefined> {
  const { schema, name } = parseName(text, client.database);
  for (const spelling of new Set([name, name.toLowerCase()])) {
    const [found] = await listTables(client, { schema, name: spelling });
    if (found) return found;
  }
  return undefined;
}

export async function createTextOf({ ask }: Client, id: TableId): Promise<CreateText> {
  const [[, text] = []] = await ask(`SHOW CREATE TABLE ${sqlOf(id)}`);
  return parseCreateText(text ?? "", id);
}

/** Without what only says how wide a number is printed. */
function nativeOf(type: string): string {
  if (/^(enum|set)\(/.test(type)) return type;
  const plain = type.replace(/ zerofill| \/\*.*\*\//g, "");
  return type === "tinyint(1)" ? type : plain.replace(/^(\w*int|year)\(\d+\)/, "$1");
}

const EXACT_COLLATION = /_(nopad|0900)_bin$/;

export function sqlColumn({ mariadb }: Client, name: string, native: string, collation?: string): SqlColumn {
  const capacity = capacityOf("mysql", native);
  // MariaDB keeps a document as it is written.
  if (native === "json") return { name, native, capacity: { ...capacity, doubles: !mariadb } };
  if (!collation || capacity.type !== "text" || capacity.opaque) return { name, native, capacity };
  const inBytes = capacity.inBytes && collation.startsWith("utf8");
  return { name, native, capacity: { ...capacity, inBytes }, collation, loose: !EXACT_COLLATION.test(collation) };
}

/** The rows of each table, by its name. */
export async function columnRows(
  client: Client,
  which: { schema: string; name?: string },
): Promise<Map<string, Row[]>> {
  const rows = await client.ask(
    `SELECT TABLE_NAME, COLUMN_NAME, COLUMN_TYPE, COLLATION_NAME, IS_NULLABLE, COLUMN_DEFAULT, EXTRA
     FROM information_schema.COLUMNS WHERE ${isTable(client, which)} ORDER BY ORDINAL_POSITION`,
  );
  const tables = new Map<string, Row[]>();
  for (const [table, ...row] of rows) if (!tables.get(table ?? "")?.push(row)) tables.set(table ?? "", [row]);
  return tables;
}

/** A view has no `text`. */
export function tableOf(client: Client, id: TableId, rows: Row[], text: CreateText | undefined): Table {
  const isOwn = ({ schema, name }: TableId) => schema === id.schema && name === id.name;
  const referring = text?.foreignKeys.filter(({ parent }) => isOwn(parent)).flatMap(({ columns }) => columns) ?? [];
  const columns = rows.map(([given, type, collation, nullable, fallback, more]): TableColumn => {
    const [name, extra] = [given ?? "", more ?? ""];
    const { isJson, attributes } = text?.columns.get(name) ?? {};
    return {
      ...sqlColumn(client, name, isJson ? "json" : nativeOf(type ?? ""), collation ?? undefined),
      nullable: nullable === "YES",
      hasDefault: (fallback !== null && !(client.mariadb && fallback === "NULL")) || /auto_increment/i.test(extra),
      generated: /(VIRTUAL|STORED) GENERATED/i.test(extra),
      identity: false,
      selfReference: referring.includes(name),
      stampsUpdates: /on update/i.test(extra),
      attributes,
    };
  });
  const primary = text?.indexes.find(({ name }) => name === "PRIMARY")?.columns ?? [];
  const primaryKey = primary.flatMap(({ name }) => named(columns, name)?.name ?? []);
  return { sql: sqlOf(id), label: `${id.schema}.${id.name}`, columns, primaryKey, hasTriggers: false };
}

/** The name and event of each that this user may see. */
export function triggersOf({ ask, literal }: Client, { schema, name }: TableId): Promise<Row[]> {
  return ask(
    `SELECT TRIGGER_NAME, EVENT_MANIPULATION FROM information_schema.TRIGGERS
     WHERE EVENT_OBJECT_SCHEMA = ${literal(schema)} AND EVENT_OBJECT_TABLE = ${literal(name)}`,
  );
}

export async function describeTable(client: Client, found: Listed): Promise<Table> {
  const text = found.isView ? undefined : await createTextOf(client, found);
  const table = tableOf(client, found, (await columnRows(client, found)).get(found.name) ?? [], text);
  return { ...table, hasTriggers: (await triggersOf(client, found)).length > 0 };
}

export async function estimateRows(client: Client, table: string): Promise<number | undefined> {
  const which = isTable(client, parseName(table, client.database));
  const [[rows] = []] = await client.ask(`SELECT TABLE_ROWS FROM information_schema.TABLES WHERE ${which}`);
  return Number(rows) || undefined;
}

/** Those of the connection's own database have no database in front. */
export async function tableNames({ ask, database }: Client): Promise<string[]> {
  const rows = await ask(
    `SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE ${NOT_THE_SERVERS}
     ORDER BY TABLE_SCHEMA <> DATABASE(), 1, 2 LIMIT 5000`,
  );
  return rows.map(([schema, name]) => (schema === database ? `${name}` : `${schema}.${name}`));
}
