// What workers will run.

import { cancelRun, type Run, readRun } from "../runs/index.js";
import { setSchedulePaused, triggerSync } from "../worker/index.js";
import { type Asker, requirePermission } from "./access.js";
import { type KnownPipeline, requireConfig, storedPipeline, storedRun } from "./names.js";

export async function queueSync(asker: Asker, name: string, { reconcile }: { reconcile: boolean }): Promise<Run> {
  requirePermission(asker.viewer, "OPERATE");
  const config = requireConfig(await storedPipeline(asker, name));
  return triggerSync(asker.store, config, { triggeredBy: asker.viewer.name, reconcile });
}

export async function stopRun(asker: Asker, runId: string): Promise<Run> {
  requirePermission(asker.viewer, "OPERATE");
  const { id } = await storedRun(asker, runId);
  await cancelRun(asker.store.sql, id, asker.viewer.name);
  return readRun(asker.store.sql, id);
}

/** A schedule can be paused before its first run. */
export async function pauseSchedule(asker: Asker, name: string, paused: boolean): Promise<KnownPipeline> {
  requirePermission(asker.viewer, "OPERATE");
  const pipeline = await storedPipeline(asker, name, { register: true });
  await setSchedulePaused(asker.store, pipeline.id, paused, asker.viewer.name);
  return pipeline;
}
