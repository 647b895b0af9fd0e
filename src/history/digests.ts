import { createHash, hash, randomUUID } from "node:crypto";
import type { ChangeStats } from "../rows/index.js";
import type { Layout } from "./layouts.js";

/** `data` is JSON and has no line break, so the three parts can't run into each other. */
export function versionDigest(saltHex: string, data: string | null, key: string): string {
  return hash("sha256", `${saltHex}\n${data ?? ""}\n${key}`);
}

/** In hex. How events of format 1 name an erased key. */
export function erasureDigest(secret: Buffer, keyHmac: Buffer): string {
  return hash("sha256", Buffer.concat([secret, keyHmac]));
}

/**
 * A snapshot's versions are digested in blocks of this many ids. A block is the SHA-256 of, for each version in order,
 * its id and previous id (or 0) as 8 big-endian bytes each, its kind's letter, and its digest.
 */
export const VERSION_BLOCK = 8_192;

/** The digest of a snapshot's version blocks, or of its chunks. */
export function digestOfDigests(digests: Iterable<Uint8Array>): Buffer {
  const sha256 = createHash("sha256");
  for (const digest of digests) sha256.update(digest);
  return sha256.digest();
}

export interface SnapshotContent {
  number: number;
  runId: string;
  connectorId: string;
  createdAt: Date;
  rowCount: number;
  chunkCount: number;
  afterVersion: number;
  lastVersion: number;
  stats: ChangeStats;
  versionsDigest: Buffer;
  chunksDigest: Buffer;
}

export function snapshotDigest(previous: Buffer | undefined, snapshot: SnapshotContent, layout: Layout): Buffer {
  const { stats } = snapshot;
  const covered = [
    previous?.toString("hex") ?? null,
    [snapshot.number, snapshot.runId, snapshot.connectorId, snapshot.createdAt.toISOString()],
    [snapshot.rowCount, snapshot.chunkCount, snapshot.afterVersion, snapshot.lastVersion],
    [stats.inserts, stats.updates, stats.deletes],
    [layout.columns, layout.key, layout.rules],
    [snapshot.versionsDigest.toString("hex"), snapshot.chunksDigest.toString("hex")],
  ];
  return hash("sha256", JSON.stringify(covered), "buffer");
}

/** Digests any number of lines in bounded memory: each block of them, and then the blocks' digests. */
export function createLineDigest() {
  const blocks = createHash("sha256");
  let [text, count] = ["", 0];
  function endBlock(): void {
    if (text !== "") blocks.update(hash("sha256", text, "buffer"));
    text = "";
  }
  return {
    add(line: string): void {
      text += `${line}\n`;
      if (++count % VERSION_BLOCK === 0) endBlock();
    },
    /** In hex. */
    finish(): { size: number; digest: string } {
      endBlock();
      return { size: count, digest: blocks.digest("hex") };
    },
  };
}

export type LineDigest = ReturnType<typeof createLineDigest>;

/** For a row that no version holds. Both are in hex. */
export function saltedDigest(data: string, key: string): { salt: string; digest: string } {
  const salt = randomUUID().replaceAll("-", "");
  return { salt, digest: versionDigest(salt, data, key) };
}
