import type { History } from "../history.js";
import { type CachedChunk, loadFingerprints, PRINT_BYTES, type PrintedRows } from "./fingerprints.js";

const WORDS = PRINT_BYTES / 4;
/** Earlier chunks are loaded and indexed in spans of about this many rows. */
const SPAN_ROWS = 20_000;
/** How many spans one slice is compared with, while the source keeps its order. */
const WINDOW = 12;
/** How many rows are indexed at once when it doesn't: 64 MB of memory. The rest are merely looked up by key. */
const WIDE_ROWS = 2_000_000;
/** A source has changed its order when this many slices in a row were mostly not where expected. */
const PATIENCE = 2;

function wordsOf(prints: Uint8Array): Int32Array {
  const aligned = prints.byteOffset % 4 === 0 ? prints : new Uint8Array(prints);
  return new Int32Array(aligned.buffer, aligned.byteOffset, aligned.length / 4);
}

/** Rows of the previous snapshot, with a hash table from print to position (counted from 1). */
interface PrintIndex {
  words: Int32Array;
  ids: Float64Array;
  table: Int32Array;
}

function indexPrints({ prints, ids }: PrintedRows): PrintIndex {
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

/** Fills in the ids of the rows that an index has, and returns how many it found. */
function findIn(index: PrintIndex, words: Int32Array, ids: Float64Array): number {
  const { table, words: known } = index;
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
      ids[row] = index.ids[position] ?? 0;
      found++;
      break;
    }
  }
  return found;
}

function spansOf(chunks: readonly CachedChunk[]): CachedChunk[][] {
  const spans: CachedChunk[][] = [];
  let rows = SPAN_ROWS;
  for (const chunk of chunks) {
    if (rows >= SPAN_ROWS) {
      spans.push([]);
      rows = 0;
    }
    spans.at(-1)?.push(chunk);
    rows += chunk.rowCount;
  }
  return spans;
}

/** Finds the spans that have a chunk whose first rows are among some prints. */
function landmarkFinder(spans: readonly CachedChunk[][]): (words: Int32Array) => number[] {
  const marked = new Map<number, number>();
  // Most prints are ruled out by their low 16 bits, at a fraction of the map's cost.
  const possible = new Uint8Array(2 ** 16);
  for (const [index, span] of spans.entries()) {
    const landmarks = Buffer.concat(span.map((chunk) => chunk.landmarks));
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

function widestWindow(chunks: readonly CachedChunk[]): CachedChunk[] {
  let rows = 0;
  return chunks.filter(({ rowCount }) => {
    rows += rowCount;
    return rows <= WIDE_ROWS;
  });
}

/** For each print of a slice, the id of the previous snapshot's version with those very bytes, or 0. */
export type Recognizer = (prints: Uint8Array) => Promise<Float64Array>;

/**
 * Sources mostly give their rows in the same order each time, so a slice is compared with the span where the last one
 * ended, the next, and any whose landmarks it contains. Call it for one slice at a time, in order.
 */
export function createRecognizer(history: History, chunks: readonly CachedChunk[], basis: string): Recognizer {
  const spans = spansOf(chunks);
  const spansMarkedIn = landmarkFinder(spans);
  const indexOf = (some: readonly CachedChunk[]) => loadFingerprints(history, some, basis).then(indexPrints);
  const loaded = new Map<number, Promise<PrintIndex>>();
  const load = (index: number) => {
    const span = spans[index];
    if (!span || loaded.has(index)) return;
    const loading = indexOf(span);
    loading.catch(() => {});
    loaded.set(index, loading);
  };
  let current = 0;

  async function findNearby(words: Int32Array, ids: Float64Array): Promise<number> {
    const window = [...new Set([current, current + 1, ...spansMarkedIn(words)])].slice(0, WINDOW);
    for (const index of window) load(index);
    let total = 0;
    for (const index of window) {
      const span = await loaded.get(index);
      const found = span ? findIn(span, words, ids) : 0;
      if (found > 0) current = index;
      total += found;
    }
    for (const index of loaded.keys()) if (index < current || index > current + 2) loaded.delete(index);
    load(current + 1);
    load(current + 2);
    return total;
  }

  const widest = widestWindow(chunks);
  let wide: PrintIndex | undefined;
  let strays = 0;
  const rows = chunks.reduce((sum, { rowCount }) => sum + rowCount, 0);
  let unmatched = rows;
  return async (prints) => {
    const words = wordsOf(prints);
    const ids = new Float64Array(words.length / WORDS);
    if (chunks.length === 0) return ids;
    if (!wide || widest.length < chunks.length) {
      const found = await findNearby(words, ids);
      unmatched -= found;
      // Once nearly all earlier rows have come, the misses are new or changed rows at the table's end.
      strays = found < ids.length / 2 && unmatched > rows / 10 ? strays + 1 : 0;
    }
    if (strays >= PATIENCE) wide ??= await indexOf(widest);
    if (wide) findIn(wide, words, ids);
    return ids;
  };
}
