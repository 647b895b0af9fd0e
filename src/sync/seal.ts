import { recordOwnDiff } from "../log/deliveries.js";
import { partsOfSnapshot } from "../log/diff-documents.js";
import { appendEvents } from "../log/events.js";
import { tidyFingerprints } from "../log/fingerprints.js";
import type { History } from "../log/history.js";
import { type StagedSnapshot, sealSnapshot, summarize } from "../log/seal.js";
import type { RunContext } from "./context.js";

/** One transaction makes the staged snapshot part of history. */
export async function seal(
  context: RunContext,
  history: History,
  runId: string,
  staged: StagedSnapshot,
): Promise<void> {
  const { store, config, lease, signal } = context;
  const { pipelineId, number } = staged;
  const summary = await summarize(store.sql, staged);
  const { stats } = summary;
  const parts = config.destination ? undefined : await partsOfSnapshot(store.sql, staged, stats, config.diff.split);
  signal.throwIfAborted();
  await lease.write(async (tx) => {
    const events = await sealSnapshot(tx, history, { ...staged, ...summary, runId, connectorId: config.source.name });
    const pending = config.diff.destination !== undefined;
    if (parts) await recordOwnDiff(tx, { pipelineId, runId, snapshot: number, stats, parts, pending });
    await appendEvents(tx, pipelineId, events);
  });
  await tidyFingerprints(store, pipelineId, number);
}
