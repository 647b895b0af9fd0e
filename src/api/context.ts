import type { Asker, Viewer } from "../app/index.js";
import type { Config } from "../config/index.js";
import type { Db, Store } from "../store/index.js";
import type { Logger } from "../worker/index.js";
import { type Allowance, createAllowance, readsWithin } from "./allowance.js";
import type { Limits } from "./limits.js";
import type { Live } from "./live/index.js";
import { createLoaders, type Loaders } from "./loaders.js";
import type { Account } from "./memory.js";
import { createQueue, type Queue } from "./queue.js";

/** What one server's requests share. */
export interface Services {
  /** For mutations, whose statements may take as long as they need. */
  store: Store;
  /** For reads, with a limit on statement time. */
  db: Db;
  /** Replaced by `reconfigure`. An operation keeps the one that it began with. */
  config: Config;
  /** Has the process read its configuration again. It throws if the file is bad. */
  reload?(by: string): Promise<Config>;
  logger: Logger;
  limits: Limits;
  live: Live;
  openAccount(gone: AbortSignal): Account;
  /** Where the large reads of all clients wait. */
  reads: Queue;
  /** Where requests to verify wait for each other. */
  verifications: Queue;
  /** How many pipelines the store had when the server was last configured. */
  pipelineCount: number;
  /** Aborts when the server can wait no longer for mutations. A client that goes away aborts none. */
  stopping: AbortSignal;
  /** The mutations under way. */
  working: Set<Promise<unknown>>;
  /** Those that wait their turn, and can still be withdrawn. */
  waiting: Set<{ by: string; ticket: string | null | undefined; withdrawal: AbortController }>;
}

/** What a transport knows about an operation. */
export interface Caller {
  viewer: Viewer;
  /** Aborts once the client has the result, or no longer waits for it. */
  gone: AbortSignal;
  /** For operations that share a connection, and so their turns to read. */
  clientReads?: Queue;
  confirm?: Asker["confirm"];
}

export interface Context extends Services, Asker, Pick<Caller, "gone"> {
  account: Account;
  load: Loaders;
  allowance: Allowance;
  /** Over HTTP: counts the request as an open connection, or throws if there are too many. */
  keepOpen?(): void;
  /** Forgets what was read: after a mutation's work, and before each event of a subscription. */
  renew(load?: Loaders): void;
}

export function createContext(services: Services, caller: Caller): Context {
  const { viewer, gone, clientReads = createQueue(services.limits.readsPerClient) } = caller;
  const account = services.openAccount(gone);
  const queue: Queue = (signal, read) => clientReads(signal, () => services.reads(signal, read));
  function fresh(load?: Loaders) {
    const allowance = createAllowance(services.limits, account, queue);
    const db = readsWithin(allowance, services.db, !services.store.embedded);
    return { allowance, db, load: load ?? createLoaders(db) };
  }
  return {
    ...services,
    ...fresh(),
    viewer,
    confirm: caller.confirm,
    gone,
    registered: true,
    account,
    // Yoga copies these members into an object of its own, so only `this` is the context that resolvers see.
    renew(load) {
      Object.assign(this, fresh(load));
    },
  };
}
