import { ok } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "graphql-ws";
import WebSocket from "ws";
import { percentile, printTable } from "../measure.js";
import { serve } from "../queries.js";
import { added, createInstance, PIPELINES } from "../rowtrail.js";
import { createTable } from "../workload.js";

const BY_LOG = { sourceConfig: { table: "source", read: "log" } };
const COMMITS_PER_ROUND = 20;

/** Commits at uneven intervals, whether or not a run is under way. Gives the milliseconds until each was told of. */
async function latencies(bench, url, { event, fields }) {
  const committed = [];
  const seen = [];
  const client = createClient({ url: `${url.replace("http", "ws")}/graphql`, webSocketImpl: WebSocket, lazy: false });
  const query = `subscription { pipelineEvents(pipeline: "bench") { ... on ${event} { ${fields} } } }`;
  let failure;
  const next = ({ data, errors }) => {
    failure ??= errors;
    // Each commit adds a row, and they arrive in order.
    const { rowCount, stats } = data?.pipelineEvents ?? {};
    const arrived = rowCount ? rowCount - bench.rows : seen.length + (stats?.inserts ?? 0);
    while (seen.length < arrived) seen.push(performance.now());
  };
  client.subscribe({ query }, { next, error: (error) => (failure ??= error), complete() {} });
  await sleep(2000);
  const commits = bench.rounds * COMMITS_PER_ROUND;
  while (committed.length < commits && !failure) {
    committed.push(performance.now());
    await bench.source.sql`insert into source (id, name) values (${-committed.length}, 'New')`;
    await sleep((committed.length * 379) % 700);
  }
  for (let waited = 0; seen.length < commits && !failure && waited < 600; waited++) await sleep(100);
  await client.dispose();
  ok(seen.length === commits, `${seen.length} of ${commits} commits arrived: ${JSON.stringify(failure)}`);
  return committed.map((at, index) => seen[index] - at);
}

/** From a commit in the source to a subscriber of `serve`. */
export async function continuous(bench) {
  const { source, rows } = bench;
  await createTable(source.sql, "source", rows);
  const results = [];
  for (const [name, pipeline, event] of [
    ["Sealed in history", PIPELINES.plain, { event: "SnapshotSealed", fields: "rowCount" }],
    ["Delivered to a table", PIPELINES.delivered, { event: "Delivered", fields: "stats { inserts }" }],
  ]) {
    const instance = await createInstance(bench, { ...pipeline, ...BY_LOG, schedule: "continuous" });
    await instance.sync(added(rows));
    await instance.settle();
    await instance.sync(added(0));
    const { url, stop } = await serve(instance);
    try {
      const times = await latencies(bench, url, event);
      const runs = async () => (await instance.store.sql`select count(*)::int from rowtrail.runs`)[0].count;
      await sleep(1000);
      const before = await runs();
      await sleep(12_000);
      const shown = [0.5, 0.95, 1].map((share) => `${Math.round(percentile(times, share))} ms`);
      results.push([name, ...shown, (await runs()) - before]);
      console.error(results.at(-1).join(", "));
    } finally {
      await stop();
    }
    await instance.run(["drop-slot", "bench"]);
    await instance.remove();
    await source.sql`delete from source where id < 0`;
  }
  const title = `From commit to subscriber, ${rows.toLocaleString("en-US")} rows`;
  printTable(title, ["What", "Median", "95th percentile", "Slowest", "Runs in 12 idle seconds"], results);
}
