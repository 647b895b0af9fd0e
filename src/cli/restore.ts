import { planRestore } from "../app/index.js";
import type { GivenMoment } from "../history/index.js";
import type { ExitStatus } from "./exit.js";
import type { CommonOptions } from "./options.js";
import { print } from "./output.js";
import { pausedLines, printReport } from "./run-report.js";
import { withService } from "./service.js";
import { workOptions } from "./work.js";

export function restore(
  pipeline: string,
  at: GivenMoment,
  options: CommonOptions & { key?: string[] },
): Promise<ExitStatus> {
  return withService(options, async ({ ask }) => {
    const { report, paused } = await ask(planRestore, { ...options, pipeline, at }, workOptions(pipeline, options));
    const status = await printReport(pipeline, report, options);
    await print(...pausedLines(paused, options));
    return status;
  });
}
