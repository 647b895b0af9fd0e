import type { Socket } from "node:net";
import mssql from "mssql";
import type { Connection } from "tedious";
import type { Server } from "./connection.js";
import { keepEncrypted } from "./encryption.js";
import type { ServerMessage } from "./errors.js";

/**
 * A pool of one connection, which has yet to connect. `refusals` are what the server says to its login. The driver
 * logs in once on trial first, so `onLogin` gets more than one socket.
 */
export function createPool(
  server: Server,
  timeouts: { connectionTimeout?: number; requestTimeout: number },
  onLogin?: (socket: Socket) => void,
) {
  const connections: Connection[] = [];
  const refusals: ServerMessage[] = [];
  const config = { ...server.config, ...timeouts };
  // The pool has limits of its own, of 30 seconds, which would cut a longer Connect Timeout short.
  const patience = 2 * (config.connectionTimeout ?? 15_000);
  const pool = new mssql.ConnectionPool({
    ...config,
    pool: { max: 1, createTimeoutMillis: patience, acquireTimeoutMillis: patience },
    validateConnection: false,
    options: { ...config.options, abortTransactionOnError: true },
    beforeConnect: (connection) => {
      connections.push(connection);
      keepEncrypted(connection, server.certificateHost);
      const note = (message: ServerMessage) => refusals.push(message);
      connection.on("errorMessage", note).once("connect", (failure) => {
        connection.off("errorMessage", note);
        if (!failure && connection.socket) onLogin?.(connection.socket);
      });
    },
  });
  // The request that a fault interrupts reports it.
  pool.on("error", () => {});
  return {
    pool,
    refusals,
    /** Ends any statement, and the server rolls back. */
    drop() {
      for (const connection of connections) {
        // Without the cancel, the driver throws from a callback if it was about to finish an answer.
        connection.cancel();
        connection.close();
      }
    },
  };
}
