import type { PipelineConfig } from "../config/index.js";
import { pipelineError, syncNow } from "../runs/index.js";
import type { Store } from "../store/index.js";
import { EXIT, type ExitStatus, worst } from "./exit.js";
import type { ListOptions } from "./lists.js";
import { configuredPipeline, openConfig, withStore } from "./project.js";
import { reportNoRun, reportRun } from "./run-report.js";
import { userName } from "./user.js";
import { workOptions } from "./work.js";

interface SyncOptions extends ListOptions {
  dryRun?: boolean;
  reconcile?: boolean;
}

async function syncPipeline(store: Store, config: PipelineConfig, options: SyncOptions): Promise<ExitStatus> {
  const work = { ...workOptions(config.name, options), reconcile: options.reconcile ?? false };
  try {
    work.signal?.throwIfAborted();
    if (options.dryRun) {
      await (await import("./dry-run.js")).showDryRun(store, config, work, options);
      return EXIT.done;
    }
    const run = await syncNow(store, config, { ...work, triggeredBy: userName() });
    return await reportRun(store.sql, config.name, run, options);
  } catch (error) {
    return reportNoRun([config.name], pipelineError(config, error), options);
  }
}

export async function sync(names: string[], options: SyncOptions): Promise<ExitStatus> {
  const statuses: ExitStatus[] = [];
  let wanted: (string | null)[] = names.length > 0 ? [...new Set(names)] : [null];
  try {
    const config = await openConfig(options);
    const named = [...new Set(names)].map((name) => configuredPipeline(config, name));
    const pipelines = named.length > 0 ? named : config.pipelines;
    wanted = pipelines.map(({ name }) => name);
    await withStore(config, async ({ store }) => {
      for (const pipeline of pipelines) statuses.push(await syncPipeline(store, pipeline, options));
    });
  } catch (error) {
    statuses.push(await reportNoRun(wanted.slice(statuses.length), error, options));
  }
  return worst(statuses);
}
