import mssql from "mssql";
import type { Row } from "../../rows/columns.js";
import type { OnWait } from "../waits.js";
import type { Server } from "./connection.js";
import { explain, explainLogin, type ServerMessage } from "./errors.js";
import { streamed } from "./streaming.js";

/** The most that an nvarchar takes without being a large value, which catalog functions aren't declared for. */
const SHORT_TEXT = 4000;

const LEVELS = {
  snapshot: mssql.ISOLATION_LEVEL.SNAPSHOT,
  "read committed": mssql.ISOLATION_LEVEL.READ_COMMITTED,
  serializable: mssql.ISOLATION_LEVEL.SERIALIZABLE,
};

export interface ResultColumn {
  name: string;
  type?: { declaration: string };
  /** In bytes. */
  length: number;
  precision?: number;
  scale?: number;
  udt?: { name: string };
}

async function serverFacts(pool: mssql.ConnectionPool): Promise<{ snapshots: number | null; babelfish: unknown }> {
  const { recordset } = await pool.request().batch(
    `SELECT SERVERPROPERTY('Babelfish') AS babelfish,
       (SELECT snapshot_isolation_state FROM sys.databases WHERE name = DB_NAME()) AS snapshots`,
  );
  return recordset[0];
}

const explained = <T>(running: Promise<T>) => running.catch((error) => Promise.reject(explain(error)));

/** One connection inside one transaction. `commit` throws the driver's own errors. */
export async function openClient(server: Server, mode: "read" | "write", _onWait?: OnWait) {
  const sockets: { cancel(): void; close(): void }[] = [];
  const refusals: ServerMessage[] = [];
  // The pool has limits of its own, of 30 seconds, which would cut a longer Connect Timeout short.
  const patience = 2 * (server.config.connectionTimeout ?? 15_000);
  const pool = new mssql.ConnectionPool({
    ...server.config,
    requestTimeout: 0,
    pool: { max: 1, createTimeoutMillis: patience, acquireTimeoutMillis: patience },
    validateConnection: false,
    options: { ...server.config.options, abortTransactionOnError: true },
    beforeConnect: (connection) => {
      sockets.push(connection);
      const note = (message: ServerMessage) => refusals.push(message);
      connection.on("errorMessage", note).once("connect", () => connection.off("errorMessage", note));
    },
  });
  // The request that a fault interrupts reports it.
  pool.on("error", () => {});
  const transaction = pool.transaction();

  let closing: Promise<void> | undefined;
  const close = () => {
    closing ??= (async () => {
      // Dropping the connection ends any statement, and the server rolls back. The rest only frees the pool.
      for (const socket of sockets) {
        // Without the cancel, the driver throws from a callback if it was about to finish an answer.
        socket.cancel();
        socket.close();
      }
      await new Promise(setImmediate);
      await transaction.rollback().catch(() => {});
      await pool.close();
    })().catch(() => {});
    return closing;
  };

  let babelfish: boolean;
  try {
    const facts = await serverFacts(await pool.connect());
    babelfish = facts.babelfish === 1;
    const forReads = server.isolation ?? (facts.snapshots === 1 ? "snapshot" : "read committed");
    await transaction.begin(LEVELS[mode === "read" ? forReads : "read committed"]);
  } catch (error) {
    await close();
    throw explainLogin(error, refusals);
  }

  const request = () => Object.assign(transaction.request(), { arrayRowMode: true });
  async function rowsOf(running: Promise<mssql.IResult<unknown>>): Promise<Row[]> {
    const { recordsets } = await explained(running);
    const rows = (recordsets as unknown[][][]).at(-1) ?? [];
    return rows.map((row) => row.map((value) => (value === null ? null : String(value))));
  }

  return {
    babelfish,
    close,
    /** Sent as a plain batch, because a #temporary table doesn't outlive a request with parameters. */
    run: (sql: string) => rowsOf(request().batch(sql)),
    /** The parameters are @p0, @p1 and so on. */
    ask(sql: string, ...parameters: string[]) {
      const asking = request();
      for (const [at, value] of parameters.entries()) {
        asking.input(`p${at}`, mssql.NVarChar(value.length <= SHORT_TEXT ? SHORT_TEXT : mssql.MAX), value);
      }
      return rowsOf(asking.query(sql));
    },
    /** The columns of a statement's result. */
    async shape(sql: string): Promise<ResultColumn[]> {
      const { recordset } = await explained(request().batch(sql));
      return Object.values(recordset.columns) as unknown as ResultColumn[];
    },
    stream: (select: string, toRow: (values: unknown[]) => Row) => streamed(request(), select, toRow),
    async bulk(table: mssql.Table) {
      await explained(request().bulk(table, { keepNulls: true }));
    },
    commit: () => transaction.commit(),
  };
}

export type Client = Awaited<ReturnType<typeof openClient>>;
