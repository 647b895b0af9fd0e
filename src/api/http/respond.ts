import type { IncomingMessage, ServerResponse } from "node:http";
import { RowtrailError } from "../../base/index.js";
import type { Refusal } from "../errors.js";

const STATUS_OF: Record<string, number> = {
  BAD_REQUEST: 400,
  WRONG_VERSION: 400,
  BAD_FILTER: 400,
  FILTER_TOO_LARGE: 400,
  UNKNOWN_COLUMN: 400,
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  NO_ROLE: 403,
  NOT_FOUND: 404,
  NEEDS_TABLE: 404,
  PIPELINE_NOT_FOUND: 404,
  SNAPSHOT_NOT_FOUND: 404,
  METHOD_NOT_ALLOWED: 405,
  SNAPSHOT_PURGED: 410,
  DESTINATION_UNKNOWN: 410,
  BODY_TOO_LARGE: 413,
  UNSUPPORTED_MEDIA_TYPE: 415,
  PROVIDER_UNAVAILABLE: 503,
  STORE_UNAVAILABLE: 503,
  SHUTTING_DOWN: 503,
  TOO_MANY_CONNECTIONS: 503,
  TOO_MANY_EXPORTS: 503,
  TOO_SLOW: 503,
};

/** A form on another site can post any type but this one without asking first. */
export function requireJson({ headers }: IncomingMessage): void {
  if (/^application\/json\s*(;|$)/i.test(headers["content-type"] ?? "")) return;
  throw new RowtrailError("UNSUPPORTED_MEDIA_TYPE", 'Post JSON, with the header "Content-Type: application/json".');
}

/** Aborts once the response is complete, or its client has left. */
export function goneSignal(response: ServerResponse): AbortSignal {
  const gone = new AbortController();
  // A response that waits behind another on its connection never hears that the connection closed.
  const { socket } = response.req;
  const leave = () => {
    socket.off("close", leave);
    gone.abort();
  };
  socket.once("close", leave);
  response.once("close", leave);
  // The client may have left while it was being authenticated.
  if (socket.destroyed) leave();
  return gone.signal;
}

export function send(response: ServerResponse, status: number, contentType: string, body: string | Buffer): void {
  response.writeHead(status, { "Content-Type": contentType, "Content-Length": Buffer.byteLength(body) }).end(body);
}

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  send(response, status, "application/json; charset=utf-8", JSON.stringify(body));
}

/** Every route refuses in GraphQL's shape, so that a client needs one way to read errors. */
export function refuse(response: ServerResponse, { code, message }: Refusal): void {
  if (code === "UNAUTHENTICATED") response.setHeader("WWW-Authenticate", "Bearer");
  sendJson(response, STATUS_OF[code] ?? 500, { errors: [{ message, extensions: { code } }] });
}
