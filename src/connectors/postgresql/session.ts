import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Row } from "../../rows/columns.js";
import { quote as quoted, RowtrailError } from "../../rows/errors.js";
import { DatabaseError, LOCK_WAIT_MS, lockBusy, outcomeUnknown } from "../database/sessions.js";
import type { Field, Loading, Relation, Session } from "../database/types.js";
import { describeResult, describeTable, nameForNew, requireRights, sequencesOf, tableNames } from "./catalog.js";
import { type Client, openClient } from "./client.js";
import { copyText, rawBatches } from "./copy.js";
import { conversion, dialect, quote, travelsAs } from "./dialect.js";
import { explain, fieldOf, isConnectionLost } from "./errors.js";

/** A process that holds the lock for this long after losing its lease is taken to be stuck. */
const EVICT_AFTER_MS = 3_000;

async function lock({ ask }: Client, name: string, confirm?: () => Promise<void>): Promise<void> {
  const digest = hash("sha256", `rowtrail ${name}`, "buffer");
  const [high, low] = [String(digest.readUInt32BE(0) >>> 1), String(digest.readUInt32BE(4) >>> 1)];
  const started = Date.now();
  let evict = confirm;
  while ((await ask(`SELECT pg_try_advisory_xact_lock(${high}, ${low})`))[0]?.[0] !== "t") {
    if (Date.now() - started > LOCK_WAIT_MS) throw lockBusy();
    if (evict && Date.now() - started > EVICT_AFTER_MS) {
      await evict();
      evict = undefined;
      await ask(
        `SELECT pg_terminate_backend(l.pid) FROM pg_locks l JOIN pg_stat_activity a USING (pid)
         WHERE l.locktype = 'advisory' AND l.granted AND l.classid = ${high} AND l.objid = ${low} AND l.objsubid = 2
           AND a.datname = current_database() AND a.usename = current_user`,
      );
    }
    await sleep(50);
  }
}

function copyIn(client: Client, into: string, fields: Field[], rows: Row[], keyOf: (row: Row) => string): Loading {
  let onSent = () => {};
  const sent = new Promise<void>((resolve) => {
    onSent = resolve;
  });
  const done = client.copyIn(`COPY ${into}`, copyText(fields, rows), onSent).catch((error: unknown) => {
    const [, line, name] = /COPY .*?, line (\d+)(?:, column (.*?): )?/.exec(fieldOf(error, "where") ?? "") ?? [];
    const row = rows[Number(line) - 1];
    const column = fields.find((field) => field.staged === name)?.column.name ?? name;
    const subject =
      column === undefined ? "the table can't take" : `the column ${quoted(column)} can't take the value of`;
    throw explain(error, row && `${subject} the row ${keyOf(row)}: `);
  });
  return { sent, done };
}

async function derive(client: Client, query: string): Promise<Relation> {
  // Parsed alone first, so that it is known to be one whole statement before it is put inside another.
  const result = await client.describe(query);
  if (result.length === 0)
    throw new DatabaseError("BAD_QUERY", "it gives no rows. Write a SELECT: a query may only read.");
  return { sql: `(\n${query}\n)`, ...(await describeResult(client.ask, result)) };
}

async function stream(client: Client, { sql, columns }: Relation, where?: string) {
  const list = columns.map((column) => `q.${quote(column.name)}${column.native === "money" ? "::numeric" : ""}`);
  const select = `SELECT ${list.join(", ")} FROM ${sql} AS q${where ? ` WHERE ${where}` : ""}`;
  const [[plan] = []] = await client.ask(`EXPLAIN (FORMAT JSON) ${select}`);
  async function* batches() {
    try {
      yield* client.copyOut(`COPY (${select}) TO STDOUT`, rawBatches);
      // The rows are known to be all only once the server has finished the statement without an error.
      await client.ask("SELECT 1");
    } catch (error) {
      throw explain(error);
    }
  }
  const types = columns.map(({ capacity }) => (capacity.padded ? "padded" : capacity.type));
  const decoder = { module: new URL("./decoder.js", import.meta.url).href, settings: { types } };
  return { batches: batches(), decoder, rowsExpected: Number(JSON.parse(plan ?? "")[0].Plan["Plan Rows"]) };
}

