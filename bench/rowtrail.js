// Rowtrail as the benchmark runs it: whole processes of the built program, each with a store of its own.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "../scripts/project.js";
import { expectCounts, timed } from "./measure.js";

export const PROGRAM = process.env.BENCH_PROGRAM ?? join(root, "dist/cli/main.js");

export const PIPELINES = {
  plain: { source: "db", sourceConfig: { table: "source" } },
  full: { source: "db", sourceConfig: { table: "source", read: "full" } },
  delivered: {
    source: "db",
    sourceConfig: { table: "source" },
    destination: "db",
    destinationConfig: { table: "copy" },
  },
  csv: { source: "file" },
  shuffled: { source: "db", sourceConfig: { table: "shuffled" } },
};

const postgresSource = (name, { url }) => ({
  name,
  type: "Postgresql",
  connection: { settings: { connection_string: url } },
});

/** `pipeline` is one `sync` entry. `other` is a second database for it. */
export async function createInstance(bench, pipeline, { embedded = false, other } = {}) {
  const directory = mkdtempSync(join(bench.directory, "project-"));
  const store = embedded ? undefined : await bench.createDatabase();
  const sources = [
    postgresSource("db", bench.source),
    ...(other ? [postgresSource("other", other)] : []),
    { name: "file", type: "Csv", connection: { path: bench.csv } },
  ];
  const config = join(directory, "rowtrail.json");
  writeFileSync(config, JSON.stringify({ version: "V1", sources, sync: [{ name: "bench", ...pipeline }] }));
  if (pipeline.destination === "db") await bench.source.sql`drop table if exists copy`;
  const env = { DATABASE_URL: store?.url ?? "" };
  async function run(args, options) {
    const probe = ["--import", new URL("./peak-memory.js", import.meta.url).href];
    const result = await timed(process.execPath, [...probe, PROGRAM, ...args, "-c", config], { env, ...options });
    return { ...result, megabytes: Math.round(Number(/peak kB (\d+)/.exec(result.stderr)[1]) / 1024) };
  }
  return {
    config,
    env,
    store,
    run,
    async sync(expected) {
      const result = await run(["sync", "--json"]);
      // A group's own line comes last.
      const { stats, read } = JSON.parse(result.stdout.trimEnd().split("\n").at(-1));
      expectCounts("Rowtrail", stats, expected);
      return { ...result, read };
    },
    /** Bytes of tables and indexes, with the disposable cache apart. */
    async size() {
      const [size] = await store.sql`
        select sum(bytes) filter (where relname not in ('fingerprints', 'zones'))::float as log,
          sum(bytes) filter (where relname in ('fingerprints', 'zones'))::float as cache
        from (select relname, pg_total_relation_size(oid) as bytes from pg_class
          where relnamespace = 'rowtrail'::regnamespace and relkind = 'r') tables`;
      return size;
    },
    /** So that autovacuum doesn't run in the background of the next measurement. */
    async settle() {
      await store.sql`vacuum analyze`;
      await store.sql`checkpoint`;
    },
    async remove() {
      await store?.drop();
      rmSync(directory, { recursive: true });
    },
  };
}

export const added = (rows) => ({ inserts: rows, updates: 0, deletes: 0 });
