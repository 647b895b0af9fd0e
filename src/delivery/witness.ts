import type { Inspection, Witness, Write } from "../connectors/index.js";
import { explainStoreError, type Lease } from "../store/index.js";
import { type DestinationState, NOT_CREATED } from "./destination-state.js";
import type { Target } from "./target.js";

/** It vouches for nothing any more, and still carries what its connector has learnt about the table. */
export function doubted(witness: Witness | null): Witness | null {
  return witness && { ...witness, doubted: true };
}

export function vouches(witness: Witness | null): boolean {
  return witness !== null && witness.doubted !== true;
}

/** The destination's witness, and what shows that it may not be as the pipeline last read or wrote it. */
export async function inspect(
  { destination, exists }: Target,
  { witness: known, basis }: DestinationState,
  signal: AbortSignal,
): Promise<Omit<Inspection, "witness"> & { witness: Witness | null }> {
  if (!exists) return { witness: null, difference: basis?.startsWith(NOT_CREATED) ? undefined : "it is gone" };
  const inspection = await destination.inspect?.(known, signal);
  if (!inspection) return { witness: null, difference: "it has no witness" };
  return known?.doubted
    ? { ...inspection, difference: "the last delivery couldn't vouch for all its rows" }
    : inspection;
}

/** Delivers for as long as the lease holds, and gives the witness to keep. */
export async function deliverWitnessed(
  lease: Lease,
  { config, destination }: Target,
  delivery: Omit<Write, "lock" | "confirm" | "signal">,
): Promise<Witness | null> {
  const { signal } = lease;
  const given = delivery.witness;
  const result = await destination.deliver({
    ...delivery,
    lock: `rowtrail ${config.name}`,
    confirm: () =>
      lease.write(async () => signal.throwIfAborted()).catch((error) => Promise.reject(explainStoreError(error))),
    signal,
  });
  return result === null || given?.doubted ? doubted(result ?? given) : result;
}
