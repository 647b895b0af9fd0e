import { type CachedChunk, loadFingerprints, PRINT_BYTES } from "../log/fingerprints.js";
import type { History } from "../log/history.js";

const WORDS = PRINT_BYTES / 4;
/** How many earlier chunks one slice is compared with. Rows outside them are merely looked up by key. */
const WINDOW = 12;

function wordsOf(prints: Uint8Array): Int32Array {
  const aligned = prints.byteOffset % 4 === 0 ? prints : Uint8Array.from(prints);
  return new Int32Array(aligned.buffer, aligned.byteOffset, aligned.length / 4);
}

/** A chunk of the previous snapshot, with a hash table from print to position (counted from 1). */
interface IndexedChunk {
  words: Int32Array;
  ids: number[];
  table: Int32Array;
}

function indexChunk({ prints, ids }: { prints: Uint8Array; ids: number[] }): IndexedChunk {
  const words = wordsOf(prints);
  const table = new Int32Array(2 ** Math.ceil(Math.log2(ids.length * 2 + 2)));
  const mask = table.length - 1;
  for (let row = 0; row < ids.length; row++) {
    let at = (words[row * WORDS] ?? 0) & mask;
    while (table[at] !== 0) at = (at + 1) & mask;
    table[at] = row + 1;
  }
  return { words, ids, table };
}

/** Fills in the ids of the rows that a chunk has, and returns how many it found. */
function findIn(chunk: IndexedChunk, words: Int32Array, ids: Float64Array): number {
  const { table, words: known } = chunk;
  const mask = table.length - 1;
  let found = 0;
  for (let row = 0; row < ids.length; row++) {
    if (ids[row] !== 0) continue;
    const a = row * WORDS;
    for (let at = (words[a] ?? 0) & mask; table[at] !== 0; at = (at + 1) & mask) {
      const position = (table[at] ?? 0) - 1;
      const b = position * WORDS;
      if (words[a] !== known[b] || words[a + 1] !== known[b + 1]) continue;
      if (words[a + 2] !== known[b + 2] || words[a + 3] !== known[b + 3]) continue;
      ids[row] = chunk.ids[position] ?? 0;
      found++;
      break;
    }
  }
  return found;
}

/** Finds the chunks whose first rows are among some prints. */
function landmarkFinder(chunks: readonly CachedChunk[]): (words: Int32Array) => number[] {
  const marked = new Map<number, number>();
  // Most prints are ruled out by their low 16 bits, at a fraction of the map's cost.
  const possible = new Uint8Array(2 ** 16);
  for (const [index, { landmarks }] of chunks.entries()) {
    for (const word of wordsOf(landmarks).filter((_, at) => at % WORDS === 0)) {
      marked.set(word, index);
      possible[word & 0xffff] = 1;
    }
  }
  return (words) => {
    const found: number[] = [];
    for (let at = 0; at < words.length; at += WORDS) {
      const word = words[at] ?? 0;
      const index = possible[word & 0xffff] === 1 ? marked.get(word) : undefined;
      if (index !== undefined) found.push(index);
    }
    return found;
  };
}

/** For each print of a slice, the id of the previous snapshot's version with those very bytes, or 0. */
export type Recognizer = (prints: Uint8Array) => Promise<Float64Array>;

/**
 * Sources mostly give their rows in the same order each time, so a slice is compared with the chunk where the last one
 * ended, the next, and any whose first rows it contains. Call it for one slice at a time, in order.
 */
export function createRecognizer(history: History, chunks: readonly CachedChunk[], recipe: string): Recognizer {
  const chunksMarkedIn = landmarkFinder(chunks);
  const loaded = new Map<number, Promise<IndexedChunk>>();
  const load = (index: number) => {
    const digest = chunks[index]?.digest;
    if (digest && !loaded.has(index)) {
      const chunk = loadFingerprints(history.db, history.pipelineId, digest, recipe).then(indexChunk);
      chunk.catch(() => {});
      loaded.set(index, chunk);
    }
  };
  let current = 0;
  return async (prints) => {
    const words = wordsOf(prints);
    const ids = new Float64Array(words.length / WORDS);
    if (chunks.length === 0) return ids;
    const window = [...new Set([current, current + 1, ...chunksMarkedIn(words)])].slice(0, WINDOW);
    for (const index of window) load(index);
    for (const index of window) {
      const chunk = await loaded.get(index);
      if (chunk && findIn(chunk, words, ids) > 0) current = index;
    }
    for (const index of loaded.keys()) if (index < current || index > current + 2) loaded.delete(index);
    load(current + 1);
    load(current + 2);
    return ids;
  };
}
