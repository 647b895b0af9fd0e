const PAGE_BITS = 65_536;

/** A set of ids at one bit each, so that ten million rows cost about a megabyte. */
export class IdSet {
  readonly #pages = new Map<number, Int32Array>();

  add(id: number): void {
    const number = Math.floor(id / PAGE_BITS);
    const page = this.#pages.get(number) ?? new Int32Array(PAGE_BITS / 32);
    this.#pages.set(number, page);
    const word = (id % PAGE_BITS) >>> 5;
    page[word] = (page[word] ?? 0) | (1 << (id % 32));
  }

  has(id: number): boolean {
    const word = this.#pages.get(Math.floor(id / PAGE_BITS))?.[(id % PAGE_BITS) >>> 5] ?? 0;
    return (word & (1 << (id % 32))) !== 0;
  }

  /** Whether the id was in the set. */
  delete(id: number): boolean {
    const page = this.#pages.get(Math.floor(id / PAGE_BITS));
    const word = (id % PAGE_BITS) >>> 5;
    const bits = page?.[word] ?? 0;
    const bit = 1 << (id % 32);
    if (!page || (bits & bit) === 0) return false;
    page[word] = bits & ~bit;
    return true;
  }

  /** The ids in increasing order, `size` at a time. */
  *batches(size: number): Generator<number[]> {
    let batch: number[] = [];
    for (const [number, page] of [...this.#pages].sort(([a], [b]) => a - b)) {
      for (const [word, all] of page.entries()) {
        for (let bits = all; bits !== 0; bits &= bits - 1) {
          batch.push(number * PAGE_BITS + word * 32 + 31 - Math.clz32(bits & -bits));
          if (batch.length < size) continue;
          yield batch;
          batch = [];
        }
      }
    }
    if (batch.length > 0) yield batch;
  }
}
