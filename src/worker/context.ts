import { RowtrailError } from "../base/index.js";
import { type Config, type PipelineConfig, runnables } from "../config/index.js";
import type { Store } from "../store/index.js";
import type { Logger } from "./logger.js";

/** What every duty of a worker needs. */
export interface WorkerContext {
  store: Store;
  /** A reload replaces it, so a duty looks here at each turn. */
  config: Config;
  logger: Logger;
  /** Aborts when the worker stops. */
  signal: AbortSignal;
  /**
   * Starts work that the worker waits for when it stops, and logs its failure. Work under a key that is still in use
   * isn't started again. Never rejects.
   */
  spawn(key: string, work: () => Promise<unknown>): Promise<void>;
}

export const LEASE_TAKEN = "LEASE_TAKEN";

/** A worker never waits for a lease, which would keep a slot from other pipelines. The sweep comes back instead. */
export function refuseToWait(): never {
  throw new RowtrailError(LEASE_TAKEN, "Another process has the pipeline.");
}

/**
 * Runs work with a signal that follows `signal`. Runs join signals with `AbortSignal.any`, and on Node 20 each joining
 * leaves something on its sources for good, which a worker's own signal would collect for as long as it lives.
 */
export async function withOwnSignal<T>(signal: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const own = new AbortController();
  const follow = () => own.abort(signal.reason);
  if (signal.aborted) follow();
  signal.addEventListener("abort", follow);
  try {
    return await work(own.signal);
  } finally {
    signal.removeEventListener("abort", follow);
  }
}

export function configured({ config }: WorkerContext, name: string): PipelineConfig | undefined {
  return [...config.pipelines, ...config.groups].find((each) => each.name === name);
}

export function namesOf({ config }: WorkerContext): string[] {
  return runnables(config).map(({ name }) => name);
}
