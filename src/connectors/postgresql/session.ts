import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { RowtrailError } from "../../base/index.js";
import { DatabaseError, LOCK_WAIT_MS, lockBusy, outcomeUnknown } from "../database/sessions.js";
import type { Session } from "../database/types.js";
import type { OnWait } from "../waits.js";
import { describeTable, nameForNew, requireRights, tableNames } from "./catalog.js";
import { type Client, openClient } from "./client.js";
import { attempt, constraints } from "./constraints.js";
import { quote } from "./dialect.js";
import { digest, removeSurplus } from "./equal-rows.js";
import { explain, isConnectionLost } from "./errors.js";
import { fingerprint } from "./fingerprint.js";
import { interceptors } from "./interceptors.js";
import { loader } from "./loader.js";
import { type Connection, freeze } from "./moment.js";
import { reading } from "./reading.js";
import { references } from "./references.js";
import { advanceSequences } from "./sequences.js";
import { tracking } from "./tracking.js";

/** A process that holds the lock for this long after losing its lease is taken to be stuck. */
const EVICT_AFTER_MS = 3_000;

function lockIds(name: string): number[] {
  const digest = hash("sha256", `rowtrail ${name}`, "buffer");
  return [digest.readUInt32BE(0) >>> 1, digest.readUInt32BE(4) >>> 1];
}

async function tryLock({ ask }: Client, name: string): Promise<boolean> {
  return (await ask(`SELECT pg_try_advisory_xact_lock(${lockIds(name).join(", ")})`))[0]?.[0] === "t";
}

async function lock(client: Client, name: string, confirm?: () => Promise<void>): Promise<void> {
  const [high, low] = lockIds(name);
  const started = Date.now();
  let evict = confirm;
  while (!(await tryLock(client, name))) {
    if (Date.now() - started > LOCK_WAIT_MS) throw lockBusy();
    if (evict && Date.now() - started > EVICT_AFTER_MS) {
      await evict();
      evict = undefined;
      await client.ask(
        `SELECT pg_terminate_backend(l.pid) FROM pg_locks l JOIN pg_stat_activity a USING (pid)
         WHERE l.locktype = 'advisory' AND l.granted AND l.classid = ${high} AND l.objid = ${low} AND l.objsubid = 2
           AND a.datname = current_database() AND a.usename = current_user`,
      );
    }
    await sleep(50);
  }
}

async function commit(client: Client): Promise<void> {
  const answer = await client.commit().catch((error) => {
    throw isConnectionLost(error) && !(error instanceof RowtrailError) ? outcomeUnknown(error) : explain(error);
  });
  if (answer !== "COMMIT")
    throw new DatabaseError("DATABASE_REFUSED", "the server rolled the transaction back. Run again.");
}

async function open(url: string, mode: "read" | "write", onWait?: OnWait): Promise<Connection> {
  const client = await openClient(url, mode, onWait);
  const { ask } = client;
  const session: Session = {
    run: (sql) => ask(sql),
    async runGuarded(sql) {
      await ask("SAVEPOINT guarded");
      await ask("SET LOCAL transaction_read_only = on");
      const rows = await ask(sql);
      // Leaving the savepoint makes the transaction writable again.
      await ask("RELEASE guarded");
      return rows;
    },
    describe: (name) => describeTable(ask, name),
    nameForNew: (name) => nameForNew(ask, name),
    tableNames: () => tableNames(ask),
    requireRights: (table, rights, fields) => requireRights(ask, table, rights, fields),
    fingerprint: (table, relation) => fingerprint(ask, table, relation),
    exact: (_column, expression) => `${expression}::text`,
    interceptors: (table) => interceptors(ask, table),
    tryLock: (name) => tryLock(client, name),
    lock: (name, confirm) => lock(client, name, confirm),
    ...references(ask),
    ...reading(client),
    ...tracking(client),
    ...loader(client),
    ...constraints(client),
    attempt: (work) => attempt(ask, work),
    settle: async () => void (await ask("SET CONSTRAINTS ALL IMMEDIATE")),
    advanceSequences: (table, inserted) => advanceSequences(ask, table, inserted),
    digest,
    removeSurplus,
    async insertIfAbsent(table, columns, row) {
      const names = columns.map((column) => quote(column.name));
      const values = columns.map(
        ({ native, capacity }, at) => `$${at + 1}::text${capacity.type === "text" ? "" : `::${native}`}`,
      );
      const present = `SELECT FROM ${table.sql} WHERE ${names[0]} = ${values[0]}`;
      await ask(
        `INSERT INTO ${table.sql} (${names.join(", ")}) SELECT ${values.join(", ")} WHERE NOT EXISTS (${present})`,
        ...row,
      );
    },
    commit: () => commit(client),
    rollback: client.rollback,
    begin(onWait) {
      client.tellWaits(onWait);
      return client.begin();
    },
    freeze: (wanted) => freeze({ client, session }, () => open(url, mode, onWait), wanted),
    close: client.close,
  };
  return { client, session };
}

export async function connect(url: string, mode: "read" | "write", onWait?: OnWait): Promise<Session> {
  return (await open(url, mode, onWait)).session;
}
