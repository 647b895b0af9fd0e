import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, quote, RowtrailError } from "../base/index.js";
import { type Config, readsLog, runnables } from "../config/index.js";
import { registerPipeline } from "../history/index.js";
import { explainStoreError, type Store, type StoreWait, stopNotices } from "../store/index.js";
import { LEASE_TAKEN, namesOf, type WorkerContext } from "./context.js";
import type { Logger } from "./logger.js";
import { prepareQueue } from "./queue.js";
import { jobTaker } from "./runner.js";
import { fireSchedules, registerSchedules } from "./schedules.js";
import { limitOtherSlots, mostRetainedBytes } from "./slots.js";
import { adoptRuns, documentRetrier, tidy } from "./sweep.js";
import { logWatcher } from "./watch.js";
import { announce } from "./webhooks.js";

export interface Worker {
  /** Hands unfinished runs back to the queue. The caller closes the store afterwards. */
  stop(): Promise<void>;
}

const TICK_MS = 1000;
const TIDY_MS = 60_000;
/** A fault that lasts is logged this often. */
const COMPLAINT_MS = 30_000;
/** What isn't handed back by then is taken over like a dead worker's. */
const STOP_MS = 20_000;

function concurrency(): number {
  const text = process.env.ROWTRAIL_CONCURRENCY || "4";
  if (/^[1-9]\d?$/.test(text)) return Number(text);
  throw new RowtrailError("BAD_CONFIG", `ROWTRAIL_CONCURRENCY can't be ${quote(text)}. Give a number from 1 to 99.`);
}

function faultLogger(logger: Logger, signal: AbortSignal): (error: unknown) => void {
  const loggedAt = new Map<string, number>();
  return (error) => {
    if (signal.aborted || codeOf(error) === LEASE_TAKEN) return;
    const err = explainStoreError(error);
    if (Date.now() - (loggedAt.get(err.code) ?? 0) < COMPLAINT_MS) return;
    loggedAt.set(err.code, Date.now());
    logger[err.transient ? "warn" : "error"]({ err }, "The worker met a fault, and keeps trying");
  };
}

/** Runs queued and scheduled runs, takes over interrupted ones, and calls webhooks, until it is stopped. */
export async function startWorker(options: { store: Store; config: Config; logger: Logger }): Promise<Worker> {
  const { store, config, logger } = options;
  const slots = concurrency();
  mostRetainedBytes();
  await prepareQueue(store);
  await registerSchedules(store, runnables(config));
  for (const pipeline of runnables(config).filter(({ notify }) => !notify)) {
    await stopNotices(store.sql, (await registerPipeline(store.sql, pipeline)).id);
  }

  const stopping = new AbortController();
  const { signal } = stopping;
  setMaxListeners(0, signal);
  const logFault = faultLogger(logger, signal);
  let waited: string | undefined;
  function logWait([wait]: StoreWait[]): void {
    if (wait && wait.what !== waited) logger.warn({ waitingFor: wait.what }, `The store is waiting for ${wait.what}`);
    waited = wait?.what;
  }
  store.waits.add(logWait);
  signal.addEventListener("abort", () => store.waits.delete(logWait));
  const running = new Map<string, Promise<void>>();
  const spawn: WorkerContext["spawn"] = async (key, work) => {
    if (running.has(key) || signal.aborted) return;
    const done = work()
      .then(() => {}, logFault)
      .finally(() => running.delete(key));
    running.set(key, done);
    await done;
  };
  const context: WorkerContext = { store, config, logger, signal, spawn };

  /** A duty may return the milliseconds after which it wants its next turn, if that is sooner. */
  const repeat = (name: string, interval: number, duty: () => Promise<unknown>) =>
    spawn(name, async () => {
      while (!signal.aborted) {
        const wanted = await duty().catch(logFault);
        await sleep(Math.min(interval, typeof wanted === "number" ? wanted : interval), undefined, { signal });
      }
    });
  void repeat("jobs", TICK_MS, jobTaker(context, slots));
  void repeat("schedules", TICK_MS, () => fireSchedules(store, namesOf(context), logger));
  void repeat("runs", TICK_MS, () => adoptRuns(context));
  void repeat("notices", TICK_MS, () => announce(context));
  void repeat("documents", 2 * TICK_MS, documentRetrier(context));
  void repeat("tidy", TIDY_MS, () => tidy(context));
  void repeat("slots", TIDY_MS, () => limitOtherSlots(context));
  for (const pipeline of runnables(config).filter(readsLog)) {
    let watch: (() => Promise<number>) | undefined;
    void repeat(`log ${pipeline.name}`, 2 * TICK_MS, async () => {
      watch ??= await logWatcher(context, pipeline);
      return watch();
    });
  }
  logger.info({ pipelines: runnables(config).length, concurrency: slots }, "Worker started");

  async function stop(): Promise<void> {
    stopping.abort(new RowtrailError("STOPPED", "The worker was stopped."));
    const late = await Promise.race([Promise.all(running.values()), sleep(STOP_MS, true as const, { ref: false })]);
    if (late === true) logger.warn({ unfinished: [...running.keys()] }, "Worker stopped before all was handed back");
    else logger.info("Worker stopped");
  }
  let stopped: Promise<void> | undefined;
  return { stop: () => (stopped ??= stop()) };
}
