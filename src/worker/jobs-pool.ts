// Graphile Worker needs the driver `pg`, which reads a URL differently from ours: one host, and other SSL modes.
// So it is given the server and the encryption that ours has found.
import { Socket } from "node:net";
import type { Client, ClientConfig, Pool, PoolConfig } from "pg";
import { KEEP_ALIVE_SECONDS, type Place, UNCHECKED } from "../connectors/index.js";
import { CONNECT_SECONDS, isPooled, type Store, scout, storeParameters, watchConnection } from "../store/index.js";

const POOL_SIZE = 3;

/** The first of the store's hosts that takes writes, and the encryption that works there. */
async function findWritable({ url, sql: { options } }: Store): Promise<{ place: Place; ssl: PoolConfig["ssl"] }> {
  if (url === undefined)
    return { place: { options, host: options.host[0] ?? "", port: options.port[0] ?? 0 }, ssl: false };
  const parameters = storeParameters(url).set("target_session_attrs", "read-write");
  const driver = { connect_timeout: CONNECT_SECONDS, fetch_types: false, onnotice: () => {} };
  return scout(parameters, driver, ({ place, encrypted }) => {
    const { ssl } = place.options;
    // A copy, because `pg` hides the key in it, also from our own driver.
    return { place, ssl: encrypted && { ...(typeof ssl === "object" ? ssl : UNCHECKED) } };
  });
}

/** What `pg` knows of a connection, and its types leave out. */
interface ClientState {
  processID: number | null;
  readyForQuery?: boolean;
}

function clientsOf(Base: typeof Client, store: Store, place: Place) {
  return class extends Base {
    constructor(config?: ClientConfig) {
      const socket = new Socket();
      // The pool hides the password from a copy that is spread.
      super({ ...config, password: config?.password, stream: () => socket });
      const state = this as unknown as ClientState;
      const backend = () => (state.processID ? { pid: state.processID } : undefined);
      const expecting = () => state.readyForQuery === false;
      if (!store.embedded) watchConnection({ socket, place, backend, expecting });
      if (!isPooled(store.sql)) return;
      // Graphile Worker can't be told not to listen. It also polls.
      this.query = new Proxy(this.query, {
        apply: (query, self, given) =>
          /^(UN)?LISTEN /.test(String(given[0])) ? Promise.resolve() : Reflect.apply(query, self, given),
      });
    }
  };
}

/** Connections for Graphile Worker. The caller ends the pool. */
export async function openJobsPool(store: Store): Promise<Pool> {
  const { default: pg } = await import("pg");
  const { place, ssl } = await findWritable(store);
  const { options } = place;
  const [, folder, number] = /^(.*)\/\.s\.PGSQL\.(\d+)$/s.exec(options.path || "") ?? [];
  const pool = new pg.Pool({
    host: folder ?? place.host,
    port: Number(number ?? place.port),
    ssl,
    user: String(options.user),
    password: options.pass,
    database: options.database ?? undefined,
    options: options.connection.options?.toString(),
    sslnegotiation: (ssl && options.sslnegotiation) || undefined,
    application_name: "rowtrail queue",
    max: POOL_SIZE,
    // The embedded store's owner greets nobody while a statement runs.
    connectionTimeoutMillis: store.embedded ? 0 : CONNECT_SECONDS * 1000,
    keepAlive: true,
    keepAliveInitialDelayMillis: KEEP_ALIVE_SECONDS * 1000,
    Client: clientsOf(pg.Client, store, place),
  });
  // Whoever uses a failed connection next is told. Without listeners, its failure would end the process.
  return pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
}
