// Asks the server, on a connection of its own, what one of our sessions is doing.
import { type Activity, describeLock, PROBE_SECONDS, TIMING } from "../database/silence.js";
import type { Server } from "./connection.js";
import { numberOf } from "./errors.js";
import { hangUp, openWire, type Wire } from "./wire.js";

/** After a restart or a failover, a session's number is another's. A named lock that only it holds can't be. */
export interface OwnSession {
  token: string;
  /** What `WHICH_SERVER` gave. */
  server: string;
}

export const WHICH_SERVER = "CONCAT_WS(' ', @@hostname, @@port, @@server_id)";

/** Another session sees by this lock that one is Rowtrail's. */
export const badgeOf = (id: string) => `CONCAT('rowtrail session ', ${id})`;

const WAITS_FOR_US = /^(Writing to net|Sending to client)$/i;
const RECEIVES = /^(Reading from net|Receiving from client)$/i;

/** MariaDB's and then MySQL's. They take the PROCESS right, and MySQL's a right on performance_schema. */
const rowLockQueries = (id: string) => [
  `SELECT l.lock_table, b.trx_mysql_thread_id, IS_USED_LOCK(${badgeOf("b.trx_mysql_thread_id")})
   FROM information_schema.INNODB_TRX AS r
   JOIN information_schema.INNODB_LOCK_WAITS AS w ON w.requesting_trx_id = r.trx_id
   JOIN information_schema.INNODB_LOCKS AS l ON l.lock_id = w.requested_lock_id
   JOIN information_schema.INNODB_TRX AS b ON b.trx_id = w.blocking_trx_id WHERE r.trx_mysql_thread_id = ${id} LIMIT 1`,
  `SELECT CONCAT(l.OBJECT_SCHEMA, '.', l.OBJECT_NAME), b.PROCESSLIST_ID, IS_USED_LOCK(${badgeOf("b.PROCESSLIST_ID")})
   FROM performance_schema.data_lock_waits AS w
   JOIN performance_schema.threads AS r ON r.THREAD_ID = w.REQUESTING_THREAD_ID
   JOIN performance_schema.threads AS b ON b.THREAD_ID = w.BLOCKING_THREAD_ID
   JOIN performance_schema.data_locks AS l ON l.ENGINE_LOCK_ID = w.REQUESTING_ENGINE_LOCK_ID
   WHERE r.PROCESSLIST_ID = ${id} LIMIT 1`,
];

async function rowLockOf({ ask }: Wire, id: string): Promise<string | undefined> {
  for (const query of rowLockQueries(id)) {
    const answer = await ask(query).catch(() => undefined);
    if (!answer) continue;
    const [table, holder, badge] = answer.rows[0] ?? [];
    return table ? describeLock(table.replaceAll("`", ""), Number(holder), badge ? "rowtrail" : null) : undefined;
  }
  return undefined;
}

/** What `work` finds, or else whether the server is there at all. */
async function aside(server: Server, signal: AbortSignal, work: (wire: Wire) => Promise<Activity>): Promise<Activity> {
  let wire: Wire | undefined;
  let timer: NodeJS.Timeout | undefined;
  try {
    wire = await openWire(server, PROBE_SECONDS.connect * TIMING.secondMs, signal);
    timer = setTimeout(() => wire?.socket.destroy(), PROBE_SECONDS.ask * TIMING.secondMs);
    return await work(wire);
  } catch (error) {
    return { state: wire || numberOf(error) > 0 ? "unknown" : "lost" };
  } finally {
    clearTimeout(timer);
    if (wire) void hangUp(wire);
  }
}

/** Frees its locks at once. Left alone, the server would finish the statement first. */
export function endSession(server: Server, { token }: OwnSession, limitMs: number): Promise<Activity> {
  return aside(server, AbortSignal.timeout(limitMs), async ({ ask }) => {
    const [[id] = []] = (await ask(`SELECT IS_USED_LOCK('${token}')`)).rows;
    if (id) await ask(`KILL ${id}`);
    return { state: "lost" };
  });
}

export function probeSession(server: Server, own: OwnSession, signal: AbortSignal): Promise<Activity> {
  return aside(server, signal, async (wire) => {
    const [[which, id] = []] = (await wire.ask(`SELECT ${WHICH_SERVER}, IS_USED_LOCK('${own.token}')`)).rows;
    // A load balancer may have sent us to another replica.
    if (which !== own.server) return { state: "unknown" };
    if (!id) return { state: "lost" };
    const { rows } = await wire.ask(`SELECT COMMAND, STATE FROM information_schema.PROCESSLIST WHERE ID = ${id}`);
    if (!rows[0]) return { state: "unknown" };
    const [command, state] = rows[0].map((text) => text ?? "") as [string, string];
    if (WAITS_FOR_US.test(state) || (command === "Sleep" && !RECEIVES.test(state))) {
      const limitMs = (PROBE_SECONDS.connect + PROBE_SECONDS.ask) * TIMING.secondMs;
      return { state: "idle", mark: "", end: () => endSession(server, own, limitMs) };
    }
    const lock = /^Waiting for .*lock$/i.test(state) ? describeLock(null, null, null) : await rowLockOf(wire, id);
    return lock ? { state: "blocked", lock } : { state: "working" };
  });
}
