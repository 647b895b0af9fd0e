import { purgeSnapshots } from "../log/retention.js";
import type { Store } from "../log/store.js";

/** Removes what the pipeline's retention no longer keeps. Safe beside a run. */
export async function applyRetention(store: Store, pipelineId: number): Promise<void> {
  await purgeSnapshots(store.sql, pipelineId);
}
