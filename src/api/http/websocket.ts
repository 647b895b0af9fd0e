import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { CloseCode, handleProtocols } from "graphql-ws";
import { type WebSocket, WebSocketServer } from "ws";
import { restoreExactNumbers } from "../../rows/index.js";
import { refusalOf } from "../errors.js";
import { createQueue } from "../queue.js";
import { dropPrefix } from "./address.js";
import { admit } from "./callers.js";
import { socketTurnedAway, turnedAway } from "./origins.js";
import { createProtocol, inspected, type Peer } from "./protocol.js";
import { type Site, targetOf } from "./site.js";
import { keepAlive, sender } from "./socket.js";

const GOING_AWAY = 1001;
const TRY_AGAIN_LATER = 1013;
const LONGEST_REASON = 123;
const SHUT_OUT = ["UNAUTHENTICATED", "FORBIDDEN", "NO_ROLE"];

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
    // A client can keep a socket half closed for a while, so nothing waits for its answer.
    function leave(code: number, reason: string): void {
      if (gone.signal.aborted) return;
      gone.abort();
      for (const operation of peer.operations.values()) operation.abort();
      closed(code, reason).catch(fail);
    }
    function shutOut(error: unknown): void {
      const { code, message } = refusalOf(error, logger);
      const closeCode = SHUT_OUT.includes(code) ? CloseCode.Forbidden : TRY_AGAIN_LATER;
      socket.close(closeCode, Buffer.byteLength(message) > LONGEST_REASON ? code : message);
      leave(closeCode, code);
    }
    async function enter(authorization: unknown): Promise<boolean> {
      try {
        peer.pass = await admit(site, request, authorization);
        // Only now, so that those without a token can't crowd out those with one.
        site.takeConnection(gone.signal);
        site.auth.watch(peer.pass, gone.signal, shutOut);
        return true;
      } catch (error) {
        shutOut(error);
        return false;
      }
    }
    const peer: Peer = { enter, clientReads: createQueue(limits.readsPerClient), operations: new Map() };
    const closed = protocol.opened(
      {
        protocol: socket.protocol,
        send: (message) => send(restoreExactNumbers(message)),
        close: (code, reason) =>
          socket.close(code, Buffer.byteLength(reason ?? "") > LONGEST_REASON ? undefined : reason),
        onMessage(receive) {
          let entered: Promise<void> | undefined;
          const take = async (text: string) => (gone.signal.aborted ? undefined : receive(inspected(peer, text)));
          // Some clients subscribe without waiting to be let in, so later messages wait for the first.
          socket.on("message", (data) => {
            const taken = (entered ? entered.then(() => take(String(data))) : take(String(data))).catch(fail);
            if (entered) return;
            socket.pause();
            entered = taken.then(() => socket.resume());
          });
        },
      },
      peer,
    );
    socket.once("close", (code, reason) => leave(code, String(reason)));
  }

  return {
    upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
      dropPrefix(site, request);
      const refusal = turnedAway(site, request) ?? socketTurnedAway(site, request);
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
