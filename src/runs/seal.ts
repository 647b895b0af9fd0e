import { recordOwnDiff } from "../delivery/index.js";
import { type History, type StagedSnapshot, sealSnapshot, tidyFingerprints } from "../history/index.js";
import { appendEvents } from "../store/index.js";
import type { RunContext } from "./context.js";

/** One transaction makes the staged snapshot part of history. Unless it is `gated`, its own diff is due at once. */
export async function seal(
  context: RunContext,
  history: History,
  runId: string,
  staged: StagedSnapshot,
  gated: boolean,
): Promise<void> {
  const { store, config, lease, signal } = context;
  const { pipelineId, number, stats } = staged;
  const parts = config.diff.split
    ? staged.parts
    : [{ afterId: staged.afterVersion, lastId: staged.lastVersion, stats }];
  signal.throwIfAborted();
  await lease.write(async (tx) => {
    const events = await sealSnapshot(tx, history, { ...staged, runId, connectorId: config.source.name });
    const pending = config.diff.destination !== undefined;
    if (!gated) await recordOwnDiff(tx, { pipelineId, runId, snapshot: number, stats, parts, pending });
    await appendEvents(tx, pipelineId, events);
  });
  await tidyFingerprints(store, pipelineId, number);
}
