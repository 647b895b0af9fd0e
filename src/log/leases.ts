import { readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, RowtrailError } from "../rows/errors.js";
import type { Db, Store, Transaction } from "./store.js";

/** The right to run a pipeline. One process has it at a time. */
export interface Lease {
  pipelineId: number;
  token: number;
  /** Aborts when another process has taken the lease. */
  signal: AbortSignal;
  /** A transaction that commits only while the lease is ours. */
  write<T>(work: (tx: Transaction) => Promise<T>): Promise<T>;
}

export interface LeaseOptions {
  signal?: AbortSignal;
  /** A person is waiting, so go before the syncs that also wait. */
  urgent?: boolean;
  /** Called once if the lease is taken. It may throw to give up. */
  onWait?(): void;
}

export const LEASE_LOST = "LEASE_LOST";

const POLL_MS = 100;

/** The embedded store's holders are on this machine, where death is seen at once, and one statement can stall all. */
function leaseSeconds(store: Store): number {
  return Number(process.env.ROWTRAIL_LEASE_SECONDS) || (store.embedded ? 300 : 15);
}

function processNamespace(): string {
  try {
    return readlinkSync("/proc/self/ns/pid");
  } catch {
    return "";
  }
}

const MACHINE = `${hostname()} ${processNamespace()} `;

function isDead(holder: string): boolean {
  if (!holder.startsWith(MACHINE)) return false;
  try {
    return !process.kill(Number(holder.slice(MACHINE.length)), 0);
  } catch (error) {
    return codeOf(error) === "ESRCH";
  }
}

const sessionName = (pipelineId: number, token: number) => `rowtrail lease ${pipelineId}.${token}`;

interface LeaseState {
  token: number;
  holder: string | null;
  expired: boolean;
  wanted: boolean;
}

async function readLease(db: Db, pipelineId: number): Promise<LeaseState & { free: boolean }> {
  const [state] = await db<LeaseState[]>`
    select token, holder, coalesce(expires_at < now(), true) as expired, coalesce(wanted_until > now(), false) as wanted
    from rowtrail.leases where pipeline_id = ${pipelineId}`;
  if (!state) throw new RowtrailError("BUSY", "A dry run was using the pipeline. Try again.", { transient: true });
  return { ...state, free: state.holder === null || state.expired || isDead(state.holder) };
}

/** Whether no living process has the lease. */
export async function isLeaseFree(db: Db, pipelineId: number): Promise<boolean> {
  return (await readLease(db, pipelineId)).free;
}

async function tryToTake(store: Store, pipelineId: number, urgent: boolean): Promise<number | undefined> {
  const { sql } = store;
  const { token, holder, free, wanted } = await readLease(sql, pipelineId);
  if (!free && urgent) {
    await sql`update rowtrail.leases set wanted_until = now() + interval '2 seconds' where pipeline_id = ${pipelineId}`;
  }
  if (!free || (wanted && !urgent)) return undefined;
  if (holder !== null && !store.embedded) {
    // A holder that was paused inside a transaction would block the update below for as long as it sleeps.
    await sql`
      select pg_terminate_backend(pid) from pg_stat_activity
      where application_name = ${sessionName(pipelineId, token)} and datname = current_database()
        and usename = current_user`;
  }
  const [taken] = await sql<{ token: number }[]>`
    update rowtrail.leases set token = token + 1, holder = ${MACHINE + process.pid}, wanted_until = null,
      expires_at = now() + make_interval(secs => ${leaseSeconds(store)})
    where pipeline_id = ${pipelineId} and token = ${token} returning token`;
  return taken?.token;
}

async function take(store: Store, pipelineId: number, options: LeaseOptions): Promise<number> {
  for (let tries = 0; ; tries++) {
    options.signal?.throwIfAborted();
    const token = await tryToTake(store, pipelineId, options.urgent ?? false);
    if (token !== undefined) return token;
    if (tries === 0) options.onWait?.();
    await sleep(POLL_MS);
  }
}

/** Waits for the pipeline's lease, and renews it until `work` ends. */
export async function withLease<T>(
  store: Store,
  pipelineId: number,
  options: LeaseOptions,
  work: (lease: Lease) => Promise<T>,
): Promise<T> {
  const { sql } = store;
  const token = await take(store, pipelineId, options);
  const ours = (db: Db) => db`pipeline_id = ${pipelineId} and token = ${token} and holder is not null`;
  const lost = new AbortController();
  const lose = () => {
    const message = "Another process took the pipeline over, because this one was silent for too long.";
    lost.abort(new RowtrailError(LEASE_LOST, message, { transient: true }));
  };
  const seconds = leaseSeconds(store);
  const renew = async () => {
    const renewed = await sql`
      update rowtrail.leases set expires_at = now() + make_interval(secs => ${seconds}) where ${ours(sql)}`;
    if (renewed.count === 0) lose();
  };
  // A renewal that fails is tried again at the next tick. Safety rests on the token, not on the clock.
  const renewal = setInterval(() => renew().catch(() => {}), (seconds * 1000) / 5);
  async function write<Result>(writes: (tx: Transaction) => Promise<Result>): Promise<Result> {
    const { result } = await sql.begin(async (tx) => {
      const [held] = await tx`
        select set_config('application_name', ${sessionName(pipelineId, token)}, true)
        from rowtrail.leases where ${ours(tx)} for key share`;
      if (!held) lose();
      lost.signal.throwIfAborted();
      return { result: await writes(tx) };
    });
    return result;
  }
  try {
    return await work({ pipelineId, token, signal: lost.signal, write });
  } finally {
    clearInterval(renewal);
    // If the store is away, the lease expires by itself.
    await sql`update rowtrail.leases set holder = null, expires_at = null where ${ours(sql)}`.catch(() => {});
  }
}

/** Waits for the holder's present transaction, and keeps its next one waiting, without taking the lease from it. */
export async function pauseHolder(tx: Transaction, pipelineId: number): Promise<void> {
  await tx`select from rowtrail.leases where pipeline_id = ${pipelineId} for update`;
}
