import { readFileSync, writeFileSync } from "node:fs";
import { expectCounts, printTargets, printTimes, record } from "../measure.js";
import { floor } from "../peers.js";
import { added, createInstance, PIPELINES } from "../rowtrail.js";
import { churn, createTable } from "../workload.js";

const FLOOR = "The floor: psql copies the table to /dev/null";
const FEW = 1_000;

/** Times syncs after a few changes, by default and then from the log. */
export async function fewChanges(bench) {
  const { source, rows, rounds } = bench;
  await createTable(source.sql, "source", rows);
  const instance = await createInstance(bench, PIPELINES.plain);
  const runs = { [FLOOR]: [] };
  record(runs, "The first load", await instance.sync(added(rows)));
  await instance.settle();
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

  const config = JSON.parse(readFileSync(instance.config, "utf8"));
  config.sync[0].sourceConfig.read = "log";
  writeFileSync(instance.config, JSON.stringify(config));
  await instance.sync(none);
  targets["1,000 changed, read: log"] = { runs: await measure("With read: log"), most: 0.1 };
  await instance.remove();
  await source.sql`select pg_drop_replication_slot(slot_name) from pg_replication_slots where database = current_database()`;
  for (const { pubname } of await source.sql`select pubname from pg_publication`)
    await source.sql`drop publication ${source.sql(pubname)}`;

  printTimes("A sync after 1,000 rows changed", runs);
  printTargets(runs[FLOOR], targets);
}
