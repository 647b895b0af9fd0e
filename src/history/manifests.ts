import { hash } from "node:crypto";

// A manifest lists a chunk's version ids as runs of consecutive ids, and is part of the stored format. A run starts
// at a distance from one of two cursors, so that old rows and the scattered new ones among them each stay near one.
// It is the varint (zigzag(distance) * 2 + cursor) * 2 + (1 if it is longer than one id), then, if so, its length.

/** Makes a manifest a run at a time. Runs that follow each other become one, so equal lists give equal bytes. */
export class ManifestWriter {
  readonly #bytes: number[] = [];
  readonly #cursors: [number, number] = [0, 0];
  #start = 0;
  #length = 0;

  #varint(value: number): void {
    let rest = value;
    for (; rest >= 128; rest = Math.floor(rest / 128)) this.#bytes.push((rest % 128) + 128);
    this.#bytes.push(rest);
  }

  #endRun(): void {
    const start = this.#start;
    const length = this.#length;
    const cursors = this.#cursors;
    if (length === 0) return;
    const cursor = Math.abs(start - cursors[1]) < Math.abs(start - cursors[0]) ? 1 : 0;
    const distance = start - cursors[cursor];
    this.#varint(((distance < 0 ? -2 * distance - 1 : 2 * distance) * 2 + cursor) * 2 + (length > 1 ? 1 : 0));
    if (length > 1) this.#varint(length);
    cursors[cursor] = start + length;
    this.#length = 0;
  }

  add(start: number, length = 1): void {
    if (length === 0) return;
    if (start !== this.#start + this.#length) this.#endRun();
    if (this.#length === 0) this.#start = start;
    this.#length += length;
  }

  /** Adds a manifest's ids, but for those at some increasing positions. */
  addAll(manifest: Uint8Array, except: readonly number[] = []): this {
    let [position, next] = [0, 0];
    eachRun(manifest, (start, length) => {
      let from = 0;
      for (; next < except.length && (except[next] ?? 0) < position + length; next++) {
        const gap = (except[next] ?? 0) - position;
        this.add(start + from, gap - from);
        from = gap + 1;
      }
      this.add(start + from, length - from);
      position += length;
    });
    return this;
  }

  finish(): Buffer {
    this.#endRun();
    return Buffer.from(this.#bytes);
  }
}

export function encodeManifest(ids: ArrayLike<number>): Buffer {
  const writer = new ManifestWriter();
  for (let at = 0; at < ids.length; ) {
    const start = ids[at] ?? 0;
    let length = 1;
    while (ids[at + length] === start + length) length++;
    writer.add(start, length);
    at += length;
  }
  return writer.finish();
}

export function eachRun(manifest: Uint8Array, visit: (start: number, length: number) => void): void {
  let at = 0;
  const varint = () => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = manifest[at++] ?? 0;
      value += (byte % 128) * scale;
      if (byte < 128) return value;
    }
  };
  const cursors: [number, number] = [0, 0];
  while (at < manifest.length) {
    const head = varint();
    const length = head % 2 === 1 ? varint() : 1;
    const cursor = Math.floor(head / 2) % 2 === 1 ? 1 : 0;
    const zigzag = Math.floor(head / 4);
    const start = cursors[cursor] + (zigzag % 2 === 1 ? -(zigzag + 1) / 2 : zigzag / 2);
    visit(start, length);
    cursors[cursor] = start + length;
  }
}

export function decodeManifest(manifest: Uint8Array): number[] {
  const ids: number[] = [];
  eachRun(manifest, (start, length) => {
    for (let id = start; id < start + length; id++) ids.push(id);
  });
  return ids;
}

/** A chunk's digest. The snapshots' digests bind each id to its version. */
export function manifestDigest(manifest: Uint8Array): Buffer {
  return hash("sha256", manifest, "buffer");
}
