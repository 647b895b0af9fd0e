import { type Erasure, type ErasureRequest, eraseKey } from "../log/erase/index.js";
import { withLease } from "../log/leases.js";
import type { Pipeline } from "../log/pipelines.js";
import type { Store } from "../log/store.js";
import { counted, RowtrailError } from "../rows/errors.js";
import type { WorkOptions } from "./context.js";

const MAX_REASON_LENGTH = 10_000;

/**
 * Removes a key and its values from the store, and keeps later syncs from storing or delivering it. It waits its turn
 * behind a running sync, and needs no configuration.
 */
export async function eraseRow(
  store: Store,
  pipeline: Pick<Pipeline, "id">,
  request: ErasureRequest & Pick<WorkOptions, "signal" | "onWait">,
): Promise<Erasure> {
  if (request.reason.trim() === "") {
    throw new RowtrailError("BAD_REASON", "Give a reason for the erasure, such as a ticket's number.");
  }
  if (request.reason.length > MAX_REASON_LENGTH) {
    throw new RowtrailError("BAD_REASON", `Shorten the reason to ${counted(MAX_REASON_LENGTH, "character")}.`);
  }
  return withLease(store, pipeline.id, { ...request, urgent: true }, (lease) => eraseKey(store.sql, lease, request));
}
