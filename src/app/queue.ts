// What workers will run.

import { cancelRun, type Run, readRun } from "../runs/index.js";
import { setSchedulePaused, triggerSync } from "../worker/index.js";
import { type Asker, permitted, requireWhole } from "./access.js";
import { type KnownPipeline, requireRunner, storedPipeline, storedRun } from "./names.js";

/** For a table of a group, it is the group's run. */
export async function queueSync(caller: Asker, name: string, { reconcile }: { reconcile: boolean }): Promise<Run> {
  const asker = permitted(caller, "OPERATE");
  const config = requireRunner(asker, await storedPipeline(asker, name));
  return triggerSync(asker.store, config, { triggeredBy: asker.viewer.name, reconcile });
}

export async function stopRun(caller: Asker, runId: string): Promise<Run> {
  const asker = permitted(caller, "OPERATE");
  const { id, pipeline } = await storedRun(asker, runId);
  requireWhole(asker.viewer, pipeline);
  await cancelRun(asker.store.sql, id, asker.viewer.name);
  return readRun(asker.store.sql, id);
}

/** A schedule can be paused before its first run. A table's is its group's. */
export async function pauseSchedule(caller: Asker, name: string, paused: boolean): Promise<KnownPipeline> {
  const asker = permitted(caller, "OPERATE");
  const pipeline = await storedPipeline(asker, name, { register: true });
  requireWhole(asker.viewer, pipeline);
  await setSchedulePaused(asker.store, pipeline.groupId ?? pipeline.id, paused, asker.viewer.name);
  return pipeline;
}
