import { equal } from "node:assert";
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { createClient } from "graphql-ws";
import { WebSocket } from "ws";
import { median, printTable } from "../measure.js";
import { serve } from "../queries.js";
import { added, createInstance, PIPELINES } from "../rowtrail.js";
import { churn, createTable } from "../workload.js";

const STALLED = 20;
const STALL_SECONDS = 10;
const SELECTIONS = {
  "Kind, key and the row after": "cursor change { kind key after }",
  "Also the row before, the fields, the run and the decision":
    "cursor at pipeline { name } run { id } decision { decidedBy } change { kind key before after fields { column before after } }",
};

async function serveFeed(instance) {
  const { url, pid, stop } = await serve(instance, "--no-worker");
  const megabytes = () => Math.round(Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)])) / 1024);
  return { url: `${url.replace("http", "ws")}/graphql`, megabytes, stop };
}

/** A graphql-ws client of the feed. `received(count)` gives the time at which it has had that many changes. */
async function subscribe(url, fields, after) {
  const client = createClient({ url, webSocketImpl: WebSocket, retryAttempts: 0, lazy: false });
  const socket = await new Promise((resolve) => client.on("connected", resolve));
  const state = { count: 0, wanted: Number.POSITIVE_INFINITY, reached() {} };
  const query = `subscription ($after: String) { deliveredChanges(after: $after) { ${fields} } }`;
  const fail = (problem) => {
    throw new Error(`The subscription failed: ${JSON.stringify(problem)}`);
  };
  function next({ errors }) {
    if (errors) fail(errors);
    if (++state.count === state.wanted) state.reached(Date.now());
  }
  client.subscribe({ query, variables: { after } }, { next, error: fail, complete() {} });
  const received = (wanted) => new Promise((reached) => Object.assign(state, { wanted, reached }));
  return { socket, state, received, close: () => client.dispose() };
}

/** From the delivery's commit in the store until the subscriber has its last change. */
async function measurePace(bench, instance, server) {
  const rows = [];
  let round = 0;
  for (const [name, fields] of Object.entries(SELECTIONS)) {
    const subscriber = await subscribe(server.url, fields);
    const paces = [];
    let count;
    for (let turn = 0; turn < bench.rounds; turn++) {
      const stats = await churn(bench.source.sql, "source", bench.rows, ++round);
      count = stats.inserts + stats.updates + stats.deletes;
      const [end] = await Promise.all([subscriber.received(subscriber.state.count + count), instance.sync(stats)]);
      const [{ at }] = await instance.store.sql`select max(delivered_at) as at from rowtrail.deliveries`;
      paces.push(Math.round((count * 1000) / (end - at.getTime())));
    }
    equal(subscriber.state.count, count * bench.rounds);
    await subscriber.close();
    rows.push([name, count, median(paces), Math.min(...paces)]);
  }
  printTable("A delivery on its way to a subscriber", ["Asked for", "Changes", "A second, median", "Slowest"], rows);
}

/** Subscribers that start at the first load's first change, and stop reading. One of them then reads to the end. */
async function measureStall(bench, instance, server) {
  const { stdout } = await instance.run(["changes", "--delivered", "--limit", "1", "--json"]);
  const [fields] = Object.values(SELECTIONS);
  const rows = [["Before", `${server.megabytes()} MB`]];
  const subscribers = [];
  for (const count of [1, STALLED]) {
    while (subscribers.length < count) {
      subscribers.push(await subscribe(server.url, fields, JSON.parse(stdout).cursor));
      subscribers.at(-1).socket.pause();
    }
    for (const seconds of [STALL_SECONDS, 2 * STALL_SECONDS]) {
      await sleep(STALL_SECONDS * 1000);
      rows.push([`${count} stalled for ${seconds} s, ${bench.rows} changes behind`, `${server.megabytes()} MB`]);
    }
  }
  const [first] = subscribers;
  const [started, had] = [Date.now(), first.state.count];
  first.socket.resume();
  const pace = Math.round(((bench.rows - had) * 1000) / ((await first.received(bench.rows)) - started));
  rows.push([`After one has caught up, at ${pace} changes a second`, `${server.megabytes()} MB`]);
  for (const { socket, close } of subscribers) await Promise.all([close(), socket.resume()]);
  printTable("Subscribers that stop reading", ["When", "The server's memory"], rows);
}

/** How fast delivered changes reach a subscriber, and what one that stalls costs. */
export async function feed(bench) {
  await createTable(bench.source.sql, "source", bench.rows);
  const instance = await createInstance(bench, PIPELINES.delivered);
  await instance.sync(added(bench.rows));
  await instance.settle();
  const server = await serveFeed(instance);
  try {
    await measurePace(bench, instance, server);
    await measureStall(bench, instance, server);
  } finally {
    await server.stop();
  }
  await instance.remove();
}
