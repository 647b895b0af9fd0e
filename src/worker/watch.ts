// Watches the log of a pipeline or group with `read: log`. With `schedule: continuous`, it queues a run for what arrives.

import { isContinuous, type PipelineConfig } from "../config/index.js";
import { type LogPlan, type Look, openLog, TIMING } from "../connectors/index.js";
import { registerPipeline } from "../history/index.js";
import { planOf, settingsDigest, slotName } from "../runs/index.js";
import type { WorkerContext } from "./context.js";
import { limitSlot, passQuiet, protectWriters } from "./slots.js";
import { readTurn, type Turn, takeTurn } from "./turns.js";

const SECONDS = { look: 0.1, busy: 0.05, store: 1, catalog: 2, tend: 10, longest: 300 };
/** A look decodes all of the server's recent WAL. This many times its length passes before the next. */
const REST_FACTOR = 3;
/** After this many looks that failed, a run is left to fail, and so to tell someone. */
const FAULTS_BEFORE_RUN = 5;

const ms = (seconds: number) => seconds * TIMING.secondMs;

/** True at the first call, and then once in each interval. */
function every(seconds: number): () => boolean {
  let next = 0;
  return () => {
    if (performance.now() < next) return false;
    next = performance.now() + ms(seconds);
    return true;
  };
}

/** A duty, which returns the milliseconds until its next turn. Its connection ends when the worker stops. */
export async function logWatcher(context: WorkerContext, config: PipelineConfig): Promise<() => Promise<number>> {
  const { store, logger, signal } = context;
  const pipeline = await registerPipeline(store.sql, config);
  const log = await openLog(config.source, signal);
  const id = { name: await slotName(store, pipeline, config.source), address: log.address };
  const continuous = isContinuous(config);
  const isTime = {
    store: every(SECONDS.store),
    catalog: every(SECONDS.catalog),
    protect: every(SECONDS.catalog),
    tend: every(SECONDS.tend),
  };
  let plan: LogPlan | undefined;
  const planned = async () => (plan ??= await planOf(config, id.name, signal));
  let turn: Turn | undefined;
  // Compared only once: two workers with different files would otherwise take turns for ever.
  let settings: string | undefined = settingsDigest(config);
  let faults = 0;
  /** Runs in a row for a fault of the slot or the source, which they evidently didn't cure. */
  let vain = { count: 0, until: 0 };

  async function whyDue({ slot, failed }: Turn): Promise<Look["due"] | "failure" | "settings" | "fault"> {
    if (failed) return "failure";
    if (!slot?.mark) return "slot";
    if (settings !== undefined && settings !== slot.settings) return "settings";
    settings = undefined;
    const thorough = isTime.catalog() || vain.count > 0;
    try {
      const { due } = await log.look(await planned(), slot.mark, thorough);
      faults = 0;
      if (due !== "slot") vain = { count: 0, until: 0 };
      return due;
    } catch (error) {
      if (++faults < FAULTS_BEFORE_RUN) throw error;
      return "fault";
    }
  }

  /** Returns whether the store has to be asked again at once. */
  async function queue(seen: Turn, why: string): Promise<boolean> {
    const counts = why === "slot" || why === "fault";
    if (counts && performance.now() < vain.until) return false;
    const run = await takeTurn(store, pipeline.id, id, seen);
    if (!run) return true;
    settings = undefined;
    const wait = vain.count === 0 ? 0 : Math.min(2 ** vain.count, SECONDS.longest);
    if (counts) vain = { count: vain.count + 1, until: performance.now() + ms(wait) };
    logger.debug({ pipeline: config.name, run, why }, "Run queued by its schedule");
    return true;
  }

  async function tend(): Promise<void> {
    const { slot, busy } = await readTurn(store.sql, pipeline.id, id);
    if (!slot || busy) return;
    turn = undefined;
    // The limit matters most when the log can't be read.
    await passQuiet(context, log, await planned(), slot).finally(() => limitSlot(context, log, slot));
  }

  return async () => {
    if (isTime.store() || !turn || turn.busy) turn = await readTurn(store.sql, pipeline.id, id);
    const seen = turn;
    const began = performance.now();
    const why = continuous && seen.open ? await whyDue(seen) : undefined;
    const took = performance.now() - began;
    if (why && (await queue(seen, why))) {
      turn = undefined;
      return ms(SECONDS.busy);
    }
    if (seen.slot && isTime.protect()) await protectWriters(context, log, id.name);
    if (!seen.busy && isTime.tend()) await tend();
    if (!continuous) return ms(SECONDS.catalog);
    if (seen.busy) return ms(SECONDS.busy);
    return seen.open && !why ? Math.max(ms(SECONDS.look), took * REST_FACTOR) : ms(SECONDS.store);
  };
}
