import { createHmac } from "node:crypto";
import type { Pipeline } from "./pipelines.js";
import type { Db } from "./store.js";

/** The keys that a pipeline must neither store nor deliver, known only by their HMACs. It can cross threads. */
export interface ErasedKeys {
  secret: Uint8Array;
  hmacs: Set<string>;
}

export function keyHmac(secret: Uint8Array, key: string): Buffer {
  return createHmac("sha256", secret).update(key).digest();
}

export function isErased({ secret, hmacs }: ErasedKeys, key: string): boolean {
  return hmacs.size > 0 && hmacs.has(keyHmac(secret, key).toString("hex"));
}

export async function readErasedKeys(db: Db, pipeline: Pipeline): Promise<ErasedKeys> {
  const rows = await db<
    { keyHmac: Buffer }[]
  >`select key_hmac from rowtrail.erasures where pipeline_id = ${pipeline.id}`;
  return {
    secret: Uint8Array.from(pipeline.erasureSecret),
    hmacs: new Set(rows.map((row) => row.keyHmac.toString("hex"))),
  };
}
