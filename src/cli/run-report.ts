// What a run came to, for people and as a line of JSON.

import { counted, figure, quote, visible } from "../base/index.js";
import type { Pipeline } from "../history/index.js";
import { isPaused, type Run, reportOn } from "../runs/index.js";
import type { Db } from "../store/index.js";
import { complain, EXIT, type ExitStatus, errorText, reportError, warn } from "./exit.js";
import { nextCommand } from "./next-command.js";
import type { CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { describeStats, describeStatus } from "./summaries.js";

type Report = Awaited<ReturnType<typeof reportOn>>;

function exitStatusOf({ status, error }: Report): ExitStatus {
  if (error !== null) return EXIT.failed;
  if (status === "HELD") return EXIT.held;
  return ["SUCCEEDED", "REJECTED"].includes(status) ? EXIT.done : EXIT.failed;
}

function reportLines(pipeline: string, report: Report, options: CommonOptions): string[] {
  const { status, snapshot, rows, stats, held, withheld, reasons } = report;
  const facts = [
    snapshot !== null && `snapshot ${snapshot}, ${counted(rows ?? 0, "row")}`,
    stats && describeStats(stats),
    held > 0 && `${figure(held)} held`,
    withheld > 0 && `${figure(withheld)} withheld`,
  ];
  const head = [`${visible(pipeline)}: ${describeStatus(status)}`, ...facts.filter(Boolean)].join("; ");
  if (status !== "HELD") return [head];
  const review = nextCommand(options, "review", pipeline);
  return [head, ...reasons.map((reason) => `  ${visible(reason)}`), `  Review it with: ${review}`];
}

/** Shows how a run ended, and gives the exit status that this calls for. */
export async function reportRun(db: Db, pipeline: string, run: Run, options: CommonOptions): Promise<ExitStatus> {
  const report = await reportOn(db, run);
  await (options.json ? printJson({ pipeline, ...report }) : print(...reportLines(pipeline, report, options)));
  for (const warning of report.warnings) warn(`Pipeline ${quote(pipeline)}: ${warning}`);
  if (report.error !== null) complain(report.error);
  return exitStatusOf(report);
}

/** A restore pauses the schedule, and deciding it resumes nothing. */
export async function pausedLines(db: Db, { id, name }: Pipeline, options: CommonOptions): Promise<string[]> {
  if (options.json || !(await isPaused(db, id))) return [];
  return [`The schedule is paused. Once the source is right, resume it with: ${nextCommand(options, "resume", name)}`];
}

/** The JSON line of a pipeline that has no run. */
export const NO_RUN = {
  run: null,
  status: "FAILED",
  snapshot: null,
  rows: null,
  chunksReused: 0,
  stats: null,
  held: 0,
  withheld: 0,
  error: null,
  reasons: [],
  warnings: [],
};

/** Reports an error that left these pipelines without a run. Null stands for those whose names aren't known. */
export async function reportNoRun(pipelines: (string | null)[], error: unknown, { json }: CommonOptions) {
  for (const pipeline of json ? pipelines : []) await printJson({ pipeline, ...NO_RUN, error: errorText(error) });
  return reportError(error);
}
