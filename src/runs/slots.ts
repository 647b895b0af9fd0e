// The replication slots that this store has made in sources, and how far each has come.

import { hash } from "node:crypto";
import type { Endpoint, PipelineConfig } from "../config/index.js";
import type { LogMark } from "../connectors/index.js";
import type { Pipeline } from "../history/index.js";
import { restoreExactNumbers } from "../rows/index.js";
import { type Db, json, only, type Store } from "../store/index.js";
import type { slots } from "./tables.js";

export type Slot = typeof slots.$inferSelect;
export type SlotId = Pick<Slot, "name" | "address">;

const short = (text: string) => hash("sha256", text).slice(0, 12);
const places = new WeakMap<Store, string>();

/** A store that was copied or imported has the same pipelines, and must not share their slots. */
async function placeOf({ sql, embedded }: Store, directory: string): Promise<string> {
  const { oid, name, mayAsk } = only(
    await sql<{ oid: number; name: string; mayAsk: boolean }[]>`
      select oid, datname as name, has_function_privilege('pg_control_system()', 'execute') as may_ask
      from pg_database where datname = current_database()`,
  );
  const [cluster] = mayAsk
    ? await sql<{ id: string }[]>`select system_identifier::text as id from pg_control_system()`
    : [];
  return JSON.stringify([oid, name, cluster?.id ?? sql.options.host, embedded && directory]);
}

/** It outlasts the renaming of the pipeline. */
export async function slotName(store: Store, { erasureSecret }: Pipeline, { directory }: Endpoint): Promise<string> {
  const place = places.get(store) ?? (await placeOf(store, directory));
  places.set(store, place);
  return `rowtrail_${short(`slot ${erasureSecret.toString("hex")}`)}_${short(place)}`;
}

const IDLE_SETTINGS = ["connection", "directory", "beside", "neighbours", "notify", "schedule"];

/** Differs once the configuration says something else of what is read or written. */
export function settingsDigest(config: PipelineConfig): string {
  const shown = (name: string, value: unknown) =>
    IDLE_SETTINGS.includes(name) ? undefined : value instanceof Map ? [...value] : value;
  return short(restoreExactNumbers(JSON.stringify(config, shown)));
}

/** Of one pipeline or group, or of all. */
export async function listSlots(db: Db, pipelineId?: number): Promise<Slot[]> {
  return db<Slot[]>`
    select * from rowtrail.slots ${pipelineId === undefined ? db`` : db`where pipeline_id = ${pipelineId}`}
    order by name, address`;
}

export async function findSlot(db: Db, { name, address }: SlotId): Promise<Slot | undefined> {
  return (await db<Slot[]>`select * from rowtrail.slots where name = ${name} and address = ${address}`)[0];
}

export async function addSlot(db: Db, pipelineId: number, { name, address }: SlotId): Promise<void> {
  await db`
    insert into rowtrail.slots (pipeline_id, name, address) values (${pipelineId}, ${name}, ${address}) on conflict do nothing`;
}

export async function saveMark(db: Db, { name, address }: SlotId, mark: LogMark, settings?: string): Promise<void> {
  await db`
    update rowtrail.slots set mark = ${json(db, mark)}, settings = coalesce(${settings ?? null}, settings)
    where name = ${name} and address = ${address}`;
}

export async function saveRetained(db: Db, { name, address }: SlotId, bytes: number | null): Promise<void> {
  await db`
    update rowtrail.slots set retained_bytes = ${bytes}
    where name = ${name} and address = ${address} and retained_bytes is distinct from ${bytes}`;
}

export async function forgetSlot(db: Db, { name, address }: SlotId): Promise<void> {
  await db`delete from rowtrail.slots where name = ${name} and address = ${address}`;
}
