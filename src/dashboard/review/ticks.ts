// Ticks outlast the view, so that a reviewer can look at a row's history and come back. Keys are data, so they stay in memory.
import type { Json } from "../client/json.ts";
import { createStore, useStore } from "../client/store.ts";
import { credentials } from "../client/token.ts";

/** Keys, by their JSON text. */
export type Ticked = ReadonlyMap<string, Json>;
export type Reviewed = "HELD" | "WITHHELD";

const NONE: Ticked = new Map();
const lists = createStore<ReadonlyMap<string, { run: string; ticked: Ticked }>>(new Map());
credentials.watch(() => lists.set(new Map()));

export function setTicks(pipeline: string, state: Reviewed, run: string, ticked: Ticked = NONE): void {
  const next = new Map(lists.get());
  if (ticked.size > 0) next.set(`${state} ${pipeline}`, { run, ticked });
  else next.delete(`${state} ${pipeline}`);
  lists.set(next);
}

/** The run in which held changes were ticked. */
export const tickedRun = (pipeline: string): string | undefined => lists.get().get(`HELD ${pipeline}`)?.run;

/** A tick on a held change is for that run's values alone. A withheld change stays the same from run to run. */
export function useTicks(pipeline: string, state: Reviewed, run: string): Ticked {
  const list = useStore(lists).get(`${state} ${pipeline}`);
  return list && (state === "WITHHELD" || list.run === run) ? list.ticked : NONE;
}
