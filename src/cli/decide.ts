// The commands approve and reject.

import { decideRun, requireTable, storedRun, tableOfGroup } from "../app/index.js";
import { quote, RowtrailError } from "../base/index.js";
import { type Decision, decisionsOfRuns, shownGroups, VANISHED } from "../delivery/index.js";
import { findPipeline, openHistory, type Pipeline } from "../history/index.js";
import { sumStats, totalChanges } from "../rows/index.js";
import { pipelineError, type Run, readHolds, tableRuns, wholeRun } from "../runs/index.js";
import { type Db, newestPosition } from "../store/index.js";
import { badUsage, EXIT, type ExitStatus } from "./exit.js";
import { type SelectionOptions, selection } from "./filters.js";
import { nextCommand } from "./next-command.js";
import type { CommonOptions } from "./options.js";
import { print } from "./output.js";
import { type Project, withProject } from "./project.js";
import { pausedLines, reportRun } from "./run-report.js";
import { describeStats } from "./summaries.js";
import { runById } from "./typed-run.js";
import { userName } from "./user.js";
import { workOptions } from "./work.js";

type DecideOptions = CommonOptions & SelectionOptions & { comment?: string; withNeeded?: boolean };

/** The run that a group or one of its tables would show in a review. */
async function reviewedRun({ db }: Project, pipeline: Pipeline, options: DecideOptions): Promise<string> {
  const { heldRun, gatedRun, withheld } = await readHolds(db, pipeline);
  const id = (options.withheld ? undefined : heldRun?.id) ?? (withheld > 0 ? gatedRun : null);
  if (id) return id;
  const state = options.withheld ? "withheld" : "held";
  throw pipelineError(pipeline, new RowtrailError("NOTHING_TO_DECIDE", `Nothing is ${state}.`));
}

/** By its id, by the first eight digits of that, or by the name of a group or of one of its tables. */
async function typedRun(project: Project, id: string, options: DecideOptions) {
  const named = await findPipeline(project.db, id);
  if (named?.isGroup || named?.group) return storedRun(project, await reviewedRun(project, named, options));
  return runById(project, id, options, "review");
}

/** With --table, that table's part of a group's run. */
async function selectedRun(project: Project, id: string, options: DecideOptions) {
  const run = await typedRun(project, id, options);
  if (options.table === undefined) {
    if (options.key) await requireTable(project, run.pipeline, "a key belongs to one table, so add --table NAME");
    return run;
  }
  const table = await tableOfGroup(project, run.pipeline, options.table);
  const part = (await tableRuns(project.db, run.id)).find(({ pipelineId }) => pipelineId === table.id);
  if (part) return { ...part, pipeline: table };
  throw badUsage(`${quote(table.name)} has no part in that run. Run: ${nextCommand(options, "review", table.name)}`);
}

async function selectionIn(db: Db, run: Run & { pipeline: Pipeline }, options: DecideOptions) {
  if (!run.pipeline.isGroup)
    return selection(await openHistory(db, run.pipelineId), await shownGroups(db, run), options);
  const parts = await tableRuns(db, run.id);
  const histories = await Promise.all(parts.map(({ pipelineId }) => openHistory(db, pipelineId)));
  return selection(histories, (await Promise.all(parts.map((part) => shownGroups(db, part)))).flat(), options);
}

/** Sums up the decisions that this command made: those `after` a position of the log. */
async function decidedLine(
  db: Db,
  given: Run,
  owner: Run,
  verdict: Decision["verdict"],
  after: number,
): Promise<string> {
  const ids = [owner, ...(await tableRuns(db, owner.parentId ?? owner.id))].map(({ id }) => id);
  const made = (await decisionsOfRuns(db, ids)).filter(
    ({ position, data }) => position > after && data.decidedBy === userName(),
  );
  const stats = sumStats([...new Map(made.map(({ position, data }) => [position, data])).values()]);
  const vanished = made.some(({ data }) => data.reasons.includes(VANISHED));
  const tables = new Set(made.map(({ pipelineId }) => pipelineId)).size;
  const what = totalChanges(stats) > 0 ? describeStats(stats) : vanished ? "no rows" : "the change of columns";
  const where = `${tables > 1 ? ` in ${tables} tables` : ""}${owner.id === given.id ? "" : `, which had moved on to run ${owner.id}`}`;
  const left = vanished ? " What is gone from the source has left the group." : "";
  return `${verdict === "APPROVED" ? "Approved" : "Rejected"} ${what}${where}.${left}`;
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
    const { db } = project;
    const run = await selectedRun(project, id, options);
    const { pipeline } = run;
    const only = await selectionIn(db, run, options);
    const before = await newestPosition(db);
    const owner = await decideRun(project, run.id, {
      ...workOptions(pipeline.name, options),
      verdict,
      only: only && { ...only, state: options.withheld ? "WITHHELD" : "HELD" },
      withNeeded: options.withNeeded,
      comment: options.comment,
    }).catch(async (error) => {
      throw pipelineError(pipeline, await withNextStep(db, pipeline, error, options));
    });
    if (!options.json) await print(await decidedLine(db, run, owner, verdict, before));
    // An earlier failure of the run is no failure of a rejection, which delivers nothing.
    const status = await reportRun(db, pipeline.name, owner, options, {
      failed: verdict === "APPROVED",
      after: before,
    });
    if (run.restoredSnapshot !== null && (await wholeRun(db, owner)).status !== "HELD")
      await print(...(await pausedLines(db, pipeline, options)));
    return verdict === "REJECTED" && status === EXIT.failed ? EXIT.done : status;
  });
}

export const approve = (id: string, options: DecideOptions) => giveVerdict("APPROVED", id, options);
export const reject = (id: string, options: DecideOptions) => giveVerdict("REJECTED", id, options);
