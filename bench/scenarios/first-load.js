import { expectCounts, printTimes, record } from "../measure.js";
import { dlt, hasDlt, pipedCopy } from "../peers.js";
import { added, createInstance, PIPELINES } from "../rowtrail.js";
import { createTable } from "../workload.js";

/** The first sync into an empty store. */
export async function firstLoad(bench) {
  const { source, rows } = bench;
  await createTable(source.sql, "source", rows);
  const runs = {};
  for (let round = 0; round < Math.min(3, bench.rounds); round++) {
    const piped = await pipedCopy(source);
    expectCounts("The piped COPY", piped.stats, added(rows));
    record(runs, "COPY piped into an empty table with a primary key", piped);
    if (hasDlt) record(runs, "dlt, which keeps no history, and does the same for each later sync", await dlt(bench));
    for (const [name, pipeline] of [
      ["Rowtrail", PIPELINES.plain],
      ["Rowtrail, with delivery to Postgres", PIPELINES.delivered],
    ]) {
      const instance = await createInstance(bench, pipeline);
      await source.sql`checkpoint`;
      record(runs, name, await instance.sync(added(rows)));
      await instance.remove();
    }
    await source.sql`drop table copy`;
    await source.sql`checkpoint`;
  }
  printTimes("The first load", runs);
}
