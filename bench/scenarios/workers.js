import { ok } from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { median, printTable } from "../measure.js";
import { createInstance, PIPELINES, PROGRAM } from "../rowtrail.js";
import { churn, createTable } from "../workload.js";

const MOST_PIPELINES = 100;

async function startWorker({ config, env }) {
  const child = spawn(process.execPath, [PROGRAM, "worker", "-c", config], { env: { ...process.env, ...env } });
  const exited = once(child, "exit");
  let log = "";
  child.stderr.on("data", (data) => {
    log += data;
  });
  while (!log.includes("Worker started")) {
    ok(child.exitCode === null, `The worker ended:\n${log}`);
    await sleep(50);
  }
  return { stop: () => child.kill() && exited };
}

/** Makes every schedule due. Gives the seconds from the first run's queueing to the last one's end. */
async function runAll(sql, count, expected) {
  const [{ start }] = await sql`select max(position) as start from rowtrail.events`;
  await sql`update rowtrail.timers set next_run_at = now()`;
  const since = (type) => sql`select data from rowtrail.events where position > ${start} and type = ${type}`;
  while ((await since("RunFinished")).length < count) await sleep(250);
  const isRight = ({ data: { stats } }) => Object.entries(expected).every(([kind, changes]) => stats[kind] === changes);
  const right = (await since("Delivered")).filter(isRight).length;
  ok(right === count, `${right} deliveries of ${JSON.stringify(expected)}, not ${count}`);
  const [{ seconds }] = await sql`
    select extract(epoch from max(at) - min(at))::float as seconds from rowtrail.events where position > ${start}`;
  return seconds;
}

/** 100 scheduled pipelines that share `--rows` among them, each delivering to a table. `--tables` can make them fewer. */
export async function workers(bench) {
  const { sql } = bench.source;
  const count = Math.min(bench.tables, MOST_PIPELINES);
  const rows = Math.max(500, Math.round(bench.rows / count));
  await createTable(sql, "source", rows);
  const other = await bench.createDatabase();
  const instance = await createInstance(bench, PIPELINES.plain, { other });
  const sync = Array.from({ length: count }, (_, at) => ({
    ...PIPELINES.plain,
    name: `p${at}`,
    destination: "other",
    destinationConfig: { table: `copy_${at}` },
    schedule: { cron: "0 0 29 2 *" },
  }));
  writeFileSync(instance.config, JSON.stringify({ ...JSON.parse(readFileSync(instance.config, "utf8")), sync }));

  let changes = 0;
  const runChanged = async () => runAll(instance.store.sql, count, await churn(sql, "source", rows, changes++));
  const running = [];
  const times = [];
  try {
    while (running.length < 3) {
      running.push(await startWorker(instance));
      if (running.length === 1) await runAll(instance.store.sql, count, { inserts: rows });
      // The new worker's first runs compile its code.
      await runChanged();
      await instance.settle();
      const rounds = [];
      while (rounds.length < bench.rounds) rounds.push(await runChanged());
      console.error(`${running.length} workers: ${rounds.map((seconds) => seconds.toFixed(2)).join(", ")} s`);
      times.push(median(rounds));
    }
  } finally {
    await Promise.all(running.map(({ stop }) => stop()));
  }
  printTable(
    `${count} scheduled pipelines of ${rows.toLocaleString("en-US")} rows, 1% changed and delivered`,
    ["Workers", "Time for all", "Runs a second", "Against one worker"],
    times.map((seconds, at) => [
      at + 1,
      `${seconds.toFixed(2)} s`,
      (count / seconds).toFixed(1),
      (times[0] / seconds).toFixed(2),
    ]),
  );
  await instance.remove();
  await other.drop();
}
