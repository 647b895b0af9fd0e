import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import postgres from "postgres";
import { findPostgresPrograms, LOGICAL, startCluster } from "../scripts/throwaway-cluster.js";
import { continuous } from "./scenarios/continuous.js";
import { embedded } from "./scenarios/embedded.js";
import { feed } from "./scenarios/feed.js";
import { fewChanges } from "./scenarios/few-changes.js";
import { firstLoad } from "./scenarios/first-load.js";
import { groupLoad, groupMemory, manyTables } from "./scenarios/groups.js";
import { history } from "./scenarios/history.js";
import { review } from "./scenarios/review.js";
import { scale } from "./scenarios/scale.js";
import { small } from "./scenarios/small.js";
import { sync } from "./scenarios/sync.js";
import { workers } from "./scenarios/workers.js";

const SCENARIOS = {
  sync,
  "first-load": firstLoad,
  scale,
  "few-changes": fewChanges,
  continuous,
  history,
  feed,
  small,
  embedded,
  workers,
  review,
  "many-tables": manyTables,
  "group-load": groupLoad,
  "group-memory": groupMemory,
};

const BY_LOG = ["continuous", "few-changes"];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rows: { type: "string", default: "1000000" },
    rounds: { type: "string", default: "5" },
    tables: { type: "string", default: "200" },
  },
});
const names = positionals.length > 0 ? positionals : Object.keys(SCENARIOS);
const programs = findPostgresPrograms();
if (!programs || !names.every((name) => Object.hasOwn(SCENARIOS, name))) {
  console.error(`Usage: npm run bench -- [${Object.keys(SCENARIOS).join(" ")}] [--rows N] [--rounds N] [--tables N]`);
  console.error("It needs the programs of Postgres 15 or later, and psql and pg_dump on the PATH.");
  process.exit(2);
}

// Postgres as installed, durable and untuned, holds the source, the destination and the stores.
// Logical decoding makes every write log more, so it is on only if a scenario needs it.
const cluster = await startCluster(programs, names.some((name) => BY_LOG.includes(name)) ? LOGICAL : []);
const admin = postgres(cluster.url, { max: 1, onnotice: () => {} });
const directory = mkdtempSync(join(tmpdir(), "rowtrail-bench-"));
process.on("exit", () => rmSync(directory, { recursive: true, force: true }));
process.on("SIGINT", () => process.exit(130));

async function createDatabase() {
  const name = `bench_${randomBytes(4).toString("hex")}`;
  await admin`create database ${admin(name)}`;
  const url = cluster.url.replace(/\/postgres$/, `/${name}`);
  const sql = postgres(url, { max: 1, onnotice: () => {} });
  const drop = async () => {
    await sql.end();
    await admin`drop database ${admin(name)} with (force)`;
  };
  return { url, sql, drop };
}

const [{ server_version }] = await admin`show server_version`;
console.log(
  `${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.version}, Postgres ${server_version}`,
);
const source = await createDatabase();
const csv = join(directory, "source.csv");
const bench = {
  rows: Number(values.rows),
  rounds: Number(values.rounds),
  tables: Number(values.tables),
  directory,
  csv,
  source,
  createDatabase,
};
for (const name of names) await SCENARIOS[name](bench);
await source.drop();
await admin.end();
cluster.stop();
