import { randomBytes } from "node:crypto";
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

export const COPY_COLUMNS = "id, previous_id, pipeline_id, snapshot, kind, key, data, salt, digest";

const DIGEST_BYTES = 32;
const FIXED_BYTES = 4 * 4 + SALT_BYTES + DIGEST_BYTES;
const COPY_HEADER = Buffer.from("PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0", "latin1");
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

/** A whole COPY stream for `COPY_COLUMNS`. */
export function copyStream(
  owner: { pipelineId: number; snapshot: number },
  { bytes, ends }: PackedVersions,
  versions: readonly NewVersion[],
): Buffer {
  const out = Buffer.allocUnsafe(COPY_HEADER.length + versions.length * LONGEST_HEAD + bytes.length + 2);
  let at = COPY_HEADER.copy(out);
  const int32 = (value: number) => {
    at = out.writeInt32BE(value, at);
  };
  const int64 = (value: number) => {
    int32(8);
    int32(Math.floor(value / 2 ** 32));
    int32(value | 0);
  };
  for (const { index, id, previousId, kind } of versions) {
    at = out.writeInt16BE(9, at);
    int64(id);
    if (previousId === null) int32(-1);
    else int64(previousId);
    for (const value of [4, owner.pipelineId, 4, owner.snapshot, 1]) int32(value);
    out[at++] = kind.charCodeAt(0);
    const tail = bytes.subarray(index === 0 ? 0 : ends[index - 1], ends[index]);
    out.set(tail, at);
    at += tail.length;
  }
  return out.subarray(0, out.writeInt16BE(-1, at));
}
