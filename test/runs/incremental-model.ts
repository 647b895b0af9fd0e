// Random writers, faults and syncs on one table. Each snapshot must equal a full read of its moment.

import { setTimeout as sleep } from "node:timers/promises";
import postgres from "postgres";
import { expect, onTestFinished } from "vitest";
import { openSource, parsedBatches } from "../../src/connectors/index.js";
import { layoutAt, readPipeline, rowsInOrder } from "../../src/history/index.js";
import { hasValue } from "../../src/rows/index.js";
import { expectIntact } from "../audit/support.js";
import { startCommand } from "../crash/processes.js";
import { collect, createPipeline } from "../support/pipeline.js";
import { createDatabase } from "../support/postgres.js";
import { postgresSource } from "../support/project.js";

export const SEED = Number(process.env.PROPERTY_SEED ?? 1);
export const RUNS = Number(process.env.PROPERTY_RUNS ?? 0);

function dice(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  const below = (limit) => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return Math.floor((((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32) * limit);
  };
  return { below, pick: (choices) => choices[below(choices.length)] };
}

const WRITERS = 3;
const IDS = 900;

/** Few rows fit a page, so that a small table has several zones. */
function schemaOf(partitioned) {
  const columns = "id int primary key, n int, note text, mood mood, at timestamptz, big text";
  const part = (name, from, to) =>
    `create table ${name} partition of t for values from (${from}) to (${to}) with (fillfactor = 10);`;
  return `create type mood as enum ('m0', 'calm');
    ${
      partitioned
        ? `create table t (${columns}) partition by range (id); ${part("low", "minvalue", 300)} ${part("high", 300, "maxvalue")}`
        : `create table t (${columns}) with (fillfactor = 10);`
    }`;
}

const fill = (step) => `insert into t (id, n, note, mood, at)
  select id, id, repeat('x', 80), (enum_range(null::mood))[1 + id % 2], '2026-01-01Z' from generate_series(1, ${IDS}, ${step}) id`;

/** Each writer has ids of its own, so that none waits for another. */
function writeOf({ below, pick }, writer) {
  const id = () => below(IDS / WRITERS) * WRITERS + writer;
  const some = () =>
    `id in (select id from t where id % ${WRITERS} = ${writer} and id >= ${id()} order by id limit ${1 + below(12)})`;
  const to = id();
  const large = `(select string_agg(md5(g::text || ${below(1000)}), '') from generate_series(1, 400) g)`;
  return pick([
    `insert into t (id, n, note) values (${id()}, ${below(9)}, e'a\\tb\\n(1,2)') on conflict (id) do update set n = excluded.n`,
    `insert into t (id, n) values (${id()}, null) on conflict do nothing`,
    `update t set n = coalesce(n, 0) + 1 where ${some()}`,
    `update t set note = ${pick(["null", "''", "' x '", "'x'"])}, at = at + interval '1 hour' where ${some()}`,
    `update t set n = n where ${some()}`,
    `update t set big = ${large} where ${some()}`,
    `update t set id = ${to} where id = (select min(id) from t where ${some()}) and not exists (select from t where id = ${to})`,
    `delete from t where ${some()}`,
    `with gone as (delete from t where ${some()} returning *) insert into t select * from gone`,
    `select from t where ${some()} for ${pick(["update", "share"])}`,
  ]);
}

const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();

async function fullRead({ source }) {
  const options = { declared: new Map(), previous: [], key: [], signal: new AbortController().signal };
  const read = await openSource(source).read(options);
  return sorted(await collect(parsedBatches(read)));
}

/** Also checks what a snapshot says of its own rows. */
async function newestRows(project, p) {
  const [history, snapshot] = [await p.history(), await p.snapshot()];
  const rows = (await collect(rowsInOrder(history, snapshot))).map(({ cells }) => cells);
  const { filled } = await readPipeline(project.store.sql, history.pipelineId);
  const { columns } = layoutAt(history, snapshot.number);
  expect(columns.map(({ slot }) => filled[slot] ?? 0)).toEqual(
    columns.map((_, at) => rows.filter((row) => hasValue(row[at])).length),
  );
  expect(snapshot.rowCount).toBe(rows.length);
  return sorted(rows);
}

/** A real process, killed with everything staged and nothing sealed. */
async function killBeforeSeal(project) {
  const { sql } = project.store;
  await sql.begin(async (tx) => {
    await tx`lock table rowtrail.snapshots in share mode`;
    const sync = startCommand(project, ["sync"]);
    const waiting = () => tx`select from pg_locks where not granted and relation = 'rowtrail.snapshots'::regclass
      and database = (select oid from pg_database where datname = current_database())`;
    await sync.awaiting("the seal", async () => (await waiting()).length > 0);
    await sync.end("SIGKILL");
  });
}

/**
 * `read` is `sourceConfig.read`, and `method` what most runs must then report. The project's store is on Postgres.
 * Gives how many runs read in each way.
 */
export async function runModel(project, { read = undefined, method = "INCREMENTAL", seed = SEED, rounds = 30 } = {}) {
  const random = dice(seed);
  const { below, pick } = random;
  const database = await createDatabase();
  const name = new URL(database.url).pathname.slice(1);
  const connect = (url) => postgres(url, { max: 1, onnotice: () => {} });
  const admin = connect(process.env.TEST_DATABASE_URL);
  const open = () => Array.from({ length: WRITERS + 1 }, () => ({ sql: connect(database.url), depth: 0 }));
  let sessions = open();
  const hangUp = () => Promise.all(sessions.map(({ sql }) => sql.end({ timeout: 1 })));
  onTestFinished(async () => {
    await hangUp();
    await admin.unsafe(`drop database if exists ${name}_copy`);
    await Promise.all([admin.end(), database.drop()]);
  });
  const told = [];
  function run(at, text) {
    told.push(`${at}: ${text}`);
    return sessions[at].sql.unsafe(text);
  }
  const owner = (text) => run(WRITERS, text);
  async function end(at, how = "commit") {
    if (sessions[at].depth === 0) return;
    sessions[at].depth = 0;
    await run(at, how);
  }
  const endAll = () => Promise.all(sessions.map((_, at) => end(at, pick(["commit", "commit", "rollback"]))));
  async function write() {
    const at = below(WRITERS);
    const session = sessions[at];
    const roll = below(12);
    if (roll < 2) await run(at, session.depth++ === 0 ? "begin" : "savepoint s");
    else if (roll === 2 && session.depth > 1) {
      session.depth--;
      await run(at, pick(["release s", "rollback to s; release s"]));
    } else if (roll === 3) await end(at, pick(["commit", "commit", "rollback"]));
    await run(at, writeOf(random, at));
  }

  const partitioned = seed % 2 === 0;
  await owner(`${schemaOf(partitioned)} ${fill(1)}`);
  const p = await createPipeline(project, {
    sources: [postgresSource("db", database.url)],
    source: "db",
    sourceConfig: { table: "t", ...(read && { read }) },
    staging: { chunkSize: 40, retention: 3 },
  });

  let serial = 0;
  const copy = async (from, to) => {
    await hangUp();
    await admin.unsafe(`drop database if exists ${to} with (force)`);
    await admin.unsafe(`create database ${to} template ${from}`);
    told.push(`${from} is copied to ${to}`);
    sessions = open();
  };
  const upheavals = [
    () => owner(`truncate t; ${fill(2)}`),
    () => owner("vacuum full t"),
    () => owner(`alter table t add column c${++serial} int default ${below(5)}`),
    () => owner(`alter table t drop column note; alter table t add column note text default 'd${++serial}'`),
    () => owner(`alter table t alter column n type ${pick(["int", "bigint"])} using n + 1`),
    async () => {
      const [{ label }] = await owner("select (enum_range(null::mood))[1] as label");
      await owner(`alter type mood rename value '${label}' to 'm${++serial}'`);
    },
    () =>
      owner(
        partitioned
          ? `alter table t detach partition low; alter table low drop column big; alter table low add column big text default 'b${++serial}';
             alter table t attach partition low for values from (minvalue) to (300)`
          : "cluster t using t_pkey",
      ),
    // The copy has the same table ids, file nodes and transaction ids.
    () => copy(`${name}_copy`, name),
  ];
  await copy(name, `${name}_copy`);

  const methods = { FULL: 0, [method]: 0 };
  const firstUpheaval = below(upheavals.length);
  for (let round = 0; round < rounds; round++) {
    if (round % 5 === 4) {
      await endAll();
      await upheavals[(firstUpheaval + (round - 4) / 5) % upheavals.length]();
    }
    for (let left = below(8); left > 0; left--) await write();
    if (below(4) === 0) await owner(`vacuum (${pick(["freeze false", "freeze"])}, truncate false) t`);
    if (round % 20 === 12) await killBeforeSeal(project);
    else if (below(4) === 0) {
      const stop = new AbortController();
      let left = 1 + below(6);
      await p.sync(undefined, { signal: stop.signal, onProgress: () => --left === 0 && stop.abort() });
      await write();
    }

    // A transaction may commit while the source is read. The snapshot then has all of it or none.
    const before = await fullRead(p.config);
    const [late, delay] = [below(WRITERS * 2), below(60)];
    const committing = late < WRITERS && sessions[late].depth > 0 && sleep(delay).then(() => end(late));
    const [report] = await Promise.all([p.sync(undefined, { reconcile: below(10) === 0 }), committing]);
    const story = `seed ${seed}, round ${round}, ${JSON.stringify(report.read)}, after\n${told.slice(-15).join("\n")}`;
    expect(report, story).toMatchObject({ status: "SUCCEEDED", warnings: [] });
    const rows = await newestRows(project, p);
    expect(rows, story).toEqual(!committing || rows.join() === before.join() ? before : await fullRead(p.config));
    methods[report.read.method]++;
  }
  await endAll();
  expect(await p.sync(undefined, { reconcile: true })).toMatchObject({ status: "SUCCEEDED", warnings: [] });
  await expectIntact(project, p);
  expect(methods[method], JSON.stringify(methods)).toBeGreaterThan(rounds / 2);
  return methods;
}
