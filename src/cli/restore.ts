import { configuredPipeline, restoreSnapshot } from "../app/index.js";
import { codeOf } from "../base/index.js";
import { type GivenMoment, readPipeline } from "../history/index.js";
import { pipelineError } from "../runs/index.js";
import type { ExitStatus } from "./exit.js";
import type { CommonOptions } from "./options.js";
import { print } from "./output.js";
import { withProject } from "./project.js";
import { pausedLines, reportRun } from "./run-report.js";
import { workOptions } from "./work.js";

export function restore(
  name: string,
  at: GivenMoment,
  options: CommonOptions & { key?: string[] },
): Promise<ExitStatus> {
  return withProject(options, async (project) => {
    const { store } = project;
    const config = configuredPipeline(project.config, name);
    const request = { ...workOptions(name, options), at, keys: options.key?.map((text) => ({ text })) };
    const run = await restoreSnapshot(project, name, request).catch((error) => {
      throw ["NOT_SYNCED", "NEEDS_TABLE", "PIPELINE_NOT_FOUND"].includes(codeOf(error) ?? "")
        ? error
        : pipelineError(config, error);
    });
    const status = await reportRun(store.sql, name, run, options);
    await print(...(await pausedLines(store.sql, await readPipeline(store.sql, run.pipelineId), options)));
    return status;
  });
}
