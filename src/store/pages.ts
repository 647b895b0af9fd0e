import { MAX_BATCH_BYTES } from "../rows/index.js";

export interface Page<T> {
  items: T[];
  hasMore: boolean;
}

/** A page ends early at this size, so that a thousand rows of a megabyte each don't have to fit in memory. */
const MAX_PAGE_BYTES = 16 * 1024 * 1024;

/** The first `limit` items. Ask the stream for batches of `limit + 1`, so that one query usually does. */
export async function firstPage<T extends { bytes: number }>(
  batches: AsyncIterable<T[]>,
  limit: number,
): Promise<Page<T>> {
  const items: T[] = [];
  let bytes = 0;
  for await (const batch of batches) {
    for (const item of batch) {
      if (items.length === limit || bytes >= MAX_PAGE_BYTES) return { items, hasMore: true };
      items.push(item);
      bytes += item.bytes;
    }
  }
  return { items, hasMore: false };
}

const LARGEST_BATCH = 5_000;

/**
 * Reads rows in keyset order until there are no more. Batches grow from `size`, since a reader that wants a second one
 * is either filtering or reading everything.
 */
export async function* keysetBatches<T>(
  read: (last: T | undefined, limit: number) => Promise<T[]>,
  size = LARGEST_BATCH,
  largest = LARGEST_BATCH,
): AsyncGenerator<T[]> {
  let last: T | undefined;
  for (let limit = size; ; limit = Math.max(size, Math.min(limit * 4, largest))) {
    const batch = await read(last, limit);
    if (batch.length > 0) yield batch;
    if (batch.length < limit) return;
    last = batch.at(-1);
  }
}

/** Splits items into groups whose rows fit in memory together. */
export function* bySize<T>(items: readonly T[], bytesOf: (item: T) => number): Generator<T[]> {
  let group: T[] = [];
  let bytes = 0;
  for (const item of items) {
    group.push(item);
    bytes += bytesOf(item);
    if (bytes < MAX_BATCH_BYTES) continue;
    yield group;
    group = [];
    bytes = 0;
  }
  if (group.length > 0) yield group;
}
