import { hash, randomBytes } from "node:crypto";
import type { Row } from "../../rows/index.js";
import { SALT_BYTES } from "../../store/index.js";
import type { SnapshotId } from "../chunks.js";
import type { StoredColumn } from "../layouts.js";
import type { VersionKind } from "../tables.js";
import { rowWriter } from "./row-bytes.js";

/**
 * Salted and digested rows, as the last four fields (digest, salt, data, key) of binary COPY tuples. Worker threads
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
  "rowtrail.row_versions (id, previous_id, pipeline_id, snapshot, kind, digest, salt, data, key)";

export const DIGEST_BYTES = 32;
const SALT_FIELD = 4 + DIGEST_BYTES;
const DATA_FIELD = SALT_FIELD + 4 + SALT_BYTES;
const FIXED_BYTES = DATA_FIELD + 4 + 4;
const LINE_BREAK = 10;
const LONGEST_HEAD = 2 + 12 + 12 + 8 + 8 + 5;

const view = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);

/** Packs up to `count` rows as they come, so that their strings die young. `bytes` is about how much text they have. */
export function createPacker(count: number, bytes: number, columns: readonly StoredColumn[] = []) {
  let buffer = Buffer.allocUnsafeSlow(Math.ceil(1.25 * bytes) + count * (FIXED_BYTES + 16));
  const ends = new Uint32Array(count);
  const salts = randomBytes(count * SALT_BYTES);
  const saltsHex = Buffer.from(salts.toString("hex"));
  const { write, mostBytes } = rowWriter(columns);
  let [at, index] = [0, 0];
  function makeRoom(most: number): void {
    if (at + most <= buffer.length) return;
    const full = buffer;
    buffer = Buffer.allocUnsafeSlow(Math.max(at + most, Math.ceil(1.5 * full.length)));
    full.copy(buffer, 0, 0, at);
  }
  return {
    add(key: string, row: Row | null): void {
      makeRoom(FIXED_BYTES + 3 * key.length + (row ? mostBytes(row) : 0));
      const salt = index * SALT_BYTES;
      const start = at + DATA_FIELD + 4;
      const end = row ? write(row, buffer, start) : start;
      // The text of `versionDigest` is laid around the data, where the other fields then go.
      const first = start - 1 - 2 * SALT_BYTES;
      for (let byte = 0; byte < 2 * SALT_BYTES; byte++) buffer[first + byte] = saltsHex[2 * salt + byte] ?? 0;
      buffer[start - 1] = buffer[end] = LINE_BREAK;
      const keyBytes = buffer.write(key, end + 1);
      // A digest that comes as a string takes half the time of one that comes as a Buffer.
      const digest = hash("sha256", new Uint8Array(buffer.buffer, first, end + 1 + keyBytes - first), "binary");

      buffer.writeInt32BE(DIGEST_BYTES, at);
      for (let byte = 0; byte < DIGEST_BYTES; byte++) buffer[at + 4 + byte] = digest.charCodeAt(byte);
      buffer.writeInt32BE(SALT_BYTES, at + SALT_FIELD);
      for (let byte = 0; byte < SALT_BYTES; byte++) buffer[at + SALT_FIELD + 4 + byte] = salts[salt + byte] ?? 0;
      buffer.writeInt32BE(row ? end - start : -1, at + DATA_FIELD);
      for (let byte = keyBytes; byte > 0; byte--) buffer[end + 3 + byte] = buffer[end + byte] ?? 0;
      buffer.writeInt32BE(keyBytes, end);
      at = end + 4 + keyBytes;
      ends[index++] = at;
    },
    finish: (): PackedVersions => ({ bytes: buffer.subarray(0, at), ends: ends.subarray(0, index) }),
  };
}

export function unpacker({ bytes, ends }: PackedVersions) {
  const buffer = view(bytes);
  const numbers = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const text = (at: number) => buffer.toString("utf8", at + 4, at + 4 + numbers.getInt32(at));
  const start = (index: number) => (index === 0 ? 0 : (ends[index - 1] ?? 0));
  const dataBytes = (index: number) => Math.max(0, numbers.getInt32(start(index) + DATA_FIELD));
  return {
    key: (index: number) => text(start(index) + DATA_FIELD + 4 + dataBytes(index)),
    data: (index: number) => text(start(index) + DATA_FIELD),
    dataBytes,
    digestAt: (index: number) => start(index) + 4,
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
