// What most commands start from: the configuration, the store, and a pipeline by its name.
import { loadConfig } from "../config/load.js";
import type { Config, PipelineConfig } from "../config/types.js";
import { connectors } from "../connectors/index.js";
import { findConfigured, findPipeline, listPipelines, type Pipeline } from "../log/pipelines.js";
import { openStore, type Store, type StoreOptions } from "../log/store.js";
import { quote, RowtrailError, suggest } from "../rows/errors.js";
import { badUsage } from "./exit.js";
import { type CommonOptions, configPath } from "./options.js";
import { showStatus } from "./output.js";

export interface Project {
  config: Config;
  store: Store;
}

export function openConfig(options: CommonOptions): Promise<Config> {
  return loadConfig(configPath(options), connectors);
}

/** Opens the configuration's store for as long as `work` takes. */
export async function withStore<T>(
  config: Config,
  work: (project: Project) => Promise<T>,
  options: Partial<StoreOptions> = {},
): Promise<T> {
  const store = await openStore({
    databaseUrl: process.env.DATABASE_URL,
    directory: config.directory,
    onProgress: showStatus,
    ...options,
  });
  try {
    showStatus("");
    return await work({ config, store });
  } finally {
    await store.close();
  }
}

export async function withProject<T>(options: CommonOptions, work: (project: Project) => Promise<T>): Promise<T> {
  return withStore(await openConfig(options), work);
}

/** A pipeline that can be run. */
export function configuredPipeline(config: Config, name: string): PipelineConfig {
  const pipeline = config.pipelines.find((each) => each.name === name);
  if (pipeline) return pipeline;
  const names = config.pipelines.map((each) => each.name);
  throw badUsage(`The configuration has no pipeline named ${quote(name)}. ${suggest(name, names)}`);
}

/** A pipeline's record in the store, also if it has left the configuration. */
export async function storedPipeline({ config, store }: Project, name: string): Promise<Pipeline> {
  const configured = config.pipelines.find((each) => each.name === name);
  const pipeline = await (configured ? findConfigured(store.sql, configured) : findPipeline(store.sql, name));
  if (pipeline) return pipeline;
  if (configured) throw new RowtrailError("NOT_SYNCED", `Pipeline ${quote(name)} hasn't run yet. Sync it first.`);
  const names = new Set([...config.pipelines, ...(await listPipelines(store.sql))].map((each) => each.name));
  throw badUsage(`There is no pipeline named ${quote(name)}. ${suggest(name, [...names])}`);
}

/** What the configuration says about a stored pipeline, unless it has left. */
export function configOf({ pipelines }: Config, { name }: Pipeline): PipelineConfig | undefined {
  return pipelines.find((each) => each.name === name) ?? pipelines.find((each) => each.renamedFrom === name);
}
