import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { listRuns, readRun } from "../../src/runs/index.js";
import { startWorker, triggerSync } from "../../src/worker/index.js";
import { until } from "../crash/processes.js";

export const people = (count) => Array.from({ length: count }, (_, at) => ({ id: at + 1, name: `person ${at + 1}` }));

export const configWith = ({ directory }, pipelines, api = {}) => ({
  directory,
  pipelines: pipelines.map(({ config }) => config),
  groups: [],
  order: [],
  api: { tokens: [], ...api },
});

/** A worker in this process that is configured with these pipelines, and stops when the test ends. */
export async function workOn(project, pipelines, api = {}) {
  const logs = [];
  const logger = pino({}, { write: (line) => logs.push(JSON.parse(line)) });
  const [{ store }, config] = [project, configWith(project, pipelines, api)];
  const worker = await startWorker({ store, config, logger });
  onTestFinished(worker.stop);
  return { ...worker, logs };
}

export const trigger = ({ store }, { config }) => triggerSync(store, config, { triggeredBy: "test", reconcile: false });

export const runsOf = async ({ store }, pipeline) =>
  (await listRuns(store.sql, await pipeline.id(), { limit: 1000 })).toReversed();

export function runWhen({ store }, { id }, test) {
  return until(`a run to match ${test}`, async () => {
    const run = await readRun(store.sql, id);
    return test(run) && run;
  });
}

export const ended = (project, run) => runWhen(project, run, ({ status }) => !["QUEUED", "RUNNING"].includes(status));

/** A web server that records what is posted to it. `statuses` are its next answers, each a status or `[status, headers]`, and 204 comes after them. */
export async function startReceiver(statuses = []) {
  const calls = [];
  const server = createServer(async (request, response) => {
    const raw = await text(request);
    calls.push({ path: request.url, headers: request.headers, raw, body: JSON.parse(raw), at: Date.now() });
    response.writeHead(...[statuses.shift() ?? 204].flat()).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { calls, host: `127.0.0.1:${server.address().port}`, events: () => calls.map(({ body }) => body.event) };
}
