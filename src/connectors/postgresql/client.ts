import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import postgres from "postgres";
import type { Row } from "../../rows/columns.js";
import { DatabaseError } from "../database/sessions.js";
import type { OnWait } from "../waits.js";
import { beginStatement } from "./begin.js";
import { explain } from "./errors.js";

const CONNECT_SECONDS = 15;

/** One connection inside one transaction. `copyIn`, `copyOut` and `commit` throw the driver's own errors. */
export async function openClient(url: string, mode: "read" | "write", _onWait?: OnWait) {
  let pool: postgres.Sql;
  try {
    pool = postgres(url, {
      max: 1,
      prepare: false,
      fetch_types: false,
      max_lifetime: null,
      onnotice: () => {},
      connection: { application_name: "rowtrail" },
      ...(!url.includes("connect_timeout=") && { connect_timeout: CONNECT_SECONDS }),
    });
  } catch (error) {
    throw explain(error);
  }

  let running: { cancel(): unknown } | undefined;
  let closing: Promise<void> | undefined;
  const close = () => {
    closing ??= (async () => {
      // Without this the server would go on with a long statement, and keep its locks, after we have left.
      const cancelled = Promise.resolve(running?.cancel()).catch(() => {});
      await Promise.race([cancelled, new Promise((resolve) => setTimeout(resolve, 1_000).unref())]);
      await pool.end({ timeout: 0 });
    })().catch(() => {});
    return closing;
  };
  const fail = async (error: unknown) => {
    await close();
    throw explain(error);
  };
  const sql = await pool.reserve().catch(fail);

  async function track<T>(query: { cancel(): unknown }, result: () => Promise<T>): Promise<T> {
    if (closing) throw new DatabaseError("DATABASE_UNAVAILABLE", "the connection was closed. Run again.");
    running = query;
    try {
      return await result();
    } finally {
      running = undefined;
    }
  }

  async function ask(text: string, ...parameters: string[]): Promise<Row[]> {
    const query = sql.unsafe(text, parameters);
    const rows = await track(query, async () => query.raw()).catch((error) => Promise.reject(explain(error)));
    return rows.map((row) => row.map((cell) => cell?.toString() ?? null));
  }

  await sql.unsafe(beginStatement(mode)).simple().catch(fail);

  return {
    ask,
    close,
    /** Parses one statement without running it. */
    async describe(text: string) {
      const query = sql.unsafe(text);
      return (
        (await track(query, async () => query.describe()).catch((error) => Promise.reject(explain(error)))).columns ??
        []
      );
    },
    async *copyOut<T>(text: string, read: (stream: Readable) => AsyncIterable<T>): AsyncGenerator<T> {
      const query = sql.unsafe(text);
      yield* read(await track(query, () => query.readable()));
    },
    copyIn(text: string, data: Buffer, onSent: () => void): Promise<void> {
      const query = sql.unsafe(text);
      return track(query, async () => {
        const stream = (await query.writable()).end(data);
        // The driver writes at the end of this turn of the event loop.
        setImmediate(() => setImmediate(onSent));
        await finished(stream);
      });
    },
    async commit(): Promise<string> {
      if (closing) throw new DatabaseError("DATABASE_UNAVAILABLE", "the connection was closed. Run again.");
      return (await sql.unsafe("COMMIT")).command;
    },
  };
}

export type Client = Awaited<ReturnType<typeof openClient>>;
