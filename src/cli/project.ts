// What most commands start from: the configuration and the store.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Asker } from "../app/index.js";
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

export function projectOf(config: Config, store: Store): Project {
  return { viewer: { id: userName(), name: userName(), role: "admin" }, config, store, db: store.sql };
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
  const project = projectOf(config, store);
  try {
    showStatus("");
    if (!importing) await warnOfHistoryLeftBehind(project);
    return await work(project);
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
