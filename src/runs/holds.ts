import { countIn, groupsOfRun, openGroups } from "../delivery/index.js";
import type { SideEffect } from "../gate/index.js";
import type { Pipeline } from "../history/index.js";
import type { Db, DecisionEvent } from "../store/index.js";
import { type Run, readRun } from "./runs.js";

/** What waits for a person. */
export interface Holds {
  /** A pending restore comes first, since nothing else runs until it is decided. */
  heldRun: Run | undefined;
  held: number;
  withheld: number;
  /** When the oldest change that is still held was first held. */
  heldSince: Date | null;
}

export async function readHolds(db: Db, pipeline: Pipeline): Promise<Holds> {
  const open = await openGroups(db, pipeline.id);
  const restoring = pipeline.restoreRun ? await groupsOfRun(db, pipeline.restoreRun) : [];
  const held = [...restoring, ...open].filter(({ state }) => state === "HELD");
  const runId = held[0]?.runId ?? pipeline.gatedRun;
  const run = runId ? await readRun(db, runId) : undefined;
  const times = [
    ...held.map(({ heldSince }) => heldSince),
    ...(run?.columnHolds ?? []).map(({ since }) => since),
  ].flatMap((time) => (time ? [new Date(time).getTime()] : []));
  return {
    heldRun: held.length > 0 || run?.columnHolds.length ? run : undefined,
    held: countIn(held, "HELD"),
    withheld: countIn(open, "WITHHELD"),
    heldSince: times.length > 0 ? new Date(Math.min(...times)) : null,
  };
}

/** What foreign keys would do beyond a run's plan, as its last hold said. An approval allows that much. */
export function shownCascades(decisions: readonly DecisionEvent[]): SideEffect[] {
  return decisions.findLast(({ data }) => data.verdict === "HELD")?.data.cascades ?? [];
}
