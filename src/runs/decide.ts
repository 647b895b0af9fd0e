import { randomUUID } from "node:crypto";
import { counted, RowtrailError } from "../base/index.js";
import type { PipelineConfig } from "../config/index.js";
import {
  acceptColumns,
  approvesRestoredKeys,
  countIn,
  decideGroups,
  distinctReasons,
  readGateMemory,
  recountRun,
  requirePlannedDestination,
  type Selection,
  saveGateMemory,
  shownGroups,
} from "../delivery/index.js";
import { afterDecision, type ColumnHold, columnsAfterRejection } from "../gate/index.js";
import { lockPipeline, type Pipeline } from "../history/index.js";
import { totalChanges } from "../rows/index.js";
import {
  appendEvents,
  decisionsOfRuns,
  type NewEvent,
  type RecordedSelection,
  type Store,
  type Transaction,
  withLease,
} from "../store/index.js";
import { type AttemptOptions, attemptRun } from "./attempt.js";
import { shownCascades } from "./holds.js";
import { type Run, readRun } from "./runs.js";
import { finishRun, refuseDuringRestore, reopenRun } from "./states.js";

export interface Decision {
  verdict: "APPROVED" | "REJECTED";
  by: string;
  /** Without it: every change that the run still holds. With it, an approval also reaches withheld changes. */
  only?: Selection;
  comment?: string;
}

const MAX_COMMENT_LENGTH = 10_000;

function recorded({ keys, ...rest }: Selection): RecordedSelection {
  return { ...rest, keyCount: keys?.length };
}

function nothingToDecide(run: Run, owner: Run, { only }: Decision): RowtrailError {
  const what = only ? "The selection matches no change that the run holds." : "The run holds no changes.";
  const advice =
    owner.id === run.id ? "Review its plan to see what is left." : `The newest plan is run ${owner.id}'s: review that.`;
  return new RowtrailError("NOTHING_TO_DECIDE", `${what} ${advice}`);
}

/** A restore leaves a sync's plan with befores that the destination no longer has. */
async function requireNoRestoreSince(tx: Transaction, pipeline: Pipeline, owner: Run): Promise<void> {
  refuseDuringRestore(pipeline);
  if (!(await approvesRestoredKeys(tx, owner))) return;
  throw new RowtrailError(
    "DESTINATION_CHANGED",
    "A restore has changed some of these rows since they were planned. Reject the changes, or sync again to plan anew.",
  );
}

/** A whole decision also covers the column holds that the run showed. Returns them. */
async function decideColumns(
  tx: Transaction,
  pipeline: Pipeline,
  run: Run,
  owner: Run,
  { verdict }: Decision,
): Promise<ColumnHold[]> {
  const holds = owner.columnHolds;
  const reasons = holds.map(({ reason }) => reason);
  if (
    owner.restoredSnapshot !== null ||
    !reasons.every((reason) => run.columnHolds.some((shown) => shown.reason === reason))
  )
    return [];
  const [approved, planned] = [pipeline.approvedColumns ?? [], pipeline.plannedColumns ?? []];
  const sawAll = verdict === "APPROVED" && owner.id === run.id;
  await acceptColumns(tx, owner, sawAll ? planned : columnsAfterRejection(approved, planned, holds));
  return holds;
}

/** Records a decision. Returns the id of the run that has the changes. */
async function record(tx: Transaction, config: PipelineConfig | undefined, runId: string, decision: Decision) {
  const { verdict, only, by } = decision;
  const pipeline = await lockPipeline(tx, (await readRun(tx, runId)).pipelineId);
  const run = await readRun(tx, runId);
  const isRestore = run.restoredSnapshot !== null;
  const owner = run.gateOrder === null || pipeline.gatedRun === null ? run : await readRun(tx, pipeline.gatedRun);
  if (isRestore ? pipeline.restoreRun !== run.id : run.gateOrder === null) throw nothingToDecide(run, owner, decision);
  const reachesWithheld = verdict === "APPROVED" && only !== undefined;
  const open = (await shownGroups(tx, run)).filter(
    ({ state }) => state === "HELD" || (reachesWithheld && state === "WITHHELD"),
  );
  const subject = randomUUID();
  const state = verdict === "APPROVED" ? verdict : "WITHHELD";
  const covered = await decideGroups(tx, open, { id: subject, state, selection: only ?? {} });
  const groups = await recountRun(tx, owner.id);
  // Deciding the last held change by selection leaves nothing that a column hold could still protect.
  const whole = !only || (totalChanges(covered.stats) > 0 && countIn(groups, "HELD") === 0);
  const columnHolds = whole ? await decideColumns(tx, pipeline, run, owner, decision) : [];
  const columnReasons = columnHolds.map(({ reason }) => reason);
  if (totalChanges(covered.stats) + columnReasons.length === 0) throw nothingToDecide(run, owner, decision);
  if (verdict === "APPROVED") requirePlannedDestination(config, pipeline, owner);
  if (verdict === "APPROVED" && !isRestore) await requireNoRestoreSince(tx, pipeline, owner);
  const stillHeld = countIn(groups, "HELD") > 0 || owner.columnHolds.length > columnReasons.length;
  const approved = verdict === "APPROVED";
  if (!isRestore) {
    const sawSource = !stillHeld && owner.id === run.id && pipeline.plannedSnapshot === pipeline.sealedSnapshot;
    const memory = afterDecision(await readGateMemory(tx, pipeline.id), {
      approved,
      deletes: covered.stats.deletes > 0,
      columns: columnHolds.map(({ column }) => column),
      source: sawSource ? pipeline.sourceMarks : undefined,
    });
    await saveGateMemory(tx, pipeline.id, memory);
  }
  const cascades = approved ? shownCascades(await decisionsOfRuns(tx, [run.id])) : [];
  const decided: NewEvent = {
    type: "GateDecided",
    runId: owner.id,
    subject,
    note: decision.comment,
    data: {
      verdict,
      decidedBy: by,
      reasons: distinctReasons([...columnReasons, ...covered.reasons]),
      stats: covered.stats,
      cascades: cascades.length > 0 ? cascades : undefined,
      selection: only && recorded(only),
      through: owner.id === run.id ? undefined : run.id,
    },
  };
  if (approved) await appendEvents(tx, pipeline.id, [decided, await reopenRun(tx, owner, by)]);
  else if (stillHeld || owner.status !== "HELD") await appendEvents(tx, pipeline.id, [decided]);
  else await finishRun(tx, owner, { status: "REJECTED" }, [decided]);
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
    const ownerId = await lease.write((tx) => record(tx, config, run.id, decision));
    if (decision.verdict === "REJECTED" || !config) return readRun(store.sql, ownerId);
    return attemptRun({ store, config, lease }, ownerId, decision);
  });
}
