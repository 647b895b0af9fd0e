import { restore } from "../../src/audit/index.js";
import { findPipeline } from "../../src/history/index.js";
import { decide, readRun, reportOnGroup, syncNow, wholeRun } from "../../src/runs/index.js";
import { postgresSource } from "./project.js";

let groups = 0;

/**
 * A new group in a project, from an empty database to another, and short ways to run and read it. `given` may have a
 * SQL Server or MySQL database as `from` or `to`.
 */
export async function createGroup(project, schema, settings = {}, given = {}) {
  const name = `g${++groups}`;
  const [from, to] = [given.from ?? (await project.borrowDatabase()), given.to ?? (await project.borrowDatabase())];
  const { store } = project;
  const runIn = (database) => database.run ?? ((text) => database.sql.unsafe(text).values());
  const endpoint = (id, { url, sql, type = "Sqlserver" }) => ({ ...postgresSource(id, url), ...(!sql && { type }) });
  const report = async (run) => reportOnGroup(store.sql, await wholeRun(store.sql, run));
  const decideOn =
    (verdict) =>
    async ({ run }, extra) =>
      report(await decide(store, self.config, await readRun(store.sql, run), { verdict, by: "reviewer", ...extra }));
  const self = {
    name,
    from,
    to,
    config: undefined,
    source: runIn(from),
    destination: runIn(to),
    async configure(changes = {}, others = []) {
      const sources = [endpoint("in", self.from), endpoint("out", self.to)];
      const group = { name, source: "in", destination: "out", tables: ["*"], ...settings, ...changes };
      self.all = await project.configure({ sources, sync: [group, ...others] });
      [self.config] = self.all.groups;
    },
    all: undefined,
    /** Runs the statements in the source, and then the group. */
    async sync(statements, options = {}) {
      if (statements) await self.source(statements);
      return report(await syncNow(store, self.config, { triggeredBy: "test", reconcile: false, ...options }));
    },
    approve: decideOn("APPROVED"),
    reject: decideOn("REJECTED"),
    restore: async (snapshot, more) => report(await restore(store, self.config, { snapshot, by: "test", ...more })),
    pipeline: (table) => findPipeline(store.sql, table ? `${name}.${table}` : name),
    /** A table's line of a report. */
    of: ({ tables }, table) => tables.find(({ pipeline }) => pipeline === `${name}.${table}`),
    /** The first column of a table of the destination, in order. */
    ids: async (table) => (await self.destination(`select * from ${table} order by 1`)).map(([id]) => id),
    close: () => Promise.all([from.giveBack?.(), to.giveBack?.()]),
  };
  await self.source(schema);
  await self.configure();
  return self;
}
