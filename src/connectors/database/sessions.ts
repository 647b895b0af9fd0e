import { codeOf, messageOf, RowtrailError, redact, within } from "../../base/index.js";
import { OUTCOME_UNKNOWN } from "../types.js";
import { type OnWait, waitReporter } from "../waits.js";
import { TIMING } from "./silence.js";
import type { Database, Session } from "./types.js";

/** How long a delivery waits for another to let go of its lock. */
export const LOCK_WAIT_MS = 60_000;

/** An error of the database or of its contents, as opposed to one from the caller's own callbacks. */
export class DatabaseError extends RowtrailError {
  /** Which of a session's several tables it is about. */
  table?: string;
}

/** A driver's message as part of a sentence. */
export function causeOf(error: unknown): string {
  // postgres.js says only that a connection closed, and keeps the reason beside that.
  const reason = codeOf(error) === "CONNECTION_CLOSED" && error instanceof Error ? (error.cause ?? error) : error;
  return redact(messageOf(reason)).replace(/\s+/g, " ").trim().replace(/\.$/, "");
}

export function outcomeUnknown(error: unknown): DatabaseError {
  const message = `the commit wasn't answered (${causeOf(error)}), so it may or may not have happened. The next run finishes it.`;
  return new DatabaseError(OUTCOME_UNKNOWN, message, { transient: true, cause: error });
}

export function lockBusy(): DatabaseError {
  const message = "an earlier delivery still holds its lock. Stop the process that is making it, or run again later.";
  return new DatabaseError("DATABASE_BUSY", message, { transient: true });
}

export interface OpenSession {
  session: Session;
  close(): Promise<void>;
  /** Closes it after work that went well, when the connection is fit for more. */
  finish(): Promise<void>;
  /** The error to throw for one that was caught. */
  explain(error: unknown): unknown;
}

/** A server that doesn't answer mustn't keep a cancelled run waiting. */
function connectUnless(signal: AbortSignal, connecting: Promise<Session>): Promise<Session> {
  return new Promise((resolve, reject) => {
    const giveUp = () => {
      reject(signal.reason);
      connecting.then((session) => session.close()).catch(() => {});
    };
    signal.addEventListener("abort", giveUp);
    connecting.then(resolve, reject).finally(() => signal.removeEventListener("abort", giveUp));
  });
}

/** A delivery's own lock is asked for again and again, so the server doesn't see it as a wait. */
function announced(lock: Session["lock"], onWait: OnWait): Session["lock"] {
  return (...parameters) => {
    const timer = setTimeout(onWait, TIMING.secondMs, "an earlier delivery to let go of its lock");
    return lock(...parameters).finally(() => {
      clearTimeout(timer);
      onWait(null);
    });
  };
}

/** A session that ends when the signal aborts, and whose errors name the place. */
export async function openSession(
  database: Database,
  mode: "read" | "write",
  place: string,
  signal: AbortSignal,
): Promise<OpenSession> {
  const explain = (error: unknown) => {
    if (!(error instanceof DatabaseError)) return error;
    if (signal.aborted && error.code !== OUTCOME_UNKNOWN) return signal.reason;
    return within(`${error.table ? `table ${error.table}` : place} in ${database.name} (${database.address})`, error);
  };
  signal.throwIfAborted();
  const connecting = database.connect(mode, waitReporter(signal));
  const session = await connectUnless(signal, connecting).catch((error) => Promise.reject(explain(error)));
  session.lock = announced(session.lock, waitReporter(signal));
  let ending: Promise<void> | undefined;
  const close = () => {
    signal.removeEventListener("abort", close);
    ending ??= session.close();
    return ending;
  };
  const finish = () => {
    ending ??= session.release?.();
    return close();
  };
  signal.addEventListener("abort", close);
  if (signal.aborted) {
    await close();
    throw signal.reason;
  }
  return { session, close, finish, explain };
}

export async function withSession<T>(
  database: Database,
  mode: "read" | "write",
  table: string,
  signal: AbortSignal,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  const { session, close, finish, explain } = await openSession(database, mode, `table ${table}`, signal);
  try {
    const result = await work(session);
    await finish();
    return result;
  } catch (error) {
    throw explain(error);
  } finally {
    await close();
  }
}
