import { renameSync } from "node:fs";
import { expectCounts, printTargets, printTimes, record } from "../measure.js";
import { createSqlHistory, duckDb, floor, hasDuckDb, saveCsv, sqlHistory } from "../peers.js";
import { added, createInstance, PIPELINES } from "../rowtrail.js";
import { churn, createTable, settle } from "../workload.js";

const NAMES = {
  plain: "Rowtrail",
  delivered: "Rowtrail, with delivery to Postgres",
  full: "Rowtrail, with read: full",
  csv: "Rowtrail, from a CSV file",
  shuffled: "Rowtrail, from a table in a new order each time",
};

const FLOOR = "The floor: psql copies the table to /dev/null";

/** A sync after 1% of the rows changed, beside its peers. */
export async function sync(bench) {
  const { source, rows, csv } = bench;
  const older = `${csv}.older`;
  async function deriveSources(round) {
    await saveCsv(source.url, csv);
    await source.sql.unsafe(`drop table if exists shuffled;
      create unlogged table shuffled as select * from source order by hashint8extended(id, ${-round})`);
    await settle(source.sql, "shuffled");
  }
  await createTable(source.sql, "source", rows);
  await createSqlHistory(source.sql);
  await deriveSources(0);
  const instances = {};
  for (const kind of Object.keys(NAMES)) {
    instances[kind] = await createInstance(bench, PIPELINES[kind]);
    await instances[kind].sync(added(rows));
    await instances[kind].settle();
  }
  await settle(source.sql, "copy");
  const runs = {};
  for (let round = 1; round <= bench.rounds; round++) {
    const expected = await churn(source.sql, "source", rows, round);
    renameSync(csv, older);
    await deriveSources(round);
    const peer = (name, run) => {
      expectCounts(name, run.stats, expected);
      record(runs, name, run);
    };
    record(runs, FLOOR, await floor(source.url));
    peer("A history table kept by SQL inside the source database", await sqlHistory(source.url));
    if (hasDuckDb) peer("DuckDB joins two CSV files, and stores nothing", await duckDb(csv, older));
    for (const [kind, instance] of Object.entries(instances)) record(runs, NAMES[kind], await instance.sync(expected));
  }
  const [{ count }] =
    await source.sql`select count(*)::int from ((table source except all table copy) union all (table copy except all table source)) d`;
  expectCounts("A comparison with the destination", { differences: count }, { differences: 0 });
  printTimes("A sync after 1% of the rows changed", runs);
  printTargets(runs[FLOOR], {
    "1% changed, default settings": { runs: runs[NAMES.plain], most: 1.3 },
    "The same with delivery": { runs: runs[NAMES.delivered], most: 2 },
    "The same, read: full": { runs: runs[NAMES.full], most: 2 },
  });
  for (const instance of Object.values(instances)) await instance.remove();
  await source.sql`drop table history, shuffled, copy`;
}
