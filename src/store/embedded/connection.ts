import { randomBytes } from "node:crypto";
import type { Socket } from "node:net";
import { errorMessage, int32, message, READY, type Startup, sqlOf, typeOf } from "./protocol.js";

const IDLE_IN_TRANSACTION_MS = 30_000;
const COPY_IN = /^\s*copy\s+[^(\s].*\bfrom\s+stdin\b/is;
const COPY_IN_RESPONSE = message("G", Buffer.alloc(3));
/** Postgres ignores this outside COPY. Inside one that we didn't foresee, it would otherwise run out of input and die. */
const COPY_FAIL = message("f", "the embedded store needs COPY FROM STDIN to be a statement of its own");

/** One Postgres connection of a client. */
export type Connection = {
  socket: Socket;
  /** Names it in a cancel request. */
  key: Buffer;
  idleLimitMs: number;
  /** The same for all connections of one pool, if it says so. */
  pool: string | undefined;
  /** The parameters of its startup packet, until they have been applied. */
  asked: Record<string, string> | undefined;
  /** Messages that the backend has yet to see. */
  inbox: Buffer[];
  /** The statement most recently passed on. */
  sql: string;
  /** The Query or Execute that starts a COPY, and its data so far. */
  copy: Buffer[] | undefined;
  /** After an error, the extended protocol ignores everything up to the next Sync. */
  failed: boolean;
  /** The same, for an exchange that was cancelled before it reached the backend. */
  cancelled: boolean;
  channels: Set<string>;
};

/** Answers the startup packet. The socket's permissions are the authentication. */
export function greet(socket: Socket, startup: Startup, settings: { name: string; setting: string }[]): Connection {
  const key = randomBytes(8);
  const parameters = settings.map(({ name, setting }) => message("S", name, setting));
  socket.write(Buffer.concat([message("R", int32(0)), ...parameters, message("K", key), READY]));
  const pairs = [...startup.body.toString().matchAll(/([^\0]+)\0([^\0]*)\0/g)];
  const asked = Object.fromEntries(pairs.map(([, name = "", value = ""]) => [name, value]));
  const idleLimitMs = Number(asked.idle_in_transaction_session_timeout) || IDLE_IN_TRANSACTION_MS;
  const channels = new Set<string>();
  return {
    socket,
    key,
    idleLimitMs,
    pool: asked.pool,
    asked,
    inbox: [],
    sql: "",
    copy: undefined,
    failed: false,
    cancelled: false,
    channels,
  };
}

/**
 * Takes the messages that the backend can run without waiting for more: at most one exchange, so that others get a
 * turn. The backend can't pause for input, so we ask for a COPY's data ourselves and pass it on when it is complete.
 */
export function takeBatch(connection: Connection): Buffer[] {
  if (connection.copy) return takeCopy(connection, connection.copy);
  const batch: Buffer[] = [];
  for (let next = connection.inbox[0]; next; next = connection.inbox[0]) {
    const type = typeOf(next);
    const executes = type === "Q" || type === "E";
    if (type === "Q" || type === "P") connection.sql = sqlOf(next);
    const mayCopy = executes && /stdin/i.test(connection.sql);
    if (mayCopy && !connection.failed && COPY_IN.test(connection.sql)) {
      if (batch.length > 0) break;
      connection.copy = connection.inbox.splice(0, 1);
      connection.socket.write(COPY_IN_RESPONSE);
      return takeCopy(connection, connection.copy);
    }
    connection.inbox.shift();
    // The rest of a COPY that has failed.
    if ("dcf".includes(type)) continue;
    batch.push(next);
    if (mayCopy) batch.push(COPY_FAIL);
    if (type === "Q" || type === "S") break;
  }
  return batch;
}

function takeCopy(connection: Connection, copy: Buffer[]): Buffer[] {
  const end = connection.inbox.findIndex((next) => !"dSH".includes(typeOf(next)));
  for (const next of connection.inbox.splice(0, end < 0 ? connection.inbox.length : end + 1)) {
    if ("dcf".includes(typeOf(next))) copy.push(next);
  }
  if (end < 0) return [];
  connection.copy = undefined;
  return [...copy, COPY_FAIL];
}

/** Cancels the exchange that is waiting for its turn. Nothing can interrupt one that the backend is running. */
export function cancelWaiting(connection: Connection): void {
  if (connection.inbox.length === 0 || connection.copy || connection.cancelled) return;
  connection.socket.write(errorMessage("ERROR", "57014", "canceling statement due to user request"));
  connection.cancelled = true;
  skipCancelled(connection);
}

export function skipCancelled(connection: Connection): void {
  while (connection.cancelled && connection.inbox.length > 0) {
    if (!"QS".includes(typeOf(connection.inbox.shift()))) continue;
    connection.cancelled = false;
    connection.socket.write(READY);
  }
}
