import { type AnswerOf, askRunToRevert, planRevert } from "../app/index.js";
import { counted, visible } from "../base/index.js";
import { changeLines } from "./changes.js";
import type { ExitStatus } from "./exit.js";
import { type ListOptions, listing, printList } from "./lists.js";
import { nextCommand } from "./next-command.js";
import { print } from "./output.js";
import { pausedLines, printReport } from "./run-report.js";
import { withService } from "./service.js";
import { colours } from "./text.js";
import { workOptions } from "./work.js";

type Planned = AnswerOf<typeof planRevert>;

/** Lists the rows that a revert leaves as they are. */
async function printWithheld({ run, withheld }: Planned, options: ListOptions): Promise<void> {
  for (const { pipeline, total, changes } of withheld) {
    await print("", `${visible(pipeline)}: ${counted(total, "row")} can't be put back without losing something later:`);
    await printList(changes, { ...options, total }, ({ change, reasons }) =>
      changeLines(change, { full: options.full, remark: colours.dim(visible(reasons.join(". "))) }),
    );
  }
  const approve = nextCommand(options, "approve", run, "--withheld");
  await print("", `These are withheld. To put them back all the same, or some with --key: ${approve}`);
}

export function revert(typed: string, options: ListOptions): Promise<ExitStatus> {
  return withService(options, async ({ ask, read }) => {
    const { run, pipeline } = await ask(askRunToRevert, { run: typed });
    async function show(planned: Planned): Promise<ExitStatus> {
      const status = await printReport(pipeline, planned.report, options);
      if (!options.json && planned.withheld.length > 0) await printWithheld(planned, options);
      await print(...pausedLines(planned.paused, options));
      return status;
    }
    return read(planRevert, { ...listing(options), run }, show, workOptions(pipeline, options));
  });
}
