import { createHmac } from "node:crypto";
import { allowRemoval, anyPipeline, changesOnly, type Db, type NewEvent, type Transaction } from "../store/index.js";
import { type HistoryEvents, historyEvent } from "./events.js";
import type { Pipeline } from "./pipelines.js";
import { forgetCursor } from "./stage/cursors.js";
import { discardStaging } from "./stage/write.js";
import type { ErasureState } from "./tables.js";

export interface ErasureRecord {
  /** In hex. */
  hmac: string;
  /** Of the key as the destination spells it, if that is known. */
  spelling: string | null;
  /** Of the key that its row has had since the pipeline's key changed. */
  later: string | null;
  keep: boolean;
  state: ErasureState;
}

/** The keys that a pipeline must neither store nor deliver, known only by their HMACs in hex. It can cross threads. */
export interface ErasedKeys {
  secret: Uint8Array;
  hmacs: Set<string>;
  /** The same, by the HMAC of the destination's spelling. */
  spellings: Map<string, string>;
  /** The same, by the HMAC of the key that the row has had since the pipeline's key changed. */
  successors: Map<string, string>;
  /** Those that a read has come across. */
  met: Set<string>;
  /** For those that it knew by a former key, the HMAC of the present one. */
  later: Map<string, string>;
}

export function keyHmac(secret: Uint8Array, key: string): Buffer {
  return createHmac("sha256", secret).update(key).digest();
}

/** The HMACs of the erasures that cover a row: by its key, as we or the destination spell it, or by its keys of other eras. */
export function erasuresOf(
  { secret, hmacs, spellings, successors }: ErasedKeys,
  key: string,
  otherKeys: readonly string[] = [],
): string[] {
  if (hmacs.size === 0) return [];
  const all = [key, ...otherKeys].map((each) => keyHmac(secret, each).toString("hex"));
  const respelled = spellings.get(all[0] ?? "") ?? [];
  return all.flatMap((hmac) => (hmacs.has(hmac) ? hmac : (successors.get(hmac) ?? []))).concat(respelled);
}

export function isErased(erased: ErasedKeys, key: string, otherKeys?: readonly string[]): boolean {
  return erasuresOf(erased, key, otherKeys).length > 0;
}

/** Like `isErased`, for a row that was read from a table. */
export function meetsErased(erased: ErasedKeys, key: string, otherKeys?: readonly string[]): boolean {
  const hmacs = erasuresOf(erased, key, otherKeys);
  for (const hmac of hmacs) {
    erased.met.add(hmac);
    // The source may drop the former key's columns, and the row must still be known then.
    if (!erasuresOf(erased, key).includes(hmac)) erased.later.set(hmac, keyHmac(erased.secret, key).toString("hex"));
  }
  return hmacs.length > 0;
}

export async function readErasures(db: Db, pipelineId: number): Promise<ErasureRecord[]> {
  return db<ErasureRecord[]>`
    select encode(key_hmac, 'hex') as hmac, encode(spelling_hmac, 'hex') as spelling, encode(later_hmac, 'hex') as later,
      keep, state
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
    successors: new Map(erasures.flatMap(({ hmac, later }) => (later ? [[later, hmac]] : []))),
    met: new Set(),
    later: new Map(),
  };
}

type Changed = HistoryEvents["ErasuresChanged"]["erasures"][number];

/** The event for what `change` makes of the pipeline's erasures, if it changes any. Needs the lease. */
async function changing(db: Db, pipelineId: number, change: (erasure: ErasureRecord) => Omit<Changed, "hmac">) {
  const erasures = (await readErasures(db, pipelineId)).flatMap((erasure) => {
    const changes = changesOnly({ ...erasure }, change(erasure));
    return Object.keys(changes).length > 0 ? [{ hmac: erasure.hmac, ...changes }] : [];
  });
  return erasures.length > 0 ? [historyEvent("ErasuresChanged", { pipelineId }, { erasures })] : [];
}

/** `spellings` has, by an erasure's HMAC, that of the destination's spelling. Without one, an earlier one stays. */
export function spelledAs(
  db: Db,
  pipelineId: number,
  spellings: ReadonlyMap<string, string | undefined>,
): Promise<NewEvent[]> {
  return changing(db, pipelineId, ({ hmac, spelling: known }) =>
    spellings.has(hmac) ? { spelling: spellings.get(hmac) ?? known ?? hmac } : {},
  );
}

/** A kept row is due once the source lacks its key, and is kept again if the key comes back. */
export function erasedInSource(
  db: Db,
  pipelineId: number,
  { met, later }: Pick<ErasedKeys, "met" | "later">,
): Promise<NewEvent[]> {
  return changing(db, pipelineId, ({ hmac, keep, state }) => ({
    ...(keep && (state === "KEPT") !== met.has(hmac) && { state: state === "KEPT" ? "DUE" : "KEPT" }),
    ...(later.has(hmac) && { later: later.get(hmac) }),
  }));
}

/** A row that was deleted is due again when it is back, as in a destination that was loaded from a backup. */
export function erasedInDestination(db: Db, pipelineId: number, met: ReadonlySet<string>): Promise<NewEvent[]> {
  return changing(db, pipelineId, ({ hmac, state }) => (state === "DELETED" && met.has(hmac) ? { state: "DUE" } : {}));
}

export function erasedGone(db: Db, pipelineId: number, hmacs: Iterable<string>): Promise<NewEvent[]> {
  const gone = new Set(hmacs);
  return changing(db, pipelineId, ({ hmac }) => (gone.has(hmac) ? { state: "DELETED" } : {}));
}

/** Blanks every version of some keys, and drops what was staged or cached. Returns the versions that it found. */
export async function blankVersionsOf(tx: Transaction, pipelineId: number, keys: readonly string[]) {
  await discardStaging(tx, pipelineId);
  await tx`delete from rowtrail.fingerprints where pipeline_id = ${pipelineId}`;
  await forgetCursor(tx, pipelineId);
  await allowRemoval(tx);
  const wanted = () => tx`pipeline_id = ${anyPipeline(tx, pipelineId)} and key = any(${keys}::text[])`;
  const versions = await tx<{ id: number; key: string }[]>`select id, key from rowtrail.row_versions where ${wanted()}`;
  await tx`update rowtrail.row_versions set key = null, data = null, salt = null where ${wanted()}`;
  return versions;
}

/** Whether any of some pipelines has an erased row that its destination isn't to keep. */
export async function anyRowErased(db: Db, pipelineIds: readonly number[]): Promise<boolean> {
  const found = await db`
    select from rowtrail.erasures where pipeline_id = any(${pipelineIds}::int[]) and state <> 'KEPT' limit 1`;
  return found.length > 0;
}

/** Those of some pipelines that have an erased row to delete in their destination. */
export async function withDueErasures(db: Db, pipelineIds: readonly number[]): Promise<number[]> {
  const due = await db<{ pipelineId: number }[]>`
    select distinct pipeline_id from rowtrail.erasures where pipeline_id = any(${pipelineIds}::int[]) and state = 'DUE'`;
  return due.map(({ pipelineId }) => pipelineId);
}
