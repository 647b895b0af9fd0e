import type { Config, PipelineConfig } from "../config/types.js";
import type { Logger } from "../jobs/logger.js";
import type { Pipeline } from "../log/pipelines.js";
import type { Db, Store } from "../log/store.js";
import { counted, RowtrailError } from "../rows/errors.js";
import type { Viewer } from "./access.js";
import { tooSlow } from "./errors.js";
import type { Limits } from "./limits.js";
import type { Live } from "./live/index.js";
import { createLoaders, type Loaders } from "./loaders.js";

/** What one server's requests share. */
export interface Services {
  /** For mutations, whose statements may take as long as they need. */
  store: Store;
  /** For reads, with a limit on statement time. */
  db: Db;
  config: Config;
  logger: Logger;
  limits: Limits;
  live: Live;
  /** Aborts when the server can wait no longer for mutations. A client that goes away aborts none. */
  stopping: AbortSignal;
  /** The mutations under way. */
  working: Set<Promise<unknown>>;
}

/** The time and memory that one result may take. */
export interface Allowance {
  signal(): AbortSignal;
  spend(bytes: number): void;
  /** For reads so large that many at once would fill the memory before any had been counted. */
  inTurn<T>(read: () => Promise<T>): Promise<T>;
}

export interface Context extends Services {
  viewer: Viewer;
  load: Loaders;
  allowance: Allowance;
  /** Forgets what was read: after a mutation's work, and before each event of a subscription. */
  renew(load?: Loaders): void;
}

function createAllowance({ readMilliseconds, resultBytes }: Limits): Allowance {
  const controller = new AbortController();
  let timed = false;
  let spent = 0;
  let last: Promise<unknown> = Promise.resolve();
  function signal(): AbortSignal {
    if (!timed) setTimeout(() => controller.abort(tooSlow()), readMilliseconds).unref();
    timed = true;
    return controller.signal;
  }
  return {
    signal,
    inTurn(read) {
      const done = last.then(() => signal().throwIfAborted()).then(read);
      last = done.catch(() => {});
      return done;
    },
    spend(bytes) {
      spent += bytes;
      if (spent > resultBytes) {
        const message = `The result would hold more than ${counted(resultBytes, "byte")} of rows. Ask for fewer pages at once.`;
        controller.abort(new RowtrailError("RESULT_TOO_LARGE", message));
      }
      controller.signal.throwIfAborted();
    },
  };
}

export function createContext(services: Services, viewer: Viewer): Context {
  return {
    ...services,
    viewer,
    load: createLoaders(services.db),
    allowance: createAllowance(services.limits),
    // Yoga copies these members into an object of its own, so only `this` is the context that resolvers see.
    renew(load = createLoaders(services.db)) {
      this.load = load;
      this.allowance = createAllowance(services.limits);
    },
  };
}

/** Undefined for a pipeline that has left the configuration. */
export function configOf({ config }: Services, { name }: Pipeline): PipelineConfig | undefined {
  return config.pipelines.find((pipeline) => pipeline.name === name);
}
