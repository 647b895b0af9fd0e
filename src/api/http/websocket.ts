import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import type { ExecutionArgs, GraphQLError } from "graphql";
import { CloseCode, handleProtocols, MessageType, makeServer } from "graphql-ws";
import { type WebSocket, WebSocketServer } from "ws";
import { RowtrailError } from "../../rows/errors.js";
import { isJsonObject, parseJson, restoreExactNumbers, stringifyJson } from "../../rows/json.js";
import type { Viewer } from "../access.js";
import { presentError, refusalOf } from "../errors.js";
import { type Site, targetOf, turnedAway } from "./routes.js";

/** A client that hasn't answered one ping by the time of the next is gone. */
const PING_MS = 30_000;
const GOING_AWAY = 1001;

interface Peer {
  request: IncomingMessage;
  viewer?: Viewer;
  /** By id. graphql-ws tells a subscription that its client has left, but not a query. */
  operations: Map<string, AbortController>;
}

function forget({ operations }: Peer, id: string): void {
  operations.get(id)?.abort();
  operations.delete(id);
}

/** graphql-ws parses messages with JSON.parse, so long numbers cross it as the strings that ExactNumber makes. */
function inspected(peer: Peer, text: string): string {
  try {
    const message = parseJson(text);
    if (isJsonObject(message) && message.type === MessageType.Complete) forget(peer, String(message.id));
    return JSON.stringify(message);
  } catch {
    return text;
  }
}

function createProtocol({ services: { limits, logger }, graphql, authenticate }: Site) {
  type Engine = ReturnType<typeof graphql.getEnveloped>;
  const engineOf = ({ rootValue }: ExecutionArgs) => rootValue as Engine;
  return makeServer<Record<string, unknown> | undefined, Peer>({
    onConnect({ connectionParams: given, extra }) {
      extra.viewer = authenticate(given?.authorization ?? given?.Authorization ?? extra.request.headers.authorization);
      return extra.viewer !== undefined;
    },
    async onSubscribe({ extra: { viewer, operations }, subscriptions }, id, payload) {
      try {
        if (!viewer) throw new Error("an operation arrived before the connection was accepted");
        if (Object.keys(subscriptions).length > limits.subscriptionsPerConnection) {
          throw new RowtrailError(
            "TOO_MANY_SUBSCRIPTIONS",
            `A connection may have ${limits.subscriptionsPerConnection} operations at a time. End some, or follow all pipelines with one.`,
          );
        }
        const gone = new AbortController();
        operations.set(id, gone);
        const engine = graphql.getEnveloped({ viewer, gone: gone.signal, params: payload });
        const document = engine.parse(payload.query);
        const errors: unknown[] = engine.validate(engine.schema, document);
        if (errors.length > 0) return errors.map((error) => presentError(error, logger));
        const variables = parseJson(stringifyJson(payload.variables ?? {}));
        return {
          schema: engine.schema,
          document,
          operationName: payload.operationName,
          variableValues: isJsonObject(variables) ? variables : {},
          contextValue: await engine.contextFactory(),
          rootValue: engine,
        };
      } catch (error) {
        return [presentError(error, logger)];
      }
    },
    execute: (args) => engineOf(args).execute(args),
    subscribe: (args) => engineOf(args).subscribe(args),
    onNext: (_peer, _id, _payload, _args, { data, errors }) => ({ data, errors: errors?.map(formatted) }),
    onError({ extra }, id, _payload, errors) {
      forget(extra, id);
      return errors.map((error) => formatted(presentError(error, logger)));
    },
    onComplete: ({ extra }, id) => forget(extra, id),
  });
}

/** Leaves out the HTTP status that Yoga carries in an error's extensions. */
function formatted(error: GraphQLError) {
  return { ...error.toJSON(), extensions: { code: error.extensions.code } };
}

function keepAlive(socket: WebSocket): void {
  let answered = true;
  const pings = setInterval(() => {
    if (!answered) return socket.terminate();
    answered = false;
    socket.ping();
  }, PING_MS);
  socket.on("pong", () => {
    answered = true;
  });
  socket.once("close", () => clearInterval(pings));
}

/** Serves graphql-ws on /graphql. */
export function createWebSockets(site: Site) {
  const { limits, logger } = site.services;
  const protocol = createProtocol(site);
  const server = new WebSocketServer({ noServer: true, maxPayload: limits.bodyBytes, handleProtocols });

  function accept(socket: WebSocket, request: IncomingMessage): void {
    const fail = (error: unknown) => socket.close(CloseCode.InternalServerError, refusalOf(error, logger).code);
    // After a bad or oversized frame, ws has already closed the connection with a code that says so.
    socket.on("error", () => {});
    keepAlive(socket);
    const peer: Peer = { request, operations: new Map() };
    const closed = protocol.opened(
      {
        protocol: socket.protocol,
        // Waiting for the write is what keeps a slow client's events in its mailbox, where they are counted.
        send: (message) => new Promise((resolve) => socket.send(restoreExactNumbers(message), () => resolve())),
        close: (code, reason) => socket.close(code, Buffer.byteLength(reason ?? "") > 123 ? undefined : reason),
        onMessage: (receive) => socket.on("message", (data) => receive(inspected(peer, String(data))).catch(fail)),
      },
      peer,
    );
    socket.once("close", (code, reason) => {
      for (const id of peer.operations.keys()) forget(peer, id);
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
