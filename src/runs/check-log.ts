// What `check` says of replication slots. It creates and advances nothing.

import { quote } from "../base/index.js";
import { type PipelineConfig, readsLog } from "../config/index.js";
import { findConfigured, relativesOf } from "../history/index.js";
import type { Store } from "../store/index.js";
import { planOf, withLog } from "./follow.js";
import { listSlots, slotName } from "./slots.js";

export interface CheckedLog {
  /** Undefined without `read: log`. Both parts are null until a run has made it. */
  slot?: { name: string | null; retainedBytes: number | null };
  warnings: string[];
}

export const unusedSlot = ({ name, address }: { name: string; address: string }) =>
  `slot ${name} in ${quote(address)} isn't used by this store, and keeps WAL there. ` +
  `Unless another store uses it, run: rowtrail drop-slot ${name}`;

/** Throws what would keep a run from following the log. */
export async function checkLog(
  store: Store | undefined,
  config: PipelineConfig,
  signal: AbortSignal,
): Promise<CheckedLog> {
  const pipeline = store && (await findConfigured(store.sql, config));
  const ids = store && pipeline ? await relativesOf(store.sql, pipeline.id) : [];
  const known = store ? (await listSlots(store.sql)).filter(({ pipelineId }) => ids.includes(pipelineId)) : [];
  const warn = (slots: typeof known) => slots.map((slot) => `Its ${unusedSlot(slot)}`);
  if (!readsLog(config)) return { warnings: warn(known) };
  const name = store && pipeline && (await slotName(store, pipeline, config.source));
  return withLog(config, signal, async (log) => {
    const warnings = await log.check(await planOf(config, name, signal));
    const state = (await log.slots()).find((slot) => slot.name === name);
    return {
      slot: { name: state?.name ?? null, retainedBytes: state?.retainedBytes ?? null },
      warnings: [...warnings, ...warn(known.filter((slot) => slot.name !== name || slot.address !== log.address))],
    };
  });
}
