import mssql from "mssql";
import type { Row } from "../../rows/columns.js";
import { rowBatcher } from "../batches.js";
import type { Server } from "./connection.js";
import { explain } from "./errors.js";

/** Reading pauses when this many batches are waiting. */
const BATCHES_AHEAD = 2;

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

async function* streamed(request: mssql.Request, select: string, toRow: (values: unknown[]) => Row) {
  const batcher = rowBatcher();
  const ready: Row[][] = [];
  let outcome: { error: unknown } | "ended" | undefined;
  let wake = () => {};
  const settle = (result: typeof outcome) => {
    outcome ??= result;
    wake();
  };
  request.stream = true;
  request.on("row", (values: unknown[]) => {
    const batch = batcher.add(toRow(values));
    if (!batch) return;
    if (ready.push(batch) >= BATCHES_AHEAD) request.pause();
    wake();
  });
  // In stream mode the request resolves even when it has failed.
  request.on("error", (error) => settle({ error }));
  request.batch(select).then(
    () => settle("ended"),
    (error) => settle({ error }),
  );
  for (;;) {
    if (typeof outcome === "object") throw explain(outcome.error);
    const batch = ready.shift();
    if (batch) {
      request.resume();
      yield batch;
    } else if (outcome === "ended") break;
    else await new Promise<void>((resolve) => (wake = resolve));
  }
  const rest = batcher.rest();
  if (rest.length > 0) yield rest;
}

/** One connection inside one transaction. `commit` throws the driver's own errors. */
export async function openClient(server: Server, mode: "read" | "write") {
  const sockets: { cancel(): void; close(): void }[] = [];
  const pool = new mssql.ConnectionPool({
    ...server.config,
    requestTimeout: 0,
    pool: { max: 1 },
    validateConnection: false,
    options: { ...server.config.options, abortTransactionOnError: true },
    beforeConnect: (connection) => sockets.push(connection),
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
    throw explain(error);
  }

  const request = () => Object.assign(transaction.request(), { arrayRowMode: true });
  async function rowsOf(running: Promise<mssql.IResult<unknown>>): Promise<Row[]> {
    const { recordsets } = await running.catch((error) => Promise.reject(explain(error)));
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
      for (const [at, value] of parameters.entries()) asking.input(`p${at}`, mssql.NVarChar(mssql.MAX), value);
      return rowsOf(asking.query(sql));
    },
    /** The columns of a statement's result. */
    async shape(sql: string): Promise<ResultColumn[]> {
      const { recordset } = await request()
        .batch(sql)
        .catch((error) => Promise.reject(explain(error)));
      return Object.values(recordset.columns) as unknown as ResultColumn[];
    },
    stream: (select: string, toRow: (values: unknown[]) => Row) => streamed(request(), select, toRow),
    async bulk(table: mssql.Table) {
      await request()
        .bulk(table, { keepNulls: true })
        .catch((error) => Promise.reject(explain(error)));
    },
    commit: () => transaction.commit(),
  };
}

export type Client = Awaited<ReturnType<typeof openClient>>;
