import { setTimeout as sleep } from "node:timers/promises";
import { Worker as Thread } from "node:worker_threads";
import { RowtrailError } from "../base/index.js";
import { createLogger } from "./logger.js";
import type { Worker } from "./worker.js";

export interface ThreadOptions {
  configPath: string;
  databaseUrl: string | undefined;
  /** For links in notifications, unless the configuration has `api.publicUrl`. */
  publicUrl?: string;
}

/** The thread's one message: that it works, or why it can't. */
export type ThreadReport = { failure?: { code: string; message: string } };

const RESTART_MS = 2000;

interface Started {
  thread: Thread;
  /** With the error that ended the thread, if one did. */
  exited: Promise<unknown>;
}

function start(workerData: ThreadOptions): Promise<Started> {
  const thread = new Thread(new URL("./thread-main.js", import.meta.url), { workerData });
  const exited = new Promise((resolve) => thread.on("error", resolve).once("exit", () => resolve(undefined)));
  return new Promise((resolve, reject) => {
    thread.once("message", ({ failure }: ThreadReport) =>
      failure ? reject(new RowtrailError(failure.code, failure.message)) : resolve({ thread, exited }),
    );
    void exited.then((error) => reject(error ?? new Error("the worker's thread ended as it started")));
  });
}

/** A worker on a thread of its own, so that a run never keeps the API waiting. One that dies is started again. */
export async function startWorkerThread(options: ThreadOptions): Promise<Worker> {
  const logger = createLogger();
  const stopping = new AbortController();
  const { signal } = stopping;

  async function supervise(first: Started): Promise<void> {
    for (let current: Started | undefined = first; ; ) {
      const stop = () => current?.thread.postMessage("stop");
      if (signal.aborted) stop();
      signal.addEventListener("abort", stop);
      const err = await current?.exited;
      signal.removeEventListener("abort", stop);
      if (current && !signal.aborted) logger.error({ err }, "The worker's thread died, and will be started again");
      await sleep(RESTART_MS, undefined, { signal }).catch(() => {});
      if (signal.aborted) return;
      current = await start(options).catch((err: unknown) => void logger.error({ err }, "The worker can't start"));
    }
  }

  const supervised = supervise(await start(options));
  return {
    stop() {
      stopping.abort();
      return supervised;
    },
  };
}
