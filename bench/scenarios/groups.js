import { createGroup, createSchema, expectCopy, pipedDump, SMALL_ROWS } from "../groups.js";
import { printTable, printTimes, record } from "../measure.js";
import { added } from "../rowtrail.js";

const small = (count) => Array(count).fill(SMALL_ROWS);
/** Together they have as many rows as the other scenarios' table. */
const large = ({ rows }) => Array(4).fill(Math.ceil(rows / 4));

const described = ({ tables, rows }) => `${tables.length} tables with ${rows.toLocaleString("en-US")} rows in all`;

/** Updates 1% of the rows of these tables. Returns the counts that a sync must find. */
async function change({ sql }, tables) {
  let updates = 0;
  for (const name of tables)
    updates += (await sql.unsafe(`update ${name} set score = score + 1 where id % 200 = 2`)).count;
  return { inserts: 0, updates, deletes: 0 };
}

/** What a group's run costs for each table, whatever its size. */
export async function manyTables(bench) {
  const source = await createSchema(bench, small(bench.tables));
  const group = await createGroup(bench, source);
  await group.sync(added(source.rows));
  await expectCopy("Rowtrail", source, group.destination);
  await group.settle();
  const runs = {};
  for (let round = 0; round < bench.rounds; round++) {
    record(runs, "Without changes", await group.sync(added(0)));
    record(runs, "With a change in one table", await group.sync(await change(source, source.tables.slice(0, 1))));
    record(runs, "With a change in every table", await group.sync(await change(source, source.tables)));
  }
  await expectCopy("Rowtrail", source, group.destination);
  printTimes(`A group of ${described(source)}`, runs);
  await group.remove();
  await source.drop();
}

/** Whether memory grows with the number of tables, or with their size. Single runs. */
export async function groupMemory(bench) {
  const results = [];
  for (const sizes of [small(bench.tables), [...large(bench), ...small(bench.tables)], small(bench.tables * 5)]) {
    const source = await createSchema(bench, sizes);
    const group = await createGroup(bench, source);
    const runs = [await group.sync(added(source.rows))];
    await expectCopy("Rowtrail", source, group.destination);
    await group.settle();
    runs.push(await group.sync(added(0)), await group.sync(await change(source, source.tables)));
    await expectCopy("Rowtrail", source, group.destination);
    results.push([
      described(source),
      ...runs.map(({ megabytes, seconds }) => `${megabytes} MB, ${seconds.toFixed(1)} s`),
    ]);
    console.error(results.at(-1).join("; "));
    await group.remove();
    await source.drop();
  }
  printTable("A group's memory", ["What", "The first load", "No changes", "1% of every table changed"], results);
}

/** From an empty store and destination to a copy with its indexes and foreign keys. */
export async function groupLoad(bench) {
  for (const sizes of [[...large(bench), ...small(8)], small(bench.tables)]) {
    const source = await createSchema(bench, sizes);
    const runs = {};
    for (let round = 0; round < Math.min(3, bench.rounds); round++) {
      record(runs, "pg_dump piped into psql", await pipedDump(bench, source));
      const group = await createGroup(bench, source);
      await source.sql`checkpoint`;
      record(runs, "Rowtrail", await group.sync(added(source.rows)));
      await expectCopy("Rowtrail", source, group.destination);
      await group.remove();
      await source.sql`checkpoint`;
    }
    printTimes(`The first load of ${described(source)}`, runs);
    await source.drop();
  }
}
