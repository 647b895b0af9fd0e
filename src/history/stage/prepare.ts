import { createHash, createHmac, hash } from "node:crypto";
import { ahead, type IdSet, RowtrailError, version } from "../../base/index.js";
import type { RawRows } from "../../connectors/index.js";
import { MAX_BATCH_BYTES, stringifyJson } from "../../rows/index.js";
import type { ErasedKeys } from "../erasures.js";
import type { History } from "../history.js";
import type { SourceRead } from "../read/source.js";
import type { Respellings } from "../read/spelling.js";
import { createTagger } from "./chaskey.js";
import { type Diffed, diffRows } from "./diff.js";
import type { Encoded } from "./encode.js";
import { type CachedChunk, PRINT_BYTES } from "./fingerprints.js";
import { gather } from "./gather.js";
import { createRecognizer } from "./recognize.js";
import { pickRows, placeOfRow, type RawSlice, type Slice } from "./slices.js";
import { encodeRows, THREADS } from "./threads.js";
import type { Checkpoint } from "./write.js";

export interface Preparation extends SourceRead {
  history: History;
  basis: string;
  erased: ErasedKeys;
  respellings: Respellings;
  /** The previous snapshot's chunks that have fingerprints. */
  cached: readonly CachedChunk[];
  /** The previous snapshot's versions, if `cached` are an older one's chunks. */
  current?: IdSet;
  /** What an interrupted attempt staged. */
  checkpoints: readonly Checkpoint[];
}

interface Recognized {
  slice: Slice;
  prints: Uint8Array;
  /** A digest of the slice and of all that decides what is stored for it. */
  content: Buffer;
  /** The previous snapshot's version for each row whose bytes are the same, else 0. */
  ids: Float64Array;
  /** The indexes of the other rows. */
  misses: Uint32Array;
  /** Those rows. The bytes of the rest are let go. */
  missed: RawRows;
}

export type PreparedSlice = Recognized & { encoded: Encoded } & Diffed;

/** A slice that an interrupted attempt staged. */
export interface ReusedSlice {
  checkpoint: Checkpoint;
  rows: number;
  /** If it has erased rows: the indexes of the others. */
  unerased?: Uint32Array;
}

/** Consecutive slices: first those that an interrupted attempt staged just as they are now, then the others. */
export interface SliceGroup {
  reused: ReusedSlice[];
  prepared: PreparedSlice[];
}

/** Everything but a row's raw bytes that decides its stored form. Another release may read the same bytes better. */
export function basisOf({ read, layout }: SourceRead): string {
  const slots = layout.columns.map(({ name, type, slot }) => [name, type, slot]);
  return hash(
    "sha256",
    stringifyJson([version, read.decoder ?? null, slots, layout.key, ...(layout.era ? [layout.era] : [])]),
  );
}

async function encodeMissed(
  { read, layout, erased }: Preparation,
  { slice, misses, missed }: Pick<Recognized, "slice" | "misses" | "missed">,
) {
  const spec = slice.parsed ? undefined : read.decoder;
  const result = await encodeRows({
    rows: missed,
    indexes: misses,
    decoder: spec && { module: spec.module, settings: stringifyJson(spec.settings) },
    layout,
    erased,
  });
  if (!("packed" in result))
    throw new RowtrailError(result.code, `${placeOfRow(read, slice, result.index)}: ${result.message}`);
  for (const hmac of result.erased.met) erased.met.add(hmac);
  for (const [hmac, later] of result.erased.later) erased.later.set(hmac, later);
  return result;
}

function indexesOfZeros(ids: Float64Array): Uint32Array {
  const indexes: number[] = [];
  for (let at = ids.indexOf(0); at >= 0; at = ids.indexOf(0, at + 1)) indexes.push(at);
  return Uint32Array.from(indexes);
}

async function* recognized(
  preparation: Preparation,
  slices: AsyncIterable<RawSlice>,
): AsyncGenerator<Recognized | ReusedSlice> {
  const { history, layout, checkpoints, cached, current, basis, erased } = preparation;
  const recognize = createRecognizer(history, cached, basis);
  // With a secret key, someone who can write to the source can't hide a change behind an equal fingerprint.
  const fingerprint = createTagger(createHmac("sha512", erased.secret).update(basis).digest());
  const circumstances = basis + JSON.stringify(layout.rules);
  let resuming = true;
  for await (const { slice, pieces } of slices) {
    const prints = fingerprint(pieces);
    const content = createHash("sha256").update(circumstances).update(prints).digest();
    const checkpoint = checkpoints[slice.number - 1];
    resuming &&= checkpoint?.content.equals(content) ?? false;
    if (resuming && checkpoint) {
      const rows = prints.length / PRINT_BYTES;
      // A slice that left erased rows out is parsed again, or their keys would seem to have left the source.
      if (checkpoint.rowCount - (checkpoints[slice.number - 2]?.rowCount ?? 0) < rows) {
        const misses = indexesOfZeros(new Float64Array(rows));
        const { indexes } = await encodeMissed(preparation, { slice, misses, missed: pickRows(pieces, misses) });
        yield { checkpoint, rows, unerased: indexes };
      } else yield { checkpoint, rows };
    } else {
      const ids = await recognize(prints);
      if (current) for (let at = 0; at < ids.length; at++) if (!current.has(ids[at] ?? 0)) ids[at] = 0;
      const misses = indexesOfZeros(ids);
      yield { slice, prints, content, ids, misses, missed: pickRows(pieces, misses) };
    }
  }
}

/** A group is full at enough rows to look up that round trips don't count, or at what memory should hold. */
function weightOf(item: Recognized | ReusedSlice): number {
  if (!("misses" in item)) return 1;
  return Math.max(item.misses.length / 1_500, item.missed.bytes.length / MAX_BATCH_BYTES, 1 / 100);
}

/**
 * Does what can be done for several slices at once: fingerprints every row, and parses, digests and looks up only
 * those that the previous snapshot doesn't have byte for byte.
 */
export function prepareSlices(preparation: Preparation, slices: AsyncIterable<RawSlice>): AsyncGenerator<SliceGroup> {
  return ahead(gather(recognized(preparation, slices), weightOf), THREADS + 1, async (group) => {
    const encoded: (Recognized & { encoded: Encoded })[] = [];
    for (const item of group) {
      if ("misses" in item) encoded.push({ ...item, encoded: await encodeMissed(preparation, item) });
    }
    const reused = group.filter((item): item is ReusedSlice => !("misses" in item));
    return {
      reused,
      prepared: await diffRows(preparation.history, preparation.layout, encoded, preparation.respellings.see),
    };
  });
}
