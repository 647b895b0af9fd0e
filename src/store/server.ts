// Connects to a store on a Postgres server, directly or through a pooler.

import { codeOf, messageOf, RowtrailError, within } from "../base/index.js";
import {
  type Connected,
  connectFirst,
  type DriverOptions,
  type Parameters,
  poolLike,
  readParameters,
  settleParameters,
} from "../connectors/index.js";
import { leadsToPooler, type Settings, throughPooler } from "./pooler.js";
import { type StoreWaits, watchConnection, watchedPool } from "./silence.js";
import type { Sql } from "./sql.js";

export const CONNECT_SECONDS = 10;

export function storeParameters(databaseUrl: string): Parameters {
  // Unlike libpq, this URL's query has always taken a plus for a space.
  const given = readParameters(databaseUrl.replace(/:\/\/[^?]*\?.*/s, (url) => url.replace(/(?<=\?.*)\+/gs, "%20")));
  if (!given) {
    const form = "DATABASE_URL must look like postgres://user:password@host:5432/database";
    throw new RowtrailError("BAD_CONFIG", `${form}, with any / ? or % in the password percent-encoded.`);
  }
  try {
    return settleParameters(given, ".");
  } catch (error) {
    throw within("DATABASE_URL", error);
  }
}

/** One connection goes ahead of a pool, to find out where and how to connect. */
export async function scout<T>(
  parameters: Parameters,
  driver: DriverOptions,
  look: (connected: Connected) => T,
): Promise<Awaited<T>> {
  const watch = ({ socket, place }: Connected) => watchConnection({ socket, place, backend: () => undefined });
  const connected = await connectFirst(parameters, driver, watch).catch((error: unknown) => {
    if (codeOf(error) !== "ENOENT") throw error;
    throw new RowtrailError("BAD_CONFIG", `DATABASE_URL names a file that isn't there (${messageOf(error)}).`);
  });
  try {
    return await look(connected);
  } finally {
    connected.sql.release();
    void connected.pool.end({ timeout: 1 });
  }
}

/** A pool whose every statement runs with the settings. */
export async function openServerPool(
  databaseUrl: string,
  driver: DriverOptions,
  ours: Settings,
  waits: StoreWaits,
): Promise<Sql> {
  const parameters = storeParameters(databaseUrl);
  const limits = [...parameters].filter(([name]) => name === "lock_timeout" || name === "statement_timeout");
  const settings = { ...ours, ...Object.fromEntries(limits) };
  const { place, pooled } = await scout(parameters, driver, async ({ sql, place }) => ({
    place,
    pooled: await leadsToPooler(sql),
  }));
  const { options } = place;
  const watched = watchedPool(waits);
  const first = options.host.findIndex((host, at) => host === place.host && options.port[at] === place.port);
  const wanted = parameters.get("target_session_attrs") ?? "any";
  const changes = {
    ...watched.options,
    host: [...options.host.slice(first), ...options.host.slice(0, first)],
    port: [...options.port.slice(first), ...options.port.slice(0, first)],
    // The driver would take a standby for read-write.
    target_session_attrs: wanted === "any" ? null : wanted.replace("read-write", "primary"),
  };
  if (pooled) return throughPooler(poolLike(options, { ...changes, prepare: false }), settings, watched.servedBy);
  const connection = { ...options.connection, ...settings, default_transaction_isolation: "read committed" };
  return poolLike(options, { ...changes, connection });
}
