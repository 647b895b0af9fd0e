import { printTimes, record } from "../measure.js";
import { added, createInstance, PIPELINES } from "../rowtrail.js";
import { createTable } from "../workload.js";

/** What a run costs whatever its size. */
export async function small(bench) {
  const { sql } = bench.source;
  const runs = {};
  for (const [name, pipeline, embedded] of [
    ["Postgres store", PIPELINES.plain],
    ["Postgres store, with delivery", PIPELINES.delivered],
    ["Embedded store, started for the command", PIPELINES.plain, true],
  ]) {
    await createTable(sql, "source", 100);
    const instance = await createInstance(bench, pipeline, { embedded });
    await instance.sync(added(100));
    for (let round = 0; round < bench.rounds; round++) {
      await sql`update source set score = score + 1 where id = 2`;
      record(runs, name, await instance.sync({ inserts: 0, updates: 1, deletes: 0 }));
    }
    await instance.remove();
  }
  printTimes("A sync of 100 rows", runs);
}
