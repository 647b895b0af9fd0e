// What most commands start from: the configuration and the store.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Asker, Viewer } from "../app/index.js";
import { type Config, loadConfig } from "../config/index.js";
import { connectors } from "../connectors/index.js";
import { listPipelines } from "../history/index.js";
import { openStore, type Store, type StoreOptions } from "../store/index.js";
import { warn } from "./exit.js";
import { type CommonOptions, configPath } from "./options.js";
import { showStatus } from "./output.js";
import { userName } from "./user.js";

/** Whoever can run a command can reach the store, and so is an admin. */
export type Project = Asker;

/** A command that only reads the store works without the configuration's environment variables. */
export function openConfig(options: CommonOptions, { toRead = false } = {}): Promise<Config> {
  return loadConfig(configPath(options), connectors, process.env, { toRead });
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

export const localViewer = (): Viewer => ({ id: userName(), name: userName(), role: "admin" });

export function projectOf(config: Config, store: Store): Project {
  return { viewer: localViewer(), config, store, db: store.sql };
}

type Opening = Partial<StoreOptions> & { importing?: boolean };

/** Opens the configuration's store, which the caller closes. */
export async function openProject(config: Config, { importing = false, ...options }: Opening = {}): Promise<Project> {
  const store = await openStore({
    databaseUrl: process.env.DATABASE_URL,
    directory: config.directory,
    onProgress: showStatus,
    ...options,
  });
  const project = projectOf(config, store);
  try {
    showStatus("");
    if (!importing) await warnOfHistoryLeftBehind(project);
    return project;
  } catch (error) {
    await store.close();
    throw error;
  }
}

/** The same for as long as `work` takes. */
export async function withStore<T>(
  config: Config,
  work: (project: Project) => Promise<T>,
  opening?: Opening,
): Promise<T> {
  const project = await openProject(config, opening);
  try {
    return await work(project);
  } finally {
    await project.store.close();
  }
}

export async function withProject<T>(options: CommonOptions, work: (project: Project) => Promise<T>): Promise<T> {
  return withStore(await openConfig(options), work);
}
