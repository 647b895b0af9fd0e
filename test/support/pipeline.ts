import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { readEvents } from "../../src/audit/index.js";
import { documentsOfRuns, plannedChanges, renderDocument, shownGroups } from "../../src/delivery/index.js";
import {
  compare,
  comparedChanges,
  comparedColumns,
  comparedStats,
  diffOf,
  findPipeline,
  layoutAt,
  openHistory,
  requireSnapshot,
  rowEvents,
  rowsInOrder,
} from "../../src/history/index.js";
import { changeToJson, parseJson, rowToJson, stringifyJson } from "../../src/rows/index.js";
import { decide, readHolds, readRun, reportOn, syncNow } from "../../src/runs/index.js";
import { hasPostgres } from "./postgres.js";
import { fileSource, postgresSource } from "./project.js";

export const stats = (inserts, updates, deletes) => ({ inserts, updates, deletes });
export const numbered = (count, row = (_id) => ({})) =>
  Array.from({ length: count }, (_, at) => ({ id: at + 1, ...row(at + 1) }));
export const anyDestination = hasPostgres ? "table" : "json";

export async function collect(batches) {
  const all = [];
  for await (const batch of batches) all.push(...batch);
  return all;
}

let pipelines = 0;

/**
 * A new pipeline in a project, and short ways to run and read it. `from` is "json", "csv" or "table", and `to` is
 * "json", "table" or nothing. Tables are `${name}_in` and `${name}_out` in the project's database.
 */
export async function createPipeline(project, { from = "json", to = undefined, sources = [], ...settings } = {}) {
  const name = `p${++pipelines}`;
  const { store } = project;
  const { sql } = store;
  const file = `${name}_in.${from}`;
  const endpoint = (id, kind, path) =>
    kind === "table" ? postgresSource(id, project.database.url) : fileSource(id, path);
  const base = {
    name,
    source: "in",
    ...(from === "table" && { sourceConfig: { table: `${name}_in` } }),
    ...(to && { destination: "out" }),
    ...(to === "table" && { destinationConfig: { table: `${name}_out` } }),
  };
  const id = async () => (await findPipeline(sql, self.config.name)).id;
  const history = async () => openHistory(sql, await id());
  const snapshot = async (number) => requireSnapshot(sql, await id(), number);
  const comparison = async (a, b) =>
    b === undefined
      ? diffOf(await history(), await snapshot(a))
      : compare(await history(), await snapshot(a), await snapshot(b));
  const shown = (items) => items.map(({ change }) => changeToJson(change));
  const decideOn = (verdict) => async (report, extra) =>
    reportOn(
      sql,
      await decide(store, self.config, await readRun(sql, report.run), { verdict, by: "reviewer", ...extra }),
    );
  const self = {
    name,
    config: undefined,
    id,
    history,
    snapshot,
    async configure(changes = {}) {
      const all = [endpoint("in", from, file), ...(to ? [endpoint("out", to, `${name}_out.json`)] : []), ...sources];
      [self.config] = (
        await project.configure({ sources: all, sync: [{ ...base, ...settings, ...changes }] })
      ).pipelines;
    },
    /** Rows for a JSON file, or a file's text. */
    setSource: (rows) => project.write(file, typeof rows === "string" ? rows : stringifyJson(rows)),
    async sync(rows, options = {}) {
      if (rows !== undefined) self.setSource(rows);
      return reportOn(sql, await syncNow(store, self.config, { triggeredBy: "test", reconcile: false, ...options }));
    },
    approve: decideOn("APPROVED"),
    reject: decideOn("REJECTED"),
    async rows(number) {
      const [known, found] = [await history(), await snapshot(number)];
      const rows = await collect(rowsInOrder(known, found));
      return rows.map(({ cells }) => rowToJson(layoutAt(known, found.number).columns, cells));
    },
    /** Between two snapshots, or of one against the snapshot before it. */
    changes: async (a, b, filter) => shown(await collect(comparedChanges(await comparison(a, b), filter))),
    stats: async (a, b) => comparedStats(await comparison(a, b)),
    columnChanges: async (a, b) => comparedColumns(await comparison(a, b)),
    rowEvents: async (filter = {}) => collect(rowEvents(await history(), filter)),
    rowHistory: async (key) => shown(await self.rowEvents({ key: String(key) })),
    events: async (types) => readEvents(sql, { pipelineId: await id(), types, after: 0, limit: 10_000 }),
    holds: async () => readHolds(sql, await findPipeline(sql, self.config.name)),
    async plan(report) {
      const groups = await shownGroups(sql, await readRun(sql, report.run));
      const planned = await collect(plannedChanges(await history(), groups));
      return planned.map(({ group: { state, risk, reasons }, change }) => ({
        ...changeToJson(change),
        state,
        risk,
        reasons,
      }));
    },
    async documents(report) {
      const stored = await documentsOfRuns(sql, [report.run]);
      return Promise.all(stored.map((document) => renderDocument(sql, { name, config: self.config }, document)));
    },
    /** The destination's rows by `id`, or undefined if it doesn't exist. */
    async destination() {
      const byId = (rows) => rows.toSorted((a, b) => (a.id < b.id ? -1 : 1));
      const path = join(project.directory, `${name}_out.json`);
      if (to === "json") return existsSync(path) ? byId(parseJson(readFileSync(path, "utf8"))) : undefined;
      const [{ exists }] = await project.database.sql`select to_regclass(${`${name}_out`}) is not null as exists`;
      if (!exists) return undefined;
      const rows = await project.database.sql.unsafe(`select to_json(t)::text as row from ${name}_out t`);
      return byId(rows.map(({ row }) => parseJson(row)));
    },
  };
  await self.configure();
  return self;
}
