import { revertRun } from "../app/index.js";
import { counted, visible } from "../base/index.js";
import { countIn, groupsOfRun, plannedChanges, selectGroups } from "../delivery/index.js";
import { openHistory, readPipeline } from "../history/index.js";
import { pipelineError, type Run, tableRuns } from "../runs/index.js";
import type { Db } from "../store/index.js";
import { changeLines } from "./changes.js";
import type { ExitStatus } from "./exit.js";
import { batchSizeOf, type ListOptions, printList } from "./lists.js";
import { nextCommand } from "./next-command.js";
import { print } from "./output.js";
import { withProject } from "./project.js";
import { pausedLines, reportRun } from "./run-report.js";
import { colours } from "./text.js";
import { runById } from "./typed-run.js";
import { workOptions } from "./work.js";

/** Lists the rows of one table that a revert leaves as they are. Returns how many there are. */
async function printWithheld(db: Db, run: Run, options: ListOptions): Promise<number> {
  const groups = selectGroups(await groupsOfRun(db, run.id), { state: "WITHHELD" });
  const total = countIn(groups, "WITHHELD");
  if (total === 0) return 0;
  const [{ name }, history] = [await readPipeline(db, run.pipelineId), await openHistory(db, run.pipelineId)];
  await print("", `${visible(name)}: ${counted(total, "row")} can't be put back without losing something later:`);
  const changes = plannedChanges(history, groups, { batchSize: batchSizeOf(options) });
  await printList(changes, { ...options, total }, ({ change, group }) =>
    changeLines(change, { full: options.full, remark: colours.dim(visible(group.reasons.join(". "))) }),
  );
  return total;
}

export function revert(id: string, options: ListOptions): Promise<ExitStatus> {
  return withProject(options, async (project) => {
    const db = project.store.sql;
    const { pipeline, id: reverted } = await runById(project, id, options, "runs");
    const run = await revertRun(project, reverted, workOptions(pipeline.name, options)).catch((error) => {
      throw pipelineError(pipeline, error);
    });
    const status = await reportRun(db, pipeline.name, run, options);
    let withheld = 0;
    for (const part of options.json ? [] : [run, ...(await tableRuns(db, run.id))])
      withheld += await printWithheld(db, part, options);
    if (withheld > 0) {
      const approve = nextCommand(options, "approve", run.id, "--withheld");
      await print("", `These are withheld. To put them back all the same, or some with --key: ${approve}`);
    }
    await print(...(await pausedLines(db, pipeline, options)));
    return status;
  });
}
