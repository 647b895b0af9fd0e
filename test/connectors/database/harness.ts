import { once } from "node:events";
import { connect, createServer } from "node:net";
import { afterAll, beforeAll, describe, expect } from "vitest";
import { parsedBatches } from "../../../src/connectors/index.js";
import { mongodb } from "../../../src/connectors/mongodb/index.js";
import { mysql } from "../../../src/connectors/mysql/index.js";
import { postgresql } from "../../../src/connectors/postgresql/index.js";
import { sqlserver } from "../../../src/connectors/sqlserver/index.js";
import { createMongoDatabase, hasMongo, REPLICA_SET, titleOf } from "../../support/mongodb.js";
import { createMysqlDatabase, hasMysql, MYSQL_SERVER } from "../../support/mysql.js";
import { createDatabase, hasPostgres } from "../../support/postgres.js";
import { createSqlServerDatabase, hasSqlServer, SQL_SERVER } from "../../support/sqlserver.js";

export const signal = new AbortController().signal;
export const readOptions = { declared: new Map(), previous: [], key: [], signal };

/** `columnsOf("id:integer name")`: text unless a type is given, and inferred if it ends in `?`. */
export function columnsOf(list) {
  return list.split(" ").map((entry) => {
    const [name, type = "text"] = entry.split(":");
    return type.endsWith("?") ? { name, type: type.slice(0, -1), inferred: true } : { name, type };
  });
}

export async function rowsOf(read) {
  const rows = [];
  for await (const batch of parsedBatches(read)) rows.push(...batch);
  return rows;
}

export const sorted = (rows) => rows.toSorted((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));

export async function* batchesOf(...batches) {
  for (const batch of batches) yield { upserts: [], deletes: [], ...batch };
}

async function openPostgres() {
  const { url, sql, drop } = await createDatabase();
  const { hostname, port } = new URL(url);
  const through = (local) => Object.assign(new URL(url), { host: `127.0.0.1:${local}` }).href;
  const run = async (text) => [...(await sql.unsafe(text).values())];
  return { url, sql, drop, run, through, host: hostname, port: Number(port || 5432) };
}

async function openSqlServer() {
  const database = await createSqlServerDatabase();
  return { ...database, through: (local) => database.url.replace(/^Server=[^;]*/, `Server=127.0.0.1,${local}`) };
}

export const POSTGRES = { title: "Postgres", available: hasPostgres, connector: postgresql, open: openPostgres };
export const MSSQL = { title: SQL_SERVER, available: hasSqlServer, connector: sqlserver, open: openSqlServer };

export const MYSQL = { title: MYSQL_SERVER, available: hasMysql, connector: mysql, open: createMysqlDatabase };
export const SYSTEMS = [POSTGRES, MSSQL, MYSQL];

/** A database for the surrounding suite, and shorthands for using its connector. */
export function suiteDatabase(system) {
  const { connector } = system;
  const db = {
    /** The first for Postgres, the second for SQL Server, and the last for MySQL. */
    pick: (...choices) => choices[Math.min(system === POSTGRES ? 0 : system === MYSQL ? 2 : 1, choices.length - 1)],
    /** A name for a further schema. MySQL's are databases, which all tests share. */
    schema: (name) => (system === MYSQL ? `${db.name}_${name}` : name),
    endpoint: (config, url = db.url) => ({
      name: "db",
      type: "",
      connection: { settings: { connection_string: url } },
      config: typeof config === "string" ? { table: config } : config,
      directory: ".",
    }),
    source: (config, url) => connector.openSource(db.endpoint(config, url)),
    destination: (config, url) => connector.openDestination(db.endpoint(config, url)),
    moment: (options) => connector.openMoment(db.endpoint({}), options),
    diffs: (config) => connector.openDiffDestination(db.endpoint(config)),
    read: async (config) => sorted(await rowsOf(await db.source(config).read(readOptions))),
    readOurs: async (config) =>
      sorted(await rowsOf(await db.destination(config).read({ ...readOptions, key: ["id"] }))),
    shape: (columns, more) => ({
      columns: typeof columns === "string" ? columnsOf(columns) : columns,
      key: ["id"],
      owned: false,
      ...more,
    }),
    inspect: (config, earlier = null, url) => db.destination(config, url).inspect(earlier, signal),
    check: (config, columns, more) => db.destination(config).check(db.shape(columns, more), signal),
    deliver: (config, columns, { upserts = [], deletes = [], url, ...more } = {}) =>
      db.destination(config, url).deliver({
        lock: "pipeline",
        confirm: async () => {},
        signal,
        witness: null,
        allowCascades: async (cascades) => expect(cascades).toEqual([]),
        batches: batchesOf({ upserts, deletes }),
        ...db.shape(columns, more),
      }),
  };
  beforeAll(async () => void Object.assign(db, await system.open()));
  afterAll(() => db.drop?.());
  return db;
}

export function onEachDatabase(title, suite) {
  for (const system of SYSTEMS) {
    describe.skipIf(!system.available)(`${title}: ${system.title}`, () => suite(suiteDatabase(system)));
  }
}

/** For tests that need no SQL, which a MongoDB replica set passes too. There a table is a collection, and `run` is missing. */
export function onEachStore(title, suite) {
  onEachDatabase(title, suite);
  describe.skipIf(!hasMongo(REPLICA_SET))(`${title}: ${titleOf(REPLICA_SET)}`, () => {
    const db = suiteDatabase({ connector: mongodb, open: () => createMongoDatabase(REPLICA_SET) });
    const { endpoint } = db;
    db.endpoint = (collection, url) => endpoint({ collection, projection: { _id: 0 } }, url);
    suite(db);
  });
}

/** A relay in front of the test's database, which counts the bytes it hands back and can drop its connections. */
export async function startRelay(db) {
  const sockets = new Set();
  const relay = {
    received: 0,
    /** The next answer is lost, along with the connection. */
    loseNextAnswer: false,
    cut: () => {
      for (const socket of sockets) socket.destroy();
    },
    stop: () => {
      relay.cut();
      server.close();
    },
  };
  const server = createServer((client) => {
    const upstream = connect(db.port, db.host);
    for (const socket of [client, upstream]) {
      sockets.add(socket.setNoDelay());
      socket.on("error", () => {}).on("close", () => [client, upstream].map((side) => side.destroy()));
    }
    upstream.on("data", (data) => {
      relay.received += data.length;
      if (relay.loseNextAnswer) relay.cut();
    });
    client.pipe(upstream).pipe(client);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return Object.assign(relay, { url: db.through(server.address().port) });
}

/** `rows("1,ash 2,-")`: spaces part the rows, commas the cells, and a dash is NULL. */
export function rows(text) {
  return text.split(" ").map((row) => row.split(",").map((cell) => (cell === "-" ? null : cell)));
}
