import type { Effect } from "../store/index.js";
import { EVENT_TYPES, evolve, type PipelineEvent } from "./events.js";
import { placeOf } from "./verify/chain.js";
import { Finding } from "./verify/finding.js";
import { createFormat1Check } from "./verify/format-1.js";

const outOfPlace = (event: PipelineEvent) =>
  new Finding(`Event ${event.position} (${event.type}) can't stand where it does`, placeOf(event));

/** A forged event may lack what its type has. */
function effectsIfWhole(event: PipelineEvent): Effect[] {
  try {
    return evolve(event);
  } catch {
    throw outOfPlace(event);
  }
}

/** Gives each of a pipeline's events, in order, its effects. Those of format 1 have none: the upgrade found them. */
export function createReplay() {
  let earlier: ReturnType<typeof createFormat1Check> | undefined;
  let started = false;
  const replay = {
    /** When the log began to cover everything, if not from its start. */
    upgradedAt: null as Date | null,
    effectsOf(event: PipelineEvent): Effect[] {
      const first = !started;
      started = true;
      if (first && event.type !== "PipelineCreated") earlier = createFormat1Check();
      const misplaced = event.type === "Upgraded" ? !earlier : event.type === "PipelineCreated" && !first;
      if (misplaced || !EVENT_TYPES.includes(event.type)) throw outOfPlace(event);
      if (!earlier) return effectsIfWhole(event);
      if (event.type !== "Upgraded") return earlier.hear(event) ?? [];
      const effects = effectsIfWhole(event);
      earlier.compare(effects, !event.data.more);
      if (!event.data.more) [earlier, replay.upgradedAt] = [undefined, event.at];
      return effects;
    },
    /** Throws unless the events so far give a whole pipeline. */
    requireWhole(): void {
      if (!started || earlier)
        throw new Finding("No event made the pipeline: it was inserted, or the end of the log was removed");
    },
  };
  return replay;
}
