// Each of these purges at once what is then past retention.

import { changeRetention, type Pipeline, pinSnapshot } from "../history/index.js";
import { applyRetention } from "../runs/index.js";
import { type Asker, requirePermission } from "./access.js";
import { storedPipeline } from "./names.js";

/** Pins a snapshot, or unpins it with a null label. */
export async function labelSnapshot(
  asker: Asker,
  name: string,
  number: number,
  label: string | null,
): Promise<Pipeline> {
  requirePermission(asker.viewer, "OPERATE");
  const pipeline = await storedPipeline(asker, name);
  await pinSnapshot(asker.store.sql, pipeline.id, { number, label, by: asker.viewer.name });
  await applyRetention(asker.store, pipeline.id);
  return pipeline;
}

/** What is left out stays as it is. */
export async function setRetention(
  asker: Asker,
  name: string,
  limits: { snapshots?: number; historyDays?: number | null },
): Promise<Pipeline> {
  requirePermission(asker.viewer, "ADMINISTER");
  const pipeline = await storedPipeline(asker, name);
  await changeRetention(asker.store.sql, pipeline.id, { ...limits, by: asker.viewer.name });
  await applyRetention(asker.store, pipeline.id);
  return pipeline;
}
