import { ok } from "node:assert";
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { findChromium, launchChromium } from "../../scripts/chromium.js";
import { expectCounts, median, printTable, record } from "../measure.js";
import { serve } from "../queries.js";
import { createInstance, PIPELINES } from "../rowtrail.js";
import { createTable } from "../workload.js";

const [WIDE_COLUMNS, WIDE_ROWS, SMALL_ROWS] = [60, 1_000, 10];
const [CHANGES_A_PAGE, PIPELINES_A_PAGE] = [50, 25];
const PATIENCE = 300_000;

const count = (number) => number.toLocaleString("en-US");

/** A manual gate holds a whole first load, so one sync of each pipeline is all the set-up. */
async function createPipelines(bench, other) {
  const { sql } = bench.source;
  await createTable(sql, "source", bench.rows);
  await createTable(sql, "few", SMALL_ROWS);
  const columns = Array.from({ length: WIDE_COLUMNS - 1 }, (_, at) => `md5((id + ${at})::text) as c${at}`);
  await sql.unsafe(`drop table if exists wide;
    create table wide as select id, ${columns} from generate_series(1, ${WIDE_ROWS}) id;
    alter table wide add primary key (id)`);
  const reading = (name, table) => ({ name, source: "db", sourceConfig: { table } });
  const holding = (name, table) => ({
    ...reading(name, table),
    destination: "other",
    destinationConfig: { table },
    gate: { mode: "manual" },
  });
  const small = Array.from({ length: bench.tables - 2 }, (_, at) => reading(`small${at}`, "few"));
  const sync = [holding("large", "source"), holding("many-columns", "wide"), ...small];
  const instance = await createInstance(bench, PIPELINES.plain, { other });
  writeFileSync(instance.config, JSON.stringify({ ...JSON.parse(readFileSync(instance.config, "utf8")), sync }));
  return { instance, names: sync.map(({ name }) => name) };
}

async function syncAll({ ask }, { sql }, names, rows) {
  for (const name of names) await ask(`mutation { triggerSync(pipeline: "${name}") { run { id } } }`);
  const busy = () => sql`select from rowtrail.runs where lower(status::text) in ('queued', 'running') limit 1`;
  while ((await busy()).length > 0) await sleep(500);
  const { pipelines } = await ask("{ pipelines { status { held } lastRun { error } } }");
  const held = pipelines.reduce((sum, { status }) => sum + status.held, 0);
  const errors = pipelines.flatMap(({ lastRun }) => lastRun.error ?? []);
  expectCounts("The set-up", { held, errors }, { held: rows + WIDE_ROWS, errors: [] });
}

/** Each step is a name, what the reviewer does, what they wait for, and the counts that the page must then have. */
function stepsOf(page, rows, pipelines) {
  const button = (name) => page.getByRole("button", { name, exact: true });
  const keys = page.getByRole("list", { name: "Changes" }).getByRole("link");
  const key = (id) => keys.getByText(String(id), { exact: true });
  const search = (text) => page.getByLabel("Search keys and values").fill(text);
  const listed = (changes, text) => ({ list: keys, length: changes, text });
  const pageFrom = (first, total) =>
    listed(CHANGES_A_PAGE, `${first}–${first + CHANGES_A_PAGE - 1} of ${count(total)} changes`);
  const lines = page.locator(".pipelines tbody tr");
  return [
    [
      "The overview",
      () => page.goto("/"),
      lines.first(),
      { list: lines, length: Math.min(pipelines, PIPELINES_A_PAGE), text: `${count(rows)} changes` },
    ],
    [
      `The gate of ${WIDE_COLUMNS} columns`,
      () => page.goto("/pipelines/many-columns/gate"),
      key(1),
      pageFrom(1, WIDE_ROWS),
    ],
    ["The gate, until its rows show", () => page.goto("/pipelines/large/gate"), key(2), pageFrom(1, rows)],
    [
      "Its next page",
      () => button("Next").first().click(),
      key(2 * (CHANGES_A_PAGE + 1)),
      pageFrom(CHANGES_A_PAGE + 1, rows),
    ],
    // The last key's digits occur in other rows' values too, so its address stands for it.
    ["A search for one key", () => search(`user${2 * rows}@`), key(2 * rows), listed(1)],
    ["A search that finds nothing", () => search("no such text"), page.getByText("No change matches"), listed(0)],
    [
      '"Approve all", until it can be confirmed',
      () => button("Approve all").click(),
      page.getByRole("dialog").getByRole("button", { name: /^Approve/, disabled: false }),
      { list: button(`Approve ${count(rows)} changes`), length: 1 },
    ],
  ];
}

async function walkThrough(browser, url, rows, pipelines, runs) {
  const page = await browser.newPage({ baseURL: url, reducedMotion: "reduce" });
  page.setDefaultTimeout(PATIENCE);
  for (const [name, act, awaited, { list, length, text }] of stepsOf(page, rows, pipelines)) {
    const started = performance.now();
    await act();
    // Playwright's own waiting looks ever more seldom, which would add up to half a second.
    while (!(await awaited.isVisible())) {
      ok(performance.now() - started < PATIENCE, `${name} never showed`);
      await sleep(20);
    }
    record(runs, name, { seconds: (performance.now() - started) / 1000 });
    expectCounts(name, { listed: await list.count() }, { listed: length });
    if (text) ok(await page.getByText(text).first().isVisible(), `${name} doesn't say "${text}"`);
  }
  await page.close();
}

/** What a reviewer waits for in a browser, with `--rows` held changes among `--tables` pipelines. */
export async function review(bench) {
  ok(findChromium(), "The scenario review needs Chromium on the PATH.");
  ok(bench.rows >= 2 * CHANGES_A_PAGE, `The scenario review needs at least ${2 * CHANGES_A_PAGE} rows.`);
  const started = performance.now();
  const other = await bench.createDatabase();
  const { instance, names } = await createPipelines(bench, other);
  const server = await serve(instance);
  const runs = {};
  let browser;
  try {
    await syncAll(server, instance.store, names, bench.rows);
    await instance.settle();
    console.error(`Set-up: ${((performance.now() - started) / 1000).toFixed(0)} s`);
    browser = await launchChromium();
    for (let round = 0; round < bench.rounds; round++)
      await walkThrough(browser, server.url, bench.rows, names.length, runs);
  } finally {
    await browser?.close();
    await server.stop();
  }
  printTable(
    `In a browser: ${count(bench.rows)} held changes, ${names.length} pipelines`,
    ["What", "Median", "Slowest"],
    Object.entries(runs).map(([name, all]) => {
      const times = all.map(({ seconds }) => seconds);
      return [name, ...[median(times), Math.max(...times)].map((seconds) => `${seconds.toFixed(2)} s`)];
    }),
  );
  await instance.remove();
  await other.drop();
}
