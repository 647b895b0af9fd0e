import { EventEmitter } from "node:events";
import { run, type TaskList, type WorkerEvents } from "graphile-worker";
import { performJob } from "./attempt-job.js";
import type { WorkerContext } from "./context.js";
import { queueOptions, taskOf } from "./queue.js";

/**
 * Takes jobs until the worker stops, or until Graphile Worker gives up. It does that when it can't record a job's end,
 * and it never gets over a failure of its first query, so the caller starts another. Runs in progress go on.
 */
export async function takeJobs(context: WorkerContext, concurrency: number): Promise<void> {
  const { store, config, signal, spawn } = context;
  const taskList: TaskList = {};
  for (const pipeline of config.pipelines) {
    const task = taskOf(pipeline.name);
    taskList[task] = (_, { job }) => spawn(`${task} (job ${job.id})`, () => performJob(context, pipeline));
  }
  const events: WorkerEvents = new EventEmitter();
  let end = () => {};
  const ended = new Promise<void>((resolve) => {
    end = resolve;
  });
  let connected = false;
  const onConnected = () => {
    connected = true;
  };
  events.once("worker:getJob:empty", onConnected).once("job:start", onConnected);
  events.on("worker:getJob:error", () => connected || end()).once("pool:gracefulShutdown", end);
  const runner = await run({
    ...(await queueOptions(store)),
    taskList,
    events,
    concurrency,
    parsedCronItems: [],
    noHandleSignals: true,
    // Without batches, a job whose end can't be recorded is an unhandled rejection, which ends the process.
    preset: { worker: { completeJobBatchDelay: 0, failJobBatchDelay: 0 } },
  });
  runner.promise.catch(() => {});
  signal.addEventListener("abort", end);
  if (!signal.aborted) await ended;
  signal.removeEventListener("abort", end);
  const stopped = runner.stop().catch(() => {});
  if (signal.aborted) await stopped;
}
