import { randomUUID } from "node:crypto";
import { codeOf } from "../base/index.js";
import { OUTCOME_UNKNOWN, type Witness } from "../connectors/index.js";
import { cascadeHold } from "../gate/index.js";
import { type History, layoutAt, openHistory, readPipeline } from "../history/index.js";
import { sumChanges } from "../rows/index.js";
import { causesOf, type Run, type RunContext } from "../runs/index.js";
import { appendEvents, explainStoreError, type Transaction } from "../store/index.js";
import { CascadesRefused, cascadeHandlers } from "./cascades.js";
import { holdAgain } from "./decisions.js";
import {
  type Delivery,
  forgetDestination,
  hasDelivered,
  NOWHERE,
  openIntent,
  recordDelivered,
  recordIntent,
  recordRollback,
} from "./deliveries.js";
import { partsOfPlan } from "./documents/stored.js";
import { otherAddresses } from "./other-rows.js";
import { countIn, groupsOfDelivery, groupsOfRun, type PlanGroup } from "./plans/groups.js";
import { openTarget, outletOf, requirePlannedDestination, type Target } from "./target.js";
import { deliverWitnessed, vouches } from "./witness.js";
import { writeBatches } from "./write-batches.js";

/** Sends a logged intent to the destination, and gives its new witness. Sending it again is harmless. */
async function send(
  context: RunContext,
  history: History,
  target: Target,
  delivery: Delivery,
): Promise<Witness | null> {
  const { lease, store } = context;
  // The table has come or gone since the plan, or is written in another way: the log won't know what it then has.
  const { destinationRecipe, destinationWitness: witness } = await readPipeline(store.sql, lease.pipelineId);
  if (target.recipe !== destinationRecipe) await lease.write((tx) => forgetDestination(tx, lease.pipelineId));
  if (delivery.destination === NOWHERE) return witness;
  const groups = await groupsOfDelivery(store.sql, delivery.id);
  // With no rows to write, there may still be a table to create or a column to add.
  if (groups.length === 0 && target.exists && target.layout.firstSnapshot !== delivery.snapshot) return witness;
  return deliverWitnessed(context, target, {
    ...target.shape,
    owned: target.shape.owned || delivery.createsTable,
    batches: writeBatches(history, target, groups),
    others: () => otherAddresses(history, target, delivery, groups),
    witness,
    ...cascadeHandlers(context, history, target, delivery, groups),
  });
}

async function targetFor(context: RunContext, history: History, snapshot: number, groups: readonly PlanGroup[]) {
  const { store, config, lease, signal } = context;
  const layout = groups[0]?.layout ?? layoutAt(history, snapshot || history.newest.number);
  return openTarget(config, await readPipeline(store.sql, lease.pipelineId), layout, signal);
}

/** Finishes a delivery whose outcome is unknown. Nothing can be planned or delivered before that. */
export async function replayIntent(context: RunContext): Promise<void> {
  const { store, config, lease, signal } = context;
  const delivery = await openIntent(store.sql, lease.pipelineId);
  if (!delivery) return;
  const abandon = () => lease.write((tx) => recordRollback(tx, delivery, false));
  if (outletOf(config).identity !== delivery.destination) return abandon();
  const history = await openHistory(store.sql, lease.pipelineId);
  const target = await targetFor(context, history, delivery.snapshot, await groupsOfDelivery(store.sql, delivery.id));
  let witness: Witness | null;
  try {
    witness = await send(context, history, target, delivery);
  } catch (error) {
    // What the destination refuses for good would block the pipeline for ever.
    if (!signal.aborted && !explainStoreError(error).transient && codeOf(error) !== OUTCOME_UNKNOWN) await abandon();
    throw error;
  }
  await lease.write((tx) => recordDelivered(tx, delivery, witness));
}

async function holdForCascades(tx: Transaction, delivery: Delivery, { cascades }: CascadesRefused): Promise<void> {
  const { pipelineId, runId } = delivery;
  const [subject, reasons] = [randomUUID(), cascades.map((each) => cascadeHold(each).reason)];
  const stats = await holdAgain(tx, runId, subject, reasons);
  await recordRollback(tx, delivery, true);
  const data = { verdict: "HELD" as const, decidedBy: null, reasons, stats, newHold: true, again: true, cascades };
  await appendEvents(tx, pipelineId, [{ type: "GateDecided", runId, subject, data }]);
}

/**
 * Delivers what a run has approved: the intent is logged before it, and the result after. Returns whether that has
 * left the destination in doubt.
 */
export async function deliver(context: RunContext, run: Run, known?: Target): Promise<boolean> {
  const { store, config, lease, progress } = context;
  const groups = await groupsOfRun(store.sql, run.id);
  const approved = groups.filter(({ state }) => state === "APPROVED");
  const held = countIn(groups, "HELD") > 0 || run.columnHolds.length > 0;
  // A run with nothing to change has an empty delivery, for its empty diff document.
  if (approved.length === 0 && (held || (await hasDelivered(store.sql, run.id)))) return false;
  await progress.enter("DELIVERING");
  requirePlannedDestination(config, await readPipeline(store.sql, run.pipelineId), run);
  const snapshot = run.restoredSnapshot ?? run.snapshot ?? 0;
  const history = await openHistory(store.sql, run.pipelineId);
  const target = known ?? (await targetFor(context, history, snapshot, approved));
  const stats = sumChanges(approved);
  const parts = await partsOfPlan(store.sql, approved, stats, config.diff.split);
  const delivery = await lease.write((tx) =>
    recordIntent(tx, {
      pipelineId: run.pipelineId,
      runId: run.id,
      snapshot,
      destination: target.destination.identity,
      createsTable: !target.exists,
      stats,
      parts,
      pending: config.diff.destination !== undefined,
      groupIds: approved.map(({ id }) => id),
      restore: run.restoredSnapshot !== null,
    }),
  );
  let witness: Witness | null;
  try {
    witness = await send(context, history, target, delivery);
  } catch (error) {
    const refused = causesOf(explainStoreError(error)).find((cause) => cause instanceof CascadesRefused);
    if (refused) return lease.write((tx) => holdForCascades(tx, delivery, refused)).then(() => false);
    if (codeOf(error) !== OUTCOME_UNKNOWN) await lease.write((tx) => recordRollback(tx, delivery, true));
    throw error;
  }
  await lease.write((tx) => recordDelivered(tx, delivery, witness));
  return !vouches(witness);
}
