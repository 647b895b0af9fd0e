// What runs on the thread that worker-thread.ts starts.
import { once } from "node:events";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { loadConfig } from "../config/index.js";
import { connectors } from "../connectors/index.js";
import { explainStoreError, openStore } from "../store/index.js";
import { createLogger } from "./logger.js";
import { startWorker } from "./worker.js";
import type { ThreadOptions, ThreadReport } from "./worker-thread.js";

async function work(port: MessagePort, { configPath, databaseUrl, publicUrl }: ThreadOptions): Promise<void> {
  const config = await loadConfig(configPath, connectors);
  config.api.publicUrl ??= publicUrl;
  const store = await openStore({ databaseUrl, directory: config.directory });
  try {
    const worker = await startWorker({ store, config, logger: createLogger() });
    port.postMessage({} satisfies ThreadReport);
    await once(port, "message");
    await worker.stop();
  } finally {
    await store.close();
  }
}

if (parentPort) {
  await work(parentPort, workerData).catch((error: unknown) => {
    const { code, message } = explainStoreError(error);
    parentPort?.postMessage({ failure: { code, message } } satisfies ThreadReport);
  });
  // On a thread, this ends only the thread.
  process.exit();
}
