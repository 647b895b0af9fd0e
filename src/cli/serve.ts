import { startServer } from "../api/index.js";
import type { Config } from "../config/index.js";
import { createLogger, type Reloader, startReloader, startWorkerThread } from "../worker/index.js";
import type { CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { type Project, withProject } from "./project.js";
import { keepHangUps, onHangUp, stopped } from "./signals.js";

export interface ServeOptions extends CommonOptions {
  port: number;
  host: string;
  worker: boolean;
}

/** Serves until Ctrl-C or SIGTERM, and reloads on SIGHUP. `announce` is told the address once requests are answered. */
export async function serveProject(
  { config, store }: Project,
  { host, port, worker }: ServeOptions,
  announce: (url: string) => Promise<void>,
): Promise<void> {
  const logger = createLogger();
  // Requests are answered a moment before all is there that a reload has to reach.
  let provide: (reloader: Reloader) => void = () => {};
  const ready = new Promise<Reloader>((resolve) => {
    provide = resolve;
  });
  const server = await startServer({
    store,
    config,
    logger,
    host,
    port,
    reload: async (by) => (await ready).reloadAll(by),
  });
  const stop = stopped();
  try {
    const databaseUrl = store.embedded ? undefined : store.url;
    const thread = worker
      ? await startWorkerThread({ configPath: config.path, files: config.files, databaseUrl, publicUrl: server.url })
      : undefined;
    // Only the server can refuse a configuration, so the two never differ for longer than this takes.
    async function apply(next: Config): Promise<void> {
      await server.reconfigure(next);
      await thread?.reconfigure(next);
    }
    const reloader = startReloader({ store, config, logger, apply });
    provide(reloader);
    void onHangUp(reloader.reload);
    await announce(server.url);
    await stop;
    await Promise.all([reloader.stop(), thread?.stop()]);
  } finally {
    await server.close();
  }
}

export function addressLines(url: string): string[] {
  return [`Listening on ${url}`, `  Dashboard  ${new URL("/", url)}`, `  GraphiQL   ${new URL("/graphql", url)}`];
}

export function serve(options: ServeOptions): Promise<void> {
  const announce = (url: string) => (options.json ? printJson({ url }) : print(...addressLines(url)));
  keepHangUps();
  return withProject(options, (project) => serveProject(project, options, announce));
}
