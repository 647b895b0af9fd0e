import { printTable } from "../measure.js";
import { measureQueries } from "../queries.js";
import { added, createInstance, PIPELINES } from "../rowtrail.js";
import { churn, createTable } from "../workload.js";

const SNAPSHOTS = 31;
const megabytes = (bytes) => `${(bytes / 1e6).toFixed(2)} MB`;

/** How the log grows over many syncs with nothing purged, and how fast it then answers. */
export async function history(bench) {
  const { source, rows } = bench;
  await createTable(source.sql, "source", rows);
  const instance = await createInstance(bench, { ...PIPELINES.plain, staging: { retention: 100 } });
  const growth = [];
  let before = { log: 0 };
  async function sync(expected, name) {
    await instance.sync(expected);
    const after = await instance.size();
    if (name) growth.push([name, megabytes(after.log - before.log), megabytes(after.cache)]);
    before = after;
  }
  await sync(added(rows), "The first load");
  for (let round = 1; round <= SNAPSHOTS; round++) {
    const name = { 1: "A sync after 1% changed", [SNAPSHOTS]: `The same, after ${SNAPSHOTS - 1} such syncs` }[round];
    await sync(await churn(source.sql, "source", rows, round), name);
  }
  await sync(added(0), "Then a sync without changes");
  printTable("Growth of the store", ["What", "The log grew by", "The cache then takes"], growth);
  await instance.settle();
  await measureQueries(bench, instance);
  await instance.remove();
}
