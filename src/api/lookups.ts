// From what a client names to what the log has, within the viewer's scope.

import { quote, RowtrailError, suggest } from "../base/index.js";
import { configOf, type PipelineConfig } from "../config/index.js";
import { type History, layoutAt, type Pipeline } from "../history/index.js";
import { type Json, keyColumnsOf, keyFromInput } from "../rows/index.js";
import type { Run } from "../runs/index.js";
import { sees } from "./access.js";
import type { Context } from "./context.js";

export async function visiblePipelines({ load, viewer }: Context): Promise<Pipeline[]> {
  return (await load.pipelines()).filter((pipeline) => sees(viewer, pipeline));
}

export async function requirePipeline(context: Context, name: string): Promise<Pipeline> {
  const pipelines = await visiblePipelines(context);
  const pipeline = pipelines.find((each) => each.name === name);
  if (pipeline) return pipeline;
  const names = pipelines.map((each) => each.name);
  const advice = suggest(name.slice(0, 200), names);
  throw new RowtrailError("PIPELINE_NOT_FOUND", `There is no pipeline named ${quote(name)}. ${advice}`);
}

/** Undefined for a pipeline that has left the configuration. */
export async function findConfig({ config, load }: Context, pipeline: Pipeline): Promise<PipelineConfig | undefined> {
  return configOf(config, pipeline, await load.pipelines());
}

export async function requireConfig(context: Context, pipeline: Pipeline): Promise<PipelineConfig> {
  const config = await findConfig(context, pipeline);
  if (config) return config;
  throw new RowtrailError(
    "NOT_CONFIGURED",
    `The pipeline ${quote(pipeline.name)} isn't in this server's configuration. Add it there and restart the server.`,
  );
}

export async function visibleRun({ load, viewer }: Context, id: string): Promise<Run | undefined> {
  const run = await load.findRun(id);
  return run && sees(viewer, await load.pipeline(run.pipelineId)) ? run : undefined;
}

export async function requireRun(context: Context, id: string): Promise<Run> {
  const run = await visibleRun(context, id);
  if (run) return run;
  throw new RowtrailError("RUN_NOT_FOUND", `There is no run ${quote(id)}. Take an id from Pipeline.runs.`);
}

/** Encodes a RowKey by the key columns of a snapshot, the newest unless one is given. */
export function encodeKey(history: History, input: Json, snapshot = history.newest.number): string {
  if (snapshot === 0) {
    throw new RowtrailError("SNAPSHOT_NOT_FOUND", "The pipeline has no snapshot yet, and so no keys. Sync it first.");
  }
  const { columns, key } = layoutAt(history, snapshot);
  return keyFromInput(keyColumnsOf(columns, key), input);
}
