import { ok } from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { percentile, printTable } from "./measure.js";
import { PROGRAM } from "./rowtrail.js";

export async function serve({ config, env }, ...flags) {
  const child = spawn(process.execPath, [PROGRAM, "serve", "--port", "0", ...flags, "-c", config], {
    env: { ...process.env, ...env },
  });
  const url = await new Promise((resolve, reject) => {
    let output = "";
    const read = (data) => {
      output += data;
      const address = /http:\/\/127\.0\.0\.1:\d+/.exec(output);
      if (address) resolve(address[0]);
    };
    child.stdout.on("data", read);
    child.stderr.on("data", read);
    child.on("exit", () => reject(new Error(`serve ended:\n${output}`)));
  });
  async function ask(query) {
    const headers = { "content-type": "application/json" };
    const { data, errors } = await (
      await fetch(`${url}/graphql`, { method: "POST", headers, body: JSON.stringify({ query }) })
    ).json();
    if (errors) throw new Error(JSON.stringify(errors));
    return data;
  }
  return { url, pid: child.pid, ask, stop: () => child.kill() && once(child, "exit") };
}

const CHANGES = "nodes { kind key before after fields { column before after } } pageInfo { endCursor }";
const comparison = (from, to) =>
  `compare(from: ${from}, to: ${to}) { stats { inserts updates deletes } changes { ${CHANGES} } }`;

async function lateCursor(read) {
  let after = "";
  for (let page = 0; page < 9; page++) {
    const { compare } = await read(
      `compare(from: 29, to: 30) { changes(first: 1000 ${after}) { pageInfo { endCursor } } }`,
    );
    after = `after: ${JSON.stringify(compare.changes.pageInfo.endCursor)}`;
  }
  return after;
}

/** Each is a name, how often to ask, a query for the nth time, and what the answer must hold. */
function questions(rows, late) {
  const key = (n) => 2 * (1 + ((n * 7_919_003) % rows));
  const chunk = (n) => 1 + ((n * 37) % Math.floor(rows / 5_000));
  const page = (after) => `compare(from: 29, to: 30) { changes(first: 50 ${after}) { ${CHANGES} } }`;
  const fullPage = ({ compare }) => compare.changes.nodes.length === 50;
  return [
    [
      "A row's history",
      400,
      (n) => `rowHistory(key: ${key(n)}) { nodes { snapshotNumber change { kind before after } } }`,
      (p) => p.rowHistory.nodes.length > 0,
    ],
    [
      "A row by key",
      400,
      (n) => `snapshot(number: 1) { row(key: ${key(n)}) { key hash data } }`,
      (p) => p.snapshot.row,
    ],
    [
      "A whole chunk of 5,000 rows",
      60,
      (n) => `snapshot(number: 1) { chunk(number: ${chunk(n)}) { rows(first: 5000) { nodes { key hash data } } } }`,
      (p) => p.snapshot.chunk.rows.nodes.length === 5_000,
    ],
    ["Stats and first page, neighbours", 100, (n) => comparison(1 + (n % 29), 2 + (n % 29)), fullPage],
    ["Stats and first page, snapshots 1 and 30", 20, () => comparison(1, 30), fullPage],
    ["A comparison's first page", 100, () => page(""), fullPage],
    ["Its page after 9,000 changes", 100, () => page(late), fullPage],
  ];
}

async function p95(read, [name, times, query, holds]) {
  const milliseconds = [];
  // The first few warm the server up.
  for (let n = 0; n < times * 1.1; n++) {
    const started = performance.now();
    ok(holds(await read(query(n))), `${name}: a wrong answer`);
    milliseconds.push(performance.now() - started);
  }
  return percentile(milliseconds.slice(-times), 0.95);
}

/** Response times over HTTP, on an idle server and on one that is syncing without pause. */
export async function measureQueries(bench, instance) {
  const { ask, stop } = await serve(instance);
  try {
    const read = async (fields) => (await ask(`{ pipeline(name: "bench") { ${fields} } }`)).pipeline;
    const all = questions(bench.rows, await lateCursor(read));
    const rows = [];
    for (const question of all) rows.push([question[0], await p95(read, question)]);
    const triggers = setInterval(
      () => ask('mutation { triggerSync(pipeline: "bench", reconcile: true) { run { id } } }'),
      1_000,
    );
    await sleep(2_000);
    for (const [at, question] of all.entries()) rows[at].push(await p95(read, question));
    clearInterval(triggers);
    ok((await read("runs(status: FAILED) { nodes { id } }")).runs.nodes.length === 0, "a sync failed");
    const shown = rows.map(([name, ...times]) => [name, ...times.map((time) => `${time.toFixed(1)} ms`)]);
    printTable("Queries over HTTP, 95th percentile", ["What", "Idle", "While the server syncs"], shown);
  } finally {
    await stop();
  }
}

/** Each matches a few rows or none, so the whole table is read. */
function rareFilters(rows) {
  const id = 2 * Math.floor(rows * 0.45);
  const lastTime = new Date(Date.UTC(2026, 0, 1) + 2 * rows * 1_000 + 40 * 86_400_000).toISOString();
  return {
    id: `gt: ${2 * rows - 20}`,
    name: `eq: "Customer ${id}"`,
    email: `contains: "USER${id}@"`,
    city: 'in: ["Oslo", "Quito"]',
    street: 'gte: "999"',
    note: 'gt: "ffff"',
    balance: 'gt: "9999.9"',
    score: "gt: 126.5",
    active: "isNull: true",
    updated_at: `gte: "${lastTime}"`,
  };
}

function filterQuestions(rows, at) {
  return Object.entries(rareFilters(rows)).map(([column, test]) => [
    `A filter's first page: ${column}, ${test.split(":")[0]}`,
    10,
    () => `state(at: ${at}) { rows(where: {column: "${column}", ${test}}) { nodes { key data } } }`,
    ({ state }) => state.rows.nodes.length <= 50,
  ]);
}

function rowQuestions(rows) {
  const key = (n) => 2 * (1 + ((n * 7_919_003) % rows));
  // A few of the rows have been deleted by then.
  const question = (name, side, fields) => [
    name,
    400,
    (n) => `state(at: ${2 + (n % 20)}, side: ${side}) { snapshotNumber row(key: ${key(n)}) { ${fields} } }`,
    ({ state }) => state.snapshotNumber > 1 && (state.row?.data.id ?? 0) % 2 === 0,
  ];
  return [
    question("A row at a purged moment", "SOURCE", "key data"),
    question("The same with its blame", "SOURCE", "key data blame { column event { snapshotNumber } }"),
    question("The same on the destination's side", "DESTINATION", "key data blame { column event { snapshotNumber } }"),
  ];
}

/** Response times at purged moments. `title` names a table of which only the filters are measured. */
export async function measurePast(bench, instance, title) {
  const { ask, stop } = await serve(instance);
  try {
    const read = async (fields) => (await ask(`{ pipeline(name: "bench") { ${fields} } }`)).pipeline;
    await ask('mutation { setRetention(pipeline: "bench", snapshots: 1) { userErrors { code } } }');
    ok((await read("snapshot(number: 31) { number }")).snapshot === null, "nothing was purged");
    const shown = [];
    for (const question of [...(title ? [] : rowQuestions(bench.rows)), ...filterQuestions(bench.rows, 31)])
      shown.push([question[0], `${(await p95(read, question)).toFixed(1)} ms`]);
    printTable(`${title ?? "The past"} over HTTP, 95th percentile`, ["What", "Idle"], shown);
  } finally {
    await stop();
  }
}
