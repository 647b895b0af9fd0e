import { counted, RowtrailError } from "../base/index.js";
import type { PipelineConfig } from "../config/index.js";
import {
  type Decision,
  decideChanges,
  nothingToDecide,
  readDestination,
  refuseRestoredKeys,
  requirePlannedDestination,
} from "../delivery/index.js";
import { lockPipeline } from "../history/index.js";
import { append, type Store, type Transaction, withLease } from "../store/index.js";
import { type AttemptOptions, attemptRun } from "./attempt.js";
import { pendingRestore, type Run, readRun } from "./runs.js";
import { refuseDuringRestore, runFinished, runReopened } from "./transitions.js";

const MAX_COMMENT_LENGTH = 10_000;

/** Records a decision. Returns the id of the run that has the changes. */
async function recordDecision(
  tx: Transaction,
  config: PipelineConfig | undefined,
  through: Pick<Run, "id" | "pipelineId">,
  decision: Decision,
) {
  const pipeline = await lockPipeline(tx, through.pipelineId);
  const [run, known] = await Promise.all([readRun(tx, through.id), readDestination(tx, pipeline.id)]);
  const isRestore = run.restoredSnapshot !== null;
  const owner = run.gateOrder === null || known.gatedRun === null ? run : await readRun(tx, known.gatedRun);
  const decidable = isRestore ? (await pendingRestore(tx, pipeline.id)) === run.id : run.gateOrder !== null;
  const decided = decidable ? await decideChanges(tx, pipeline, { run, owner }, decision) : undefined;
  if (!decided?.events.length) throw nothingToDecide(run.id, owner.id, decision);
  const { events, stillHeld, approving } = decided;
  if (decision.verdict === "APPROVED") {
    requirePlannedDestination(config, known, owner);
    if (!isRestore) await refuseDuringRestore(tx, pipeline.id);
    if (!isRestore) await refuseRestoredKeys(tx, owner, approving);
    events.push(runReopened(owner, decision.by));
  } else if (!stillHeld && owner.status === "HELD") events.push(await runFinished(tx, owner, { status: "REJECTED" }));
  await append(tx, events);
  return owner.id;
}

/**
 * Approves or rejects what a run holds, and delivers an approval before it returns. It waits its turn behind a running
 * sync. Returns the run that had the changes, which is a later one if this one was superseded.
 */
export async function decide(
  store: Store,
  config: PipelineConfig | undefined,
  run: Pick<Run, "id" | "pipelineId">,
  decision: Decision & AttemptOptions,
): Promise<Run> {
  if ((decision.comment?.length ?? 0) > MAX_COMMENT_LENGTH) {
    throw new RowtrailError("COMMENT_TOO_LONG", `Shorten the comment to ${counted(MAX_COMMENT_LENGTH, "character")}.`);
  }
  return withLease(store, run.pipelineId, { ...decision, urgent: true }, async (lease) => {
    const ownerId = await lease.write((tx) => recordDecision(tx, config, run, decision));
    if (decision.verdict === "REJECTED" || !config) return readRun(store.sql, ownerId);
    return attemptRun(store, lease, config, ownerId, decision);
  });
}
