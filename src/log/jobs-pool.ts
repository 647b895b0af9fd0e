// Graphile Worker needs the driver `pg`, which reads a URL differently from ours: one host, and other SSL modes.
// So it is given what our driver made of the URL.
import { Socket } from "node:net";
import type { Pool, PoolConfig } from "pg";
import { messageOf } from "../rows/errors.js";
import { failOnSilence, SILENCE_SECONDS } from "./silence.js";
import type { Sql, Store } from "./store.js";

type Options = Sql["options"];

const POOL_SIZE = 3;
const UNCHECKED = { rejectUnauthorized: false };
const NO_TLS = "The server does not support SSL connections";

function placesOf({ path, host, port }: Options): PoolConfig[] {
  const [, folder, number] = /^(.*)\/\.s\.PGSQL\.(\d+)$/s.exec(path || "") ?? [];
  if (folder) return [{ host: folder, port: Number(number) }];
  return host.map((name, at) => ({ host: name, port: port[at] ?? port[0] }));
}

/** In the order to try them. */
function encryptionsOf({ ssl }: Options): PoolConfig["ssl"][] {
  if (!ssl || ssl === "disable") return [false];
  if (ssl === "prefer" || ssl === "allow") return [UNCHECKED, false];
  return [ssl === "require" ? UNCHECKED : typeof ssl === "object" ? ssl : true];
}

function sharedConfig({ sql: { options }, embedded }: Store): PoolConfig {
  return {
    user: String(options.user),
    password: options.pass,
    database: options.database ?? undefined,
    options: options.connection.options?.toString(),
    sslnegotiation: options.sslnegotiation ?? undefined,
    application_name: "rowtrail queue",
    max: POOL_SIZE,
    // The embedded store's owner greets nobody while a statement runs.
    connectionTimeoutMillis: embedded ? 0 : SILENCE_SECONDS * 1000,
    keepAlive: true,
    keepAliveInitialDelayMillis: SILENCE_SECONDS * 1000,
    stream: () => failOnSilence(new Socket()),
  };
}

async function openWritable(config: PoolConfig): Promise<Pool> {
  const { default: pg } = await import("pg");
  const pool = new pg.Pool(config);
  // Whoever uses a failed connection next is told. Without listeners, its failure would end the process.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  try {
    // A replica refuses this.
    await pool.query("select pg_current_xact_id()");
    return pool;
  } catch (error) {
    await pool.end();
    throw error;
  }
}

/** Connections for Graphile Worker, to the first of the store's hosts that takes writes. The caller ends the pool. */
export async function openJobsPool(store: Store): Promise<Pool> {
  const { options } = store.sql;
  let failure: unknown;
  for (const place of placesOf(options)) {
    for (const ssl of encryptionsOf(options)) {
      try {
        return await openWritable({ ...sharedConfig(store), ...place, ssl });
      } catch (error) {
        failure = error;
        if (messageOf(error) !== NO_TLS) break;
      }
    }
  }
  throw failure;
}
