// A list is batches of items. One with a limit has an item more than that, which tells that there are more.

const LARGEST_BATCH = 1000;

export const batchSizeOf = (limit = LARGEST_BATCH) => Math.min(limit + 1, LARGEST_BATCH);

/** The start of a list, with each item as it is shown. */
export async function* listOf<Item, Shown>(
  source: AsyncIterable<Item[]>,
  limit: number | undefined,
  show: (item: Item) => Shown,
): AsyncGenerator<Shown[]> {
  let left = (limit ?? Number.POSITIVE_INFINITY) + 1;
  let last: Item[] = [];
  for await (const batch of source) {
    if (batch.length >= left) {
      last = batch.slice(0, left);
      break;
    }
    left -= batch.length;
    yield batch.map((item) => show(item));
  }
  // A source checks what it gave when it is closed, and the reader of a whole page asks for nothing further.
  if (last.length > 0) yield last.map((item) => show(item));
}

export const firstOf = <Item>(source: AsyncIterable<Item[]>, limit: number | undefined) =>
  listOf(source, limit, (item) => item);

export async function* inBatches<Item, Shown>(
  source: AsyncIterable<Item[]>,
  show: (batch: Item[]) => Promise<Shown[]>,
): AsyncGenerator<Shown[]> {
  for await (const batch of source) yield show(batch);
}

/** The end of a list, and its whole length. A long end is read a second time, so that memory holds no more than a batch. */
export async function lastOf<Item>(read: () => AsyncIterable<Item[]>, limit: number) {
  let [total, kept] = [0, [] as Item[]];
  for await (const batch of read()) {
    total += batch.length;
    kept = [...kept, ...batch].slice(-Math.min(limit, LARGEST_BATCH));
  }
  async function* batches(): AsyncGenerator<Item[]> {
    if (kept.length === Math.min(limit, total)) return yield kept;
    let toSkip = total - limit;
    for await (const batch of read()) {
      yield batch.slice(Math.max(0, toSkip));
      toSkip -= batch.length;
    }
  }
  return { total, batches: batches() };
}
