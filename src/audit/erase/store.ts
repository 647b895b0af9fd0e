import { copiesOf, deleteEntries, discardDraft, emptiedRuns, uncountRow } from "../../delivery/index.js";
import {
  allowRemoval,
  blankedVersions,
  discardStaging,
  erasureDigest,
  isErased,
  keyHmac,
  loadData,
  lockPipeline,
  openHistory,
  type Pipeline,
  packIds,
  readErasedKeys,
  slotsOf,
  versionsByKey,
} from "../../history/index.js";
import { finishRun } from "../../runs/index.js";
import { appendEvents, type Db, type Lease, only, type Transaction } from "../../store/index.js";
import { mentionsOf, notesMentioning } from "./notes.js";

export interface ErasureRequest {
  /** An encoded key. */
  key: string;
  reason: string;
  by: string;
  /** Leave the destination's row until the source deletes it. */
  keepDestination?: boolean;
}

/** What an erasure removed. */
export interface Erasure {
  versions: number;
  planEntries: number;
  notes: number;
  /** Rows of the copies that were kept of an adopted table or a cascade. */
  copies: number;
  /** The key had been erased before. */
  repeated: boolean;
}

/** What was never sealed, and what can be made again. */
async function discardUnsealed(tx: Transaction, pipelineId: number): Promise<void> {
  await discardDraft(tx, pipelineId);
  await discardStaging(tx, pipelineId);
  await tx`delete from rowtrail.fingerprints where pipeline_id = ${pipelineId}`;
}

async function presenceOf(tx: Transaction, pipeline: Pipeline, key: string) {
  const history = await openHistory(tx, pipeline.id);
  const newest = (await versionsByKey(history, [key], history.newest.number)).get(key);
  const data = (await loadData(history, [newest]))(newest);
  const planned = (await versionsByKey(history, [key], pipeline.plannedSnapshot)).has(key);
  return { newestCells: data === null ? [] : slotsOf(data), planned };
}

/** Gives what an earlier erasure of the key said. Erasing again makes the row due again, in case it has come back. */
async function remember(tx: Transaction, pipelineId: number, hmac: Buffer, keep: boolean) {
  const [earlier] = await tx<{ keep: boolean }[]>`
    select keep from rowtrail.erasures where pipeline_id = ${pipelineId} and key_hmac = ${hmac}`;
  await tx`
    insert into rowtrail.erasures (pipeline_id, key_hmac, keep, state)
    values (${pipelineId}, ${hmac}, ${keep}, ${keep ? "KEPT" : "DUE"})
    on conflict (pipeline_id, key_hmac) do update set keep = excluded.keep, state = excluded.state`;
  return earlier;
}

async function erase(tx: Transaction, pipelineId: number, request: ErasureRequest, notePositions: number[]) {
  const { key, by, reason, keepDestination = false } = request;
  const pipeline = await lockPipeline(tx, pipelineId);
  const hmac = keyHmac(pipeline.erasureSecret, key);
  const earlier = await remember(tx, pipelineId, hmac, keepDestination);
  const repeated = earlier !== undefined;
  if (earlier?.keep === keepDestination && notePositions.length === 0)
    return { versions: 0, planEntries: 0, notes: 0, copies: 0, repeated };
  await discardUnsealed(tx, pipelineId);
  const presence = await presenceOf(tx, pipeline, key);
  const groups = await deleteEntries(tx, pipelineId, key);
  await uncountRow(tx, pipeline, { ...presence, groups });
  const copies = await tx`delete from rowtrail.kept_rows where ${copiesOf(tx, pipelineId, key)}`;
  await allowRemoval(tx);
  const versions = await tx<{ id: number }[]>`
    update rowtrail.row_versions set key = null, data = null, salt = null
    where pipeline_id = ${pipelineId} and key = ${key} returning id`;
  await tx`update rowtrail.events set note = null, note_salt = null where position = any(${notePositions}::int8[])`;
  const counts = { planEntries: groups.length, notes: notePositions.length, copies: copies.count };
  const blanked = { ...blankedVersions(versions.map(({ id }) => id)), notePositions: packIds(notePositions) };
  const emptied = await emptiedRuns(tx, groups);
  const data = { by, erasure: erasureDigest(pipeline.erasureSecret, hmac), keepDestination, ...counts, ...blanked };
  await appendEvents(tx, pipelineId, [{ type: "RowErased", data, note: reason }]);
  for (const { run, status } of emptied) await finishRun(tx, run, { status });
  return { versions: versions.length, ...counts, repeated };
}

/** What erasing a key would remove from the store. */
export async function countErasable(db: Db, pipeline: Pipeline, key: string): Promise<Erasure> {
  const { id } = pipeline;
  const notes = await notesMentioning(db, id, await mentionsOf(await openHistory(db, id), key));
  const counts = await db<{ versions: number; planEntries: number; copies: number }[]>`
    select (select count(*) from rowtrail.row_versions
        where pipeline_id = ${id} and key = ${key} and id + 0 <= ${pipeline.sealedVersion}) as versions,
      (select count(*) from rowtrail.plan_entries where pipeline_id = ${id} and key = ${key}) as plan_entries,
      (select count(*) from rowtrail.kept_rows where ${copiesOf(db, id, key)}) as copies`;
  return { ...only(counts), notes: notes.length, repeated: isErased(await readErasedKeys(db, pipeline), key) };
}

/** Removes a key and its values from a pipeline's part of the store, in one transaction. */
export async function eraseKey(db: Db, lease: Lease, request: ErasureRequest): Promise<Erasure> {
  const { pipelineId } = lease;
  // Only the lease's holder writes values and notes, so they can be searched before the transaction.
  const mentions = await mentionsOf(await openHistory(db, pipelineId), request.key);
  const notePositions = await notesMentioning(db, pipelineId, mentions);
  const reason = mentions.maskedIn(request.reason);
  return lease.write((tx) => erase(tx, pipelineId, { ...request, reason }, notePositions));
}
