import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Db, Document, MongoClient, MongoClientOptions } from "mongodb";
import { within } from "../../base/index.js";
import type { Endpoint } from "../../config/index.js";
import { DatabaseError } from "../database/sessions.js";
import { isPlaceholder } from "../database/settings.js";
import { TIMING } from "../database/silence.js";
import { OUTCOME_UNKNOWN } from "../types.js";
import { waitReporter } from "../waits.js";
import { explained, LOGIN_FAILED, serverCode } from "./errors.js";
import { CONNECTION_STRING, connection } from "./settings.js";

export type Driver = typeof import("mongodb");

/** A collection, and the connection that leads to it. */
export interface Place {
  endpoint: Endpoint;
  collection: string;
}

export interface Server {
  driver: Driver;
  client: MongoClient;
  db: Db;
  /** A replica set or a sharded cluster, which has snapshots and transactions. */
  replicated: boolean;
  /** Every request goes through this, which explains its errors, and ends the wait on abort or silence. */
  ask<T>(request: Promise<T>): Promise<T>;
  /** The error to throw for one that was caught. */
  explain(error: unknown): unknown;
  /** Prompt, and never throws. */
  close(): Promise<void>;
}

const CONNECT_MS = 15_000;
const MONGODB_6 = 17;
const PROBE_EVERY_SECONDS = 10;
/** Long enough for 16 MB to cross a slow link, during which the server shows no work either. */
const SILENCE_SECONDS = 120;
const PROBE = "rowtrail probe";
const FILES = ["tlsCAFile", "tlsCertificateKeyFile", "tlsCRLFile"];

export function addressOf(endpoint: Endpoint) {
  const { settings } = connection.parse(endpoint.connection);
  const { connection_string, host = "", port = 27017 } = settings;
  const url = connection_string ?? `mongodb://${/:.*:/.test(host) && host[0] !== "[" ? `[${host}]` : host}:${port}`;
  const [, hosts = "", path = "", query] = CONNECTION_STRING.exec(url) ?? [];
  const database = settings.database || path;
  const servers = hosts.split(",").map((each) => each.toLowerCase().replace(/:27017$/, ""));
  return { settings, url, database, query, address: `${servers.sort().join(",")}/${database}` };
}

/** What to connect with, in the order to try. */
function optionsOf(endpoint: Endpoint, appName: string): MongoClientOptions[] {
  const { settings, database, query } = addressOf(endpoint);
  const { connection_string, username, password, tls } = settings;
  const given = new Map([...new URLSearchParams(query)].map(([name, value]) => [name.toLowerCase(), value]));
  const files = FILES.flatMap((name) => {
    const path = given.get(name.toLowerCase());
    return path ? [[name, resolve(endpoint.directory, path)]] : [];
  });
  const options: MongoClientOptions = {
    appName,
    ...Object.fromEntries(files),
    ...(files.length > 0 && !given.has("tls") && !given.has("ssl") && { tls: true }),
    ...(tls !== undefined && { tls }),
    ...(!given.has("serverselectiontimeoutms") && { serverSelectionTimeoutMS: CONNECT_MS }),
    ...(!given.has("connecttimeoutms") && { connectTimeoutMS: CONNECT_MS }),
  };
  if (connection_string || !username) return [options];
  return ["admin", database].map((authSource) => ({ ...options, auth: { username, password }, authSource }));
}

/** The operations and open transactions of this user that match. */
export function currentOps({ client }: Pick<Server, "client">, match: Document): Promise<Document[]> {
  const pipeline = [{ $currentOp: { idleSessions: true } }, { $match: match }, { $project: { lsid: 1 } }];
  return client.db("admin").aggregate(pipeline, { readPreference: "primary", comment: PROBE }).toArray();
}

