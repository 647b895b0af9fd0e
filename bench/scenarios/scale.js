import { closeSync, createReadStream, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { expectCounts, printTable, printTargets, printTimes, record } from "../measure.js";
import { floor } from "../peers.js";
import { added, createInstance, PIPELINES } from "../rowtrail.js";
import { churn, createTable, settle } from "../workload.js";

async function linesIn(path) {
  let lines = 0;
  for await (const text of createReadStream(path, "latin1")) lines += text.split("\n").length - 1;
  return lines;
}

const FLOOR = "The floor: psql copies the table to /dev/null";
const FEW = 1_000;

/** Times syncs after a few changes, by default and then from the log. Leaves the instance as it was, and no slot. */
async function fewChanges({ source, rounds }, instance) {
  const runs = {};
  let round = 1;
  async function measure(name) {
    for (let left = Math.min(rounds, 3); left > 0; left--) {
      const expected = await churn(source.sql, "source", FEW * 100, ++round);
      if (name === "Default settings") record(runs, FLOOR, await floor(source.url));
      record(runs, name, await instance.sync(expected));
    }
    return runs[name];
  }
  const targets = { "1,000 changed, default settings": { runs: await measure("Default settings"), most: 0.4 } };
  const none = added(0);
  const check = await instance.run(["sync", "--reconcile", "--json"]);
  const { stats, warnings } = JSON.parse(check.stdout);
  expectCounts("The full read", { ...stats, warnings }, { ...none, warnings: [] });
  record(runs, "The full read that checks them", check);

  const written = readFileSync(instance.config, "utf8");
  const config = JSON.parse(written);
  config.sync[0].sourceConfig.read = "log";
  writeFileSync(instance.config, JSON.stringify(config));
  await instance.sync(none);
  targets["1,000 changed, read: log"] = { runs: await measure("With read: log"), most: 0.1 };
  writeFileSync(instance.config, written);
  await source.sql`select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = current_database()`;
  for (const { pubname } of await source.sql`select pubname from pg_publication`)
    await source.sql`drop publication ${source.sql(pubname)}`;

  printTimes("A sync after 1,000 rows changed", runs);
  printTargets(runs[FLOOR], targets);
}

/** The heaviest things that a sync can meet, once each. Run it at two sizes to see how they scale. */
export async function scale(bench) {
  const { source, rows, csv } = bench;
  await createTable(source.sql, "source", rows);
  const instance = await createInstance(bench, PIPELINES.plain);
  const results = [];
  const note = (name, { seconds, megabytes }) => {
    results.push([name, `${seconds.toFixed(1)} s`, `${((seconds * 1e6) / rows).toFixed(1)} µs`, `${megabytes} MB`]);
    console.error(results.at(-1).join(", "));
  };
  note("The first load", await instance.sync(added(rows)));
  await instance.settle();
  note("1% of the rows changed", await instance.sync(await churn(source.sql, "source", rows, 1)));
  await fewChanges(bench, instance);
  const file = openSync(csv, "w");
  note("Export as CSV", await instance.run(["export", "bench"], { stdout: file }));
  closeSync(file);
  expectCounts("The export", { lines: await linesIn(csv) }, { lines: rows + 1 });
  rmSync(csv);
  await source.sql.unsafe("alter table source alter column active type boolean using not active");
  await settle(source.sql, "source");
  note("Every row changed", await instance.sync({ inserts: 0, updates: rows, deletes: 0 }));
  await source.sql`truncate source`;
  note("Every row deleted", await instance.sync({ inserts: 0, updates: 0, deletes: rows }));
  printTable(`Time and memory at ${rows.toLocaleString("en-US")} rows`, ["What", "Time", "Per row", "Memory"], results);
  await instance.remove();
}
