import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { CloseCode, handleProtocols } from "graphql-ws";
import { type WebSocket, WebSocketServer } from "ws";
import { messageOf } from "../../base/index.js";
import { restoreExactNumbers } from "../../rows/index.js";
import { refusalOf } from "../errors.js";
import { createQueue } from "../queue.js";
import { createProtocol, inspected, type Peer } from "./protocol.js";
import { type Site, targetOf, turnedAway } from "./site.js";
import { keepAlive, sender } from "./socket.js";

const GOING_AWAY = 1001;
const TRY_AGAIN_LATER = 1013;

/** Serves graphql-ws on /graphql. */
export function createWebSockets(site: Site) {
  const { limits, logger } = site.services;
  const protocol = createProtocol(site);
  const server = new WebSocketServer({ noServer: true, maxPayload: limits.bodyBytes, handleProtocols });

  function accept(socket: WebSocket, request: IncomingMessage): void {
    const fail = (error: unknown) => socket.close(CloseCode.InternalServerError, refusalOf(error, logger).code);
    // After a bad or oversized frame, ws has already closed the connection with a code that says so.
    socket.on("error", () => {});
    keepAlive(socket, request.socket, limits);
    const send = sender(socket, request.socket);
    const gone = new AbortController();
    function admit(): boolean {
      try {
        site.takeConnection(gone.signal);
        return true;
      } catch (error) {
        socket.close(TRY_AGAIN_LATER, messageOf(error));
        return false;
      }
    }
    const peer: Peer = { request, admit, clientReads: createQueue(limits.readsPerClient), operations: new Map() };
    const closed = protocol.opened(
      {
        protocol: socket.protocol,
        send: (message) => send(restoreExactNumbers(message)),
        close: (code, reason) => socket.close(code, Buffer.byteLength(reason ?? "") > 123 ? undefined : reason),
        onMessage: (receive) => socket.on("message", (data) => receive(inspected(peer, String(data))).catch(fail)),
      },
      peer,
    );
    socket.once("close", (code, reason) => {
      gone.abort();
      for (const operation of peer.operations.values()) operation.abort();
      closed(code, String(reason)).catch(fail);
    });
  }

  return {
    upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
      const refusal = turnedAway(site, request);
      if (refusal === undefined && targetOf(request).path === "/graphql") {
        server.handleUpgrade(request, socket, head, accept);
        return;
      }
      const [status, text] = refusal
        ? ["403 Forbidden", refusal]
        : ["404 Not Found", "WebSockets connect to /graphql."];
      socket.on("error", () => {});
      socket.end(`HTTP/1.1 ${status}\r\nConnection: close\r\nContent-Length: ${text.length}\r\n\r\n${text}`, () =>
        socket.destroy(),
      );
    },
    /** With a code that tells clients to connect again. */
    close(): void {
      server.close();
      for (const socket of server.clients) socket.close(GOING_AWAY, "The server is stopping");
    },
    terminate(): void {
      for (const socket of server.clients) socket.terminate();
    },
  };
}
