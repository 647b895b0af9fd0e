// A table at one moment, as the source or the destination had it.
import { allOf, quote, RowtrailError, within } from "../../base/index.js";
import {
  checkKnown,
  countDestination,
  destinationAt,
  destinationRowsAt,
  destinationRowsByKey,
  type PastDestination,
} from "../../delivery/index.js";
import {
  checkCovered,
  countUnerased,
  type GivenMoment,
  type History,
  keysAt,
  nameInGroup,
  type Pipeline,
  type RowSearch,
  rowsAt,
  rowsByKey,
  rowsInOrder,
  type Snapshot,
  type SnapshotRow,
  snapshotAt,
  snapshotsByNumber,
} from "../../history/index.js";
import type { RowFilter } from "../../rows/index.js";
import { findGroupSnapshot, groupSnapshotAt, tableSnapshots } from "../../runs/index.js";
import type { Db } from "../../store/index.js";

export type Side = "SOURCE" | "DESTINATION";

export interface TableState {
  /** For the destination, the one that it was last planned from, which gives its columns. */
  snapshot: Snapshot;
  destination?: PastDestination;
}

/** A snapshot lasts until the next is sealed, and the newest until now. */
async function endOf(db: Db, pipelineId: number, at: GivenMoment | undefined): Promise<Date | undefined> {
  if (at === undefined || at instanceof Date) return at;
  const [next] = await snapshotsByNumber(db, pipelineId, [(await snapshotAt(db, pipelineId, at)).number + 1]);
  return next && new Date(next.createdAt.getTime() - 1);
}

async function findState(
  db: Db,
  pipelineId: number,
  at: GivenMoment | undefined,
  side: Side,
): Promise<TableState | undefined> {
  if (side === "SOURCE") return { snapshot: await snapshotAt(db, pipelineId, at) };
  const destination = await destinationAt(db, pipelineId, await endOf(db, pipelineId, at));
  return destination && { snapshot: destination.snapshot, destination };
}

/** The newest, unless a moment is given. */
export async function stateAt(
  db: Db,
  pipelineId: number,
  at: GivenMoment | undefined,
  side: Side,
): Promise<TableState> {
  const state = await findState(db, pipelineId, at, side);
  if (state) return state;
  // This says so if there was no snapshot either.
  await snapshotAt(db, pipelineId, at);
  throw new RowtrailError(
    "DESTINATION_UNKNOWN",
    "No sync had looked at the destination by then. Ask for a later moment, or for the source's side.",
  );
}

/** A group's table, whose own snapshot is `number` at the group's moment `at`. Undefined if it had none yet. */
export async function stateInGroup(
  db: Db,
  { pipeline, number }: { pipeline: Pipeline; number: number },
  at: GivenMoment | undefined,
  side: Side,
): Promise<TableState | undefined> {
  if (number === 0) return undefined;
  const byTime = side === "DESTINATION" && (at === undefined || at instanceof Date);
  return findState(db, pipeline.id, byTime ? at : number, side).catch((error: unknown) => {
    throw error instanceof RowtrailError ? within(`Table ${quote(nameInGroup(pipeline))}`, error) : error;
  });
}

/** Each of a group's tables at one moment. `number` is the group's snapshot, or 0 if it has none. */
export async function groupStateAt(db: Db, groupId: number, at: GivenMoment | undefined, side: Side) {
  const number =
    at === undefined ? ((await findGroupSnapshot(db, groupId))?.number ?? 0) : await groupSnapshotAt(db, groupId, at);
  const tables = (await tableSnapshots(db, groupId, number)).map(async (table) => ({
    pipeline: table.pipeline,
    state: await stateInGroup(db, table, at, side),
  }));
  return { number, tables: await allOf(tables) };
}

/** The snapshot that a history must reach to show a state. */
export const reachOf = (state: TableState | undefined) => state?.destination?.reaches ?? state?.snapshot.number ?? 0;

/** Throws if pruning or a sync has taken what a state is made of. */
async function checkState(db: Db, { snapshot, destination }: TableState): Promise<void> {
  await (destination ? checkKnown(db, destination) : checkCovered(db, snapshot.pipelineId, snapshot.number));
}

/** Only a retained snapshot's chunks know the order in which its rows were read. */
export function hasReadOrder({ snapshot, destination }: TableState, where: RowFilter | undefined): boolean {
  return snapshot.retained && !destination && !where;
}

type Search = Omit<RowSearch, "prefix">;

export function rowsInKeyOrder(
  history: History,
  { snapshot, destination }: TableState,
  search: Search,
): AsyncGenerator<SnapshotRow[]> {
  return destination ? destinationRowsAt(history, destination, search) : rowsAt(history, snapshot.number, search);
}

/** In the order read where that is known, and else in that of their keys. */
export function stateRows(
  history: History,
  state: TableState,
  search: Omit<Search, "afterKey"> = {},
): AsyncGenerator<SnapshotRow[]> {
  return hasReadOrder(state, search.where)
    ? rowsInOrder(history, state.snapshot)
    : rowsInKeyOrder(history, state, search);
}

/** The row with an encoded key of any era. */
export async function stateRow(history: History, state: TableState, given: string): Promise<SnapshotRow | undefined> {
  const { snapshot, destination } = state;
  const keys = [...(await keysAt(history, [given], snapshot.number)).values()];
  const batches = destination
    ? destinationRowsByKey(history, destination, keys)
    : rowsByKey(history, snapshot.number, keys);
  let row: SnapshotRow | undefined;
  for await (const rows of batches) row ??= rows[0];
  await checkState(history.db, state);
  return row;
}

export async function countStateRows(
  history: History,
  state: TableState,
  { where, signal }: Pick<Search, "where" | "signal">,
): Promise<number> {
  const { snapshot, destination } = state;
  if (!where) {
    const known = await (destination
      ? countDestination(history, destination, signal)
      : countUnerased(history, snapshot, signal));
    if (known !== undefined) return known;
  }
  let count = 0;
  for await (const rows of rowsInKeyOrder(history, state, { where, signal })) count += rows.length;
  return count;
}
