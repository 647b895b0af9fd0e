// The work on a slice that takes processor time. It runs on worker threads, or in place when there is little of it.
import { hash } from "node:crypto";
import { type Decoder, loadDecoder, rawRowText } from "../connectors/batches.js";
import type { DecoderSpec, RawRows } from "../connectors/types.js";
import { putDigest } from "../log/digests.js";
import { type ErasedKeys, isErased } from "../log/erasures.js";
import { PRINT_BYTES } from "../log/fingerprints.js";
import { type Layout, rowEncoder } from "../log/layouts.js";
import { type PackedVersions, packVersions } from "../log/packed-versions.js";
import { codeOf, messageOf } from "../rows/errors.js";
import { parseJson } from "../rows/json.js";
import { keyEncoder } from "../rows/keys.js";

/** A truncated SHA-256 of each raw row. */
export function fingerprint({ bytes: { buffer, byteOffset }, ends }: RawRows): Uint8Array {
  const prints = new Uint8Array(ends.length * PRINT_BYTES);
  let start = 0;
  for (let index = 0; index < ends.length; index++) {
    const end = ends[index] ?? 0;
    const row = new Uint8Array(buffer, byteOffset + start, end - start);
    putDigest(prints, index * PRINT_BYTES, hash("sha256", row, "binary"), PRINT_BYTES);
    start = end;
  }
  return prints;
}

export interface Encoding {
  rows: RawRows;
  /** Which of them to encode. */
  indexes: Uint32Array;
  /** Without one, rows are JSON arrays. The settings are JSON text, since exact numbers can't cross threads. */
  decoder: { module: string; settings: string } | undefined;
  layout: Layout;
  erased: ErasedKeys;
}

export interface Encoded {
  packed: PackedVersions;
  /** For each packed row, its index in the slice. Erased keys are left out. */
  indexes: Uint32Array;
  /** How many packed rows have a value, by slot. */
  filled: number[];
}

export interface EncodingFailure {
  index: number;
  code: string;
  message: string;
}

async function decoderOf({ decoder }: Encoding): Promise<Decoder> {
  if (!decoder) return JSON.parse;
  return loadDecoder({ module: decoder.module, settings: parseJson(decoder.settings) as DecoderSpec["settings"] });
}

/** Parses rows, and makes each a key, its stored text, and a salted digest. */
export async function encode(encoding: Encoding): Promise<Encoded | EncodingFailure> {
  const { columns, key: keyNames } = encoding.layout;
  const decode = await decoderOf(encoding);
  const [textOf, keyOf, dataOf] = [rawRowText(encoding.rows), keyEncoder(columns, keyNames), rowEncoder(columns)];
  const counts = new Uint32Array(columns.length);
  const rows: { key: string; data: string }[] = [];
  const indexes: number[] = [];
  for (const index of encoding.indexes) {
    try {
      const row = decode(textOf(index));
      const key = keyOf(row);
      if (isErased(encoding.erased, key)) continue;
      for (let column = 0; column < counts.length; column++) {
        if (typeof row[column] === "string") counts[column] = (counts[column] ?? 0) + 1;
      }
      rows.push({ key, data: dataOf(row) });
      indexes.push(index);
    } catch (error) {
      return { index, code: codeOf(error) ?? "UNEXPECTED", message: messageOf(error) };
    }
  }
  const filled: number[] = [];
  for (const [column, { slot }] of columns.entries()) filled[slot] = counts[column] ?? 0;
  return { packed: packVersions(rows), indexes: Uint32Array.from(indexes), filled };
}
