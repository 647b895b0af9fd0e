// The commands approve and reject.

import { decideRun, storedRun } from "../app/index.js";
import { codeOf, quote, RowtrailError } from "../base/index.js";
import { pipelineNamed } from "../config/index.js";
import { type Decision, decisionsOfRuns, shownGroups } from "../delivery/index.js";
import { openHistory, type Pipeline } from "../history/index.js";
import { totalChanges } from "../rows/index.js";
import { pipelineError, type Run, readHolds, runsByShortId } from "../runs/index.js";
import type { Db } from "../store/index.js";
import { badUsage, EXIT, type ExitStatus } from "./exit.js";
import { type SelectionOptions, selection } from "./filters.js";
import { nextCommand } from "./next-command.js";
import type { CommonOptions } from "./options.js";
import { print } from "./output.js";
import { type Project, withProject } from "./project.js";
import { pausedLines, reportRun } from "./run-report.js";
import { describeStats } from "./summaries.js";
import { userName } from "./user.js";
import { workOptions } from "./work.js";

type DecideOptions = CommonOptions & SelectionOptions & { comment?: string };

/** By its id, or by the first eight digits of that. */
async function typedRun(project: Project, id: string, options: CommonOptions) {
  const alike = await runsByShortId(project.db, id);
  if (alike.length > 1)
    throw badUsage(`Several runs start with ${id}. Give one of: ${alike.map((run) => run.id).join(", ")}`);
  return storedRun(project, alike[0]?.id ?? id).catch((error) => {
    if (codeOf(error) !== "RUN_NOT_FOUND") throw error;
    const pipeline = pipelineNamed(project.config, id) ? id : "PIPELINE";
    throw badUsage(`There is no run ${quote(id)}. Find the id with: ${nextCommand(options, "review", pipeline)}`);
  });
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

function giveVerdict(verdict: Decision["verdict"], id: string, options: DecideOptions): Promise<ExitStatus> {
  return withProject(options, async (project) => {
    const { store } = project;
    const run = await typedRun(project, id, options);
    const { pipeline } = run;
    const only = selection(await openHistory(store.sql, pipeline.id), await shownGroups(store.sql, run), options);
    const owner = await decideRun(project, run.id, {
      ...workOptions(pipeline.name, options),
      verdict,
      only: only && { ...only, state: options.withheld ? "WITHHELD" : "HELD" },
      comment: options.comment,
    }).catch(async (error) => {
      throw pipelineError(pipeline, await withNextStep(store.sql, pipeline, error, options));
    });
    if (!options.json) await print(await decidedLine(store.sql, owner, verdict));
    // An earlier failure of the run is no failure of a rejection, which delivers nothing.
    const shown = verdict === "REJECTED" ? { ...owner, error: null } : owner;
    const status = await reportRun(store.sql, pipeline.name, shown, options);
    if (run.restoredSnapshot !== null && owner.status !== "HELD")
      await print(...(await pausedLines(store.sql, pipeline, options)));
    return verdict === "REJECTED" && status === EXIT.failed ? EXIT.done : status;
  });
}

export const approve = (id: string, options: DecideOptions) => giveVerdict("APPROVED", id, options);
export const reject = (id: string, options: DecideOptions) => giveVerdict("REJECTED", id, options);
