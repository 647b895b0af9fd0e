// The commands approve and reject.
import { decisionsOfRuns } from "../log/events.js";
import { openHistory } from "../log/history.js";
import { type Pipeline, readPipeline } from "../log/pipelines.js";
import { shownGroups } from "../log/plan-groups.js";
import { findRun, type Run, runsByShortId } from "../log/runs.js";
import type { Db } from "../log/store.js";
import { totalChanges } from "../rows/changes.js";
import { quote } from "../rows/errors.js";
import { pipelineError } from "../sync/attempt.js";
import { type Decision, decide } from "../sync/decide.js";
import { badUsage, EXIT, type ExitStatus } from "./exit.js";
import { type SelectionOptions, selection } from "./filters.js";
import { nextCommand } from "./next-command.js";
import type { CommonOptions } from "./options.js";
import { print } from "./output.js";
import { configOf, type Project, withProject } from "./project.js";
import { reportRun } from "./run-report.js";
import { describeStats } from "./summaries.js";
import { userName } from "./user.js";
import { workOptions } from "./work.js";

type DecideOptions = CommonOptions & SelectionOptions & { comment?: string };

async function requireRun({ config, store }: Project, id: string, options: CommonOptions): Promise<Run> {
  const alike = await runsByShortId(store.sql, id);
  if (alike.length > 1)
    throw badUsage(`Several runs start with ${id}. Give one of: ${alike.map((run) => run.id).join(", ")}`);
  const run = alike[0] ?? (await findRun(store.sql, id));
  if (run) return run;
  const pipeline = config.pipelines.some(({ name }) => name === id) ? id : "PIPELINE";
  throw badUsage(`There is no run ${quote(id)}. Find the id with: ${nextCommand(options, "review", pipeline)}`);
}

async function decidedLine(db: Db, owner: Run, verdict: Decision["verdict"]): Promise<string> {
  const decision = (await decisionsOfRuns(db, [owner.id])).findLast(({ data }) => data.decidedBy === userName());
  const stats = decision?.data.stats;
  const what = stats && totalChanges(stats) > 0 ? describeStats(stats) : "the change of columns";
  const where = decision?.data.through ? `, which had moved on to run ${owner.id}` : "";
  return `${verdict === "APPROVED" ? "Approved" : "Rejected"} ${what}${where}.`;
}

export function pausedLines({ name, paused }: Pipeline, options: CommonOptions): string[] {
  if (!paused || options.json) return [];
  return [`The schedule is paused. Once the source is right, resume it with: ${nextCommand(options, "resume", name)}`];
}

function decideRun(verdict: Decision["verdict"], id: string, options: DecideOptions): Promise<ExitStatus> {
  return withProject(options, async (project) => {
    const { store, config } = project;
    const run = await requireRun(project, id, options);
    const pipeline = await readPipeline(store.sql, run.pipelineId);
    const only = selection(await openHistory(store.sql, pipeline.id), await shownGroups(store.sql, run), options);
    const owner = await decide(store, configOf(config, pipeline), run, {
      ...workOptions(pipeline.name, options),
      verdict,
      only: only && { ...only, state: options.withheld ? "WITHHELD" : "HELD" },
      by: userName(),
      comment: options.comment,
    }).catch((error) => Promise.reject(pipelineError(pipeline, error)));
    if (!options.json) await print(await decidedLine(store.sql, owner, verdict));
    // An earlier failure of the run is no failure of a rejection, which delivers nothing.
    const shown = verdict === "REJECTED" ? { ...owner, error: null } : owner;
    const status = await reportRun(store.sql, pipeline.name, shown, options);
    if (run.restoredSnapshot !== null && owner.status !== "HELD") await print(...pausedLines(pipeline, options));
    return verdict === "REJECTED" && status === EXIT.failed ? EXIT.done : status;
  });
}

export const approve = (id: string, options: DecideOptions) => decideRun("APPROVED", id, options);
export const reject = (id: string, options: DecideOptions) => decideRun("REJECTED", id, options);
