// Keeps replication slots from harming their sources between runs.

import { quote, RowtrailError } from "../base/index.js";
import { type PipelineConfig, readsLog, runnables } from "../config/index.js";
import { type ChangeLog, hasLog, type LogPlan, openLog } from "../connectors/index.js";
import { readPipeline } from "../history/index.js";
import { findSlot, listSlots, measureSlot, type Slot, saveMark, saveRetained, slotName } from "../runs/index.js";
import { withLease } from "../store/index.js";
import { refuseToWait, type WorkerContext } from "./context.js";

/** Whether a worker keeps an eye on a pipeline's slot and its log. */
export const isWatched = (pipeline: PipelineConfig) => readsLog(pipeline) && !pipeline.missing;

/** How much WAL a slot may keep on a server that sets no limit itself. */
export function mostRetainedBytes(): number {
  const text = process.env.ROWTRAIL_MAX_WAL_MB || "10240";
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text) * 2 ** 20;
  throw new RowtrailError(
    "BAD_CONFIG",
    `ROWTRAIL_MAX_WAL_MB can't be ${quote(text)}. Give a whole number of megabytes.`,
  );
}

export async function protectWriters({ logger }: WorkerContext, log: ChangeLog, slot: string): Promise<void> {
  for (const table of await log.protect(slot))
    logger.warn({ slot, table }, "A table has lost its replica identity, and was taken out of the publication");
}

/** Giving a slot up costs one read of everything, and a full disk stops the source. */
export async function limitSlot({ store, logger, signal }: WorkerContext, log: ChangeLog, slot: Slot): Promise<void> {
  const state = await measureSlot(store.sql, log, slot);
  if (!state || state.limited || (state.retainedBytes ?? 0) <= mostRetainedBytes()) return;
  await withLease(store, slot.pipelineId, { signal, onWait: refuseToWait }, () => log.dropSlot(slot.name));
  await saveRetained(store.sql, slot, null);
  const { name, retainedBytes } = state;
  logger.warn(
    { slot: name, retainedBytes },
    "A slot kept too much WAL, and was dropped. The next run reads everything",
  );
}

/** Moves the slot past what other tables and databases have written. */
export async function passQuiet({ store, signal }: WorkerContext, log: ChangeLog, plan: LogPlan, slot: Slot) {
  const { mark } = slot;
  const to = mark && (await log.look(plan, mark, false)).quietTo;
  if (!mark || !to || BigInt(to) < BigInt(mark.to)) return;
  // A run that has read the mark would take the move for someone else's.
  await withLease(store, slot.pipelineId, { signal, onWait: refuseToWait }, async (lease) => {
    if (JSON.stringify((await findSlot(store.sql, slot))?.mark) !== JSON.stringify(mark)) return;
    if (to !== mark.to) await lease.write((tx) => saveMark(tx, slot, { ...mark, to }));
    await log.advance(slot.name, to);
  });
}

/** The same limit for the slots of pipelines that this configuration doesn't follow, where it reaches their databases. */
export async function limitOtherSlots(context: WorkerContext): Promise<void> {
  const { store, config, signal } = context;
  const slots = await listSlots(store.sql);
  for (const source of slots.length > 0 ? (config.sources ?? []).filter((each) => hasLog(each) && !each.missing) : []) {
    const log = await openLog(source, signal);
    try {
      for (const slot of slots.filter(({ address }) => address === log.address)) {
        const pipeline = await readPipeline(store.sql, slot.pipelineId);
        const followed = runnables(config).some(
          (each) => each.name === pipeline.name && each.source.name === source.name && isWatched(each),
        );
        if (followed) continue;
        // One of another name is that of the store which this one was copied from.
        if (slot.name !== (await slotName(store, pipeline, source))) continue;
        await protectWriters(context, log, slot.name);
        await limitSlot(context, log, slot);
      }
    } finally {
      await log.close();
    }
  }
}
