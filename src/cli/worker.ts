import { type Config, runnables } from "../config/index.js";
import { createLogger, registerSchedules, startReloader, startWorker } from "../worker/index.js";
import type { CommonOptions } from "./options.js";
import { withProject } from "./project.js";
import { keepHangUps, onHangUp, stopped } from "./signals.js";

export function worker(options: CommonOptions): Promise<void> {
  keepHangUps();
  return withProject(options, async ({ store, config }) => {
    const stop = stopped();
    const logger = createLogger();
    const running = await startWorker({ store, config, logger });
    async function apply(next: Config): Promise<void> {
      await registerSchedules(store, runnables(next));
      running.reconfigure(next);
    }
    const reloader = startReloader({ store, config, logger, apply });
    void onHangUp(reloader.reload);
    await stop;
    await Promise.all([reloader.stop(), running.stop()]);
  });
}
