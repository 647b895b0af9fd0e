import { integer, json, text } from "drizzle-orm/pg-core";
import type { HowRead } from "../history/index.js";
import type { ChangeStats } from "../rows/index.js";
import type { RunStage, RunStatus } from "../runs/index.js";
import { int8, moment, pipelineId, rowtrail } from "../store/index.js";

/** A disposable cache for metrics: what a pipeline's events add up to, through a position. */
export const totals = rowtrail.table("totals", {
  pipelineId: pipelineId().primaryKey(),
  through: int8("through").notNull(),
  sums: json("sums").$type<Totals>().notNull(),
});

export interface Totals {
  /** A run that was held counts again when it ends. */
  outcomes: Partial<Record<RunStatus, number>>;
  retries: number;
  /** Of each run until it first ended or was held. */
  stages: Partial<Record<RunStage, { runs: number; milliseconds: number }>>;
  rowsRead: number;
  snapshotRows: number;
  /** These three are absent until there is something to count. */
  rowsFetched?: number;
  reads?: Partial<Record<HowRead["method"], number>>;
  missed?: number;
  changed: ChangeStats;
  delivered: ChangeStats;
  lastSuccess: number | null;
}

/** One row. Every server and worker reloads its configuration when the count changes. */
export const reloads = rowtrail.table("reloads", {
  id: integer("id").primaryKey(),
  count: integer("count").notNull(),
  requestedAt: moment("requested_at").notNull(),
});

/** When each schedule is next due. A worker that starts sets a missing one from the configuration. */
export const timers = rowtrail.table("timers", {
  pipelineId: pipelineId().primaryKey(),
  /** The cron and time zone that `nextRunAt` was computed from. */
  schedule: text("schedule"),
  nextRunAt: moment("next_run_at"),
});
