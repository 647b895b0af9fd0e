import { createLogger, startWorker } from "../worker/index.js";
import type { CommonOptions } from "./options.js";
import { withProject } from "./project.js";
import { stopped } from "./signals.js";

export function worker(options: CommonOptions): Promise<void> {
  return withProject(options, async (project) => {
    const stop = stopped();
    const running = await startWorker({ ...project, logger: createLogger() });
    await stop;
    await running.stop();
  });
}
