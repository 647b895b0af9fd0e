// A source database with many tables, and a group that copies all of it to another.
import { expectCounts, timed } from "./measure.js";
import { createInstance } from "./rowtrail.js";
import { fillTable, tableLike } from "./workload.js";

export const SMALL_ROWS = 100;
const RELATIVES = 5;

/** `sizes` are the tables' row counts. In each run of five, a table refers to the one before it, and has an index for that. */
export async function createSchema(bench, sizes) {
  const source = await bench.createDatabase();
  const tables = sizes.map((_, at) => `t${at + 1}`);
  for (const [at, name] of tables.entries()) {
    await source.sql.unsafe(`${tableLike(name)}; ${fillTable(name, sizes[at])}`);
    if (at % RELATIVES === 0) continue;
    await source.sql.unsafe(`
      alter table ${name} add column parent bigint;
      update ${name} set parent = 2 + 2 * (id / 2 % ${sizes[at - 1]});
      alter table ${name} add foreign key (parent) references ${tables[at - 1]};
      create index on ${name} (parent)`);
  }
  await source.sql`vacuum (full, analyze)`;
  await source.sql`checkpoint`;
  return { ...source, tables, rows: sizes.reduce((sum, size) => sum + size, 0) };
}

/** Each table's count and sum of row hashes, and the numbers of foreign keys and indexes. */
async function summaryOf({ sql }, tables) {
  const [summary] = await sql`
    select (select count(*) from pg_constraint where contype = 'f') as links,
      (select count(*) from pg_indexes where schemaname = 'public') as indexes`;
  for (const name of tables)
    [[summary[name]]] = await sql.unsafe(`select count(*) || ' ' || sum(hashtext(t::text)) from ${name} t`).values();
  return summary;
}

export async function expectCopy(who, source, copy) {
  const [found, expected] = [await summaryOf(copy, source.tables), await summaryOf(source, source.tables)];
  for (const name of Object.keys(expected)) expectCounts(who, { [name]: found[name] }, { [name]: expected[name] });
}

/** With an empty store, and an empty `destination`. */
export async function createGroup(bench, source) {
  const destination = await bench.createDatabase();
  const group = { source: "db", destination: "other", tables: ["*"] };
  const instance = await createInstance({ ...bench, source }, group, { other: destination });
  return { ...instance, destination, remove: () => instance.remove().then(destination.drop) };
}

export async function pipedDump(bench, source) {
  const copy = await bench.createDatabase();
  const pipe = 'pg_dump "$0" | psql -Xq -v ON_ERROR_STOP=1 "$1"';
  const run = await timed("sh", ["-c", pipe, source.url, copy.url]);
  await expectCopy("The piped dump", source, copy);
  await copy.drop();
  return run;
}
