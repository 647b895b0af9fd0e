import { purgeSnapshots } from "../history/index.js";
import type { Store } from "../store/index.js";
import { pruneHistory } from "./prune.js";

/** Removes what the pipeline's retention no longer keeps. `historyDays` counts back from `now`. Safe beside a run. */
export async function applyRetention(store: Store, pipelineId: number, now = new Date()): Promise<void> {
  await purgeSnapshots(store.sql, pipelineId);
  await pruneHistory(store.sql, pipelineId, now);
}
