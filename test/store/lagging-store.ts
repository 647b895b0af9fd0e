// A store that has grown since its statistics were gathered, and the statements that its work sent.

import { restore, verify } from "../../src/audit/index.js";
import { pinSnapshot, storageBytes } from "../../src/history/index.js";
import { namesWithPendingDocuments, nextRuns, pipelinesWithLeftovers } from "../../src/runs/index.js";
import { listTables, namesWithNews, startNotices } from "../../src/store/index.js";
import { HOLD_PAY, pruneLater, tamperWith } from "../audit/support.js";
import { createPipeline, numbered } from "../support/pipeline.js";

const ROWS = 1_000;

/** Does once what has a query of its own, on a table that is large enough for a wrong plan to show. */
async function work(project, rows) {
  const { store } = project;
  const { sql } = store;
  const staging = { chunkSize: 10, retention: 2, historyDays: 1 };
  const p = await createPipeline(project, {
    from: "csv",
    to: "json",
    gate: HOLD_PAY,
    ignoreColumns: ["seen"],
    staging,
  });
  const table = (pay, seen, count = rows) =>
    `id,pay,seen\n${numbered(count)
      .map(({ id }) => `${id},${id % 2 ? pay : 0},${id % 10 ? "" : seen}\n`)
      .join("")}`;
  project.write(`${p.name}_out.json`, JSON.stringify(numbered(rows, () => ({ pay: 9, seen: "" }))));
  await p.approve(await p.sync(table(1, "a")));
  await p.sync(table(1, "b"));
  await p.approve(await p.sync(table(2, "c")), { only: { keys: ["1", "3"] } });
  const held = await p.sync(table(3, "d", rows - 1));
  await p.approve({ run: (await restore(store, p.config, { snapshot: 0, keys: ["5", "7"], by: "test" })).id });
  await p.approve(held, { only: { keys: ["9"] } });
  await p.approve(held, { only: { keys: ["5"] } }).catch(() => {});
  const id = await p.id();
  await pinSnapshot(sql, id, { number: 3, label: "kept", by: "test" });
  await p.sync(table(3, "e", rows - 1));
  await p.sync(table(3, "e", rows - 2), { reconcile: true });
  await p.sync(table(3, "e", rows - 3));
  await Promise.all([p.stats(3, 7), storageBytes(sql, id)]);
  await pruneLater(project, p);
  await verify(store);
  await startNotices(sql, id);
  const names = [p.name];
  await Promise.all([
    nextRuns(sql, names),
    namesWithPendingDocuments(sql, names),
    namesWithNews(sql, names),
    pipelinesWithLeftovers(sql),
  ]);
  return p;
}

/** Copies of a row stand in for years of runs. */
async function age(sql, pipelineId) {
  const other = "md5(n::text)::uuid";
  const changes = {
    runs: `id = ${other}, sequence = n + 100, status = 'SUCCEEDED'`,
    plans: `run_id = ${other}, position = n + 1000, restored_snapshot = null`,
    plan_groups: `id = n + 1000, root_id = n + 1000, run_id = ${other}, delivery_id = ${other}, state = 'DELIVERED'`,
    deliveries: `id = ${other}, run_id = ${other}`,
    diff_documents: `uuid = ${other}, delivery_id = ${other}`,
    events: `position = n + 1000, run_id = ${other}`,
  };
  for (const [table, change] of Object.entries(changes)) {
    await sql.begin((tx) =>
      tx.unsafe(`
        create temporary table copies on commit drop as
          select t.*, n from (select * from rowtrail.${table} where pipeline_id = ${pipelineId} limit 1) t, generate_series(1, ${ROWS}) n;
        update copies set ${change}; alter table copies drop n; insert into rowtrail.${table} table copies`),
    );
  }
}

export async function statementsOfWork(project) {
  const { sql } = project.store;
  await (await createPipeline(project, { from: "csv", to: "json" })).sync("id\n1\n2\n3\n");
  const statements = [];
  sql.options.debug = (_connection, text, values, types) => statements.push({ text, values, types });
  const p = await work(project, ROWS);
  sql.options.debug = false;
  await age(sql, await p.id());
  return statements;
}

/** Gives the tables the statistics that they had with their first rows. Nothing else changes. */
export async function lagBehind(project, rows) {
  const tables = await listTables(project.store.sql);
  const each = (statement) => tables.map(statement).join(";");
  const oldest = ({ name, columns }) =>
    `select * from all_${name} order by ${[...["pipeline_id", "id"].filter((each) => columns.some((column) => column.name === each)).slice(0, 1), "ctid"]}`;
  await tamperWith(
    project,
    `${each(({ name }) => `alter table ${name} set (autovacuum_enabled = false)`)};
     ${each(({ name }) => `create temporary table all_${name} on commit drop as table ${name}`)};
     truncate ${tables.map(({ name }) => name)};
     ${each((table) => `insert into ${table.name} ${oldest(table)} limit ${rows}; analyze ${table.name}`)};
     ${each((table) => `insert into ${table.name} ${oldest(table)} offset ${rows}`)}`,
  );
}

/** A statement's plan for its values, and the one that is kept for any values once it has been prepared. */
export async function plansOf({ sql }, { text, values, types }, options = "") {
  const list = (items) => (items.length > 0 ? `(${items})` : "");
  const literals = values.map((value) => (value === null ? "null" : `$value$${value}$value$`));
  return sql.begin(async (tx) => {
    const names = await tx`select format_type(type, null) as name from unnest(${types}::int[]) as type`;
    const explain = (mode) =>
      `set local plan_cache_mode = force_${mode}_plan; explain (${options} format json) execute hinted ${list(literals)}`;
    const results = await tx.unsafe(
      `prepare hinted ${list(names.map(({ name }) => name))} as ${text}; ${explain("custom")}; ${explain("generic")}; deallocate hinted`,
    );
    return results.flat().map((row) => Object.values(row)[0][0].Plan);
  });
}

/** Each column by which a plan looks a table up, as "alias.column". */
export function lookupsOf({ Alias: alias, "Index Cond": condition = "", Plans: children = [] }) {
  const columns = condition.match(/(?<=\()"?\w+"?(?= [=<>])/g) ?? [];
  return [...columns.map((column) => `${alias.replace(/_\d+$/, "")}.${column}`), ...children.flatMap(lookupsOf)];
}
