import { within } from "../base/index.js";
import { MAX_ROW_BYTES, type Row } from "../rows/index.js";
import { type Located, rowBatcher, rowPlace } from "./batches.js";

export function passesRowLimit(text: string): boolean {
  return text.length * 3 > MAX_ROW_BYTES && Buffer.byteLength(text) > MAX_ROW_BYTES;
}

/** Items become rows one at a time, so that an error can name its row, and are batched again, since they may grow. */
export async function* convertedBatches<T>(
  batches: AsyncIterable<T[]>,
  convert: (item: T, position: number) => Row[],
  { signal, ...located }: Located & { signal: AbortSignal },
): AsyncGenerator<Row[]> {
  const batcher = rowBatcher();
  let count = 0;
  for await (const batch of batches) {
    signal.throwIfAborted();
    for (const item of batch) {
      count++;
      let rows: Row[];
      try {
        rows = convert(item, count);
      } catch (error) {
        throw within(rowPlace(located, count), error);
      }
      for (const row of rows) {
        const full = batcher.add(row);
        if (full) yield full;
      }
    }
  }
  const rest = batcher.rest();
  if (rest.length > 0) yield rest;
}
