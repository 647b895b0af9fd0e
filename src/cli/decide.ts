// The commands approve and reject.

import { quote, RowtrailError } from "../base/index.js";
import { pipelineNamed } from "../config/index.js";
import { shownGroups } from "../delivery/index.js";
import { openHistory, type Pipeline, readPipeline } from "../history/index.js";
import { totalChanges } from "../rows/index.js";
import { type Decision, decide, findRun, pipelineError, type Run, readHolds, runsByShortId } from "../runs/index.js";
import { type Db, decisionsOfRuns } from "../store/index.js";
import { badUsage, EXIT, type ExitStatus } from "./exit.js";
import { type SelectionOptions, selection } from "./filters.js";
import { nextCommand } from "./next-command.js";
import type { CommonOptions } from "./options.js";
import { print } from "./output.js";
import { findConfig, type Project, withProject } from "./project.js";
import { pausedLines, reportRun } from "./run-report.js";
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
  const pipeline = pipelineNamed(config, id) ? id : "PIPELINE";
  throw badUsage(`There is no run ${quote(id)}. Find the id with: ${nextCommand(options, "review", pipeline)}`);
}

async function decidedLine(db: Db, owner: Run, verdict: Decision["verdict"]): Promise<string> {
  const decision = (await decisionsOfRuns(db, [owner.id])).findLast(({ data }) => data.decidedBy === userName());
  const stats = decision?.data.stats;
  const what = stats && totalChanges(stats) > 0 ? describeStats(stats) : "the change of columns";
  const where = decision?.data.through ? `, which had moved on to run ${owner.id}` : "";
  return `${verdict === "APPROVED" ? "Approved" : "Rejected"} ${what}${where}.`;
}

async function withNextStep(db: Db, pipeline: Pipeline, error: unknown, options: DecideOptions): Promise<unknown> {
  if (!(error instanceof RowtrailError) || error.code !== "NOTHING_TO_DECIDE") return error;
  const review = nextCommand(options, "review", pipeline.name, ...(options.withheld ? ["--withheld"] : []));
  const hidden = !options.withheld && (await readHolds(db, pipeline)).withheld > 0;
  const aside = hidden ? "Rejected changes can be approved only with --withheld. " : "";
  return new RowtrailError(error.code, `${error.message} ${aside}Run: ${review}`);
}

function decideRun(verdict: Decision["verdict"], id: string, options: DecideOptions): Promise<ExitStatus> {
  return withProject(options, async (project) => {
    const { store } = project;
    const run = await requireRun(project, id, options);
    const pipeline = await readPipeline(store.sql, run.pipelineId);
    const only = selection(await openHistory(store.sql, pipeline.id), run, await shownGroups(store.sql, run), options);
    const owner = await decide(store, await findConfig(project, pipeline), run, {
      ...workOptions(pipeline.name, options),
      verdict,
      only: only && { ...only, state: options.withheld ? "WITHHELD" : "HELD" },
      by: userName(),
      comment: options.comment,
    }).catch(async (error) => {
      throw pipelineError(pipeline, await withNextStep(store.sql, pipeline, error, options));
    });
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
