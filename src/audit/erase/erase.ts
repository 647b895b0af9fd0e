import { counted, RowtrailError, within } from "../../base/index.js";
import type { PipelineConfig } from "../../config/index.js";
import type { Cascade } from "../../connectors/index.js";
import {
  batchOf,
  deleteErased,
  NOWHERE,
  openSearches,
  readDestination,
  refuseUnintended,
  rememberSpelling,
  storesRows,
  type Wanted,
} from "../../delivery/index.js";
import { concealed, concealing, erasedGone, keyHmac, type Pipeline, readPipeline } from "../../history/index.js";
import type { WorkOptions } from "../../runs/index.js";
import { type Db, explainStoreError, type Lease, record, type Store, stoppedBy, withLease } from "../../store/index.js";
import { readmitKey } from "./readmit.js";
import { countErasable, type Erasure, type ErasureRequest, eraseKey } from "./store.js";

const MAX_REASON_LENGTH = 10_000;

type Waiting = Pick<WorkOptions, "signal" | "onWait">;

export interface EraseRequest extends ErasureRequest, Waiting {
  /** Undefined for a pipeline that has left the configuration. */
  config: PipelineConfig | undefined;
}

export interface Erased extends Erasure {
  /** How many rows were deleted in the destination. Null if it keeps its row, or there is none. */
  destinationRows: number | null;
}

export function checkReason(reason: string): void {
  if (reason.trim() === "") {
    throw new RowtrailError("BAD_REASON", "Give a reason for the erasure, such as a ticket's number.");
  }
  if (reason.length > MAX_REASON_LENGTH) {
    throw new RowtrailError("BAD_REASON", `Shorten the reason to ${counted(MAX_REASON_LENGTH, "character")}.`);
  }
}

function wantedOf({ erasureSecret }: Pipeline, key: string): Wanted {
  return { hmacs: new Set([keyHmac(erasureSecret, key).toString("hex")]), keep: false, key };
}

/** The configuration to reach the destination with. Undefined if there is none to delete from. */
async function reach(db: Db, { id }: Pipeline, { config }: EraseRequest): Promise<PipelineConfig | undefined> {
  if (config) return storesRows(config) ? config : undefined;
  const identity = (await readDestination(db, id)).identity ?? NOWHERE;
  if (identity === NOWHERE || identity.startsWith("Static ")) return undefined;
  throw new RowtrailError(
    "NOT_CONFIGURED",
    "The pipeline has left the configuration, so its destination can't be reached. " +
      "Put it back, or erase with --keep-destination (keepDestination) and delete the row there yourself.",
  );
}

async function deleteInDestination(store: Store, lease: Lease, request: EraseRequest): Promise<number | null> {
  const pipeline = await readPipeline(store.sql, lease.pipelineId);
  const wanted = wantedOf(pipeline, request.key);
  const config = await reach(store.sql, pipeline, request);
  if (!config) return record(lease, await erasedGone(store.sql, pipeline.id, wanted.hmacs)).then(() => null);
  try {
    return await deleteErased(stoppedBy(lease, request.signal), config, wanted);
  } catch (thrown) {
    const error = await concealed(store.sql, config, thrown);
    const message = `${error.message} Each sync tries again, and so does erasing again.`;
    throw new RowtrailError(error.code, message, error);
  }
}

/** A kept row has to be found later, when the key is no longer known. */
async function askSpelling(store: Store, lease: Lease, { config, key, signal: given }: EraseRequest): Promise<void> {
  if (!config || !storesRows(config)) return;
  const pipeline = await readPipeline(store.sql, lease.pipelineId);
  const { signal } = stoppedBy(lease, given);
  for (const { target, find } of await openSearches(store.sql, pipeline, config, wantedOf(pipeline, key), signal)) {
    if (target.respellsKey) await rememberSpelling(lease, pipeline, key, await find());
  }
}

/**
 * Removes a key and its values from the store, and then its row from the destination, and keeps later syncs from
 * storing or delivering it. It waits its turn behind a running sync.
 */
export async function eraseRow(store: Store, { id }: Pick<Pipeline, "id">, request: EraseRequest): Promise<Erased> {
  checkReason(request.reason);
  return withLease(store, id, { ...request, urgent: true }, async (lease) => {
    const erasure = await eraseKey(store.sql, lease, request);
    if (request.keepDestination) {
      // The destination may be away. The run that deletes the row then says so, if it can't find it.
      await askSpelling(store, lease, request).catch((error: unknown) => {
        if (!(error instanceof RowtrailError)) throw error;
      });
      return { ...erasure, destinationRows: null };
    }
    const destinationRows = await deleteInDestination(store, lease, request).catch((error: unknown) => {
      throw within("The row is erased from the store, but not yet from the destination", explainStoreError(error));
    });
    return { ...erasure, destinationRows };
  });
}

/** What `eraseRow` would remove now, or the refusal that it would meet. It changes nothing. */
export async function previewErasure(
  { sql }: Store,
  pipeline: Pipeline,
  request: EraseRequest,
): Promise<Erased & { cascades: Cascade[] }> {
  checkReason(request.reason);
  const { key, signal = new AbortController().signal } = request;
  const erasure = await countErasable(sql, pipeline, key);
  const config = request.keepDestination ? undefined : await reach(sql, pipeline, request);
  if (!config) return { ...erasure, destinationRows: null, cascades: [] };
  return concealing(sql, config, async () => {
    let destinationRows = 0;
    const cascades: Cascade[] = [];
    for (const { target, shape, find } of await openSearches(sql, pipeline, config, wantedOf(pipeline, key), signal)) {
      const rows = await find();
      destinationRows += rows.length;
      if (rows.length > 0)
        cascades.push(...((await target.destination.cascades?.(shape, batchOf(rows), signal)) ?? []));
    }
    refuseUnintended(cascades);
    return { ...erasure, destinationRows, cascades };
  });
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
