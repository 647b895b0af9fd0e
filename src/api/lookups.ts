// What queries read through the loaders, within the viewer's scope.

import { sees, shownReasons } from "../app/index.js";
import { configOf, type PipelineConfig, runnerOf } from "../config/index.js";
import type { Pipeline } from "../history/index.js";
import type { Run } from "../runs/index.js";
import type { Context } from "./context.js";

export async function visiblePipelines({ load, viewer }: Context): Promise<Pipeline[]> {
  return (await load.pipelines()).filter((pipeline) => !pipeline.isGroup && sees(viewer, pipeline));
}

export async function visibleGroups({ load, viewer }: Context): Promise<Pipeline[]> {
  return (await load.pipelines()).filter((pipeline) => pipeline.isGroup && sees(viewer, pipeline));
}

/** A table's group, or the group that a record itself is. */
export async function visibleGroupOf(context: Context, { id, groupId }: Pipeline): Promise<Pipeline | undefined> {
  return (await visibleGroups(context)).find((group) => group.id === (groupId ?? id));
}

/** The group's run that a run is, or is part of. */
export async function visibleGroupRun(context: Context, run: Run): Promise<Run | undefined> {
  if (run.parentId !== null) return visibleRun(context, run.parentId);
  return (await context.load.pipeline(run.pipelineId)).isGroup ? run : undefined;
}

/** A table's schedule is its group's. */
export async function findSchedule({ config, load }: Context, pipeline: Pipeline): Promise<PipelineConfig["schedule"]> {
  return runnerOf(config, pipeline, await load.pipelines())?.schedule;
}

export async function visibleReasons(context: Context, pipelineId: number, reasons: string[]): Promise<string[]> {
  return shownReasons(context, await context.load.pipeline(pipelineId), reasons);
}

/** Undefined for a pipeline that has left the configuration. */
export async function findConfig({ config, load }: Context, pipeline: Pipeline): Promise<PipelineConfig | undefined> {
  return configOf(config, pipeline, await load.pipelines());
}

export async function visibleRun({ load, viewer }: Context, id: string): Promise<Run | undefined> {
  const run = await load.findRun(id);
  return run && sees(viewer, await load.pipeline(run.pipelineId)) ? run : undefined;
}
