import { counted, RowtrailError, within } from "../../base/index.js";
import type { PipelineConfig } from "../../config/index.js";
import type { Cascade } from "../../connectors/index.js";
import { isOlder } from "../../gate/index.js";
import { erasedGone, readErasures, readPipeline } from "../../history/index.js";
import { explainStoreError, type Lease, only, record } from "../../store/index.js";
import { readBaseline } from "../baseline.js";
import { firstDelivery, openIntent } from "../deliveries.js";
import { readDestination, saveWitness } from "../destination-state.js";
import { deliveryEvent } from "../events.js";
import { countIn, groupsOfRun, holdsAnything, openGroups, type PlannedRun } from "../plans/groups.js";
import { destinationOf, storesRows } from "../target.js";
import { deliverWitnessed, type Sending } from "../witness.js";
import { batchOf, type ErasedRow, openSearches, type Search, type Wanted } from "./rows.js";
import { inDoubt, rememberSpelling } from "./spelling.js";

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
async function hasWrittenDestination(lease: Lease, config: PipelineConfig): Promise<boolean> {
  return (await firstDelivery(lease.db, lease.pipelineId, destinationOf(config).identity)) !== undefined;
}

async function send(lease: Lease, { target, shape, witnessed }: Search, rows: ErasedRow[]): Promise<void> {
  const known = await readDestination(lease.db, lease.pipelineId);
  const write: Sending["write"] = {
    ...shape,
    batches: batchOf(rows),
    witness: witnessed ? known.witness : null,
    allowCascades: async (cascades) => refuseUnintended(cascades),
    // What goes with an erased row is as personal as the row.
    keepCascaded: async () => {},
  };
  const { witness } = only(await deliverWitnessed(lease, [{ target, write }]));
  if (witnessed) await lease.write((tx) => saveWitness(tx, lease.pipelineId, witness));
}

/** Gives the first refusal. A row that the destination won't let go doesn't keep the others there. */
async function sendAll(lease: Lease, search: Search, rows: ErasedRow[]): Promise<RowtrailError | undefined> {
  try {
    await send(lease, search, rows);
    return undefined;
  } catch (thrown) {
    lease.signal.throwIfAborted();
    const error = explainStoreError(thrown);
    if (rows.length === 1 || error.transient) return error;
    const half = Math.ceil(rows.length / 2);
    const first = await sendAll(lease, search, rows.slice(0, half));
    return (await sendAll(lease, search, rows.slice(half))) ?? first;
  }
}

/** Deletes the rows of some erased keys in the destination, and gives their number. Throws if one is still there. */
export async function deleteErased(
  lease: Lease,
  config: PipelineConfig,
  wanted: Wanted,
  runId?: string,
): Promise<number> {
  const { pipelineId, signal } = lease;
  if (wanted.hmacs.size === 0) return 0;
  if (!storesRows(config)) {
    await record(lease, await erasedGone(lease.db, pipelineId, wanted.hmacs));
    return 0;
  }
  const left: ErasedRow[] = [];
  let rows = 0;
  let refusal: RowtrailError | undefined;
  const pipeline = await readPipeline(lease.db, pipelineId);
  const searches = await openSearches(lease.db, pipeline, config, wanted, signal);
  const missed = new Set(wanted.hmacs);
  for (const search of searches) {
    const found = await search.find();
    for (const { hmac } of found) missed.delete(hmac);
    if (wanted.key !== undefined) await rememberSpelling(lease, pipeline, wanted.key, found);
    if (found.length === 0) continue;
    if (!(await hasWrittenDestination(lease, config))) {
      const problem = "the pipeline has never delivered to this destination, so the row there may be somebody else's";
      throw new RowtrailError("DESTINATION_CHANGED", `${problem}. Sync it, and approve the run if it is held.`);
    }
    refusal = (await sendAll(lease, search, found)) ?? refusal;
    const still = await search.find();
    left.push(...still);
    rows += found.length - still.length;
  }
  const doubted = await inDoubt(lease.db, pipeline, searches, [...missed]);
  const staying = new Set([...left.map(({ hmac }) => hmac), ...doubted]);
  // A delivery whose outcome is unknown may yet bring a row, so the run that finishes it looks again.
  const gone = (await openIntent(lease.db, pipelineId)) ? [] : [...wanted.hmacs].filter((hmac) => !staying.has(hmac));
  await record(lease, [
    ...(await erasedGone(lease.db, pipelineId, gone)),
    ...(rows > 0 ? [deliveryEvent("ErasedRowsDeleted", { pipelineId, runId }, { rows })] : []),
  ]);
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
export async function deleteDueErasures(lease: Lease, config: PipelineConfig, run: PlannedRun): Promise<void> {
  const due = (await readErasures(lease.db, lease.pipelineId)).filter(({ state }) => state === "DUE");
  if (due.length === 0) return;
  const held = holdsAnything(run, await groupsOfRun(lease.db, run.id));
  if (held && storesRows(config) && !(await hasWrittenDestination(lease, config))) return;
  const deletes = (await openGroups(lease.db, lease.pipelineId)).filter(({ kind }) => kind === "DELETE");
  const { sourceMarks } = await readPipeline(lease.db, lease.pipelineId);
  const older = isOlder(sourceMarks, (await readBaseline(lease.db, lease.pipelineId)).source);
  const doubted = held || older || run.restoredSnapshot !== null || countIn(deletes, "WITHHELD") > 0;
  const failures: unknown[] = [];
  for (const keep of doubted ? [false] : [false, true]) {
    const hmacs = new Set(due.filter((erasure) => erasure.keep === keep).map(({ hmac }) => hmac));
    await deleteErased(lease, config, { hmacs, keep }, run.id).catch((error: unknown) => failures.push(error));
  }
  if (failures.length > 0) throw within("Deleting an erased row in the destination", explainStoreError(failures[0]));
}
