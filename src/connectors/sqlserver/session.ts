import { hash } from "node:crypto";
import { quote as quoted } from "../../base/index.js";
import type { Table, TableColumn } from "../database/relations.js";
import { DatabaseError, LOCK_WAIT_MS, lockBusy, outcomeUnknown } from "../database/sessions.js";
import type { Session } from "../database/types.js";
import type { OnWait } from "../waits.js";
import { describeTable, tableNames } from "./catalog.js";
import { type Client, openClient } from "./client.js";
import type { Server } from "./connection.js";
import { attempt, constraints } from "./constraints.js";
import { dialect, isNarrow, literal, quote, sameText } from "./dialect.js";
import { digest, removeSurplus } from "./equal-rows.js";
import { explain, isConnectionLost } from "./errors.js";
import { exact, fingerprint } from "./fingerprint.js";
import { interceptors } from "./interceptors.js";
import { freeze } from "./moment.js";
import { inDatabaseOf, parseName } from "./names.js";
import { reading } from "./reading.js";
import { references } from "./references.js";
import { nameForNew, requireRights } from "./rights.js";
import { advanceSequences } from "./sequences.js";
import { tracking } from "./tracking.js";
import { loader } from "./wide.js";

async function tryLock(client: Client, name: string, waitMs: number): Promise<boolean> {
  const resource = literal(`rowtrail ${hash("sha256", name)}`);
  const [[result] = []] = await client.run(
    `DECLARE @result int; EXEC @result = sp_getapplock ${resource}, 'Exclusive', 'Transaction', ${waitMs}; SELECT @result`,
  );
  return result === "0" || result === "1";
}

async function insertIfAbsent(client: Client, table: Table, columns: TableColumn[], row: string[]): Promise<void> {
  for (const [at, column] of columns.entries()) {
    const text = row[at] ?? "";
    if (!isNarrow(column) || !/[\u0080-\uffff]/.test(text)) continue;
    const stored = `CAST(@p0 COLLATE ${column.collation ?? "DATABASE_DEFAULT"} AS varchar(max))`;
    if ((await client.ask(`SELECT 1 WHERE NOT (${sameText(stored, "@p0")})`, text)).length === 0) continue;
    const fault = `the column ${quoted(column.name)} (${column.native}) lacks a character of ${quoted(text)}`;
    throw new DatabaseError(
      "VALUE_DOES_NOT_FIT",
      `${fault}. Run ${dialect.alterColumn(table.sql, column, "nvarchar(max)")}.`,
    );
  }
  const names = columns.map((column) => quote(column.name));
  const values = columns.map(({ native, capacity }, at) =>
    capacity.type === "text" ? `@p${at}` : `CAST(@p${at} AS ${native})`,
  );
  const present = `SELECT 1 FROM ${table.sql} WHERE ${names[0]} = ${values[0]}`;
  await client.ask(
    `INSERT INTO ${table.sql} (${names.join(", ")}) SELECT ${values.join(", ")} WHERE NOT EXISTS (${present})`,
    ...row,
  );
}

export async function connect(server: Server, mode: "read" | "write", onWait?: OnWait): Promise<Session> {
  const client = await openClient(server, mode, onWait);
  const session: Session = {
    run: client.run,
    // A subquery can't write.
    runGuarded: client.run,
    describe: (name) => describeTable(client, name),
    nameForNew: (name) => nameForNew(client, name),
    tableNames: () => tableNames(client),
    requireRights: (table, rights, fields) => requireRights(client, table, rights, fields),
    fingerprint: (table, relation) => fingerprint(client, table, relation),
    exact: (column, expression) => exact(client, column, expression),
    interceptors: (table) => interceptors(client, table),
    async lock(name) {
      if (!(await tryLock(client, name, LOCK_WAIT_MS))) throw lockBusy();
    },
    tryLock: (name, table) => inDatabaseOf(client, parseName(table), () => tryLock(client, name, 0)),
    attempt: (work) => attempt(client, work),
    advanceSequences: (table, inserted) => advanceSequences(client, table, inserted),
    digest: (cells) => digest(client, cells),
    removeSurplus: (surplus) => removeSurplus(client, surplus),
    ...constraints(client),
    ...references(client),
    ...reading(client, mode, server.isolation !== undefined),
    ...tracking(client),
    ...loader(client),
    insertIfAbsent: (table, columns, row) => insertIfAbsent(client, table, columns, row),
    commit: () =>
      client.commit().catch((error) => {
        throw isConnectionLost(error) ? outcomeUnknown(error) : explain(error);
      }),
    rollback: client.rollback,
    begin(onWait) {
      client.tellWaits(onWait);
      return client.begin();
    },
    freeze: (wanted, tracked) => freeze(client, session, wanted, tracked),
    close: client.close,
  };
  return session;
}
