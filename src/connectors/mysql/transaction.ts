// MySQL commits whenever a definition changes. This keeps track, so that rows are never committed by accident.
import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { RowtrailError } from "../../base/index.js";
import { LOCK_WAIT_MS, lockBusy, outcomeUnknown } from "../database/sessions.js";
import type { Client } from "./client.js";
import { isConnectionLost } from "./errors.js";
import { temporariesOf } from "./temporaries.js";

/** A process that holds the lock for this long after losing its lease is taken to be stuck. */
const EVICT_AFTER_MS = 3_000;

const DEFINES = /^(ALTER|CREATE|DROP) (?!TEMPORARY)/;
/** The names of temporary tables aren't quoted. */
const WRITES = /^\s*(?:INSERT INTO|UPDATE|DELETE (?:t )?FROM) (\S+)/;

/** Named locks belong to the whole server, and last as long as the session. */
const lockName = (name: string) => `'rowtrail ${hash("sha256", name).slice(0, 48)}'`;

export function transactionOf(client: Client) {
  const { ask } = client;
  const temporaries = temporariesOf(client);
  const tried: string[] = [];
  let [uncommitted, committed, hasSavepoint] = [false, false, false];
  let confirmTurn: (() => Promise<void>) | undefined;

  async function run(sql: string) {
    if (sql.startsWith("CREATE TEMPORARY ")) return temporaries.create(sql);
    if (DEFINES.test(sql)) {
      if (uncommitted) throw new Error(`This would commit rows: ${sql}`);
      // Nothing takes it back, so a process that has been replaced must stop here.
      const confirm = sql.startsWith("ALTER") ? confirmTurn : undefined;
      if (confirm) confirmTurn = undefined;
      await confirm?.();
      hasSavepoint = false;
    }
    const { rows, changed } = await client.send(await temporaries.openOnce(sql));
    const target = WRITES.exec(sql)?.[1];
    if (target?.startsWith("`")) uncommitted ||= changed > 0;
    else if (target) temporaries.written(target);
    return rows;
  }

  const takes = async (name: string) => (await ask(`SELECT GET_LOCK(${name}, 0)`))[0]?.[0] === "1";

  /** Only a delivery's own lock has `confirm`. */
  async function lock(name: string, confirm?: () => Promise<void>): Promise<void> {
    const [own, started] = [lockName(name), Date.now()];
    let evict = confirm;
    while (!(await takes(own))) {
      if (Date.now() - started > LOCK_WAIT_MS) throw lockBusy();
      if (evict && Date.now() - started > EVICT_AFTER_MS) {
        const [[holder] = []] = await ask(`SELECT IS_USED_LOCK(${own})`);
        await evict();
        evict = undefined;
        // It may be gone by now, or be another user's.
        if (holder) await ask(`KILL ${holder}`).catch((error) => isConnectionLost(error) && Promise.reject(error));
      }
      await sleep(50);
    }
    confirmTurn ??= confirm;
  }

  async function attempt(work: () => Promise<void>): Promise<RowtrailError | undefined> {
    const before = uncommitted;
    await ask("SAVEPOINT attempt");
    hasSavepoint = true;
    try {
      await work();
      return undefined;
    } catch (error) {
      if (!(error instanceof RowtrailError) || error.transient) throw error;
      if (hasSavepoint) await ask("ROLLBACK TO attempt").catch(() => Promise.reject(error));
      temporaries.written();
      uncommitted = before;
      return error;
    }
  }

  return {
    temporaries,
    run,
    lock,
    attempt,
    async tryLock(name: string): Promise<boolean> {
      tried.push(lockName(name));
      return takes(lockName(name));
    },
    hasWritten: () => committed,
    async commit(): Promise<void> {
      await ask("COMMIT").catch((error) => {
        throw isConnectionLost(error) ? outcomeUnknown(error.cause) : error;
      });
      committed ||= uncommitted;
      [uncommitted, confirmTurn] = [false, undefined];
    },
    async rollback(): Promise<void> {
      await ask("ROLLBACK");
      uncommitted = false;
      temporaries.written();
      for (const name of tried.splice(0)) await ask(`DO RELEASE_LOCK(${name})`);
    },
  };
}

export type Transaction = ReturnType<typeof transactionOf>;
