import { randomBytes } from "node:crypto";
import type { SnapshotId } from "./chunks.js";
import { SALT_BYTES, versionDigest } from "./digests.js";
import type { VersionKind } from "./versions.js";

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
  kind: VersionKind;
}

export interface NewVersions {
  packed: PackedVersions;
  versions: readonly NewVersion[];
}

export const VERSIONS_TABLE =
  "rowtrail.row_versions (id, previous_id, pipeline_id, snapshot, kind, key, data, salt, digest)";

const DIGEST_BYTES = 32;
const FIXED_BYTES = 4 * 4 + SALT_BYTES + DIGEST_BYTES;
const LONGEST_HEAD = 2 + 12 + 12 + 8 + 8 + 5;

const view = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);

export function packVersions(rows: readonly { key: string; data: string | null }[]): PackedVersions {
  let size = 0;
  for (const { key, data } of rows) size += Buffer.byteLength(key) + Buffer.byteLength(data ?? "") + FIXED_BYTES;
  const bytes = Buffer.allocUnsafeSlow(size);
  const ends = new Uint32Array(rows.length);
  const salts = randomBytes(rows.length * SALT_BYTES);
  let at = 0;
  const field = (text: string | null, encoding: BufferEncoding) => {
    const length = text === null ? 0 : bytes.write(text, at + 4, encoding);
    at = bytes.writeInt32BE(text === null ? -1 : length, at) + length;
  };
  for (const [index, { key, data }] of rows.entries()) {
    const salt = salts.toString("hex", index * SALT_BYTES, (index + 1) * SALT_BYTES);
    field(key, "utf8");
    field(data, "utf8");
    field(salt, "hex");
    field(versionDigest(salt, data, key), "hex");
    ends[index] = at;
  }
  return { bytes, ends };
}

export function unpacker({ bytes, ends }: PackedVersions) {
  const buffer = view(bytes);
  const text = (at: number) => buffer.toString("utf8", at + 4, at + 4 + buffer.readInt32BE(at));
  const start = (index: number) => (index === 0 ? 0 : (ends[index - 1] ?? 0));
  return {
    key: (index: number) => text(start(index)),
    data: (index: number) => text(start(index) + 4 + buffer.readInt32BE(start(index))),
  };
}

/** Whole binary COPY tuples for `VERSIONS_TABLE`. */
export function versionTuples(snapshot: SnapshotId, { packed: { bytes, ends }, versions }: NewVersions): Uint8Array {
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
    const tail = bytes.subarray(index === 0 ? 0 : ends[index - 1], ends[index]);
    out.set(tail, at);
    at += tail.length;
  }
  return out.subarray(0, at);
}
