import type { Inspection, Witness, Write } from "../connectors/index.js";
import type { Pipeline } from "../history/index.js";
import type { RunContext } from "../runs/index.js";
import { explainStoreError } from "../store/index.js";
import { NOT_CREATED } from "./deliveries.js";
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
  { destinationWitness: known, destinationRecipe }: Pipeline,
  signal: AbortSignal,
): Promise<Omit<Inspection, "witness"> & { witness: Witness | null }> {
  if (!exists)
    return { witness: null, difference: destinationRecipe?.startsWith(NOT_CREATED) ? undefined : "it is gone" };
  const inspection = await destination.inspect?.(known, signal);
  if (!inspection) return { witness: null, difference: "it has no witness" };
  return known?.doubted
    ? { ...inspection, difference: "the last delivery couldn't vouch for all its rows" }
    : inspection;
}

/** Delivers for as long as the lease holds, and gives the witness to keep. */
export async function deliverWitnessed(
  { config, lease, signal }: Pick<RunContext, "config" | "lease" | "signal">,
  { destination }: Target,
  delivery: Omit<Write, "lock" | "confirm" | "signal">,
): Promise<Witness | null> {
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
