import { printTimes, record } from "../measure.js";
import { floor } from "../peers.js";
import { added, createInstance, PIPELINES } from "../rowtrail.js";
import { churn, createTable } from "../workload.js";

/** The same workload on the embedded store. Memory is the command's; the store's own process comes on top. */
export async function embedded(bench) {
  const { source, rows } = bench;
  await createTable(source.sql, "source", rows);
  const instance = await createInstance(bench, PIPELINES.plain, { embedded: true });
  const runs = {};
  record(runs, "The floor", await floor(source.url));
  record(runs, "The first load", await instance.sync(added(rows)));
  for (let round = 1; round <= Math.min(3, bench.rounds); round++) {
    record(runs, "A sync after 1% changed", await instance.sync(await churn(source.sql, "source", rows, round)));
    record(runs, "The floor", await floor(source.url));
  }
  printTimes("The embedded store", runs);
  await instance.remove();
}
