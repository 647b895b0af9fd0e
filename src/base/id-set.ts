const PAGE_BITS = 65_536;
const NO_PAGE = new Int32Array(PAGE_BITS / 32);

// Bitwise operators keep the low 32 bits of any safe integer, which is all that these need.
const wordOf = (id: number) => (id & (PAGE_BITS - 1)) >>> 5;
const bitOf = (id: number) => 1 << (id & 31);

/** A set of ids at one bit each, so that ten million rows cost about a megabyte. */
export class IdSet {
  readonly #pages = new Map<number, Int32Array>();

  // Ids mostly come in runs, and asking the map for each of a million would be most of the work.
  #lastNumber = -1;
  #lastPage: Int32Array = NO_PAGE;

  #pageOf(id: number): Int32Array {
    const number = Math.floor(id / PAGE_BITS);
    if (number !== this.#lastNumber) {
      this.#lastNumber = number;
      this.#lastPage = this.#pages.get(number) ?? NO_PAGE;
    }
    return this.#lastPage;
  }

  /** Adds an id, or a run of them. */
  add(first: number, length = 1): void {
    for (let id = first, left = length; left > 0; ) {
      if (this.#pageOf(id) === NO_PAGE) {
        this.#lastPage = new Int32Array(PAGE_BITS / 32);
        this.#pages.set(this.#lastNumber, this.#lastPage);
      }
      const count = Math.min(left, 32 - (id & 31));
      this.#lastPage[wordOf(id)] = (this.#lastPage[wordOf(id)] ?? 0) | ((-1 >>> (32 - count)) << (id & 31));
      id += count;
      left -= count;
    }
  }

  has(id: number): boolean {
    return ((this.#pageOf(id)[wordOf(id)] ?? 0) & bitOf(id)) !== 0;
  }

  size(): number {
    let size = 0;
    for (const page of this.#pages.values()) for (let bits of page) for (; bits !== 0; bits &= bits - 1) size++;
    return size;
  }

  /** Visits those of a run of ids that are in the set, in order. */
  eachAmong(first: number, length: number, visit: (id: number) => void): void {
    for (let id = first, left = length; left > 0; ) {
      const count = Math.min(left, 32 - (id & 31));
      let bits = (this.#pageOf(id)[wordOf(id)] ?? 0) & ((-1 >>> (32 - count)) << (id & 31));
      for (; bits !== 0; bits &= bits - 1) visit(id - (id & 31) + 31 - Math.clz32(bits & -bits));
      id += count;
      left -= count;
    }
  }

  /** Whether the id was in the set. */
  delete(id: number): boolean {
    if (!this.has(id)) return false;
    this.#lastPage[wordOf(id)] = (this.#lastPage[wordOf(id)] ?? 0) & ~bitOf(id);
    return true;
  }

  /** Deletes every id but 0, which stands for none. False as soon as one wasn't in the set. */
  deleteAll(ids: Float64Array): boolean {
    for (let at = 0; at < ids.length; at++) {
      const id = ids[at] ?? 0;
      if (id !== 0 && !this.delete(id)) return false;
    }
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
