import type { Socket } from "node:net";
import { setImmediate as readSockets } from "node:timers/promises";
import type { PGlite } from "@electric-sql/pglite";
import { abandonOnCrash, applyPlannerSettings, rollBack, runBatch } from "./backend.js";
import { noteChannels, notify, restoreChannels } from "./channels.js";
import { type Connection, cancelWaiting, greet, skipCancelled, takeBatch } from "./connection.js";
import { maintain } from "./maintenance.js";
import { CANCEL_REQUEST, errorMessage, messageSplitter, PROTOCOL_3, type Startup, typeOf } from "./protocol.js";

const MAINTENANCE_INTERVAL_MS = 1000;
const REPORTED_SETTINGS = `
  select name, setting from pg_settings
  where name in ('server_version', 'server_encoding', 'client_encoding', 'DateStyle', 'IntervalStyle', 'TimeZone',
    'integer_datetimes', 'standard_conforming_strings', 'in_hot_standby', 'default_transaction_read_only')`;

export type Bridge = { accept(socket: Socket, startup: Startup): void; close(): Promise<void> };

/** Shares PGlite's one backend. Connections take turns in order of arrival, and a turn lasts one transaction. */
export async function createBridge(database: PGlite): Promise<Bridge> {
  abandonOnCrash(database);
  const settings = (await database.query<{ name: string; setting: string }>(REPORTED_SETTINGS)).rows;
  const connections = new Set<Connection>();
  const waiting = new Set<Connection>();
  let holder: Connection | undefined;
  let closing = false;
  let wake = () => {};
  const serving = serve();

  /** False if the time ran out first. */
  function woken(withinMs?: number): Promise<boolean> {
    return new Promise((resolve) => {
      const timer = withinMs === undefined ? undefined : setTimeout(resolve, withinMs, false);
      wake = () => {
        clearTimeout(timer);
        resolve(true);
      };
    });
  }

  async function serve(): Promise<void> {
    let maintainAt: number | undefined;
    while (!closing) {
      const [next] = waiting;
      if (maintainAt !== undefined && performance.now() >= maintainAt) {
        await maintain(database);
        maintainAt = undefined;
      } else if (next) {
        await takeTurn(next);
        maintainAt ??= performance.now() + MAINTENANCE_INTERVAL_MS;
        // Those whose requests came in meanwhile go first.
        await readSockets();
        waiting.delete(next);
        if (next.inbox.length > 0 && !next.socket.destroyed) waiting.add(next);
      } else {
        await woken(maintainAt && maintainAt - performance.now());
      }
    }
  }

  async function takeTurn(connection: Connection): Promise<void> {
    if (connection.asked) await applyPlannerSettings(database, connection.asked);
    connection.asked = undefined;
    let listened = false;
    while (!connection.socket.destroyed) {
      const batch = takeBatch(connection);
      if (batch.length === 0) {
        if (!holder) break;
        await awaitHolder(connection);
        continue;
      }
      holder = connection;
      const outcome = await runBatch(database, batch);
      if (outcome.listened) noteChannels(connection);
      listened ||= outcome.listened;
      connection.failed = outcome.state === "failed unsynced" || (connection.failed && outcome.state === "unsynced");
      for (const notification of outcome.notifications) notify(connections, notification);
      connection.socket.write(outcome.reply);
      if (outcome.state !== "idle") continue;
      holder = undefined;
      break;
    }
    if (holder) await rollBack(database);
    holder = undefined;
    if (listened) await restoreChannels(database, connections);
  }

  /** Everyone else is waiting, so a connection that stalls in a transaction is dropped. */
  async function awaitHolder({ socket, inbox, idleLimitMs, pool }: Connection): Promise<void> {
    const deadline = performance.now() + idleLimitMs;
    while (inbox.length === 0 && !socket.destroyed) {
      if (await woken(deadline - performance.now())) continue;
      // Its process is likely paused, and each of its waiting connections would keep everyone as long again.
      const siblings = pool === undefined ? [] : [...waiting].filter((other) => other.pool === pool);
      for (const stalled of new Set([socket, ...siblings.map((other) => other.socket)])) {
        stalled.write(errorMessage("FATAL", "25P03", "terminating connection due to idle-in-transaction timeout"));
        stalled.destroy();
      }
    }
  }

  function open(socket: Socket, startup: Startup): void {
    const connection = greet(socket, startup, settings);
    connections.add(connection);
    const split = messageSplitter((next) => (typeOf(next) === "X" ? socket.destroy() : connection.inbox.push(next)));
    socket.on("data", (piece: Buffer) => {
      split(piece);
      skipCancelled(connection);
      waiting.add(connection);
      wake();
    });
    socket.resume().once("close", () => {
      connections.delete(connection);
      wake();
    });
  }

  return {
    accept(socket, startup) {
      if (startup.code === PROTOCOL_3 && !closing && !socket.destroyed) return open(socket, startup);
      for (const connection of startup.code === CANCEL_REQUEST ? connections : []) {
        if (connection !== holder && connection.key.equals(startup.body)) cancelWaiting(connection);
      }
      socket.destroy();
    },
    async close() {
      closing = true;
      for (const { socket } of connections) socket.destroy();
      wake();
      await serving;
      // Short commands never live long enough for the regular round.
      await maintain(database);
      await database.close();
    },
  };
}
