// From the name that someone gives to what the configuration and the store have, within that person's scope.

import { quote, RowtrailError, suggest } from "../base/index.js";
import { type Config, configOf, type PipelineConfig, pipelineNamed } from "../config/index.js";
import { listPipelines, type Pipeline, registerPipeline } from "../history/index.js";
import { findRun, type Run } from "../runs/index.js";
import { type Asker, sees } from "./access.js";

/** A pipeline's record, with its configuration unless it has left that. */
export type KnownPipeline = Pipeline & { config: PipelineConfig | undefined };

function noSuchPipeline(start: string, name: string, choices: readonly { name: string }[]): RowtrailError {
  const advice = suggest(name.slice(0, 200), [...new Set(choices.map((each) => each.name))]);
  return new RowtrailError("PIPELINE_NOT_FOUND", `${start} no pipeline named ${quote(name)}. ${advice}`);
}

export function configInScope({ viewer, config }: Asker): Config {
  return { ...config, pipelines: config.pipelines.filter((each) => sees(viewer, each)) };
}

/** A pipeline that can be run. It needs no store, so a mistyped name is refused before one is opened. */
export function configuredPipeline(config: Config, name: string): PipelineConfig {
  const pipeline = pipelineNamed(config, name);
  if (pipeline) return pipeline;
  throw noSuchPipeline("The configuration has", name, config.pipelines);
}

/** A pipeline's record, also if it has left the configuration. With `register`, one that hasn't run yet gets a record. */
export async function storedPipeline(asker: Asker, name: string, { register = false } = {}): Promise<KnownPipeline> {
  const expected = asker.registered ? [] : configInScope(asker).pipelines;
  const config = expected.find((each) => each.name === name);
  if (config && register) return { ...(await registerPipeline(asker.store.sql, config)), config };
  const stored = await listPipelines(asker.db);
  const seen = stored.filter((each) => sees(asker.viewer, each));
  const pipeline = seen.find((each) => each.name === name) ?? seen.find((each) => each.name === config?.renamedFrom);
  if (pipeline) return { ...pipeline, config: configOf(asker.config, pipeline, stored) };
  if (config) throw new RowtrailError("NOT_SYNCED", `Pipeline ${quote(name)} hasn't run yet. Sync it first.`);
  throw noSuchPipeline("There is", name, [...expected, ...seen]);
}

export function requireConfig({ name, config }: KnownPipeline): PipelineConfig {
  if (config) return config;
  throw new RowtrailError(
    "NOT_CONFIGURED",
    `The pipeline ${quote(name)} isn't in this server's configuration. Add it there and restart the server.`,
  );
}

export async function storedRun({ viewer, config, db }: Asker, id: string): Promise<Run & { pipeline: KnownPipeline }> {
  const run = await findRun(db, id);
  const stored = await listPipelines(db);
  const pipeline = stored.find((each) => each.id === run?.pipelineId && sees(viewer, each));
  if (run && pipeline) return { ...run, pipeline: { ...pipeline, config: configOf(config, pipeline, stored) } };
  throw new RowtrailError("RUN_NOT_FOUND", `There is no run ${quote(id)}. Take an id from Pipeline.runs.`);
}
