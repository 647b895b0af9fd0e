import { quote, RowtrailError, within } from "../../base/index.js";
import { refuseMissing } from "../../config/index.js";
import { sharingConnections } from "../../connectors/index.js";
import { deleteErased, type Erasing, openSearches, spellingsAmong, storesRows } from "../../delivery/index.js";
import { concealed, erasedGone, type Pipeline, readErasures, readPipeline, spelledAs } from "../../history/index.js";
import {
  type Db,
  explainStoreError,
  type Lease,
  only,
  record,
  type Store,
  stoppedBy,
  withLease,
} from "../../store/index.js";
import { readmitKey } from "./readmit.js";
import type { RelatedRows } from "./related.js";
import {
  checkReason,
  type Erased,
  type ErasedTable,
  type EraseRequest,
  findRows,
  reach,
  relativesIn,
  summed,
  type Waiting,
  wantedRows,
} from "./request.js";
import { type ErasureRequest, eraseKeys, type Taken } from "./store.js";

type LeaseOf = (pipeline: Pipeline) => Lease;

/** Children first. With `related`, whatever is still due in the group goes too, such as what a killed erasure left. */
async function deleteInDestination(
  db: Db,
  leaseOf: LeaseOf,
  taken: readonly RelatedRows[],
  request: EraseRequest,
): Promise<number | null> {
  const tables: Erasing[] = [];
  for (const table of taken.toReversed()) {
    const { pipeline } = table;
    const earlier = request.related ? await readErasures(db, pipeline.id) : [];
    const due = earlier.filter(({ state, keep }) => state === "DUE" && !keep).map(({ hmac }) => hmac);
    const wanted = { ...wantedRows(table), hmacs: new Set([...wantedRows(table).hmacs, ...due]) };
    if (wanted.hmacs.size === 0) continue;
    const [lease, config] = [leaseOf(pipeline), await reach(db, table)];
    if (config) tables.push({ lease: stoppedBy(lease, request.signal), config, wanted });
    else await record(lease, await erasedGone(db, pipeline.id, wanted.hmacs));
  }
  const [first] = tables;
  if (!first) return null;
  try {
    return (await deleteErased(tables)).reduce((sum, rows) => sum + rows, 0);
  } catch (thrown) {
    const error = await concealed(db, first.config, thrown);
    throw new RowtrailError(error.code, `${error.message} Each sync tries again, and so does erasing again.`, error);
  }
}

/** A row has to be found later, when its key is no longer known. If the destination is away, the run that deletes it says so. */
async function askSpellings(db: Db, table: RelatedRows, signal: AbortSignal): Promise<Taken["spellings"]> {
  const { pipeline, config, keys } = table;
  if (!config || !storesRows(config) || keys.length === 0) return undefined;
  try {
    const searches = await openSearches(db, pipeline, config, wantedRows(table), signal);
    const respelling = searches.filter(({ target }) => target.respellsKey);
    const found = [];
    for (const { find } of respelling) found.push(await find());
    return respelling.length > 0 ? spellingsAmong(pipeline, keys, found.flat()) : undefined;
  } catch (error) {
    if (error instanceof RowtrailError) return undefined;
    throw error;
  }
}

function refuseMore(
  agreed: readonly Pick<ErasedTable, "pipeline" | "rows">[] | undefined,
  tables: readonly ErasedTable[] = [],
): void {
  const grown =
    agreed &&
    tables.find(({ pipeline, rows }) => rows > (agreed.find((each) => each.pipeline === pipeline)?.rows ?? 0));
  if (!grown) return;
  throw new RowtrailError(
    "CANCELLED",
    `Nothing was erased: a sync has just brought more related rows of ${quote(grown.pipeline)}. Erase again.`,
  );
}

async function eraseHolding(db: Db, id: number, leaseOf: LeaseOf, request: EraseRequest): Promise<Erased> {
  const lease = leaseOf(await readPipeline(db, id));
  const { signal } = stoppedBy(lease, request.signal);
  const { taken, shown } = await findRows(db, id, request, signal);
  refuseMore(request.related?.agreed, shown.tables);
  // Nobody could name a related row's key a second time.
  for (const table of request.related ? taken : []) table.spellings ??= await askSpellings(db, table, signal);
  signal.throwIfAborted();
  const erasure = { ...summed(await eraseKeys(lease, taken, request)), ...shown };
  if (request.keepDestination) {
    const spellings = request.related ? undefined : await askSpellings(db, only(taken), signal);
    if (spellings) await record(lease, await spelledAs(db, id, spellings));
    return { ...erasure, destinationRows: null };
  }
  const destinationRows = await deleteInDestination(db, leaseOf, taken, request).catch((error: unknown) => {
    const what = request.related ? "The rows are" : "The row is";
    throw within(`${what} erased from the store, but not yet from the destination`, explainStoreError(error));
  });
  return { ...erasure, destinationRows };
}

/**
 * Removes a key and its values from the store, and then its row from the destination, and keeps later syncs from
 * storing or delivering it. It waits its turn behind a running sync.
 */
export async function eraseRow(store: Store, { id }: Pick<Pipeline, "id">, request: EraseRequest): Promise<Erased> {
  checkReason(request.reason);
  if (request.related || !request.keepDestination) refuseMissing(request.config ?? {});
  const { sql } = store;
  const leases = new Map<number, Lease>();
  const ownerIdOf = (pipeline: Pipeline) => pipeline.groupId ?? pipeline.id;
  function leaseOf(pipeline: Pipeline): Lease {
    const lease = leases.get(ownerIdOf(pipeline));
    if (!lease)
      throw new RowtrailError("BUSY", `${quote(pipeline.name)} has just joined or left a group. Erase again.`);
    return { ...lease, pipelineId: pipeline.id };
  }
  // A table that has left the group has a lease of its own.
  const holding = (next: number): Promise<Erased> =>
    withLease(store, next, { ...request, urgent: true }, async (lease) => {
      leases.set(lease.ownerId, lease);
      const relatives = request.related
        ? await relativesIn(sql, await readPipeline(sql, id), request.related.config)
        : [];
      const unheld = relatives.find(({ pipeline }) => !leases.has(ownerIdOf(pipeline)));
      return unheld ? holding(unheld.pipeline.id) : eraseHolding(sql, id, leaseOf, request);
    });
  return request.related ? sharingConnections(() => holding(id)) : holding(id);
}

/** Lets later syncs store and deliver an erased key again. */
export function readmitRow(
  store: Store,
  { id }: Pick<Pipeline, "id">,
  request: Pick<ErasureRequest, "key" | "by"> & Waiting,
): Promise<void> {
  return withLease(store, id, { ...request, urgent: true }, (lease) =>
    lease.write((tx) => readmitKey(tx, id, request.key, request.by)),
  );
}
