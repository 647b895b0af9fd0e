import { IdSet } from "../base/index.js";
import { type Db, keysetBatches } from "../store/index.js";
import { decodeManifest, eachRun } from "./manifests.js";
import type { chunks } from "./tables.js";

export type Chunk = typeof chunks.$inferSelect;

/** Names a sealed snapshot, or the one being staged. */
export interface SnapshotId {
  pipelineId: number;
  number: number;
}

export async function listChunks(db: Db, snapshot: SnapshotId, after: number, limit: number): Promise<Chunk[]> {
  return db<Chunk[]>`
    select * from rowtrail.chunks
    where pipeline_id = ${snapshot.pipelineId} and snapshot = ${snapshot.number} and number > ${after}::int8
    order by number limit ${limit}`;
}

const MANIFESTS_AT_A_TIME = 200;

type Listed = Chunk & { versionIds: Buffer };

export function withManifests(
  db: Db,
  snapshot: SnapshotId,
  after = 0,
  limit = MANIFESTS_AT_A_TIME,
): AsyncGenerator<Listed[]> {
  const read = (last: Listed | undefined, count: number) => db<Listed[]>`
    select c.*, (select version_ids from rowtrail.manifests m where m.pipeline_id = c.pipeline_id and m.digest = c.digest)
    from rowtrail.chunks c
    where pipeline_id = ${snapshot.pipelineId} and snapshot = ${snapshot.number} and number > ${last?.number ?? after}::int8
    order by number limit ${count}`;
  return keysetBatches(read, limit, MANIFESTS_AT_A_TIME);
}

/** Each chunk from number `after + 1` on, with its version ids in the order read. */
export async function* chunkContents(
  db: Db,
  snapshot: SnapshotId,
  { after = 0, limit = MANIFESTS_AT_A_TIME } = {},
): AsyncGenerator<Chunk & { ids: number[] }> {
  for await (const batch of withManifests(db, snapshot, after, limit)) {
    for (const { versionIds, ...chunk } of batch) yield { ...chunk, ids: decodeManifest(versionIds) };
  }
}

export async function versionIdsOf(db: Db, snapshot: SnapshotId): Promise<IdSet> {
  const all = new IdSet();
  for await (const batch of withManifests(db, snapshot)) {
    for (const { versionIds } of batch) eachRun(versionIds, (start, length) => all.add(start, length));
  }
  return all;
}
