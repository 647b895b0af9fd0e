import { setTimeout as sleep } from "node:timers/promises";
import { Worker as Thread } from "node:worker_threads";
import { RowtrailError } from "../base/index.js";
import type { Config, ConfigFiles } from "../config/index.js";
import { createLogger } from "./logger.js";

export interface ThreadOptions {
  configPath: string;
  /** What the server read. The thread reads nothing itself, since the disk may have changed meanwhile. */
  files?: ConfigFiles;
  databaseUrl: string | undefined;
  /** For links in notifications, unless the configuration has `api.publicUrl`. */
  publicUrl?: string;
}

export interface WorkerThread {
  /** Resolves once no run can start with the former configuration. */
  reconfigure(config: Config): Promise<void>;
  stop(): Promise<void>;
}

export type ThreadOrder = "stop" | Pick<ThreadOptions, "files">;

/** The thread's answer to its start and to each configuration: that it works, or why it can't. */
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
export async function startWorkerThread(options: ThreadOptions): Promise<WorkerThread> {
  const logger = createLogger();
  const stopping = new AbortController();
  const { signal } = stopping;
  let { files } = options;
  let starting: Promise<Started | undefined> = start(options);
  await starting;

  async function supervise(): Promise<void> {
    for (;;) {
      const current = await starting;
      const stop = () => current?.thread.postMessage("stop" satisfies ThreadOrder);
      if (signal.aborted) stop();
      signal.addEventListener("abort", stop);
      const err = await current?.exited;
      signal.removeEventListener("abort", stop);
      if (current && !signal.aborted) logger.error({ err }, "The worker's thread died, and will be started again");
      await sleep(RESTART_MS, undefined, { signal }).catch(() => {});
      if (signal.aborted) return;
      starting = start({ ...options, files }).catch(
        (err: unknown) => void logger.error({ err }, "The worker can't start"),
      );
    }
  }

  const supervised = supervise();
  return {
    async reconfigure(config) {
      // A thread that is dead, or dies over it, starts again with these.
      files = config.files;
      const current = await starting;
      if (!current) return;
      const answered = new Promise((resolve) => current.thread.once("message", resolve));
      current.thread.postMessage({ files } satisfies ThreadOrder);
      await Promise.race([answered, current.exited]);
    },
    stop() {
      stopping.abort();
      return supervised;
    },
  };
}
