// Asks Postgres, on a connection of its own, what one of our sessions is doing.
import postgres from "postgres";
import { type Activity, describeLock, PROBE_SECONDS, TIMING } from "../database/silence.js";
import { type Place, poolAt } from "./socket.js";

/** A session as the server knows it. A type and not an interface, so that it is a row. */
export type Backend = {
  pid: number;
  /** When its server started, which tells servers behind one address apart. */
  server?: string;
  standby?: boolean;
  /** When its transaction started. Behind a pooler the session is ours for no longer than that. */
  transaction?: string;
};

const epoch = (time: string) => `extract(epoch FROM ${time})::text`;
const SERVER = `${epoch("pg_postmaster_start_time()")} AS server, pg_is_in_recovery() AS standby`;

/** The columns of a Backend, for the session that selects them. */
export const OWN_BACKEND = `pg_backend_pid() AS pid, ${epoch("now()")} AS transaction, ${SERVER}`;

interface Found extends Required<Omit<Backend, "transaction">> {
  transaction: string | null;
  state: string | null;
  changed: string | null;
  waits: string | null;
  copied: string | null;
  holder: number | null;
  program: string | null;
  name: string | null;
  relation: string | null;
}

const COPY_PROGRESS_SINCE = 14;

/** Who waits for a row holds a lock on its tuple meanwhile, and that names the table. */
const sessionQuery = (pid: number, version: number) => `
  SELECT ${SERVER}, a.pid, a.application_name AS name, ${epoch("a.xact_start")} AS transaction, a.state, a.wait_event_type AS waits,
    ${epoch("a.state_change")} AS changed, b.pid AS holder, b.application_name AS program,
    ${version >= COPY_PROGRESS_SINCE ? "(SELECT bytes_processed::text FROM pg_stat_progress_copy WHERE pid = a.pid)" : "NULL"} AS copied,
    CASE WHEN a.wait_event_type = 'Lock' THEN (
      SELECT format('%I.%I', n.nspname, c.relname)
      FROM pg_locks l JOIN pg_class c ON c.oid = l.relation JOIN pg_namespace n ON n.oid = c.relnamespace
      WHERE l.pid = a.pid AND (NOT l.granted OR l.locktype = 'tuple') ORDER BY l.granted LIMIT 1) END AS relation
  FROM (SELECT) AS one
  LEFT JOIN pg_stat_activity a ON a.pid = ${pid}
  LEFT JOIN pg_stat_activity b ON b.pid = CASE WHEN a.wait_event_type = 'Lock' THEN (pg_blocking_pids(a.pid))[1] END`;

/** The rows of a statement; "unable" if the server is there but refuses or is too busy, and "silent" if it isn't. */
async function askAside<Row extends object>(
  place: Place,
  statement: (version: number) => string,
  signal?: AbortSignal,
): Promise<Row[] | "unable" | "silent"> {
  let timer: NodeJS.Timeout | undefined;
  let version = 0;
  const sql = poolAt(place, {
    socket: undefined,
    target_session_attrs: null,
    connect_timeout: (PROBE_SECONDS.connect * TIMING.secondMs) / 1000,
    // A pooler with no server connection to spare lets us in, and then keeps the question waiting.
    onparameter(name: string, value: string) {
      if (name === "server_version") version = Number.parseInt(value, 10);
      timer ??= setTimeout(end, PROBE_SECONDS.ask * TIMING.secondMs);
    },
  });
  const end = () => void sql.end({ timeout: 0 });
  signal?.addEventListener("abort", end);
  try {
    const reserved = await sql.reserve();
    // A role that the user has switched to may not see the user's sessions.
    const [, rows = []] = await reserved.unsafe<Row[][]>(`SET LOCAL ROLE NONE; ${statement(version)}`);
    reserved.release();
    return rows;
  } catch (error) {
    return timer || error instanceof postgres.PostgresError ? "unable" : "silent";
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", end);
    void sql.end({ timeout: 1 });
  }
}

/** `backend` is undefined for a session that has yet to answer at all. */
export async function probeSession(
  place: Place,
  backend: Backend | undefined,
  signal: AbortSignal,
): Promise<Activity & { inTransaction?: boolean; name?: string | null }> {
  const answer = await askAside<Found>(place, (version) => sessionQuery(backend?.pid ?? 0, version), signal);
  if (answer === "unable") return { state: "unknown" };
  const [found] = answer === "silent" ? [] : answer;
  if (!found || !backend) return { state: "lost" };
  // A balancer may have sent us to another replica. Another primary means that ours is no more.
  if (backend.server && backend.server !== found.server)
    return { state: backend.standby || found.standby ? "unknown" : "lost" };
  if (found.pid === null) return { state: "lost" };
  if (found.state === null || found.state === "disabled") return { state: "unknown" };
  if (backend.transaction && backend.transaction !== found.transaction) return { state: "lost" };
  if (found.waits === "Lock")
    return { state: "blocked", name: found.name, lock: describeLock(found.relation, found.holder, found.program) };
  if (found.state === "active" && found.waits !== "Client") return { state: "working" };
  const terminate = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE pid = ${backend.pid} AND ${epoch("state_change")} = '${found.changed}'`;
  return {
    state: "idle",
    mark: `${found.changed} ${found.copied}`,
    inTransaction: found.state.startsWith("idle in transaction"),
    end: () => askAside(place, () => terminate),
  };
}
