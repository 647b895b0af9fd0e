// What Rowtrail is measured against.
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expectCounts, timed } from "./measure.js";
import { COLUMNS, tableLike } from "./workload.js";

export const psql = (url, command, options) =>
  timed("psql", ["-XAtq", "-v", "ON_ERROR_STOP=1", url, "-c", command], options);

export const floor = (url) => psql(url, "copy source to stdout", { stdout: "ignore" });

export const saveCsv = (url, path) => psql(url, `\\copy source to '${path}' csv header`);

export async function pipedCopy({ url, sql }) {
  await sql.unsafe(`drop table if exists piped; ${tableLike("piped")}`);
  const pipe = 'psql -Xq "$0" -c "copy source to stdout" | psql -Xq -v ON_ERROR_STOP=1 "$0" -c "copy piped from stdin"';
  const run = await timed("sh", ["-c", pipe, url]);
  const [{ count }] = await sql`select count(*)::int from piped`;
  await sql`drop table piped`;
  return { ...run, stats: { inserts: count, updates: 0, deletes: 0 } };
}

function counted(run) {
  const [inserts, updates, deletes] = run.stdout.trim().split("\n").at(-1).split("|").map(Number);
  return { ...run, stats: { inserts, updates, deletes } };
}

const values = (alias) => `(${COLUMNS.map((column) => `${alias}.${column}`)})`;
const changedKeys = (newer, older) => `
  select coalesce(n.id, o.id) as id, o.id is null as added, n.id is null as gone
  from ${newer} n full join ${older} o on n.id = o.id where ${values("n")} is distinct from ${values("o")}`;
const COUNTS =
  "count(*) filter (where added), count(*) filter (where not added and not gone), count(*) filter (where gone)";

export async function createSqlHistory(sql) {
  await sql.unsafe(`drop table if exists history;
    create table history as select *, now() as valid_from, null::timestamptz as valid_to from source;
    create index on history (id)`);
  await sql`vacuum analyze history`;
}

/** A type-2 history table, kept by SQL inside the source database. */
export async function sqlHistory(url) {
  const statements = `set work_mem = '256MB';
    create temp table changed as ${changedKeys("source", "(select * from history where valid_to is null)")};
    analyze changed;
    update history set valid_to = now() where valid_to is null and id in (select id from changed);
    insert into history select *, now(), null from source where id in (select id from changed);
    select ${COUNTS} from changed`;
  return counted(await psql(url, statements));
}

export const hasDuckDb = spawnSync("duckdb", ["--version"]).status === 0;

/** A full join of two CSV files, which stores nothing. */
export async function duckDb(newer, older) {
  const query = `select ${COUNTS} from (${changedKeys(`read_csv('${newer}')`, `read_csv('${older}')`)})`;
  return counted(await timed("duckdb", ["-list", "-noheader", "-c", query]));
}

export const hasDlt = spawnSync("python3", ["-c", "import dlt"]).status === 0;

/** It reports no changes, so its copy is compared with the source. */
export async function dlt({ source: { url, sql }, directory }) {
  const script = fileURLToPath(new URL("./mirror.py", import.meta.url));
  const run = await timed("python3", [script, url, directory], { env: { RUNTIME__DLTHUB_TELEMETRY: "false" } });
  const copy = `select ${COLUMNS} from by_dlt.source`;
  const [found] = await sql.unsafe(`select ${COUNTS} from (${changedKeys("source", `(${copy})`)}) changed`).values();
  expectCounts("A comparison with dlt's copy", found.map(Number), { ...[0, 0, 0] });
  await sql`drop schema by_dlt cascade`;
  await sql`checkpoint`;
  return run;
}
