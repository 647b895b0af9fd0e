import { createHash, hash } from "node:crypto";
import type { ChangeStats } from "../rows/index.js";
import type { Layout } from "./layouts.js";

// Every formula here is part of the stored format.

export const SALT_BYTES = 16;

/** `data` is JSON and has no line break, so the three parts can't run into each other. */
export function versionDigest(
  saltHex: string,
  data: string | null,
  key: string,
  encoding: "hex" | "binary" = "hex",
): string {
  return hash("sha256", `${saltHex}\n${data ?? ""}\n${key}`, encoding);
}

export function noteDigest(salt: Buffer, note: string): Buffer {
  return hash("sha256", `${salt.toString("hex")}\n${note}`, "buffer");
}

/** In hex. */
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
