import { requireRestorable, restore } from "../audit/index.js";
import { openHistory } from "../history/index.js";
import type { Run, WorkOptions } from "../runs/index.js";
import { type Asker, requirePermission } from "./access.js";
import { encodeKey, type GivenKey } from "./keys.js";
import { requireConfig, storedPipeline } from "./names.js";

/** Plans the destination, or some keys of it, back to a snapshot, as a held run. */
export async function restoreSnapshot(
  asker: Asker,
  name: string,
  request: WorkOptions & { snapshot: number; keys?: GivenKey[] },
): Promise<Run> {
  requirePermission(asker.viewer, "ADMINISTER");
  const pipeline = await storedPipeline(asker, name);
  const config = requireConfig(pipeline);
  const keyed = await requireRestorable(asker.db, pipeline.id, request.snapshot);
  const history = await openHistory(asker.db, pipeline.id);
  const keys = request.keys?.map((key) => encodeKey(history, key, keyed.number));
  return restore(asker.store, config, { ...request, keys, by: asker.viewer.name });
}
