import { allOf, counted, RowtrailError, within } from "../../base/index.js";
import type { PipelineConfig } from "../../config/index.js";
import { AS_A_GROUP, type Cascade, unchecked } from "../../connectors/index.js";
import { isOlder } from "../../gate/index.js";
import { erasedGone, readErasures, readPipeline, withDueErasures } from "../../history/index.js";
import { explainStoreError, type Lease, only, record } from "../../store/index.js";
import { readBaseline } from "../baseline.js";
import { firstDelivery, openIntent } from "../deliveries.js";
import { readDestination, saveMade, saveWitness } from "../destination-state.js";
import { eachTable, type Table } from "../each-table.js";
import { deliveryEvent } from "../events.js";
import { countIn, groupsOfRun, holdsAnything, openGroups, type PlannedRun } from "../plans/groups.js";
import { byFormerKey } from "../rekey.js";
import { readPatiently } from "../steps/patience.js";
import { destinationOf, stepwiseOf, storesRows } from "../target.js";
import { deliverWitnessed, type Sending } from "../witness.js";
import { batchOf, type ErasedRow, openSearches, type Search, type Wanted } from "./rows.js";
import { inDoubt, rememberSpellings } from "./spelling.js";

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

/** Rows that a search has found in a table. */
interface Found {
  lease: Lease;
  search: Search;
  rows: ErasedRow[];
}

/** Deletes them in one transaction. */
async function send(lease: Lease, found: readonly Found[]): Promise<void> {
  const sendings = found.map(async ({ lease: { db, pipelineId }, search: { target, shape, witnessed }, rows }) => {
    const write: Sending["write"] = {
      ...shape,
      batches: batchOf(rows),
      witness: witnessed ? (await readDestination(db, pipelineId)).witness : null,
      allowCascades: async (cascades) => refuseUnintended(cascades),
      // What goes with an erased row is as personal as the row.
      keepCascaded: async () => {},
    };
    const unkeyed = rows.flatMap(({ former, ...row }) => (former ? [{ ...row, deletes: [former] }] : []));
    if (!target.formerKey || unkeyed.length === 0) return { target, write };
    const first = {
      ...write,
      ...byFormerKey(target.writer, target.formerKey),
      batches: batchOf(unkeyed),
      witness: null,
    };
    return { target, write: { ...write, first, witness: null } };
  });
  const results = await deliverWitnessed(lease, await allOf(sendings));
  for (const [at, { lease, search }] of found.entries()) {
    await lease.write(async (tx) => {
      if (search.witnessed) await saveWitness(tx, lease.pipelineId, results[at]?.witness ?? null);
      // A foreign key of ours may have given way. The next sync makes it again, or warns.
      const { mirror } = search.target.shape;
      if (mirror) await saveMade(tx, lease.pipelineId, unchecked(mirror.made));
    });
  }
}