async function commit(client: Client): Promise<void> {
  const answer = await client.commit().catch((error) => {
    throw isConnectionLost(error) && !(error instanceof RowtrailError) ? outcomeUnknown(error) : explain(error);
  });
  if (answer !== "COMMIT")
    throw new DatabaseError("DATABASE_REFUSED", "the server rolled the transaction back. Run again.");
}

export async function connect(url: string, mode: "read" | "write"): Promise<Session> {
  const client = await openClient(url, mode);
  const { ask } = client;
  return {
    run: (sql) => ask(sql),
    async runGuarded(sql) {
      await ask("SAVEPOINT guarded");
      await ask("SET LOCAL transaction_read_only = on");
      const rows = await ask(sql);
      // Leaving the savepoint makes the transaction writable again.
      await ask("RELEASE guarded");
      return rows;
    },
    describe: (name) => describeTable(ask, name),
    nameForNew: (name) => nameForNew(ask, name),
    tableNames: () => tableNames(ask),
    requireRights: (table, rights, fields) => requireRights(ask, table, rights, fields),
    derive: (query) => derive(client, query),
    stream: (relation, where) => stream(client, relation, where),
    lock: (name, confirm) => lock(client, name, confirm),
    async createStage(name, fields) {
      const definitions = fields.map(
        ({ staged, column }) =>
          `${staged} ${travelsAs(column)}${column.collation ? ` COLLATE ${column.collation}` : ""}`,
      );
      await ask(dialect.createTemporary(name, definitions));
    },
    load: (stage, fields, rows, keyOf) => copyIn(client, `${stage} FROM STDIN`, fields, rows, keyOf),
    loadNew: (table, fields, rows, keyOf) => copyIn(client, `${table} FROM STDIN (FREEZE)`, fields, rows, keyOf),
    async prepareJoins(stage, columns, indexed) {
      if (indexed) await ask(`CREATE INDEX ON ${stage} (${columns.join(", ")})`);
      await ask(`ANALYZE ${stage} (${columns.join(", ")})`);
    },
    async widen(table, { source, column, staged }, native, stages, isKey) {
      const exact = isKey && source.type !== "text";
      const places = [[table.sql, quote(column.name)], ...stages.map((stage) => [stage, staged])];
      for (const [place, name = ""] of places) {
        await ask(
          `ALTER TABLE ${place} ALTER COLUMN ${name} TYPE ${native} USING ${conversion(name, column, native, exact)}`,
        );
      }
    },
    async settle(table, inserted) {
      await ask("SET CONSTRAINTS ALL IMMEDIATE");
      for (const { column, sequence } of await sequencesOf(ask, table, inserted)) {
        await ask(
          `SELECT setval(seqrelid, least(top, seqmax)) FROM pg_sequence, (SELECT max(${column}) AS top FROM ${table.sql}) AS t
           WHERE seqrelid = $1::text::regclass AND seqincrement > 0 AND top > coalesce(pg_sequence_last_value(seqrelid), seqstart - 1)`,
          sequence,
        );
      }
    },
    async insertIfAbsent(table, columns, row) {
      const names = columns.map((column) => quote(column.name));
      const values = columns.map(
        ({ native, capacity }, at) => `$${at + 1}::text${capacity.type === "text" ? "" : `::${native}`}`,
      );
      const present = `SELECT FROM ${table.sql} WHERE ${names[0]} = ${values[0]}`;
      await ask(
        `INSERT INTO ${table.sql} (${names.join(", ")}) SELECT ${values.join(", ")} WHERE NOT EXISTS (${present})`,
        ...row,
      );
    },
    commit: () => commit(client),
    close: client.close,
  };
}
