import { createClient } from "graphql-ws";
import { expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { cursorNumber, EVENT_LIST, writeCursor } from "../../src/api/index.js";
import { readEvents } from "../../src/audit/index.js";
import { listPipelines } from "../../src/history/index.js";
import { unfinishedRuns } from "../../src/runs/index.js";
import { newestPosition } from "../../src/store/index.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject, fileSource } from "../support/project.js";
import { people } from "../worker/support.js";
import { startCommand, startWorkerProcess, until } from "./processes.js";

const NAMES = Array.from({ length: 20 }, (_, at) => `p${at}`);
const SUBSCRIBERS = 200;
const EVENTS =
  "subscription ($pipeline: String, $after: String) { pipelineEvents(pipeline: $pipeline, after: $after) { cursor __typename } }";

async function startServerProcess(project) {
  const server = startCommand(project, ["serve", "--port", "0", "--no-worker", "--json"]);
  const { url } = await server.awaiting("its address", () => server.results()[0]);
  return { ...server, url: new URL("/graphql", url).href };
}

/** A client that moves to the next server when it loses one, and goes on from its last cursor. */
function subscribe(servers, pipeline) {
  const subscriber = { pipeline, events: [], moves: 0, connected: false };
  let after = writeCursor(EVENT_LIST, 0);
  function connectTo([server, ...others]) {
    const client = createClient({ url: server.url.replace("http", "ws"), webSocketImpl: WebSocket, retryAttempts: 0 });
    client.on("connected", () => {
      subscriber.connected = true;
    });
    const next = ({ data: { pipelineEvents } }) => {
      after = pipelineEvents.cursor;
      subscriber.events.push(`${cursorNumber(EVENT_LIST, after)} ${pipelineEvents.__typename}`);
    };
    const error = () => {
      subscriber.moves++;
      if (others.length > 0) connectTo(others);
    };
    client.subscribe({ query: EVENTS, variables: { pipeline, after } }, { next, error, complete() {} });
  }
  connectTo(servers);
  return subscriber;
}

async function triggerThrough(server, pipeline) {
  const query = `mutation { triggerSync(pipeline: "${pipeline}") { run { status } } }`;
  const headers = { "content-type": "application/json" };
  const answer = await fetch(server.url, { method: "POST", headers, body: JSON.stringify({ query }) });
  expect(await answer.json()).toHaveProperty("data.triggerSync.run.status");
}

test.skipIf(!hasPostgres)(
  "two servers and two workers run 20 pipelines for 200 subscribers, and one of each dies",
  { timeout: 300_000 },
  async () => {
    const project = await createProject();
    onTestFinished(() => project.close());
    const { sql } = project.store;
    await project.configure({
      sources: NAMES.flatMap((name) => [
        fileSource(name, `${name}.json`),
        fileSource(`${name}-out`, `${name}-out.json`),
      ]),
      sync: NAMES.map((name) => ({ name, source: name, destination: `${name}-out`, key: "id" })),
    });
    // All at once, on a store without a queue or pipelines.
    const [first, second, ...workers] = await Promise.all([
      startServerProcess(project),
      startServerProcess(project),
      startWorkerProcess(project),
      startWorkerProcess(project),
    ]);
    const subscribers = Array.from({ length: SUBSCRIBERS }, (_, at) =>
      subscribe(at % 2 ? [first, second] : [second], at < 40 ? undefined : NAMES[(at >> 1) % NAMES.length]),
    );
    await until("the subscribers", () => subscribers.every(({ connected }) => connected));

    async function syncAll(rows, meanwhile = () => {}) {
      for (const name of NAMES) project.write(`${name}.json`, JSON.stringify(people(rows)));
      await Promise.all(NAMES.map((name, at) => triggerThrough(at % 2 ? first : second, name)));
      await meanwhile();
      await until("the runs", async () => (await unfinishedRuns(sql)).length === 0, 200);
    }
    await syncAll(50);
    for (const worker of workers) expect(worker.stderr).toContain("Run succeeded");
    await syncAll(60, () => Promise.all([first.end("SIGKILL"), workers[0].end("SIGKILL")]));

    const log = await readEvents(sql, { after: 0, limit: await newestPosition(sql) });
    const ids = new Map((await listPipelines(sql)).map(({ name, id }) => [name, id]));
    const eventsOf = (name) => log.filter(({ pipelineId }) => name === undefined || pipelineId === ids.get(name));
    for (const name of NAMES) {
      const data = (type) => eventsOf(name).flatMap((event) => (event.type === type ? event.data : []));
      expect(data("Delivered").map(({ stats }) => stats.inserts)).toEqual([50, 10]);
      expect(data("RunFinished").map(({ status }) => status)).toEqual(["SUCCEEDED", "SUCCEEDED"]);
    }
    await until("the events", () =>
      subscribers.every(({ pipeline, events }) => events.length >= eventsOf(pipeline).length),
    );
    for (const { pipeline, events } of subscribers) {
      expect(events).toEqual(eventsOf(pipeline).map(({ position, type }) => `${position} ${type}`));
    }
    expect(subscribers.filter(({ moves }) => moves > 0)).toHaveLength(SUBSCRIBERS / 2);
  },
);
