import { EventEmitter } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { run, type Task, type WorkerEvents } from "graphile-worker";
import { isPooled, POOLED_POLL_MS } from "../store/index.js";
import { performJob } from "./attempt-job.js";
import { configured, namesOf, type WorkerContext } from "./context.js";
import { openJobsPool } from "./jobs-pool.js";
import { queueOptions, taskOf } from "./queue.js";

/**
 * Runs go on when their runner is replaced, so the slots are counted here. A job that finds none free is dropped, and
 * the sweep gives its run another. A run keeps the settings that it finds as it starts.
 */
function taskMaker(context: WorkerContext, slots: number): (name: string) => Task {
  let busy = 0;
  return (name) =>
    async (_, { job }) => {
      const pipeline = configured(context, name);
      if (busy === slots || !pipeline) return;
      busy++;
      await context.spawn(`${taskOf(name)} (job ${job.id})`, () => performJob(context, pipeline));
      busy--;
    };
}

/**
 * Resolves when the runner is of no more use, with the error if asking for a job failed. It would ask again for ever,
 * but with the host and the task ids that it found at its start, or with the failure to find them.
 */
function endOf(events: WorkerEvents): Promise<unknown> {
  return new Promise((resolve) => {
    let asking = 0;
    let failure: unknown;
    // Stopped while a question is out, it prints that question's failure past our logger.
    const answered = () => --asking === 0 && failure && resolve(failure);
    events.on("worker:getJob:start", () => asking++);
    events.on("worker:getJob:empty", answered).on("job:start", answered);
    events.on("worker:getJob:error", ({ error }) => {
      failure ??= error;
      answered();
    });
    // It stops itself when it can't record a job's end.
    events.once("pool:gracefulShutdown", () => resolve(undefined));
  });
}

/**
 * A duty that takes jobs until the worker stops, Graphile Worker's runner fails, or `reloads` tells of other pipelines.
 * Each turn starts a new runner.
 */
export function jobTaker(
  context: WorkerContext,
  slots: number,
  reloads: EventEmitter,
): () => Promise<number | undefined> {
  const { store, signal } = context;
  const taskFor = taskMaker(context, slots);
  return async () => {
    const names = namesOf(context);
    const isOutdated = () => !isDeepStrictEqual(namesOf(context), names);
    const pool = await openJobsPool(store);
    const events: WorkerEvents = new EventEmitter();
    const ended = endOf(events);
    const runner = await run({
      ...(await queueOptions(store, pool)),
      taskList: Object.fromEntries(names.map((name) => [taskOf(name), taskFor(name)])),
      events,
      concurrency: slots,
      // Each slot polls by itself.
      ...(isPooled(store.sql) && { pollInterval: POOLED_POLL_MS * Math.min(slots, 3) }),
      parsedCronItems: [],
      noHandleSignals: true,
      // Without batches, a job whose end can't be recorded is an unhandled rejection, which ends the process.
      preset: { worker: { completeJobBatchDelay: 0, failJobBatchDelay: 0 } },
    }).catch(async (error: unknown) => {
      await pool.end();
      throw error;
    });
    const closed = runner.promise.catch(() => {}).then(() => pool.end());
    const stop = () => void runner.stop().catch(() => {});
    signal.addEventListener("abort", stop);
    const replace = () => isOutdated() && stop();
    reloads.on("reload", replace);
    if (signal.aborted || isOutdated()) stop();
    const failure = await ended;
    reloads.off("reload", replace);
    signal.removeEventListener("abort", stop);
    stop();
    if (signal.aborted) await closed;
    if (failure) throw failure;
    return isOutdated() ? 0 : undefined;
  };
}
