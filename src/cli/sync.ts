import { configuredPipeline, refuseUnknownTable, syncPipeline } from "../app/index.js";
import { type PipelineConfig, runnables } from "../config/index.js";
import { pipelineError } from "../runs/index.js";
import { EXIT, type ExitStatus, worst } from "./exit.js";
import type { ListOptions } from "./lists.js";
import { openConfig, type Project, withStore } from "./project.js";
import { reportNoRun, reportRun } from "./run-report.js";
import { workOptions } from "./work.js";

interface SyncOptions extends ListOptions {
  dryRun?: boolean;
  reconcile?: boolean;
}

async function syncAndReport(project: Project, config: PipelineConfig, options: SyncOptions): Promise<ExitStatus> {
  const work = { ...workOptions(config.name, options), reconcile: options.reconcile ?? false };
  try {
    work.signal?.throwIfAborted();
    if (options.dryRun) {
      await (await import("./dry-run.js")).showDryRun(project.store, config, work, options);
      return EXIT.done;
    }
    const run = await syncPipeline(project, config.name, work);
    return await reportRun(project.db, config.name, run, options);
  } catch (error) {
    return reportNoRun([config], pipelineError(config, error), options);
  }
}

export async function sync(names: string[], options: SyncOptions): Promise<ExitStatus> {
  const statuses: ExitStatus[] = [];
  let wanted: (PipelineConfig | string | null)[] = names.length > 0 ? [...new Set(names)] : [null];
  try {
    const config = await openConfig(options);
    const named = [...new Set(names.map((name) => configuredPipeline(config, name)))];
    const pipelines = named.length > 0 ? named : runnables(config);
    wanted = pipelines;
    await withStore(config, async (project) => {
      for (const name of names) await refuseUnknownTable(project, name);
      for (const pipeline of pipelines) statuses.push(await syncAndReport(project, pipeline, options));
    });
  } catch (error) {
    statuses.push(await reportNoRun(wanted.slice(statuses.length), error, options));
  }
  return worst(statuses);
}
