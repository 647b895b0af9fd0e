import { counted, RowtrailError, within } from "../../base/index.js";
import type { Cascade } from "../../connectors/index.js";
import { isOlder } from "../../gate/index.js";
import { readErasures, readPipeline, recordErasedGone } from "../../history/index.js";
import { type Leased, readRun } from "../../runs/index.js";
import { appendEvents, explainStoreError } from "../../store/index.js";
import { firstDelivery, openIntent, saveWitness } from "../deliveries.js";
import { readGateMemory } from "../gate-memory.js";
import { countIn, groupsOfRun, openGroups } from "../plans/groups.js";
import { destinationOf, storesRows } from "../target.js";
import { deliverWitnessed } from "../witness.js";
import { batchOf, type ErasedRow, openSearches, type Search, type Wanted } from "./rows.js";
import { inDoubt, rememberSpelling } from "./spelling.js";

type Deleting = Leased & { signal: AbortSignal };

export function refuseUnintended(cascades: readonly Cascade[]): void {
  const effects = cascades
    .filter(({ intended }) => !intended)
    .map(
      ({ action, rows, table }) => `${action === "deleted" ? "delete" : "change"} ${counted(rows, "row")} of ${table}`,
    );
  if (effects.length === 0) return;
  throw new RowtrailError(
    "CASCADES",
    `deleting the row would also ${effects.join(" and ")}, through foreign keys. ` +
      "Delete those rows first, or list the table under cascades in destinationConfig.",
  );
}

/** A table that the pipeline has never written may be the wrong one, and its row somebody else's. */
async function hasWrittenDestination({ store, config, lease }: Leased): Promise<boolean> {
  return (await firstDelivery(store.sql, lease.pipelineId, destinationOf(config).identity)) !== undefined;
}

async function send(context: Deleting, { target, shape, witnessed }: Search, rows: ErasedRow[]): Promise<void> {
  const { store, lease } = context;
  const { destinationWitness } = await readPipeline(store.sql, lease.pipelineId);
  const witness = await deliverWitnessed(context, target, {
    ...shape,
    batches: batchOf(rows),
    witness: witnessed ? destinationWitness : null,
    allowCascades: async (cascades) => refuseUnintended(cascades),
    // What goes with an erased row is as personal as the row.
    keepCascaded: async () => {},
  });
  if (witnessed) await lease.write((tx) => saveWitness(tx, lease.pipelineId, witness));
}

/** Gives the first refusal. A row that the destination won't let go doesn't keep the others there. */
async function sendAll(context: Deleting, search: Search, rows: ErasedRow[]): Promise<RowtrailError | undefined> {
  try {
    await send(context, search, rows);
    return undefined;
  } catch (thrown) {
    context.signal.throwIfAborted();
    const error = explainStoreError(thrown);
    if (rows.length === 1 || error.transient) return error;
    const half = Math.ceil(rows.length / 2);
    const first = await sendAll(context, search, rows.slice(0, half));
    return (await sendAll(context, search, rows.slice(half))) ?? first;
  }
}

/** Deletes the rows of some erased keys in the destination, and gives their number. Throws if one is still there. */
export async function deleteErased(context: Deleting, wanted: Wanted, runId?: string): Promise<number> {
  const { store, config, lease, signal } = context;
  const { pipelineId } = lease;
  if (wanted.hmacs.size === 0) return 0;
  if (!storesRows(config)) {
    await lease.write((tx) => recordErasedGone(tx, pipelineId, wanted.hmacs));
    return 0;
  }
  const left: ErasedRow[] = [];
  let rows = 0;
  let refusal: RowtrailError | undefined;
  const pipeline = await readPipeline(store.sql, pipelineId);
  const searches = await openSearches(store.sql, pipeline, config, wanted, signal);
  const missed = new Set(wanted.hmacs);
  for (const search of searches) {
    const found = await search.find();
    for (const { hmac } of found) missed.delete(hmac);
    if (wanted.key !== undefined) await rememberSpelling(context, pipeline, wanted.key, found);
    if (found.length === 0) continue;
    if (!(await hasWrittenDestination(context))) {
      const problem = "the pipeline has never delivered to this destination, so the row there may be somebody else's";
      throw new RowtrailError("DESTINATION_CHANGED", `${problem}. Sync it, and approve the run if it is held.`);
    }
    refusal = (await sendAll(context, search, found)) ?? refusal;
    const still = await search.find();
    left.push(...still);
    rows += found.length - still.length;
  }
  const doubted = await inDoubt(store.sql, pipeline, searches, [...missed]);
  const staying = new Set([...left.map(({ hmac }) => hmac), ...doubted]);
  // A delivery whose outcome is unknown may yet bring a row, so the run that finishes it looks again.
  const gone = (await openIntent(store.sql, pipelineId)) ? [] : [...wanted.hmacs].filter((hmac) => !staying.has(hmac));
  await lease.write(async (tx) => {
    await recordErasedGone(tx, pipelineId, gone);
    if (rows > 0) await appendEvents(tx, pipelineId, [{ type: "ErasedRowsDeleted", runId, data: { rows } }]);
  });
  if (left.length === 0 && doubted.length > 0) {
    const problem = "the destination spells keys in its own way, and has a row that may be the erased one";
    throw new RowtrailError("NOT_DELETED", `${problem}. Erase the key again, or delete the row by hand.`);
  }
  if (left.length === 0) return rows;
  const advice = "Look for a trigger or policy that ignores deletes, or delete the row by hand.";
  throw refusal ?? new RowtrailError("NOT_DELETED", `the row was still there after its delete. ${advice}`);
}

/**
 * A run's part: deletes what is due. A kept row's delete has no place in a plan, so it waits for as long as there is
 * reason to doubt the source.
 */
export async function deleteDueErasures(context: Deleting, runId: string): Promise<void> {
  const { store, config, lease } = context;
  const due = (await readErasures(store.sql, lease.pipelineId)).filter(({ state }) => state === "DUE");
  if (due.length === 0) return;
  const run = await readRun(store.sql, runId);
  const held = run.columnHolds.length > 0 || countIn(await groupsOfRun(store.sql, runId), "HELD") > 0;
  if (held && storesRows(config) && !(await hasWrittenDestination(context))) return;
  const deletes = (await openGroups(store.sql, lease.pipelineId)).filter(({ kind }) => kind === "DELETE");
  const { sourceMarks } = await readPipeline(store.sql, lease.pipelineId);
  const older = isOlder(sourceMarks, (await readGateMemory(store.sql, lease.pipelineId)).source);
  const doubted = held || older || run.restoredSnapshot !== null || countIn(deletes, "WITHHELD") > 0;
  const failures: unknown[] = [];
  for (const keep of doubted ? [false] : [false, true]) {
    const hmacs = new Set(due.filter((erasure) => erasure.keep === keep).map(({ hmac }) => hmac));
    await deleteErased(context, { hmacs, keep }, runId).catch((error: unknown) => failures.push(error));
  }
  if (failures.length > 0) throw within("Deleting an erased row in the destination", explainStoreError(failures[0]));
}
