// The backend has one set of LISTEN channels for everyone, so we keep each connection's own.
import type { PGlite } from "@electric-sql/pglite";
import type { Connection } from "./connection.js";
import { textOf } from "./protocol.js";

const LISTEN = /\b(un)?listen\s+(?:"((?:[^"]|"")+)"|([^\s;]+))/gi;

/** Call when the connection's statement has run a LISTEN or UNLISTEN. */
export function noteChannels({ sql, channels }: Connection): void {
  for (const [, stop, quoted, bare = ""] of sql.matchAll(LISTEN)) {
    const channel = quoted?.replaceAll('""', '"') ?? bare.toLowerCase();
    if (!stop) channels.add(channel);
    else if (bare === "*") channels.clear();
    else channels.delete(channel);
  }
}

/** One connection's UNLISTEN must not deafen the others. */
export async function restoreChannels(database: PGlite, connections: Set<Connection>): Promise<void> {
  const wanted = new Set([...connections].flatMap(({ channels }) => [...channels]));
  for (const channel of wanted) await database.exec(`listen "${channel.replaceAll('"', '""')}"`);
}

export function notify(connections: Set<Connection>, notification: Buffer): void {
  const channel = textOf(notification, 4);
  for (const { channels, socket } of connections) if (channels.has(channel)) socket.write(notification);
}
