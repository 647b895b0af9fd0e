import { once } from "node:events";
import { createServer, IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, messageOf, RowtrailError } from "../../base/index.js";
import { handleRequest } from "./routes.js";
import type { Site } from "./site.js";
import { createWebSockets } from "./websocket.js";

/** How long requests get to finish when the server stops, and how long the last answers then get to leave. */
const GRACE_MS = 2_000;
const LAST_ANSWERS_MS = 250;

const atMost = (ms: number, done: Promise<unknown>) => Promise.race([done, sleep(ms, undefined, { ref: false })]);

/**
 * Node takes every request that offers an upgrade for one, and would keep it from the routes. Java's client and
 * `curl --http2` offer HTTP/2 with each, so only a WebSocket's offer is taken up.
 */
class SiteRequest extends IncomingMessage {
  declare offersUpgrade: boolean;

  get upgrade(): boolean {
    return this.offersUpgrade && (this.method === "CONNECT" || this.headers.upgrade?.toLowerCase() === "websocket");
  }

  set upgrade(offered: boolean) {
    this.offersUpgrade = offered;
  }
}

async function bind(server: Server, host: string, port: number): Promise<string> {
  try {
    await once(server.listen(port, host), "listening");
  } catch (error) {
    const cause = codeOf(error) === "EADDRINUSE" ? "another program is using that port" : messageOf(error);
    const message = `Can't listen on ${host}, port ${port}: ${cause}. Choose another --port or --host.`;
    throw new RowtrailError("CANNOT_LISTEN", message, { cause: error });
  }
  return `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}

/** Serves a site until `stop`, which calls `abortWork` once requests have had their time. */
export async function listen(site: Site, host: string, port: number) {
  const sockets = createWebSockets(site);
  const open = new Set<ServerResponse>();
  const server = createServer({ IncomingMessage: SiteRequest }, (request, response) => {
    open.add(response);
    response.once("close", () => {
      open.delete(response);
      if (!server.listening) server.closeIdleConnections();
    });
    void handleRequest(site, request, response);
  }).on("upgrade", sockets.upgrade);

  async function stop(abortWork: () => void): Promise<void> {
    const { working } = site.services;
    const closed = new Promise((resolve) => server.close(resolve));
    sockets.close();
    // A stream that is cut makes its client connect again. One that completes would not.
    for (const response of open) if (response.getHeader("content-type") === "text/event-stream") response.destroy();
    await atMost(GRACE_MS, Promise.allSettled([...working, ...[...open].map((response) => once(response, "close"))]));
    abortWork();
    await Promise.allSettled(working);
    await atMost(LAST_ANSWERS_MS, closed);
    sockets.terminate();
    server.closeAllConnections();
    await closed;
  }

  return { url: await bind(server, host, port), stop };
}
