import { createHash } from "node:crypto";
import { CHANGE_OF, type Snapshot, VERSION_BLOCK, type VersionKind, versionDigest } from "../../history/index.js";
import { type ChangeStats, MAX_BATCH_BYTES, noChanges, STAT_OF } from "../../rows/index.js";
import type { Db } from "../../store/index.js";
import { Finding, sameStats } from "./finding.js";
import type { Ledger } from "./ledger.js";

interface StoredVersion {
  id: number;
  previousId: number | null;
  snapshot: number;
  kind: VersionKind;
  key: string | null;
  data: string | null;
  /** In hex, as is the digest. */
  salt: string | null;
  digest: string;
}

const LARGEST_BATCH = 5_000;
/** An id, a previous id, a kind and a digest. */
const RECORD_BYTES = 8 + 8 + 1 + 32;

function readVersions(db: Db, pipelineId: number, afterId: number, limit: number): Promise<StoredVersion[]> {
  return db<StoredVersion[]>`
    select id, previous_id, snapshot, kind, key, data, encode(salt, 'hex') as salt, encode(digest, 'hex') as digest
    from (
      select *, sum(octet_length(data)) over (order by id rows between unbounded preceding and 1 preceding) as earlier
      from (
        select * from rowtrail.row_versions
        where pipeline_id = ${pipelineId} and id > ${afterId} order by id limit ${limit}) v) v
    where coalesce(earlier, 0) < ${MAX_BATCH_BYTES} order by id`;
}

function faultOf(version: StoredVersion, blanked: boolean): string | undefined {
  const { key, data, salt } = version;
  const blank = key === null && data === null && salt === null;
  if (blanked) return blank ? undefined : "has values again, although they were erased, pruned or purged";
  if (key === null || salt === null) return "was blanked, and no erasure, pruning or purge accounts for that";
  const wellFormed = data === null ? version.kind === "D" : version.kind !== "D" && !data.includes("\n");
  if (wellFormed && versionDigest(salt, data, key) === version.digest) return undefined;
  return "was altered: its key and values don't give its digest";
}

function finding({ id, snapshot, key }: StoredVersion, fault: string): Finding {
  return new Finding(`Row version ${id} ${fault}`, { snapshot, key: key ?? undefined });
}

/** Goes through a pipeline's versions once, in order, a snapshot at a time. */
export class VersionWalk {
  /** The newest change that was seen to be pruned. */
  prunedThrough = 0;
  blanked = 0;

  readonly #db: Db;
  readonly #ledger: Ledger;
  #batch: { version: StoredVersion; blanked: boolean; pruned: boolean }[] = [];
  #at = 0;

  constructor(db: Db, ledger: Ledger) {
    this.#db = db;
    this.#ledger = ledger;
  }

  async #refill(afterId: number, sealedThrough: number): Promise<void> {
    const ledger = this.#ledger;
    const limit = Math.min(Math.max(64, this.#batch.length * 4), LARGEST_BATCH, sealedThrough - afterId);
    const versions = await ledger.atOneMoment((tx) => readVersions(tx, ledger.pipelineId, afterId, limit));
    // The ledger may have moved on by the time that these are looked at.
    this.#batch = versions.map((version) => ({
      version,
      blanked: ledger.blankedVersions.has(version.id),
      pruned: ledger.prunedVersions.has(version.id),
    }));
    this.#at = 0;
  }

  /** The key went with the version, but the one that replaced it has the same. */
  async #removed(id: number, snapshot: number): Promise<Finding> {
    const [next] = await this.#db<{ key: string | null }[]>`
      select key from rowtrail.row_versions
      where pipeline_id = ${this.#ledger.pipelineId} and id > ${id} and previous_id = ${id} limit 1`;
    return new Finding(`Row version ${id} was removed`, { snapshot, key: next?.key ?? undefined });
  }

  async #digestBlock(snapshot: number, ids: { after: number; last: number; sealed: number }, stats: ChangeStats) {
    const block = Buffer.alloc((ids.last - ids.after) * RECORD_BYTES);
    for (let id = ids.after + 1, at = 0; id <= ids.last; id++, at += RECORD_BYTES) {
      if (this.#at === this.#batch.length) await this.#refill(id - 1, ids.sealed);
      const next = this.#batch[this.#at++];
      if (next?.version.id !== id) throw await this.#removed(id, snapshot);
      const { version, blanked, pruned } = next;
      const fault = version.snapshot === snapshot ? faultOf(version, blanked) : `was moved from snapshot ${snapshot}`;
      if (fault) throw finding(version, fault);
      if (!Object.hasOwn(CHANGE_OF, version.kind) || version.digest.length !== 64 || version.previousId === 0) {
        throw finding(version, "was altered");
      }
      block.writeBigInt64BE(BigInt(id), at);
      block.writeBigInt64BE(BigInt.asIntN(64, BigInt(version.previousId ?? 0)), at + 8);
      block.write(version.kind, at + 16, "latin1");
      block.write(version.digest, at + 17, "hex");
      const change = CHANGE_OF[version.kind];
      if (change) stats[STAT_OF[change]]++;
      if (change && pruned) this.prunedThrough = id;
      if (blanked) this.blanked++;
    }
    return createHash("sha256").update(block).digest();
  }

  /** Checks the versions that a snapshot wrote. It may read ahead as far as `sealedThrough`. */
  async check(snapshot: Snapshot, sealedThrough: number): Promise<void> {
    const { number, afterVersion, lastVersion } = snapshot;
    const sha256 = createHash("sha256");
    const stats = noChanges();
    for (let after = afterVersion; after < lastVersion; after += VERSION_BLOCK) {
      const last = Math.min(after + VERSION_BLOCK, lastVersion);
      sha256.update(await this.#digestBlock(number, { after, last, sealed: sealedThrough }, stats));
    }
    if (sha256.digest().equals(snapshot.versionsDigest) && sameStats(stats, snapshot.stats)) return;
    const cause = "its kind, its predecessor, or its values together with its digest";
    throw new Finding(`One of the row versions ${afterVersion + 1} to ${lastVersion} was altered: ${cause}`, {
      snapshot: number,
    });
  }
}

/** Outside the sealed ids there may be only what is staged for the next snapshot. */
export async function checkNoStrays(db: Db, pipelineId: number, sealed: { number: number; lastVersion: number }) {
  const [stray] = await db<StoredVersion[]>`
    select id, snapshot, key from rowtrail.row_versions where pipeline_id = ${pipelineId} and id < 1
    union all
    select id, snapshot, key from rowtrail.row_versions
    where pipeline_id = ${pipelineId} and id > ${sealed.lastVersion} and snapshot <= ${sealed.number}
    limit 1`;
  if (stray) throw finding(stray, "was inserted");
}
