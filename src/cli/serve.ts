import { startServer } from "../api/index.js";
import { createLogger, startWorkerThread } from "../worker/index.js";
import type { CommonOptions } from "./options.js";
import { print, printJson } from "./output.js";
import { type Project, withProject } from "./project.js";
import { stopped } from "./signals.js";

export interface ServeOptions extends CommonOptions {
  port: number;
  host: string;
  worker: boolean;
}

/** Serves until Ctrl-C or SIGTERM. `announce` is told the address once requests are answered. */
export async function serveProject(
  { config, store }: Project,
  { host, port, worker }: ServeOptions,
  announce: (url: string) => Promise<void>,
): Promise<void> {
  const server = await startServer({ store, config, logger: createLogger(), host, port });
  const stop = stopped();
  try {
    const databaseUrl = store.embedded ? undefined : store.url;
    const publicUrl = config.api.publicUrl ?? server.url;
    const thread = worker ? await startWorkerThread({ configPath: config.path, databaseUrl, publicUrl }) : undefined;
    await announce(server.url);
    await stop;
    await thread?.stop();
  } finally {
    await server.close();
  }
}

export function addressLines(url: string): string[] {
  return [`Listening on ${url}`, `  Dashboard  ${new URL("/", url)}`, `  GraphiQL   ${new URL("/graphql", url)}`];
}

export function serve(options: ServeOptions): Promise<void> {
  const announce = (url: string) => (options.json ? printJson({ url }) : print(...addressLines(url)));
  return withProject(options, (project) => serveProject(project, options, announce));
}
