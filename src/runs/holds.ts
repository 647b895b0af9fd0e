import { countIn, groupsOfRun, openGroups, readDestination } from "../delivery/index.js";
import type { Pipeline } from "../history/index.js";
import type { Db } from "../store/index.js";
import { pendingRestore, type Run, readRun } from "./runs.js";

/** What waits for a person. */
export interface Holds {
  /** A pending restore comes first, since nothing else runs until it is decided. */
  heldRun: Run | undefined;
  /** The newest sync that reached the gate. It has the withheld changes. */
  gatedRun: string | null;
  held: number;
  withheld: number;
  /** When the oldest change that is still held was first held. */
  heldSince: Date | null;
}

export async function readHolds(db: Db, pipeline: Pick<Pipeline, "id">): Promise<Holds> {
  const open = await openGroups(db, pipeline.id);
  const [{ gatedRun }, restoreRun] = await Promise.all([
    readDestination(db, pipeline.id),
    pendingRestore(db, pipeline.id),
  ]);
  const restoring = restoreRun ? await groupsOfRun(db, restoreRun) : [];
  const held = [...restoring, ...open].filter(({ state }) => state === "HELD");
  const runId = held[0]?.runId ?? gatedRun;
  const run = runId ? await readRun(db, runId) : undefined;
  const times = [
    ...held.map(({ heldSince }) => heldSince),
    ...(run?.columnHolds ?? []).map(({ since }) => since),
  ].flatMap((time) => (time ? [new Date(time).getTime()] : []));
  return {
    heldRun: held.length > 0 || run?.columnHolds.length ? run : undefined,
    gatedRun,
    held: countIn(held, "HELD"),
    withheld: countIn(open, "WITHHELD"),
    heldSince: times.length > 0 ? new Date(Math.min(...times)) : null,
  };
}
