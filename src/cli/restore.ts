import { restore as planRestore, requireRestorable } from "../audit/index.js";
import { openHistory, readPipeline } from "../history/index.js";
import { pipelineError } from "../runs/index.js";
import type { ExitStatus } from "./exit.js";
import { keyArgument } from "./keys.js";
import type { CommonOptions } from "./options.js";
import { print } from "./output.js";
import { configuredPipeline, storedPipeline, withProject } from "./project.js";
import { pausedLines, reportRun } from "./run-report.js";
import { userName } from "./user.js";
import { workOptions } from "./work.js";

export function restore(
  name: string,
  snapshot: number,
  options: CommonOptions & { key?: string[] },
): Promise<ExitStatus> {
  return withProject(options, async (project) => {
    const { store } = project;
    const config = configuredPipeline(project.config, name);
    const { id } = await storedPipeline(project, name);
    const keyed = await requireRestorable(store.sql, id, snapshot);
    const history = await openHistory(store.sql, id);
    const keys = options.key?.map((text) => keyArgument(history, text, keyed.number));
    const request = { ...workOptions(name, options), snapshot, keys, by: userName() };
    const run = await planRestore(store, config, request).catch((error) =>
      Promise.reject(pipelineError(config, error)),
    );
    const status = await reportRun(store.sql, name, run, options);
    await print(...pausedLines(await readPipeline(store.sql, run.pipelineId), options));
    return status;
  });
}
