// A delivery's intent is logged before it, and its result after.

import { codeOf } from "../base/index.js";
import type { PipelineConfig } from "../config/index.js";
import { OUTCOME_UNKNOWN, type Witness } from "../connectors/index.js";
import { causesOf, type History, layoutAt, openHistory } from "../history/index.js";
import { sumChanges } from "../rows/index.js";
import { type Db, explainStoreError, type Lease, record } from "../store/index.js";
import { CascadesRefused, cascadeHandlers } from "./cascades.js";
import { heldAgain } from "./decisions.js";
import { type Delivery, delivered, deliveryStarted, hasDelivered, openIntent, rolledBack } from "./deliveries.js";
import { forgetDestination, NOWHERE, readDestination } from "./destination-state.js";
import { partsOfPlan } from "./documents/stored.js";
import { otherAddresses } from "./other-rows.js";
import { groupsOfDelivery, groupsOfRun, holdsAnything, type PlanGroup, type PlannedRun } from "./plans/groups.js";
import { openTarget, outletOf, requirePlannedDestination, type Target } from "./target.js";
import { deliverWitnessed, vouches } from "./witness.js";
import { writeBatches } from "./write-batches.js";

/** Sends a logged intent to the destination, and gives its new witness. Sending it again is harmless. */
async function send(lease: Lease, history: History, target: Target, delivery: Delivery): Promise<Witness | null> {
  const { db, pipelineId } = lease;
  const { basis, witness } = await readDestination(db, pipelineId);
  // The table has come or gone since the plan, or is written in another way: the log won't know what it then has.
  if (target.basis !== basis) await lease.write((tx) => forgetDestination(tx, pipelineId));
  if (delivery.destination === NOWHERE) return witness;
  const groups = await groupsOfDelivery(db, delivery.id);
  // With no rows to write, there may still be a table to create or a column to add.
  if (groups.length === 0 && target.exists && target.layout.firstSnapshot !== delivery.snapshot) return witness;
  return deliverWitnessed(lease, target, {
    ...target.shape,
    owned: target.shape.owned || delivery.createsTable,
    batches: writeBatches(history, target, groups),
    others: () => otherAddresses(history, target, delivery, groups),
    witness,
    ...cascadeHandlers(lease, history, target, delivery, groups),
  });
}

async function targetFor(
  lease: Lease,
  config: PipelineConfig,
  history: History,
  snapshot: number,
  groups: readonly PlanGroup[],
) {
  const layout = groups[0]?.layout ?? layoutAt(history, snapshot || history.newest.number);
  return openTarget(config, await readDestination(lease.db, lease.pipelineId), layout, lease.signal);
}

/** Finishes a delivery whose outcome is unknown. Nothing can be planned or delivered before that. */
export async function replayIntent(lease: Lease, config: PipelineConfig): Promise<void> {
  const { db, pipelineId, signal } = lease;
  const delivery = await openIntent(db, pipelineId);
  if (!delivery) return;
  const abandon = () => record(lease, (tx) => rolledBack(tx, delivery, false));
  if (outletOf(config).identity !== delivery.destination) return abandon();
  const history = await openHistory(db, pipelineId);
  const target = await targetFor(lease, config, history, delivery.snapshot, await groupsOfDelivery(db, delivery.id));
  let witness: Witness | null;
  try {
    witness = await send(lease, history, target, delivery);
  } catch (error) {
    // What the destination refuses for good would block the pipeline for ever.
    if (!signal.aborted && !explainStoreError(error).transient && codeOf(error) !== OUTCOME_UNKNOWN) await abandon();
    throw error;
  }
  await record(lease, (tx) => delivered(tx, delivery, witness));
}

/** What a run has to deliver, or undefined. A run with nothing to change has an empty delivery, for its empty diff document. */
export async function dueGroups(db: Db, run: PlannedRun): Promise<PlanGroup[] | undefined> {
  const groups = await groupsOfRun(db, run.id);
  const approved = groups.filter(({ state }) => state === "APPROVED");
  return approved.length === 0 && (holdsAnything(run, groups) || (await hasDelivered(db, run.id)))
    ? undefined
    : approved;
}

/** Delivers a run's due groups. Returns whether that has left the destination in doubt. */
export async function deliver(
  lease: Lease,
  config: PipelineConfig,
  run: PlannedRun & { snapshot: number | null },
  approved: readonly PlanGroup[],
  opened?: Target,
): Promise<boolean> {
  const { db, pipelineId } = lease;
  requirePlannedDestination(config, await readDestination(db, pipelineId), run);
  const snapshot = run.restoredSnapshot ?? run.snapshot ?? 0;
  const history = await openHistory(db, pipelineId);
  const target = opened ?? (await targetFor(lease, config, history, snapshot, approved));
  const stats = sumChanges(approved);
  const intent = {
    snapshot,
    destination: target.destination.identity,
    createsTable: !target.exists,
    stats,
    parts: await partsOfPlan(db, approved, stats, config.diff.split),
    pending: config.diff.destination !== undefined,
    groups: approved.map(({ id }) => id),
  };
  await record(lease, async (tx) => {
    if (run.restoredSnapshot !== null) await forgetDestination(tx, pipelineId);
    return [await deliveryStarted(tx, { pipelineId, runId: run.id }, intent)];
  });
  const delivery = await openIntent(db, pipelineId);
  if (!delivery) throw new Error("a delivery's intent is gone");
  let witness: Witness | null;
  try {
    witness = await send(lease, history, target, delivery);
  } catch (error) {
    if (codeOf(error) === OUTCOME_UNKNOWN) throw error;
    const refused = causesOf(explainStoreError(error)).find((cause) => cause instanceof CascadesRefused);
    await record(lease, async (tx) => [
      ...(await rolledBack(tx, delivery, true)),
      ...(refused ? await heldAgain(tx, run, { cascades: refused.cascades }) : []),
    ]);
    if (refused) return false;
    throw error;
  }
  await record(lease, (tx) => delivered(tx, delivery, witness));
  return !vouches(witness);
}
