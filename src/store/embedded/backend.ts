import type { PGlite } from "@electric-sql/pglite";
import { message, messageSplitter, READY, textOf, typeOf } from "./protocol.js";

export type Outcome = {
  /** The answer for the connection that asked. */
  reply: Buffer;
  notifications: Buffer[];
  /** "idle" is outside any transaction; the two "unsynced" states are in the middle of an exchange. */
  state: "idle" | "in transaction" | "unsynced" | "failed unsynced";
  /** Whether a LISTEN or UNLISTEN ran. */
  listened: boolean;
};

/** The backend is beyond use. The clients start a new owner, which recovers from the write-ahead log. */
function abandon(): never {
  process.exit(1);
}

/**
 * PGlite swallows a crash of the backend, such as running out of stack, and goes on with the next message. The client
 * would wait for ever, or commit half a statement. What Postgres itself throws has a status.
 */
export function abandonOnCrash({ Module: backend }: PGlite): void {
  const step = backend._PostgresMainLoopOnce;
  backend._PostgresMainLoopOnce = () => {
    try {
      step();
    } catch (error) {
      if (error instanceof Error && !("status" in error)) abandon();
      throw error;
    }
  };
}

/** Runs at most one exchange on the backend. */
export async function runBatch(database: PGlite, batch: Buffer[]): Promise<Outcome> {
  const reply: Buffer[] = [];
  const notifications: Buffer[] = [];
  let ready: Buffer | undefined;
  let failed = false;
  let listened = false;
  const split = messageSplitter((next) => {
    const type = typeOf(next);
    if (type === "Z") ready = next;
    else if (type === "A") notifications.push(next);
    // The client has had its CopyInResponse from us.
    else if (type !== "G") reply.push(next);
    if (type === "C") listened ||= textOf(next).endsWith("LISTEN");
    if (type === "E") failed = true;
    if (type === "E" && ["SFATAL", "SPANIC"].includes(textOf(next))) abandon();
  });
  await database.execProtocolRawStream(Buffer.concat(batch), {
    syncToFs: false,
    onRawData: (bytes) => split(Buffer.from(bytes)),
  });
  let state: Outcome["state"] = failed ? "failed unsynced" : "unsynced";
  // PGlite may also say that it is ready after an error in the middle of an exchange, which would derail a client.
  if (ready && batch.some((sent) => "QS".includes(typeOf(sent)))) {
    reply.push(ready);
    state = READY.equals(ready) ? "idle" : "in transaction";
  }
  return { reply: Buffer.concat(reply), notifications, state, listened };
}

/** Undoes whatever a connection left open. The error comes first because a bare Sync would commit. */
export async function rollBack(database: PGlite): Promise<void> {
  await runBatch(database, [message("P", "", "not a statement", Buffer.alloc(2)), message("S")]);
  await runBatch(database, [message("Q", "rollback")]);
}

/** A setting holds for every connection, so of those asked for at startup only the planner's are taken. */
export async function applyPlannerSettings(database: PGlite, asked: Record<string, string>): Promise<void> {
  const statement = `
    select set_config(key, value, false) from json_each_text($1::text::json)
    where key = 'jit' or starts_with(key, 'enable_')`;
  // They affect only speed, so a bad one is no reason to refuse the connection.
  await database.query(statement, [JSON.stringify(asked)]).catch(() => {});
}
