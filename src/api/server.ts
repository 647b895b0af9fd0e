import { join } from "node:path";
import { packageRoot, quote, RowtrailError } from "../base/index.js";
import { type Config, runnables } from "../config/index.js";
import { listPipelines } from "../history/index.js";
import { openStore, type Store } from "../store/index.js";
import { type Logger, prepareQueue, registerSchedules } from "../worker/index.js";
import { asksWho, createAuth } from "./auth/index.js";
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

export interface ServerOptions {
  store: Store;
  config: Config;
  logger: Logger;
  host: string;
  /** 0 picks a free one. */
  port: number;
  dashboardDirectory?: string;
  limits?: Partial<Limits>;
  reload?: Services["reload"];
}

export interface RunningServer {
  url: string;
  /** How many subscriptions are being served. */
  subscribers(): number;
  /** Serves another configuration, and closes what its tokens and roles no longer allow. If it throws, the old one stays. */
  reconfigure(config: Config): Promise<void>;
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

/** Refuses a configuration that can't be served on a host, and registers its pipelines. Gives how many the store has. */
async function prepare({ store, host }: ServerOptions, config: Config): Promise<number> {
  if (config.api.oidc && !config.api.publicUrl && !isLoopback(host)) {
    throw new RowtrailError(
      "BAD_CONFIG",
      "The provider must send people back to this server. Set api.publicUrl to where they reach it, such as https://rowtrail.example.com.",
    );
  }
  await registerSchedules(store, runnables(config));
  return (await listPipelines(store.sql)).length;
}

/** Serves the API and the dashboard. It runs no syncs: `triggerSync` queues them for a worker. */
export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const { store, config, logger, host } = options;
  if (!asksWho(config.api) && !isLoopback(host)) {
    throw new RowtrailError(
      "BAD_CONFIG",
      `Listening on ${quote(host)} would let other machines read and change everything. Add api.tokens or api.oidc to the configuration, or use --host 127.0.0.1.`,
    );
  }
  const pipelineCount = await prepare(options, config);
  await prepareQueue(store);
  const limits = { ...LIMITS, ...options.limits };
  const reads = await openReads(options, limits);
  const live = await startLive(reads.sql, limits.backlog, logger).catch(async (error: unknown) => {
    await reads.close();
    throw error;
  });
  const auth = createAuth(config.api, reads.sql, logger);
  function release(): Promise<void> {
    auth.stop();
    return live.stop().finally(reads.close);
  }
  const stopping = new AbortController();
  const services: Services = {
    store,
    db: reads.sql,
    config,
    reload: options.reload,
    logger,
    limits,
    live,
    openAccount: createMemory(limits),
    reads: createQueue(limits.reads),
    verifications: createQueue(1),
    pipelineCount,
    stopping: stopping.signal,
    working: new Set(),
    waiting: new Set(),
  };
  const site: Site = {
    services,
    graphql: createGraphQL(services),
    auth,
    url: "",
    ...createSlots(limits),
    dashboardDirectory: options.dashboardDirectory ?? join(packageRoot, "dist", "dashboard"),
  };
  const { url, stop } = await listen(site, host, options.port).catch(async (error: unknown) => {
    await release();
    throw error;
  });
  site.url = url;
  const abortWork = () =>
    stopping.abort(new RowtrailError("SHUTTING_DOWN", "The server is stopping. Try again.", { transient: true }));
  let closing: Promise<void> | undefined;
  return {
    url,
    subscribers: live.subscribers,
    async reconfigure(next) {
      services.pipelineCount = await prepare(options, next);
      services.config = next;
      auth.reconfigure(next.api);
    },
    close() {
      closing ??= stop(abortWork).finally(release);
      return closing;
    },
  };
}
