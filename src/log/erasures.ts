import { createHmac } from "node:crypto";
import type { Pipeline } from "./pipelines.js";
import type { Db, Transaction } from "./store.js";

/** What becomes of an erased key's row in the destination. */
export type ErasureState = "KEPT" | "DUE" | "DELETED";

export interface ErasureRecord {
  /** In hex. */
  hmac: string;
  keep: boolean;
  state: ErasureState;
}

/** The keys that a pipeline must neither store nor deliver, known only by their HMACs in hex. It can cross threads. */
export interface ErasedKeys {
  secret: Uint8Array;
  hmacs: Set<string>;
  /** Those that a read has come across. */
  met: Set<string>;
}

export function keyHmac(secret: Uint8Array, key: string): Buffer {
  return createHmac("sha256", secret).update(key).digest();
}

export function isErased({ secret, hmacs }: ErasedKeys, key: string): boolean {
  return hmacs.size > 0 && hmacs.has(keyHmac(secret, key).toString("hex"));
}

/** Like `isErased`, for a key that was read from a table. */
export function meetsErased(erased: ErasedKeys, key: string): boolean {
  if (!isErased(erased, key)) return false;
  erased.met.add(keyHmac(erased.secret, key).toString("hex"));
  return true;
}

export async function readErasures(db: Db, pipelineId: number): Promise<ErasureRecord[]> {
  return db<ErasureRecord[]>`
    select encode(key_hmac, 'hex') as hmac, keep, state from rowtrail.erasures where pipeline_id = ${pipelineId}`;
}

export async function readErasedKeys(db: Db, pipeline: Pipeline): Promise<ErasedKeys> {
  const hmacs = new Set((await readErasures(db, pipeline.id)).map(({ hmac }) => hmac));
  return { secret: Uint8Array.from(pipeline.erasureSecret), hmacs, met: new Set() };
}

const among = (db: Db, hmacs: Iterable<string>) =>
  db`key_hmac in (select decode(unnest(${[...hmacs]}::text[]), 'hex'))`;

/** A kept row is due once the source lacks its key, and is kept again if the key comes back. */
export async function recordErasedInSource(tx: Transaction, pipelineId: number, met: Iterable<string>): Promise<void> {
  await tx`
    update rowtrail.erasures set state = case state when 'KEPT' then 'DUE' else 'KEPT' end
    where pipeline_id = ${pipelineId} and keep and (state = 'KEPT') <> (${among(tx, met)})`;
}

/** A row that was deleted is due again when it is back, as in a destination that was loaded from a backup. */
export async function recordErasedInDestination(tx: Transaction, pipelineId: number, met: Iterable<string>) {
  await tx`
    update rowtrail.erasures set state = 'DUE'
    where pipeline_id = ${pipelineId} and state = 'DELETED' and ${among(tx, met)}`;
}

export async function recordErasedGone(tx: Transaction, pipelineId: number, hmacs: Iterable<string>): Promise<void> {
  await tx`update rowtrail.erasures set state = 'DELETED' where pipeline_id = ${pipelineId} and ${among(tx, hmacs)}`;
}
