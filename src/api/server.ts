import { join } from "node:path";
import { packageRoot, quote, RowtrailError } from "../base/index.js";
import { type Config, runnables } from "../config/index.js";
import { listPipelines } from "../history/index.js";
import { openStore, type Store } from "../store/index.js";
import { type Logger, prepareQueue, registerSchedules } from "../worker/index.js";
import type { Services } from "./context.js";
import { createGraphQL } from "./graphql.js";
import { listen } from "./http/listener.js";
import { isLoopback } from "./http/loopback.js";
import type { Site } from "./http/site.js";
import { createSlots } from "./http/slots.js";
import { LIMITS, type Limits } from "./limits.js";
import { startLive } from "./live/index.js";
import { createMemory } from "./memory.js";
import { createQueue } from "./queue.js";
import { authenticator } from "./tokens.js";

export interface ServerOptions {
  store: Store;
  config: Config;
  logger: Logger;
  host: string;
  /** 0 picks a free one. */
  port: number;
  dashboardDirectory?: string;
  limits?: Partial<Limits>;
}

export interface RunningServer {
  url: string;
  /** How many subscriptions are being served. */
  subscribers(): number;
  /** Ends subscriptions at once, and other requests after a moment. It leaves the store open. */
  close(): Promise<void>;
}

/** Reads get connections of their own, so that they have a time limit and never keep a delivery waiting. */
async function openReads({ store, config }: ServerOptions, limits: Limits): Promise<Pick<Store, "sql" | "close">> {
  if (store.embedded) return { sql: store.sql, close: async () => {} };
  const { directory } = config;
  const { sql } = await openStore({ databaseUrl: store.url, directory, statementTimeoutMs: limits.readMilliseconds });
  return { sql, close: () => sql.end({ timeout: 0 }) };
}

/** Serves the API and the dashboard. It runs no syncs: `triggerSync` queues them for a worker. */
export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const { store, config, logger, host } = options;
  if (config.api.tokens.length === 0 && !isLoopback(host)) {
    throw new RowtrailError(
      "BAD_CONFIG",
      `Listening on ${quote(host)} would let other machines read and change everything. Add api.tokens to the configuration, or use --host 127.0.0.1.`,
    );
  }
  await registerSchedules(store, runnables(config));
  await prepareQueue(store);
  const pipelineCount = (await listPipelines(store.sql)).length;
  const limits = { ...LIMITS, ...options.limits };
  const reads = await openReads(options, limits);
  const live = await startLive(reads.sql, limits.backlog, logger).catch(async (error: unknown) => {
    await reads.close();
    throw error;
  });
  const release = () => live.stop().finally(reads.close);
  const stopping = new AbortController();
  const services: Services = {
    store,
    db: reads.sql,
    config,
    logger,
    limits,
    live,
    openAccount: createMemory(limits),
    reads: createQueue(limits.reads),
    verifications: createQueue(1),
    pipelineCount,
    stopping: stopping.signal,
    working: new Set(),
  };
  const site: Site = {
    services,
    graphql: createGraphQL(services),
    authenticate: authenticator(config.api.tokens),
    ...createSlots(limits),
    dashboardDirectory: options.dashboardDirectory ?? join(packageRoot, "dist", "dashboard"),
  };
  const { url, stop } = await listen(site, host, options.port).catch(async (error: unknown) => {
    await release();
    throw error;
  });
  const abortWork = () =>
    stopping.abort(new RowtrailError("SHUTTING_DOWN", "The server is stopping. Try again.", { transient: true }));
  let closing: Promise<void> | undefined;
  return {
    url,
    subscribers: live.subscribers,
    close() {
      closing ??= stop(abortWork).finally(release);
      return closing;
    },
  };
}
