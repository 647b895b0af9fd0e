import { once } from "node:events";
import { createServer, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { packageRoot } from "../config/package.js";
import type { Config } from "../config/types.js";
import type { Logger } from "../jobs/logger.js";
import { prepareQueue } from "../jobs/queue.js";
import { registerSchedules } from "../jobs/schedules.js";
import { openStore, type Store } from "../log/store.js";
import { codeOf, messageOf, quote, RowtrailError } from "../rows/errors.js";
import { authenticator } from "./access.js";
import type { Services } from "./context.js";
import { createGraphQL } from "./graphql.js";
import { isLoopback } from "./http/loopback.js";
import { handleRequest, type Site } from "./http/routes.js";
import { createWebSockets } from "./http/websocket.js";
import { LIMITS, type Limits } from "./limits.js";
import { startLive } from "./live/index.js";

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

/** How long requests get to finish when the server closes, and how long the last answers get to leave. */
const GRACE_MS = 2_000;
const LAST_WORDS_MS = 250;

/** Reads get connections of their own, so that they have a time limit and never keep a delivery waiting. */
async function openReads({ store, config }: ServerOptions, limits: Limits): Promise<Pick<Store, "sql" | "close">> {
  if (store.embedded) return { sql: store.sql, close: async () => {} };
  const { directory } = config;
  const { sql } = await openStore({ databaseUrl: store.url, directory, statementTimeoutMs: limits.readMilliseconds });
  return { sql, close: () => sql.end({ timeout: 0 }) };
}

async function listen(server: Server, { host, port }: ServerOptions): Promise<string> {
  try {
    await once(server.listen(port, host), "listening");
  } catch (error) {
    const cause = codeOf(error) === "EADDRINUSE" ? "another program is using that port" : messageOf(error);
    const message = `Can't listen on ${host}, port ${port}: ${cause}. Choose another --port or --host.`;
    throw new RowtrailError("CANNOT_LISTEN", message, { cause: error });
  }
  return `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}

/** Listens, and returns how to stop. `stopWork` is called once requests have had their time. */
async function serve(site: Site, options: ServerOptions, stopWork: () => Promise<unknown>) {
  const sockets = createWebSockets(site);
  const open = new Set<ServerResponse>();
  const server = createServer((request, response) => {
    open.add(response);
    response.once("close", () => {
      open.delete(response);
      if (!server.listening) server.closeIdleConnections();
    });
    void handleRequest(site, request, response);
  }).on("upgrade", sockets.upgrade);
  const url = await listen(server, options);
  async function stop(): Promise<void> {
    const closed = new Promise((resolve) => server.close(resolve));
    const within = (ms: number, done: Promise<unknown>) => Promise.race([done, sleep(ms, undefined, { ref: false })]);
    sockets.close();
    // A stream that is cut makes its client connect again. One that completes would not.
    for (const response of open) if (response.req.headers.accept?.includes("text/event-stream")) response.destroy();
    await within(
      GRACE_MS,
      Promise.all([
        Promise.allSettled([...open].map((response) => once(response, "close"))),
        Promise.allSettled(site.services.working),
      ]),
    );
    await stopWork();
    await within(LAST_WORDS_MS, closed);
    sockets.terminate();
    server.closeAllConnections();
    await closed;
  }
  return { url, stop };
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
  await registerSchedules(store, config.pipelines);
  await prepareQueue(store);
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
    stopping: stopping.signal,
    working: new Set(),
  };
  const site: Site = {
    services,
    graphql: createGraphQL(services),
    authenticate: authenticator(config.api.tokens),
    dashboardDirectory: options.dashboardDirectory ?? join(packageRoot, "dist", "dashboard"),
  };
  const { url, stop } = await serve(site, options, () => {
    stopping.abort(new RowtrailError("SHUTTING_DOWN", "The server is stopping. Try again.", { transient: true }));
    return Promise.allSettled(services.working);
  }).catch(async (error: unknown) => {
    await release();
    throw error;
  });
  let closing: Promise<void> | undefined;
  return {
    url,
    subscribers: live.subscribers,
    close() {
      closing ??= stop().finally(release);
      return closing;
    },
  };
}
