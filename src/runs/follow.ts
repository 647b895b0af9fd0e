// What `read: log` adds to a run: the slot is made ready before the read, and advanced only after the seal.

import { belongsToGroup, isGroup, memberConfig, type PipelineConfig, readOf, readsLog } from "../config/index.js";
import { type ChangeLog, hasLog, type LogPlan, openLog } from "../connectors/index.js";
import { type Pipeline, readPipeline } from "../history/index.js";
import { isJsonObject } from "../rows/index.js";
import type { Db, Lease, Store } from "../store/index.js";
import { localSources } from "./discover.js";
import {
  addSlot,
  findSlot,
  forgetSlot,
  listSlots,
  type SlotId,
  saveMark,
  saveRetained,
  settingsDigest,
  slotName,
} from "./slots.js";

export async function planOf(config: PipelineConfig, name: string | undefined, signal: AbortSignal): Promise<LogPlan> {
  const settings = config.source.config;
  if (!isGroup(config)) return { name, tables: isJsonObject(settings) ? String(settings.table) : "" };
  const local = await localSources(config, signal);
  return {
    name,
    tables({ schema, name }, defaultSchema) {
      const table = { schema, name, inDefaultSchema: schema === defaultSchema };
      if (!belongsToGroup(config, table, local)) return undefined;
      return readOf(memberConfig(config, table).source.config) === "log" ? "log" : "otherwise";
    },
  };
}

export async function withLog<T>(config: PipelineConfig, signal: AbortSignal, work: (log: ChangeLog) => Promise<T>) {
  const log = await openLog(config.source, signal);
  return work(log).finally(log.close);
}

/** Keeps the figure for the metrics, which come from the store. */
export async function measureSlot(db: Db, log: ChangeLog, slot: SlotId) {
  const state = (await log.slots()).find(({ name }) => name === slot.name);
  await saveRetained(db, slot, state?.retainedBytes ?? null);
  return state;
}

/** A pipeline that no longer has `read: log` would leave its slot to fill the disk. */
async function dropUnused(store: Store, { db, ownerId, signal }: Lease, config: PipelineConfig): Promise<void> {
  if (!hasLog(config.source) || (await listSlots(db, ownerId)).length === 0) return;
  const name = await slotName(store, await readPipeline(db, ownerId), config.source);
  await withLog(config, signal, async (log) => {
    const slot = await findSlot(db, { name, address: log.address });
    // The user may have lost the right to. The slot then stays listed, and `check` tells of it.
    if (slot) await log.drop(name).then(() => forgetSlot(db, slot), Boolean);
  });
}

/** `snapshot` reads the source and seals. */
export async function followingLog(store: Store, lease: Lease, config: PipelineConfig, snapshot: () => Promise<void>) {
  if (!readsLog(config)) return dropUnused(store, lease, config).then(snapshot);
  const { db, ownerId, signal } = lease;
  const name = await slotName(store, await readPipeline(db, ownerId), config.source);
  await withLog(config, signal, async (log) => {
    const slot = { name, address: log.address };
    const known = await findSlot(db, slot);
    // Noted first, so that no crash leaves a slot that the store doesn't know.
    if (!known) await lease.write((tx) => addSlot(tx, ownerId, slot));
    const following = await log.follow(await planOf(config, name, signal), known?.mark ?? null, false);
    await following.during(snapshot);
    const mark = following.mark();
    await lease.write((tx) => saveMark(tx, slot, mark, settingsDigest(config)));
    // A slot that stays behind only gives the same keys again.
    await log
      .advance(name, mark.to)
      .then(() => measureSlot(db, log, slot))
      .catch(() => {});
  });
}

/** For a dry run, which may peek at a slot that is there. */
export async function rehearsingLog<T>(
  store: Store,
  pipeline: Pipeline,
  config: PipelineConfig,
  signal: AbortSignal,
  work: () => Promise<T>,
): Promise<T> {
  if (!readsLog(config)) return work();
  const name = await slotName(store, pipeline, config.source);
  return withLog(config, signal, async (log) => {
    const known = await findSlot(store.sql, { name, address: log.address });
    const plan = await planOf(config, known && name, signal);
    return (await log.follow(plan, known?.mark ?? null, true)).during(work);
  });
}
