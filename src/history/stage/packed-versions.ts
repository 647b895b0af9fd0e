import { randomBytes } from "node:crypto";
import { SALT_BYTES } from "../../store/index.js";
import type { SnapshotId } from "../chunks.js";
import { versionDigest } from "../digests.js";
import type { VersionKind } from "../tables.js";

/**
 * Salted and digested rows, as the last four fields (key, data, salt, digest) of binary COPY tuples. Worker threads
 * make them; ids and kinds are known only later.
 */
export interface PackedVersions {
  bytes: Uint8Array;
  ends: Uint32Array;
}

/** What becomes of the packed row at `index`. */
export interface NewVersion {
  index: number;
  id: number;
  previousId: number | null;
  /** The size of the stored row that it replaces. */
  previousBytes: number;
  kind: VersionKind;
}

export interface NewVersions {
  packed: PackedVersions;
  versions: readonly NewVersion[];
}

export const VERSIONS_TABLE =
  "rowtrail.row_versions (id, previous_id, pipeline_id, snapshot, kind, key, data, salt, digest)";

export const DIGEST_BYTES = 32;
const FIXED_BYTES = 4 * 4 + SALT_BYTES + DIGEST_BYTES;
const LONGEST_HEAD = 2 + 12 + 12 + 8 + 8 + 5;

const view = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);

/** Packs up to `count` rows as they come, so that their strings die young. `bytes` is about how much text they have. */
export function createPacker(count: number, bytes: number) {
  let buffer = Buffer.allocUnsafeSlow(Math.ceil(1.25 * bytes) + count * (FIXED_BYTES + 16));
  const ends = new Uint32Array(count);
  const salts = randomBytes(count * SALT_BYTES);
  const saltsHex = salts.toString("hex");
  let [at, index] = [0, 0];
  function endField(length: number): void {
    buffer.writeInt32BE(length, at);
    at += 4 + Math.max(0, length);
  }
  function makeRoom(key: string, data: string): void {
    if (at + FIXED_BYTES + 3 * (key.length + data.length) <= buffer.length) return;
    const needed = at + FIXED_BYTES + Buffer.byteLength(key) + Buffer.byteLength(data);
    if (needed <= buffer.length) return;
    const full = buffer;
    buffer = Buffer.allocUnsafeSlow(Math.max(needed, Math.ceil(1.5 * full.length)));
    full.copy(buffer, 0, 0, at);
  }
  return {
    add(key: string, data: string | null): void {
      const salt = index * SALT_BYTES;
      makeRoom(key, data ?? "");
      endField(buffer.write(key, at + 4));
      endField(data === null ? -1 : buffer.write(data, at + 4));
      for (let byte = 0; byte < SALT_BYTES; byte++) buffer[at + 4 + byte] = salts[salt + byte] ?? 0;
      endField(SALT_BYTES);
      // A digest that comes as a string takes half the time of one that comes as a Buffer.
      const digest = versionDigest(saltsHex.slice(2 * salt, 2 * (salt + SALT_BYTES)), data, key, "binary");
      for (let byte = 0; byte < DIGEST_BYTES; byte++) buffer[at + 4 + byte] = digest.charCodeAt(byte);
      endField(DIGEST_BYTES);
      ends[index++] = at;
    },
    finish: (): PackedVersions => ({ bytes: buffer.subarray(0, at), ends: ends.subarray(0, index) }),
  };
}

export function unpacker({ bytes, ends }: PackedVersions) {
  const buffer = view(bytes);
  const text = (at: number) => buffer.toString("utf8", at + 4, at + 4 + buffer.readInt32BE(at));
  const start = (index: number) => (index === 0 ? 0 : (ends[index - 1] ?? 0));
  const dataAt = (index: number) => start(index) + 4 + buffer.readInt32BE(start(index));
  return {
    key: (index: number) => text(start(index)),
    data: (index: number) => text(dataAt(index)),
    dataBytes: (index: number) => Math.max(0, buffer.readInt32BE(dataAt(index))),
    digestAt: (index: number) => (ends[index] ?? 0) - DIGEST_BYTES,
  };
}

/** Whole binary COPY tuples for `VERSIONS_TABLE`. */
export function versionTuples(snapshot: SnapshotId, { packed: { bytes, ends }, versions }: NewVersions): Uint8Array {
  const { buffer, byteOffset } = bytes;
  const out = Buffer.allocUnsafe(versions.length * LONGEST_HEAD + bytes.length);
  const numbers = new DataView(out.buffer, out.byteOffset, out.length);
  let at = 0;
  const int32 = (value: number) => {
    numbers.setInt32(at, value);
    at += 4;
  };
  const int64Field = (value: number) => {
    int32(8);
    int32(Math.floor(value / 2 ** 32));
    int32(value);
  };
  const int32Field = (value: number) => {
    int32(4);
    int32(value);
  };
  for (const { index, id, previousId, kind } of versions) {
    numbers.setInt16(at, 9);
    at += 2;
    int64Field(id);
    if (previousId === null) int32(-1);
    else int64Field(previousId);
    int32Field(snapshot.pipelineId);
    int32Field(snapshot.number);
    int32(1);
    out[at++] = kind.charCodeAt(0);
    const start = index === 0 ? 0 : (ends[index - 1] ?? 0);
    const tail = new Uint8Array(buffer, byteOffset + start, (ends[index] ?? 0) - start);
    out.set(tail, at);
    at += tail.length;
  }
  return out.subarray(0, at);
}
