// What runs on the thread that worker-thread.ts starts.
import { on } from "node:events";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { type Config, type ConfigFiles, loadConfig } from "../config/index.js";
import { connectors } from "../connectors/index.js";
import { explainStoreError, openStore } from "../store/index.js";
import { createLogger } from "./logger.js";
import { startWorker } from "./worker.js";
import type { ThreadOptions, ThreadOrder, ThreadReport } from "./worker-thread.js";

async function work(port: MessagePort, { configPath, files, databaseUrl, publicUrl }: ThreadOptions): Promise<void> {
  async function configOf(files: ConfigFiles | undefined): Promise<Config> {
    const config = await loadConfig(configPath, connectors, process.env, { files });
    config.api.publicUrl ??= publicUrl;
    return config;
  }
  const config = await configOf(files);
  const store = await openStore({ databaseUrl, directory: config.directory });
  try {
    const worker = await startWorker({ store, config, logger: createLogger() });
    port.postMessage({} satisfies ThreadReport);
    for await (const [order] of on(port, "message") as AsyncIterable<[ThreadOrder]>) {
      if (order === "stop") break;
      worker.reconfigure(await configOf(order.files));
      port.postMessage({} satisfies ThreadReport);
    }
    await worker.stop();
  } finally {
    await store.close();
  }
}

if (parentPort) {
  work(parentPort, workerData)
    .catch((error: unknown) => {
      const { code, message } = explainStoreError(error);
      parentPort?.postMessage({ failure: { code, message } } satisfies ThreadReport);
    })
    // On a thread, this ends only the thread.
    .then(() => process.exit());
}
