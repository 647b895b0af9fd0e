// What most commands start from: the configuration, the store, and a pipeline by its name.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { quote, RowtrailError, suggest } from "../base/index.js";
import { type Config, configOf, loadConfig, type PipelineConfig, pipelineNamed } from "../config/index.js";
import { connectors } from "../connectors/index.js";
import { findConfigured, findPipeline, listPipelines, type Pipeline } from "../history/index.js";
import { openStore, type Store, type StoreOptions } from "../store/index.js";
import { badUsage, warn } from "./exit.js";
import { type CommonOptions, configPath } from "./options.js";
import { showStatus } from "./output.js";

export interface Project {
  config: Config;
  store: Store;
}

export function openConfig(options: CommonOptions): Promise<Config> {
  return loadConfig(configPath(options), connectors);
}

/** The folder of an embedded store that DATABASE_URL keeps from being used. */
export function unusedStore({ config, store }: Project): string | undefined {
  const folder = join(config.directory, ".rowtrail");
  return !store.embedded && existsSync(folder) ? folder : undefined;
}

/** Setting DATABASE_URL doesn't move the history, and a store that has been used can't import it. */
async function warnOfHistoryLeftBehind(project: Project): Promise<void> {
  const embedded = unusedStore(project);
  if (!embedded || (await listPipelines(project.store.sql)).length > 0) return;
  warn(
    `The store that DATABASE_URL names is empty, and the history in ${embedded} isn't used. To move it, run ` +
      '"store export FILE" without DATABASE_URL, and "store import FILE" into a database that hasn\'t been synced to.',
  );
}

/** Opens the configuration's store for as long as `work` takes. */
export async function withStore<T>(
  config: Config,
  work: (project: Project) => Promise<T>,
  { importing = false, ...options }: Partial<StoreOptions> & { importing?: boolean } = {},
): Promise<T> {
  const store = await openStore({
    databaseUrl: process.env.DATABASE_URL,
    directory: config.directory,
    onProgress: showStatus,
    ...options,
  });
  try {
    showStatus("");
    if (!importing) await warnOfHistoryLeftBehind({ config, store });
    return await work({ config, store });
  } finally {
    await store.close();
  }
}

export async function withProject<T>(options: CommonOptions, work: (project: Project) => Promise<T>): Promise<T> {
  return withStore(await openConfig(options), work);
}

/** For a command that only reads the store, and so works without the configuration's environment variables. */
export async function withProjectToRead<T>(options: CommonOptions, work: (project: Project) => Promise<T>): Promise<T> {
  return withStore(await loadConfig(configPath(options), connectors, process.env, { toRead: true }), work);
}

/** A pipeline that can be run. */
export function configuredPipeline(config: Config, name: string): PipelineConfig {
  const pipeline = pipelineNamed(config, name);
  if (pipeline) return pipeline;
  const names = config.pipelines.map((each) => each.name);
  throw badUsage(`The configuration has no pipeline named ${quote(name)}. ${suggest(name, names)}`);
}

/** A pipeline's record in the store, also if it has left the configuration. */
export async function storedPipeline({ config, store }: Project, name: string): Promise<Pipeline> {
  const configured = pipelineNamed(config, name);
  const pipeline = await (configured ? findConfigured(store.sql, configured) : findPipeline(store.sql, name));
  if (pipeline) return pipeline;
  if (configured) throw new RowtrailError("NOT_SYNCED", `Pipeline ${quote(name)} hasn't run yet. Sync it first.`);
  const names = new Set([...config.pipelines, ...(await listPipelines(store.sql))].map((each) => each.name));
  throw badUsage(`There is no pipeline named ${quote(name)}. ${suggest(name, [...names])}`);
}

/** Undefined for a pipeline that has left the configuration. */
export async function findConfig({ config, store }: Project, pipeline: Pipeline): Promise<PipelineConfig | undefined> {
  return configOf(config, pipeline, await listPipelines(store.sql));
}
