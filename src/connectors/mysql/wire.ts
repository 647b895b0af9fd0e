// One logged-in connection. We open the driver's socket for it, so that it can be watched for silence.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, type Socket } from "node:net";
import driver, { type Connection, type FieldPacket, type SslOptions } from "mysql2";
import type { Row } from "../../rows/index.js";
import type { Server } from "./connection.js";

const KEEP_ALIVE_MS = 10_000;
const OFFERS_TLS = 0x800;

export type Cells = (Buffer | null)[];

export interface Answer {
  rows: Row[];
  fields: FieldPacket[];
  /** How many rows a write has changed. */
  changed: number;
}

/** Its errors are the driver's own. */
export interface Wire {
  socket: Socket;
  connection: Connection;
  ask(sql: string): Promise<Answer>;
}

/** The flags follow the server's version, a thread id and nine more bytes. A greeting that is cut short counts as a yes. */
function offersTls(greeting: Buffer): boolean {
  const flags = greeting.indexOf(0, 5) + 14;
  return flags < 14 || flags + 2 > greeting.length || (greeting.readUInt16LE(flags) & OFFERS_TLS) !== 0;
}

function tlsOptions({ mode, passphrase, ...paths }: Server["tls"]): SslOptions {
  const [ca, cert, key] = [paths.ca, paths.cert, paths.key].map((path) => (path ? readFileSync(path) : undefined));
  return {
    ca,
    cert,
    key: key ?? cert,
    passphrase,
    rejectUnauthorized: ca !== undefined || mode.startsWith("verify"),
    // Anyone can get a certificate from a public authority, so without a private one the name is checked too.
    verifyIdentity: ca === undefined || mode === "verify-full",
  };
}

async function logIn(server: Server, socket: Socket): Promise<Connection> {
  const { host, port, user, password, database, tls, allowPublicKeyRetrieval } = server;
  const closed = once(socket, "close").then(() => {
    throw Object.assign(new Error("the server hung up"), { code: "ECONNRESET" });
  });
  // The driver can't make TLS optional, and a login that is broken off counts against this host.
  const greeted = new Promise<Buffer>((resolve) =>
    socket.once("data", (greeting: Buffer) => {
      socket.pause().unshift(greeting);
      resolve(greeting);
    }),
  );
  const greeting = await Promise.race([greeted, closed]);
  const encrypts = tls.mode === "prefer" ? offersTls(greeting) : tls.mode !== "disable";
  const options = {
    // Node takes the name to verify from here. The driver gives none for an IP address, which would mean "localhost".
    stream: Object.assign(socket, { _host: host }),
    host,
    port,
    socketPath: server.path,
    user,
    password,
    database,
    ssl: encrypts ? tlsOptions(tls) : undefined,
    allowPublicKeyRetrieval,
    charset: "UTF8MB4_GENERAL_CI",
    // With LOCAL_FILES, a server may ask for any file of this machine.
    flags: ["-LOCAL_FILES", "-FOUND_ROWS", "-IGNORE_SPACE"],
    connectAttributes: { program_name: "rowtrail" },
    connectTimeout: 0,
    rowsAsArray: true,
    typeCast: false,
    trace: false,
  };
  const connection = driver.createConnection(options);
  // Whoever waits for an answer is told too.
  connection.on("error", () => {});
  socket.resume();
  await Promise.race([once(connection, "connect"), closed]);
  return connection;
}

function ask(connection: Connection, sql: string): Promise<Answer> {
  return new Promise((resolve, reject) => {
    connection.query(sql, (error, result, fields = []) => {
      if (error) return reject(error);
      if (!Array.isArray(result)) return resolve({ rows: [], fields, changed: result.affectedRows });
      const rows = (result as unknown as Cells[]).map((cells) => cells.map((cell) => cell?.toString() ?? null));
      resolve({ rows, fields, changed: 0 });
    });
  });
}

/** The signal ends the connection, whenever it aborts. */
export async function openWire(server: Server, limitMs: number, signal?: AbortSignal): Promise<Wire> {
  const { host, port, path } = server;
  const tcp = { host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS };
  const socket = connect({ ...(path ? { path } : tcp), signal }).on("error", () => {});
  const late = () => socket.destroy(Object.assign(new Error("the login timed out"), { code: "ETIMEDOUT" }));
  const timer = setTimeout(late, limitMs);
  try {
    const connection = await logIn(server, socket);
    return { socket, connection, ask: (sql) => ask(connection, sql) };
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

/** Says goodbye, since the server logs a warning otherwise. */
export async function hangUp({ socket, connection }: Wire): Promise<void> {
  if (socket.destroyed) return;
  connection.end(() => {});
  await once(socket, "close", { signal: AbortSignal.timeout(500) }).catch(() => {});
  socket.destroy();
}