/** The driver notices a server that is down, but not one connection that has been dropped without a word. */
function asker(client: MongoClient, appName: string, address: string, signal: AbortSignal): Server["ask"] {
  const report = waitReporter(signal);
  // The driver's heartbeats have no session, and the question itself doesn't count.
  const working = { appName, active: true, lsid: { $exists: true }, "command.comment": { $ne: PROBE } };
  // A server that won't tell, or isn't the one that was asked, counts as working.
  const isWorking = async () =>
    client.readPreference.mode !== "primary" || (await currentOps({ client }, working).catch(() => [{}])).length > 0;
  return (request) =>
    new Promise((done, fail) => {
      let silent = 0;
      const probing = setInterval(async () => {
        silent += PROBE_EVERY_SECONDS;
        if (silent > PROBE_EVERY_SECONDS) report(`an answer from ${address}`);
        const message = `no answer in ${SILENCE_SECONDS} seconds. Check the network, and that the server is running.`;
        if (silent >= SILENCE_SECONDS)
          end(fail, new DatabaseError("DATABASE_UNAVAILABLE", message, { transient: true }));
        else if (await isWorking()) silent = 0;
      }, PROBE_EVERY_SECONDS * TIMING.secondMs);
      const abort = () => end(fail, signal.reason);
      function end<R>(settle: (result: R) => void, result: R): void {
        clearInterval(probing);
        signal.removeEventListener("abort", abort);
        report(null);
        settle(result);
      }
      signal.addEventListener("abort", abort);
      if (signal.aborted) abort();
      request.then(
        (result) => end(done, result),
        (error) => end(fail, explained(error)),
      );
    });
}

async function connect(endpoint: Endpoint, options: MongoClientOptions, signal: AbortSignal) {
  const { url, database, address } = addressOf(endpoint);
  if (isPlaceholder(url))
    throw new DatabaseError("BAD_CONFIG", "connection_string is a placeholder. Write mongodb://user:password@host.");
  const driver = await import("mongodb");
  const { client, db } = await (async () => {
    const client = new driver.MongoClient(url, options);
    return { client, db: client.db(database) };
  })().catch((error) => Promise.reject(explained(error)));
  const ask = asker(client, options.appName ?? "", address, signal);
  const close = () => Promise.race([client.close().catch(() => {}), sleep(2_000, undefined, { ref: false })]);
  try {
    const hello = await ask(client.connect().then(() => db.command({ hello: 1 }, { readPreference: "nearest" })));
    if (hello.maxWireVersion < MONGODB_6)
      throw new DatabaseError("DATABASE_REFUSED", "the server is older than MongoDB 6. Upgrade it.");
    return { driver, client, db, ask, close, replicated: hello.setName !== undefined || hello.msg === "isdbgrid" };
  } catch (error) {
    await close();
    throw error;
  }
}

/** The server shows the connection as `rowtrail ID`, followed by `mark`. */
export async function openServer({ endpoint, collection }: Place, signal: AbortSignal, mark = ""): Promise<Server> {
  function explain(error: unknown): unknown {
    if (!(error instanceof DatabaseError)) return error;
    if (signal.aborted && error.code !== OUTCOME_UNKNOWN) return signal.reason;
    return within(`collection ${collection} in ${endpoint.name} (${addressOf(endpoint).address})`, error);
  }
  signal.throwIfAborted();
  const [first = {}, second] = optionsOf(endpoint, `rowtrail ${randomUUID()} ${mark}`.trim());
  const connected = await connect(endpoint, first, signal)
    .catch((error) =>
      second && serverCode(error) === LOGIN_FAILED ? connect(endpoint, second, signal) : Promise.reject(error),
    )
    .catch((error) => Promise.reject(explain(error)));
  return { ...connected, explain };
}

export async function withServer<T>(
  place: Place,
  signal: AbortSignal,
  work: (server: Server) => Promise<T>,
  mark?: string,
): Promise<T> {
  const server = await openServer(place, signal, mark);
  try {
    return await work(server);
  } catch (error) {
    throw server.explain(error);
  } finally {
    await server.close();
  }
}