/** Gives the first refusal. A row that the destination won't let go doesn't keep the others there. */
async function sendAll(lease: Lease, search: Search, rows: ErasedRow[]): Promise<RowtrailError | undefined> {
  try {
    await send(lease, [{ lease, search, rows }]);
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

/** No order of syncing helps when rows refer to an erased one. */
function withAdvice(refusal: RowtrailError, { group }: PipelineConfig): RowtrailError {
  const advice =
    group === undefined
      ? "Erase or delete the rows that refer to it first."
      : "To erase the rows that refer to it too, erase it again and add --related (related).";
  refusal.message = refusal.message.replace(AS_A_GROUP, advice);
  if (group !== undefined && refusal.code === "CASCADES") refusal.message += ` ${advice}`;
  return refusal;
}

/** A table, and the erased keys whose rows must leave its destination. */
export interface Erasing extends Table {
  wanted: Wanted;
  runId?: string;
}

/** Gives the number of rows. Throws if one is still there. */
async function deleteInTable({ lease, config, wanted, runId }: Erasing): Promise<number> {
  const { pipelineId, signal } = lease;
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
    await rememberSpellings(lease, pipeline, wanted, found);
    if (found.length === 0) continue;
    if (!(await hasWrittenDestination(lease, config))) {
      const problem = "the pipeline has never delivered to this destination, so the row there may be somebody else's";
      throw new RowtrailError("DESTINATION_CHANGED", `${problem}. Sync it, and approve the run if it is held.`);
    }
    const refused = await sendAll(lease, search, found);
    refusal = refused ?? refusal;
    // A list may lag behind a delete.
    const until = refused ? 0 : ((await stepwiseOf(search.target, signal))?.settleSeconds ?? 0) * 1_000;
    const still = await readPatiently(signal, search.find, ({ length }) => ({ count: length, until }));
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
  if (refusal) throw withAdvice(refusal, config);
  throw new RowtrailError("NOT_DELETED", `the row was still there after its delete. ${advice}`);
}

/** Where the tables can't share a statement, a cycle is broken by writing NULL, which takes the referring columns. */
function withReferringColumns(search: Search): Search {
  const { shape, writer } = search.target;
  const referring = shape.mirror?.definition.foreignKeys.flatMap(({ columns }) => columns.map(writer.writtenName));
  const columns = shape.columns.filter(
    (column) => search.shape.columns.includes(column) || referring?.includes(column.name),
  );
  return { ...search, shape: { ...search.shape, columns } };
}

/** Only one transaction can delete rows of a group's tables that refer to each other. Gives each table's number. */
async function deleteTogether(tables: readonly Erasing[]): Promise<Map<Erasing, number>> {
  const searched = await eachTable(tables, async (table) => {
    const { lease, config, wanted } = table;
    if (!storesRows(config) || !(await hasWrittenDestination(lease, config))) return [];
    const pipeline = await readPipeline(lease.db, lease.pipelineId);
    const search = only(
      (await openSearches(lease.db, pipeline, config, wanted, lease.signal)).filter(({ witnessed }) => witnessed),
    );
    const rows = await search.find();
    if (rows.length === 0) return [];
    await rememberSpellings(lease, pipeline, wanted, rows);
    return [{ table, lease, search: withReferringColumns(search), rows }];
  });
  const found = searched.flat();
  if (found[0]) await send(found[0].lease, found);
  for (const { table, lease, rows } of found) {
    const about = { pipelineId: lease.pipelineId, runId: table.runId };
    await record(lease, [deliveryEvent("ErasedRowsDeleted", about, { rows: rows.length })]);
  }
  return new Map(found.map(({ table, rows }) => [table, rows.length]));
}

/** Deletes the rows of erased keys in their destinations, and gives each table's number. Throws if one is still there. */
export async function deleteErased(tables: readonly Erasing[]): Promise<number[]> {
  let left = tables.filter(({ wanted }) => wanted.hmacs.size > 0);
  const group = left.find(({ config }) => config.group !== undefined)?.config.group;
  const together = left.filter(({ config }) => group !== undefined && config.group === group);
  // If that is refused, going a table at a time lets the other rows go, and finds the reason.
  const rows =
    (together.length > 1 && (await deleteTogether(together).catch(() => undefined))) || new Map<Erasing, number>();
  // A row can go only after those that refer to it, so the tables that refuse are tried again while others get through.
  while (left.length > 0) {
    const failures = new Map<Erasing, unknown>();
    for (const table of left) {
      await eachTable([table], deleteInTable).then(
        ([count = 0]) => rows.set(table, (rows.get(table) ?? 0) + count),
        (error: unknown) => failures.set(table, error),
      );
    }
    if (failures.size === left.length) throw [...failures.values()][0];
    left = [...failures.keys()];
  }
  return tables.map((table) => rows.get(table) ?? 0);
}

/** A kept row's delete has no place in a plan, so it waits for as long as there is reason to doubt the source. */
async function dueErasures({ lease, config, run }: Table & { run?: PlannedRun }): Promise<Erasing[]> {
  if (!run) return [];
  const due = (await readErasures(lease.db, lease.pipelineId)).filter(({ state }) => state === "DUE");
  const held = holdsAnything(run, await groupsOfRun(lease.db, run.id));
  if (held && storesRows(config) && !(await hasWrittenDestination(lease, config))) return [];
  const deletes = (await openGroups(lease.db, lease.pipelineId)).filter(({ kind }) => kind === "DELETE");
  const { sourceMarks } = await readPipeline(lease.db, lease.pipelineId);
  const older = isOlder(sourceMarks, (await readBaseline(lease.db, lease.pipelineId)).source);
  const doubted = held || older || run.restoredSnapshot !== null || countIn(deletes, "WITHHELD") > 0;
  return (doubted ? [false] : [false, true]).map((keep) => {
    const hmacs = new Set(due.filter((erasure) => erasure.keep === keep).map(({ hmac }) => hmac));
    return { lease, config, wanted: { hmacs, keep }, runId: run.id };
  });
}

/** A run's part: deletes what is due in the tables that have a part in it. */
export async function deleteDueErasures(tables: readonly (Table & { run?: PlannedRun })[]): Promise<void> {
  const ids = tables.map(({ lease }) => lease.pipelineId);
  const owing = tables[0] ? await withDueErasures(tables[0].lease.db, ids) : [];
  const due = (
    await eachTable(
      tables.filter(({ lease }) => owing.includes(lease.pipelineId)),
      dueErasures,
    )
  ).flat();
  const failures: unknown[] = [];
  for (const keep of [false, true]) {
    await deleteErased(due.filter(({ wanted }) => wanted.keep === keep)).catch((error: unknown) =>
      failures.push(error),
    );
  }
  if (failures.length > 0) throw within("Deleting an erased row in the destination", explainStoreError(failures[0]));
}
