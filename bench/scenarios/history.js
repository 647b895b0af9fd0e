import { printTable } from "../measure.js";
import { measurePast, measureQueries } from "../queries.js";
import { added, createInstance, PIPELINES } from "../rowtrail.js";
import { churn, createTable, settle } from "../workload.js";

const SNAPSHOTS = 31;
const megabytes = (bytes) => `${(bytes / 1e6).toFixed(2)} MB`;

/** How the log grows over many syncs with nothing purged, and how fast it then answers. */
export async function history(bench) {
  const { source, rows } = bench;
  await createTable(source.sql, "source", rows);
  const instance = await createInstance(bench, { ...PIPELINES.plain, staging: { retention: 1_000 } });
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
  await measurePast(bench, instance);
  await instance.remove();
  await withNulls(bench);
}

/** A cell takes longer to find in a row that has NULLs. */
async function withNulls(bench) {
  const { source, rows } = bench;
  await createTable(source.sql, "source", rows);
  await source.sql`
    update source set email = case when id % 3 = 0 then email end, city = case when id % 4 = 0 then city end,
      note = case when id % 10 = 0 then note end`;
  await settle(source.sql, "source");
  const instance = await createInstance(bench, PIPELINES.plain);
  await instance.sync(added(rows));
  for (let round = 1; round <= SNAPSHOTS; round++) await instance.sync(await churn(source.sql, "source", rows, round));
  await instance.settle();
  await measurePast(bench, instance, "A table with NULLs");
  await instance.remove();
}
