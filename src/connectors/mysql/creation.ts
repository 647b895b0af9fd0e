// CREATE TABLE can't be rolled back. So a new table bears a comment until its first delivery has committed, and counts as
// missing while it has that comment and no rows. Otherwise the next run would take it for a person's table.
import { quote as quoted } from "../../base/index.js";
import { MYSQL_KEY_LENGTH } from "../database/capacity.js";
import type { NewColumn } from "../database/relations.js";
import { DatabaseError } from "../database/sessions.js";
import { findTable, type Listed } from "./catalog.js";
import type { Client } from "./client.js";

import { listOf, parseName, quote, sqlOf } from "./names.js";
import type { Rights } from "./rights.js";
import type { Transaction } from "./transaction.js";

const UNFINISHED = "Rowtrail is creating this table, and drops it if it stays empty";
/** With room to spare: the bytes that a row's columns may declare, and those that InnoDB keeps in its page. */
const [ROW_BYTES, PAGE_BYTES] = [60_000, 7_500];
/** InnoDB may store a value of more than 255 bytes outside the page, and then keeps at most this much of it. */
const OTHER_BYTES = 41;

const lengthOf = ({ definition }: NewColumn) => Number(/^varchar\((\d+)\)$/.exec(definition)?.[1] ?? 0);

/** The texts of a key share one index. A longer value than its column then takes is refused. */
function withinOneIndex(columns: NewColumn[], key: string[]): NewColumn[] {
  const texts = columns.filter((column) => key.includes(column.name) && lengthOf(column) > 0);
  const room = MYSQL_KEY_LENGTH - 2 * (key.length - texts.length);
  if (texts.reduce((sum, column) => sum + lengthOf(column), 0) <= room) return columns;
  const share = Math.floor((MYSQL_KEY_LENGTH - 36 * (key.length - texts.length)) / texts.length);
  return columns.map((column) =>
    texts.includes(column) && lengthOf(column) > share ? { ...column, definition: `varchar(${share})` } : column,
  );
}

/** A text column counts for little in a row, where a varchar counts in full. */
function withinOneRow(columns: NewColumn[], key: string[]): NewColumn[] {
  const sizes = columns.map((column) => 4 * lengthOf(column) || OTHER_BYTES);
  const total = (bytes: number[]) => bytes.reduce((sum, each) => sum + each, 0);
  if (total(sizes) <= ROW_BYTES && total(sizes.map((size) => (size > 255 ? OTHER_BYTES : size))) <= PAGE_BYTES)
    return columns;
  const isLarge = (column: NewColumn) => 4 * lengthOf(column) > OTHER_BYTES && !key.includes(column.name);
  return columns.map((column) => (isLarge(column) ? { ...column, definition: "text" } : column));
}

export function creationOf(client: Client, transaction: Transaction, rights: Rights) {
  const { run } = transaction;
  /** By their quoted names: those of this session, and those that an earlier one committed and didn't get to finish. */
  const [created, filled] = [new Set<string>(), new Set<string>()];
  let hasCreated = false;

  async function isAbandoned(found: Listed): Promise<boolean> {
    const sql = sqlOf(found);
    if (found.comment !== UNFINISHED || created.has(sql)) return false;
    if ((await client.ask(`SELECT 1 FROM ${sql} LIMIT 1`)).length === 0) return true;
    filled.add(sql);
    return false;
  }

  async function hasSchema(schema: string): Promise<boolean> {
    const search = `SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = ${client.literal(schema)}`;
    return (await client.ask(search)).length > 0;
  }

  return {
    isAbandoned,

    async missingSchema(table: string) {
      const { schema } = parseName(table, client.database);
      if (await hasSchema(schema)) return undefined;
      await rights.require(`this user sees no database ${quoted(schema)}, and may not create it`, [
        ["CREATE"],
        { schema },
      ]);
      return {
        create: async () => void (await run(`CREATE DATABASE IF NOT EXISTS ${quote(schema)} CHARACTER SET utf8mb4`)),
      };
    },

    async nameForNew(table: string, appendOnly = false): Promise<string> {
      const id = parseName(table, client.database);
      if (!(await hasSchema(id.schema))) {
        const advice = `Correct the name, or run CREATE SCHEMA ${quote(id.schema)}.`;
        throw new DatabaseError(
          "UNKNOWN_TABLE",
          `neither the table nor its database ${quoted(id.schema)} exists. ${advice}`,
        );
      }
      const needed = ["SELECT", "INSERT", "CREATE", ...(appendOnly ? [] : ["UPDATE", "DELETE", "ALTER", "DROP"])];
      await rights.require(
        "this user sees no such table, and may not create and fill it",
        [needed, id],
        [appendOnly ? [] : ["CREATE TEMPORARY TABLES"], { schema: client.database }],
      );
      return sqlOf(id);
    },

    async createTable(sql: string, given: NewColumn[], key: string[]): Promise<void> {
      // Another pipeline may be filling it, and its rows don't show yet.
      await transaction.lock(`creating ${sql.toLowerCase()}`);
      const found = await findTable(client, sql);
      if (found && !(await isAbandoned(found)))
        throw new DatabaseError("DATABASE_BUSY", "another session has just created it. Run again.", {
          transient: true,
        });
      if (found) await run(`DROP TABLE ${sqlOf(found)}`);
      const parts = withinOneRow(withinOneIndex(given, key), key).map(
        ({ name, definition, nulls }) => `${quote(name)} ${definition} ${nulls}`,
      );
      // The rows are stored in the key's order, so it comes before them.
      if (key.length > 0) parts.push(`PRIMARY KEY (${listOf(key)})`);
      const options = `ENGINE = InnoDB ROW_FORMAT = DYNAMIC COLLATE ${client.exactCollation} COMMENT '${UNFINISHED}'`;
      await run(`CREATE TABLE ${sql} (${parts.join(", ")}) ${options}`);
      created.add(sqlOf((await findTable(client, sql)) ?? parseName(sql, client.database)));
    },

    async commit(): Promise<void> {
      // From here on they may have rows, even if no answer comes.
      const finished = [...created, ...filled];
      const anyNew = created.size > 0;
      created.clear();
      filled.clear();
      await transaction.commit();
      hasCreated ||= anyNew;
      for (const sql of finished) await run(`ALTER TABLE ${sql} COMMENT ''`);
    },

    hasWritten: () => hasCreated || transaction.hasWritten(),

    /** The statements that take back what a delivery has created and not committed. */
    undoing: () => (created.size > 0 ? ["ROLLBACK", `DROP TABLE ${[...created].join(", ")}`] : []),
  };
}
