import { createHash, hash } from "node:crypto";
import { version } from "../config/package.js";
import type { ErasedKeys } from "../log/erasures.js";
import type { History } from "../log/history.js";
import type { Checkpoint } from "../log/staging.js";
import { RowtrailError } from "../rows/errors.js";
import { stringifyJson } from "../rows/json.js";
import { ahead } from "./ahead.js";
import { type Diffed, diffRows } from "./diff.js";
import type { SourceRead } from "./read.js";
import { createRecognizer } from "./recognize.js";
import type { Encoded } from "./slice-work.js";
import { placeOfRow, type Slice } from "./slices.js";
import { encodeRows, fingerprintRows, THREADS } from "./threads.js";

export interface Preparation extends SourceRead {
  history: History;
  erased: ErasedKeys;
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
}

export type PreparedSlice = Recognized & { encoded: Encoded } & Diffed;

/** A slice that an interrupted attempt staged just as it is now. */
export interface ReusedSlice {
  checkpoint: Checkpoint;
}

/** Everything but a row's raw bytes that decides its stored form. Another release may read the same bytes better. */
export function recipeOf({ read, layout }: SourceRead): string {
  const slots = layout.columns.map(({ name, type, slot }) => [name, type, slot]);
  return hash("sha256", stringifyJson([version, read.decoder ?? null, slots, layout.key]));
}

export async function encodeSlice(
  preparation: Preparation,
  slice: Slice,
  wanted: (index: number) => boolean,
): Promise<Encoded> {
  const { read, layout, erased } = preparation;
  const indexes: number[] = [];
  for (let index = 0; index < slice.ends.length; index++) if (wanted(index)) indexes.push(index);
  const spec = slice.parsed ? undefined : read.decoder;
  const result = await encodeRows({
    rows: { bytes: slice.bytes, ends: slice.ends },
    indexes: Uint32Array.from(indexes),
    decoder: spec && { module: spec.module, settings: stringifyJson(spec.settings) },
    layout,
    erased,
  });
  if ("packed" in result) return result;
  throw new RowtrailError(result.code, `${placeOfRow(read, slice, result.index)}: ${result.message}`);
}

async function* recognized(
  preparation: Preparation,
  slices: AsyncIterable<Slice>,
): AsyncGenerator<Recognized | ReusedSlice> {
  const { history, layout, checkpoints } = preparation;
  const recipe = recipeOf(preparation);
  const recognize = await createRecognizer(history.db, { ...history, number: history.newest.number }, recipe);
  const printed = ahead(slices, THREADS + 1, async (slice) => ({ slice, prints: await fingerprintRows(slice) }));
  let resuming = true;
  for await (const { slice, prints } of printed) {
    const content = createHash("sha256")
      .update(`${recipe}${JSON.stringify(layout.rules)}`)
      .update(prints)
      .digest();
    const checkpoint = checkpoints[slice.number - 1];
    resuming &&= checkpoint?.content.equals(content) ?? false;
    yield resuming && checkpoint ? { checkpoint } : { slice, prints, content, ids: await recognize(prints) };
  }
}

/**
 * Does what can be done for several slices at once: fingerprints every row, and parses, digests and looks up only
 * those that the previous snapshot doesn't have byte for byte.
 */
export function prepareSlices(
  preparation: Preparation,
  slices: AsyncIterable<Slice>,
): AsyncGenerator<PreparedSlice | ReusedSlice> {
  return ahead(recognized(preparation, slices), THREADS + 1, async (item): Promise<PreparedSlice | ReusedSlice> => {
    if ("checkpoint" in item) return item;
    const encoded = await encodeSlice(preparation, item.slice, (index) => item.ids[index] === 0);
    return { ...item, encoded, ...(await diffRows(preparation.history, preparation.layout, encoded)) };
  });
}
