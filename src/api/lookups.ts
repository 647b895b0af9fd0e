// What queries read through the loaders, within the viewer's scope.

import { sees } from "../app/index.js";
import { configOf, type PipelineConfig } from "../config/index.js";
import type { Pipeline } from "../history/index.js";
import type { Run } from "../runs/index.js";
import type { Context } from "./context.js";

export async function visiblePipelines({ load, viewer }: Context): Promise<Pipeline[]> {
  return (await load.pipelines()).filter((pipeline) => sees(viewer, pipeline));
}

/** Undefined for a pipeline that has left the configuration. */
export async function findConfig({ config, load }: Context, pipeline: Pipeline): Promise<PipelineConfig | undefined> {
  return configOf(config, pipeline, await load.pipelines());
}

export async function visibleRun({ load, viewer }: Context, id: string): Promise<Run | undefined> {
  const run = await load.findRun(id);
  return run && sees(viewer, await load.pipeline(run.pipelineId)) ? run : undefined;
}
