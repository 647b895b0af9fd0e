import { type Run, syncNow, type WorkOptions } from "../runs/index.js";
import { type Asker, permitted } from "./access.js";
import { configInScope, configuredPipeline } from "./names.js";

/** Runs a pipeline or a group to its end in this process. A run that failed is returned, not thrown. */
export async function syncPipeline(
  caller: Asker,
  name: string,
  options: WorkOptions & { reconcile: boolean },
): Promise<Run> {
  const asker = permitted(caller, "OPERATE");
  const config = configuredPipeline(configInScope(asker), name);
  return syncNow(asker.store, config, { ...options, triggeredBy: asker.viewer.name });
}
