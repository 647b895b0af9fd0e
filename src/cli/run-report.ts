// What a run came to, for people and as a line of JSON.

import { counted, figure, visible } from "../base/index.js";
import { isGroup, type PipelineConfig } from "../config/index.js";
import { isGroupHold } from "../delivery/index.js";
import { nameInGroup, type Pipeline, readPipeline } from "../history/index.js";
import { totalChanges } from "../rows/index.js";
import { isPaused, type Run, reportOn, reportOnGroup, wholeRun } from "../runs/index.js";
import type { Db } from "../store/index.js";
import { columnLines } from "./changes.js";
import { complain, EXIT, type ExitStatus, errorText, reportError } from "./exit.js";
import type { ListOptions } from "./lists.js";
import { tableLines, warnOfTables } from "./many-tables.js";
import { nextCommand } from "./next-command.js";
import type { CommonOptions } from "./options.js";
import { jsonText, print, printJson } from "./output.js";
import { describeStats, describeStatus } from "./summaries.js";

type Report = Awaited<ReturnType<typeof reportOn>>;
type GroupReport = Awaited<ReturnType<typeof reportOnGroup>>;

function exitStatusOf({ status, error }: Report | GroupReport): ExitStatus {
  if (error !== null) return EXIT.failed;
  if (status === "HELD") return EXIT.held;
  return ["SUCCEEDED", "REJECTED"].includes(status) ? EXIT.done : EXIT.failed;
}

export function changeFacts({ stats, held, withheld }: Pick<Report, "stats" | "held" | "withheld">): string[] {
  const facts = [
    stats && describeStats(stats),
    held > 0 && `${figure(held)} held`,
    withheld > 0 && `${figure(withheld)} withheld`,
  ];
  return facts.filter((fact) => typeof fact === "string");
}

/** A line for each table that has changes or is held, first those that cause a hold. */
export function changedTableRows(
  tables: readonly (Pick<Report, "stats" | "held" | "withheld" | "reasons"> & { pipeline: string })[],
) {
  return tables
    .filter(({ stats, withheld, reasons }) => (stats ? totalChanges(stats) : 0) + withheld + reasons.length > 0)
    .sort((a, b) => Number(a.reasons.every(isGroupHold)) - Number(b.reasons.every(isGroupHold)))
    .map((each) => [visible(nameInGroup({ name: each.pipeline })), changeFacts(each).join("; ")]);
}

function reportLines(name: string, report: Report | GroupReport, options: ListOptions): string[] {
  const { status, snapshot, rows, reasons } = report;
  const tables = "tables" in report ? report.tables : undefined;
  const read = `snapshot ${snapshot}, ${tables ? `${counted(tables.length, "table")}, ` : ""}${counted(rows ?? 0, "row")}`;
  const facts = [...(snapshot === null ? [] : [read]), ...changeFacts(report)];
  const head = [
    [`${visible(name)}: ${describeStatus(status)}`, ...facts].join("; "),
    ...tableLines(changedTableRows(tables ?? []), options, "--json has a line for each."),
    ...("tables" in report
      ? report.tables.flatMap((each) =>
          columnLines(each).map((line) => `  ${visible(nameInGroup({ name: each.pipeline }))}: ${line}`),
        )
      : columnLines(report).map((line) => `  ${line}`)),
  ];
  if (status !== "HELD") return head;
  const review = nextCommand(options, "review", name);
  return [...head, ...reasons.map((reason) => `  ${visible(reason)}`), `  Review it with: ${review}`];
}

/**
 * Shows how a run ended, and gives the exit status that this calls for. A table's run is shown as its group's. With
 * `failed: false`, an error that the run had earlier is left out.
 */
export async function reportRun(
  db: Db,
  name: string,
  given: Run,
  options: ListOptions,
  { failed = true, after = 0 } = {},
) {
  const run = { ...(await wholeRun(db, given)), ...(!failed && { error: null }) };
  const { isGroup: grouped } = await readPipeline(db, run.pipelineId);
  const report = await (grouped ? reportOnGroup(db, run, after) : reportOn(db, run));
  const tables = "tables" in report ? report.tables : [{ pipeline: name, ...report }];
  if (options.json) await print(...[...tables, ...(grouped ? [report] : [])].map(jsonText));
  else await print(...reportLines("group" in report ? report.group : name, report, options));
  warnOfTables(tables);
  if (report.error !== null) complain(report.error);
  return exitStatusOf(report);
}

/** A restore pauses the schedule, and deciding it resumes nothing. */
export async function pausedLines(db: Db, pipeline: Pipeline, options: CommonOptions): Promise<string[]> {
  if (options.json || !(await isPaused(db, pipeline.groupId ?? pipeline.id))) return [];
  const resume = nextCommand(options, "resume", pipeline.group ?? pipeline.name);
  return [`The schedule is paused. Once the source is right, resume it with: ${resume}`];
}

/** The JSON line of a pipeline that has no run. */
export const NO_RUN = {
  run: null,
  status: "FAILED",
  snapshot: null,
  rows: null,
  read: null,
  chunksReused: 0,
  stats: null,
  columnChanges: [],
  backfilled: 0,
  held: 0,
  withheld: 0,
  error: null,
  reasons: [],
  warnings: [],
};

const {
  chunksReused: _reused,
  columnChanges: _columns,
  backfilled: _backfilled,
  warnings: _warnings,
  ...SUMMED
} = NO_RUN;
export const NO_GROUP_RUN = { ...SUMMED, tables: [] };

/** Reports an error that left these without a run. Null stands for those whose names aren't known. */
export async function reportNoRun(wanted: (PipelineConfig | string | null)[], error: unknown, { json }: CommonOptions) {
  for (const each of json ? wanted : []) {
    const name = each === null || typeof each === "string" ? each : each.name;
    const grouped = each !== null && typeof each !== "string" && isGroup(each);
    await printJson({
      ...(grouped ? { group: name, ...NO_GROUP_RUN } : { pipeline: name, ...NO_RUN }),
      error: errorText(error),
    });
  }
  return reportError(error);
}
