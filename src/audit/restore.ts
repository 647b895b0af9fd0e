import { IdSet, RowtrailError } from "../base/index.js";
import { isGroup, type PipelineConfig } from "../config/index.js";
import {
  createDraft,
  type Decider,
  destinationOf,
  draftAgainst,
  eachTable,
  firstDelivery,
  foundLayout,
  isAdopting,
  laterColumnsWarning,
  openTarget,
  readDestination,
  requireFound,
  restoredLayout,
  type Target,
  underWrittenNames,
} from "../delivery/index.js";
import type { Disposition, GatedChange } from "../gate/index.js";
import { type History, keysAt, layoutAt, openHistory, type Snapshot, snapshotAt } from "../history/index.js";
import { type Run, type StoredTable, tableSnapshots, type WorkOptions } from "../runs/index.js";
import type { Db, Store } from "../store/index.js";
import { type Goal, goBack, type TablePlan } from "./going-back.js";

export interface RestoreRequest extends Decider {
  /** 0 is the destination as it was before the first delivery. */
  snapshot: number;
  /** Encoded keys, of any era. Without them, the whole destination. */
  keys?: readonly string[];
  /** In a group: the id of the one table to restore, whose own snapshot it then is. */
  table?: number;
}

const reasonFor = (snapshot: number) =>
  `It restores ${snapshot === 0 ? "the destination as it was found" : `snapshot ${snapshot}`}, and a restore is always reviewed`;

/** A table, and how far back it goes. */
interface Restoring extends StoredTable, Pick<RestoreRequest, "snapshot" | "keys"> {}

const goalOf = ({ snapshot, keys }: Pick<RestoreRequest, "snapshot" | "keys">): Goal => ({
  restoredSnapshot: snapshot,
  restoresAll: keys === undefined,
  revertedRun: null,
});

/** The snapshot whose key columns a restore's keys are given in. Snapshot 0 needs only that the pipeline has run. */
export function requireRestorable(db: Db, pipelineId: number, snapshot: number): Promise<Snapshot> {
  return snapshotAt(db, pipelineId, snapshot === 0 ? undefined : snapshot);
}

/** The destination's own columns, as far as it was found with them. */
async function ownLayoutOf({ lease }: Restoring, history: History, target: Target) {
  const copy = await requireFound(lease.db, lease.pipelineId, target);
  const had = copy?.layout && underWrittenNames(history, target, copy.layout);
  return foundLayout(lease.signal, target, copy && { ...copy, layout: had ?? null });
}

async function planRestore(table: Restoring, reason: string): Promise<TablePlan> {
  const { lease, config, pipeline, snapshot } = table;
  const { db, signal } = lease;
  const [history, known] = await Promise.all([openHistory(db, pipeline.id), readDestination(db, pipeline.id)]);
  const target = await openTarget(config, known, await restoredLayout(config, history, known, snapshot), signal);
  const layout = snapshot === 0 ? await ownLayoutOf(table, history, target) : undefined;
  const written = layout ?? target.layout;
  const asSealed = snapshot > 0 && written === layoutAt(history, snapshot);
  const draft = await createDraft(lease, { snapshot, restore: true, layout: asSealed ? null : written });
  const warnings = await laterColumnsWarning(history, known, target, { snapshot, written });
  const reasons = [reason, ...warnings];
  const judge = ({ kind }: GatedChange): Disposition => ({
    state: "HELD",
    risk: kind === "ADD" ? "LOW" : "MEDIUM",
    rule: null,
    reasons,
  });
  const keys = table.keys && new Set((await keysAt(history, table.keys, target.layout.firstSnapshot)).values());
  const keepFound = await isAdopting(db, pipeline, target);
  const { found } = await draftAgainst(
    { lease, history, draft, open: [], visited: new IdSet() },
    { pipeline, known, target, snapshot, layout, judge, keys, keepFound },
  );
  return {
    ...table,
    goal: goalOf(table),
    history,
    target: layout ? await openTarget(config, known, layout, signal) : target,
    draft,
    found,
    reasons,
    warnings,
    confirm: (db) => requireRestorable(db, pipeline.id, snapshot),
  };
}

/** A group goes back as a whole, unless the request names one of its tables. One that came later is emptied. */
async function restoringOf(
  db: Db,
  tables: readonly StoredTable[],
  groupId: number | undefined,
  request: RestoreRequest,
): Promise<Restoring[]> {
  const { snapshot, keys, table: only } = request;
  if (groupId === undefined || only !== undefined) {
    const wanted = tables.filter(({ pipeline }) => pipeline.id === (only ?? pipeline.id));
    if (wanted.length > 0) return wanted.map((table) => ({ ...table, snapshot, keys }));
    throw new RowtrailError(
      "UNKNOWN_TABLE",
      "The table is gone from its group's source, so the group no longer writes it.",
    );
  }
  if (keys) throw new RowtrailError("BAD_KEY", "A key belongs to one table. Restore that table, as GROUP.TABLE.");
  const numbers = new Map(
    (await tableSnapshots(db, groupId, snapshot)).map(({ pipeline, number }) => [pipeline.id, number]),
  );
  const restoring = tables.map((table) => ({ ...table, snapshot: numbers.get(table.pipeline.id) ?? 0 }));
  // A table that was never delivered to is still as it was found.
  const needed = await eachTable(
    restoring,
    async ({ pipeline, config, snapshot }) =>
      snapshot > 0 || (await firstDelivery(db, pipeline.id, destinationOf(config).identity)) !== undefined,
  );
  return restoring.filter((_, at) => needed[at]);
}

/** Plans the destination, or some of its keys, back to a snapshot, as a held run, and pauses the schedule. */
export function restore(store: Store, config: PipelineConfig, request: RestoreRequest & WorkOptions): Promise<Run> {
  return goBack(store, config, request, async (tables, { lease: { db, pipelineId } }) => {
    const restoring = await restoringOf(db, tables, isGroup(config) ? pipelineId : undefined, request);
    await eachTable(restoring, ({ pipeline, snapshot }) => requireRestorable(db, pipeline.id, snapshot));
    const plans = await eachTable(restoring, (table) => planRestore(table, reasonFor(request.snapshot)));
    return { goal: goalOf(request), plans };
  });
}
