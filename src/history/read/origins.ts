// Which of the source's addresses each stored row came from. Transformers may make none or several rows of one.

/** A queue of numbers that mostly follow each other by `step`, in little memory however far the reader is behind. */
class Runs {
  #starts: number[] = [];
  #lengths: number[] = [];
  #head = 0;
  #next = Number.NaN;
  readonly #step: number;

  constructor(step: number) {
    this.#step = step;
  }

  get isEmpty(): boolean {
    return this.#head === this.#starts.length;
  }

  push(value: number): void {
    const last = this.#lengths.length - 1;
    if (value === this.#next && last >= this.#head) this.#lengths[last] = (this.#lengths[last] ?? 0) + 1;
    else {
      this.#starts.push(value);
      this.#lengths.push(1);
    }
    this.#next = value + this.#step;
  }

  shift(): number {
    const head = this.#head;
    const value = this.#starts[head];
    if (value === undefined) throw new Error("a row came from no address");
    const left = (this.#lengths[head] ?? 0) - 1;
    this.#starts[head] = value + this.#step;
    this.#lengths[head] = left;
    if (left === 0 && ++this.#head > 4_096 && this.#head * 2 > this.#starts.length) {
      this.#starts = this.#starts.slice(this.#head);
      this.#lengths = this.#lengths.slice(this.#head);
      this.#head = 0;
    }
    return value;
  }
}

/** Takes a source row's address and a version that it gave. The id is 0 for a row that gave none. */
export type Place = (address: number, id: number) => void;

export interface Origins {
  /** The source gave these rows. */
  read(addresses: Float64Array): void;
  /** The transformers made this many rows of the next one. */
  gave(rows: number): void;
  /** The next rows that came of all that have these versions. */
  stored(ids: Float64Array, place: Place): void;
  /** No more rows come. */
  finish(place: Place): void;
}

export function createOrigins(transformed: boolean): Origins {
  const [addresses, counts] = [new Runs(1), new Runs(0)];
  let [address, left] = [0, 0];
  return {
    read(given) {
      for (let at = 0; at < given.length; at++) addresses.push(given[at] ?? 0);
    },
    gave: (rows) => counts.push(rows),
    stored(ids, place) {
      for (let at = 0; at < ids.length; at++) {
        while (left === 0) {
          address = addresses.shift();
          left = transformed ? counts.shift() : 1;
          if (left === 0) place(address, 0);
        }
        left--;
        place(address, ids[at] ?? 0);
      }
    },
    finish(place) {
      while (!addresses.isEmpty) {
        if (!transformed || counts.shift() !== 0) throw new Error("a row was read and never staged");
        place(addresses.shift(), 0);
      }
    },
  };
}
