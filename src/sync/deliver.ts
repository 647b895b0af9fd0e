import { OUTCOME_UNKNOWN, type WriteBatch } from "../connectors/types.js";
import {
  type Delivery,
  forgetDestination,
  hasDelivered,
  openIntent,
  recordDelivered,
  recordIntent,
  recordRollback,
} from "../log/deliveries.js";
import { partsOfPlan } from "../log/diff-documents.js";
import { type History, layoutAt, openHistory } from "../log/history.js";
import { readPipeline } from "../log/pipelines.js";
import { loadEntryRows, type PlanEntry, planEntries } from "../log/plan-entries.js";
import { countIn, groupsOfDelivery, groupsOfRun, type PlanGroup } from "../log/plan-groups.js";
import type { Run } from "../log/runs.js";
import { explainStoreError } from "../log/store-errors.js";
import { bySize } from "../log/versions.js";
import { sumChanges } from "../rows/changes.js";
import { codeOf, within } from "../rows/errors.js";
import { describeKey, keyParts } from "../rows/keys.js";
import { typedRowConverter } from "../rows/values.js";
import { ahead } from "./ahead.js";
import type { RunContext } from "./context.js";
import { destinationOf, openTarget, requirePlannedDestination, type Target } from "./target.js";
import { createWriter } from "./writer.js";

/** Few enough that their strings are gone by the next collection, instead of being copied by it. */
const BATCH_ROWS = 2_000;

async function* entriesOf(history: History, groups: readonly PlanGroup[]): AsyncGenerator<PlanEntry[]> {
  for (const group of groups) {
    for await (const entries of planEntries(history, [group], { batchSize: BATCH_ROWS, largestBatch: BATCH_ROWS }))
      yield* bySize(entries, ({ bytes }) => bytes);
  }
}

async function* writeBatches(
  history: History,
  { layout, writer }: Target,
  groups: readonly PlanGroup[],
): AsyncGenerator<WriteBatch> {
  const convert = typedRowConverter(layout.columns);
  const byId = new Map(groups.map((group) => [group.id, group]));
  const needed = (entry: PlanEntry) =>
    entry.afterVersion === null || writer.addressCanChange ? entry : { ...entry, beforeVersion: null, seen: false };
  async function load(batch: PlanEntry[]) {
    const entries = batch.map(needed);
    return { entries, rowsOf: await loadEntryRows(history, byId, entries) };
  }
  try {
    for await (const { entries, rowsOf } of ahead(entriesOf(history, groups), 2, load)) {
      const batch: WriteBatch = { upserts: [], deletes: [] };
      for (const entry of entries) {
        const { before, after } = rowsOf(entry);
        // Without its after, an update would be taken for a delete.
        if (entry.afterVersion !== null && !after) throw new Error(`version ${entry.afterVersion} of a plan is gone`);
        try {
          writer.add(batch, before && convert(before), after && convert(after));
        } catch (error) {
          throw within(`Writing the key ${describeKey(layout.key, keyParts(entry.key))}`, error);
        }
      }
      yield batch;
    }
  } catch (error) {
    // The connector would take a failure of the store for one of its own.
    throw explainStoreError(error);
  }
}

/** Sends a logged intent to the destination. Sending it again is harmless. */
async function send(context: RunContext, history: History, target: Target, delivery: Delivery): Promise<void> {
  const { config, lease, signal, store } = context;
  // The table has come or gone since the plan, or is written in another way: the log won't know what it then has.
  const { destinationRecipe } = await readPipeline(store.sql, lease.pipelineId);
  if (target.recipe !== destinationRecipe) await lease.write((tx) => forgetDestination(tx, lease.pipelineId));
  const groups = await groupsOfDelivery(store.sql, delivery.id);
  // With no rows to write, there may still be a table to create or a column to add.
  if (groups.length === 0 && target.exists && target.layout.firstSnapshot !== delivery.snapshot) return;
  const writer = await createWriter(config, target.destination, target.layout);
  await target.destination.deliver({
    ...target.shape,
    owned: target.shape.owned || delivery.createsTable,
    batches: writeBatches(history, { ...target, writer }, groups),
    lock: `rowtrail ${config.name}`,
    confirm: () =>
      lease.write(async () => signal.throwIfAborted()).catch((error) => Promise.reject(explainStoreError(error))),
    witness: null,
    allowCascades: async () => {},
    keepCascaded: async () => {},
    signal,
  });
}

async function targetFor(
  { store, config, lease, signal }: RunContext,
  history: History,
  snapshot: number,
): Promise<Target> {
  return openTarget(config, await readPipeline(store.sql, lease.pipelineId), layoutAt(history, snapshot), signal);
}

/** Finishes a delivery whose outcome is unknown. Nothing can be planned or delivered before that. */
export async function replayIntent(context: RunContext): Promise<void> {
  const { store, config, lease, signal } = context;
  const delivery = await openIntent(store.sql, lease.pipelineId);
  if (!delivery) return;
  const abandon = () => lease.write((tx) => recordRollback(tx, delivery, false));
  if (destinationOf(config).identity !== delivery.destination) return abandon();
  const history = await openHistory(store.sql, lease.pipelineId);
  const target = await targetFor(context, history, delivery.snapshot);
  try {
    await send(context, history, target, delivery);
  } catch (error) {
    // What the destination refuses for good would block the pipeline for ever.
    if (!signal.aborted && !explainStoreError(error).transient && codeOf(error) !== OUTCOME_UNKNOWN) await abandon();
    throw error;
  }
  await lease.write((tx) => recordDelivered(tx, delivery));
}

/** Delivers what a run has approved: the intent is logged before it, and the result after. */
export async function deliver(context: RunContext, run: Run, known?: Target): Promise<void> {
  const { store, config, lease, progress } = context;
  const groups = await groupsOfRun(store.sql, run.id);
  const approved = groups.filter(({ state }) => state === "APPROVED");
  const held = countIn(groups, "HELD") > 0 || run.columnHolds.length > 0;
  // A run with nothing to change has an empty delivery, for its empty diff document.
  if (approved.length === 0 && (held || (await hasDelivered(store.sql, run.id)))) return;
  await progress.enter("DELIVERING");
  requirePlannedDestination(config, await readPipeline(store.sql, run.pipelineId), run);
  const snapshot = run.restoredSnapshot ?? run.snapshot ?? 0;
  const history = await openHistory(store.sql, run.pipelineId);
  const target = known ?? (await targetFor(context, history, snapshot));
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
  try {
    await send(context, history, target, delivery);
  } catch (error) {
    if (codeOf(error) !== OUTCOME_UNKNOWN) await lease.write((tx) => recordRollback(tx, delivery, true));
    throw error;
  }
  await lease.write((tx) => recordDelivered(tx, delivery));
}
