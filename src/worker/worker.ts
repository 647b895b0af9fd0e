import { EventEmitter, setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, quote, RowtrailError } from "../base/index.js";
import { type Config, runnables } from "../config/index.js";
import { listPipelines } from "../history/index.js";
import { explainStoreError, type Store, type StoreWait, stopNotices } from "../store/index.js";
import { LEASE_TAKEN, namesOf, type WorkerContext } from "./context.js";
import type { Logger } from "./logger.js";
import { prepareQueue } from "./queue.js";
import { jobTaker } from "./runner.js";
import { fireSchedules, registerSchedules } from "./schedules.js";
import { isWatched, limitOtherSlots, mostRetainedBytes } from "./slots.js";
import { adoptRuns, documentRetrier, tidy } from "./sweep.js";
import { stoppedRunner } from "./turns.js";
import { logWatcher } from "./watch.js";
import { announcer } from "./webhooks.js";

export interface Worker {
  /** Runs that are under way finish as they began. It can't fail: call `registerSchedules` first, which can. */
  reconfigure(config: Config): void;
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

/** So that what happens without a webhook is never announced. One that only lacks a value keeps its place. */
async function forgetNotices(store: Store, config: Config): Promise<void> {
  const silent = runnables(config).filter(({ notify, missing }) => !notify && !missing);
  for (const { id, name } of await listPipelines(store.sql))
    if (silent.some((each) => each.name === name)) await stopNotices(store.sql, id);
}

/** Runs queued and scheduled runs, takes over interrupted ones, and calls webhooks, until it is stopped. */
export async function startWorker(options: { store: Store; config: Config; logger: Logger }): Promise<Worker> {
  const { store, config, logger } = options;
  const slots = concurrency();
  mostRetainedBytes();
  await prepareQueue(store);
  await registerSchedules(store, runnables(config));
  await forgetNotices(store, config);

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
  const repeat = (name: string, interval: number, duty: () => Promise<unknown>, until = signal) =>
    spawn(name, async () => {
      while (!until.aborted) {
        const wanted = await duty().catch((error: unknown) => until.aborted || logFault(error));
        const wait = Math.min(interval, typeof wanted === "number" ? wanted : interval);
        await sleep(wait, undefined, { signal: until }).catch(() => {});
      }
    });
  const reloads = new EventEmitter();
  void repeat("jobs", TICK_MS, jobTaker(context, slots, reloads));
  void repeat("schedules", TICK_MS, () => fireSchedules(store, namesOf(context), logger));
  void repeat("stopped", TICK_MS, stoppedRunner(context));
  void repeat("runs", TICK_MS, () => adoptRuns(context));
  void repeat("notices", TICK_MS, announcer(context));
  void repeat("documents", 2 * TICK_MS, documentRetrier(context));
  void repeat("tidy", TIDY_MS, () => tidy(context));
  void repeat("slots", TIDY_MS, () => limitOtherSlots(context));

  // Watchers hold connections and settings, so each configuration has its own.
  let watching = new AbortController();
  let generation = 0;
  signal.addEventListener("abort", () => watching.abort(signal.reason));
  function watchLogs(): void {
    watching.abort(new RowtrailError("STOPPED", "The configuration was reloaded."));
    watching = new AbortController();
    generation++;
    const own = { ...context, signal: watching.signal };
    setMaxListeners(0, own.signal);
    for (const pipeline of runnables(own.config).filter(isWatched)) {
      let watch: (() => Promise<number>) | undefined;
      const duty = async () => {
        watch ??= await logWatcher(own, pipeline);
        return watch();
      };
      void repeat(`log ${pipeline.name} (${generation})`, 2 * TICK_MS, duty, own.signal);
    }
  }
  watchLogs();

  function reconfigure(next: Config): void {
    context.config = next;
    reloads.emit("reload");
    watchLogs();
    void spawn(`forget notices (${generation})`, () => forgetNotices(store, next));
  }
  logger.info({ pipelines: runnables(config).length, concurrency: slots }, "Worker started");

  async function stop(): Promise<void> {
    stopping.abort(new RowtrailError("STOPPED", "The worker was stopped."));
    const late = await Promise.race([Promise.all(running.values()), sleep(STOP_MS, true as const, { ref: false })]);
    if (late === true) logger.warn({ unfinished: [...running.keys()] }, "Worker stopped before all was handed back");
    else logger.info("Worker stopped");
  }
  let stopped: Promise<void> | undefined;
  return { reconfigure, stop: () => (stopped ??= stop()) };
}
