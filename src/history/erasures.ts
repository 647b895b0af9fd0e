import { createHmac } from "node:crypto";
import type { Db, Transaction } from "../store/index.js";
import type { Pipeline } from "./pipelines.js";

/** What becomes of an erased key's row in the destination. */
export type ErasureState = "KEPT" | "DUE" | "DELETED";

export interface ErasureRecord {
  /** In hex. */
  hmac: string;
  /** Of the key as the destination spells it, if that is known. */
  spelling: string | null;
  keep: boolean;
  state: ErasureState;
}

/** The keys that a pipeline must neither store nor deliver, known only by their HMACs in hex. It can cross threads. */
export interface ErasedKeys {
  secret: Uint8Array;
  hmacs: Set<string>;
  /** The same, by the HMAC of the destination's spelling. */
  spellings: Map<string, string>;
  /** Those that a read has come across. */
  met: Set<string>;
}

export function keyHmac(secret: Uint8Array, key: string): Buffer {
  return createHmac("sha256", secret).update(key).digest();
}

/** The HMACs of the erasures that cover a key, in their own spelling or the destination's. */
export function erasuresOf({ secret, hmacs, spellings }: ErasedKeys, key: string): string[] {
  if (hmacs.size === 0) return [];
  const hmac = keyHmac(secret, key).toString("hex");
  const respelled = spellings.get(hmac);
  return [...(hmacs.has(hmac) ? [hmac] : []), ...(respelled ? [respelled] : [])];
}

export function isErased(erased: ErasedKeys, key: string): boolean {
  return erasuresOf(erased, key).length > 0;
}

/** Like `isErased`, for a key that was read from a table. */
export function meetsErased(erased: ErasedKeys, key: string): boolean {
  const hmacs = erasuresOf(erased, key);
  for (const hmac of hmacs) erased.met.add(hmac);
  return hmacs.length > 0;
}

export async function readErasures(db: Db, pipelineId: number): Promise<ErasureRecord[]> {
  return db<ErasureRecord[]>`
    select encode(key_hmac, 'hex') as hmac, encode(spelling_hmac, 'hex') as spelling, keep, state
    from rowtrail.erasures where pipeline_id = ${pipelineId}`;
}

export async function readErasedKeys(db: Db, pipeline: Pipeline): Promise<ErasedKeys> {
  const erasures = await readErasures(db, pipeline.id);
  return {
    secret: Uint8Array.from(pipeline.erasureSecret),
    hmacs: new Set(erasures.map(({ hmac }) => hmac)),
    spellings: new Map(
      erasures.flatMap(({ hmac, spelling }) => (spelling && spelling !== hmac ? [[spelling, hmac]] : [])),
    ),
    met: new Set(),
  };
}

/** Without a `spelling`, an earlier one stays. */
export async function recordSpelling(tx: Transaction, pipelineId: number, hmac: Buffer, spelling?: Buffer) {
  await tx`
    update rowtrail.erasures set spelling_hmac = coalesce(${spelling ?? null}::bytea, spelling_hmac, key_hmac)
    where pipeline_id = ${pipelineId} and key_hmac = ${hmac}`;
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
