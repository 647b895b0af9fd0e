import fc from "fast-check";
import { expect, test } from "vitest";
import { pickRows, slicesOf } from "../../src/history/stage/slices.js";
import { MAX_BATCH_BYTES, MAX_ROW_BYTES } from "../../src/rows/index.js";

const lineOf = (index) => 2 * index + 3;

/** Raw batches of the given sizes, and then one with the rest. */
function batched(rows, sizes) {
  let first = 0;
  return [...sizes, rows.length].map((size) => {
    const some = rows.slice(first, first + size);
    const lines = Uint32Array.from(some, (_, at) => lineOf(first + at));
    let end = 0;
    first += some.length;
    return { bytes: Buffer.concat(some), ends: Uint32Array.from(some, ({ length }) => (end += length)), lines };
  });
}

const rowsOf = ({ bytes, ends }) => Array.from(ends, (end, at) => Buffer.from(bytes.subarray(ends[at - 1] ?? 0, end)));

async function sliced(batches, chunkSize) {
  const slices = [];
  for await (const { slice, pieces } of slicesOf({ place: "the file", batches }, chunkSize, () => {})) {
    slices.push({ ...slice, lines: slice.lines && [...slice.lines], rows: pieces.flatMap(rowsOf) });
  }
  return slices;
}

/** The rule, a row at a time. */
function plainSlices(rows, chunkSize) {
  const slices = [];
  for (const [index, row] of rows.entries()) {
    const { rows: last } = slices.at(-1) ?? {};
    if (!last || last.length === chunkSize || last.reduce((sum, { length }) => sum + length, 0) >= MAX_BATCH_BYTES) {
      slices.push({ number: slices.length + 1, rowsBefore: index, parsed: false, lines: [], rows: [] });
    }
    slices.at(-1).lines.push(lineOf(index));
    slices.at(-1).rows.push(row);
  }
  return slices;
}

const smallRows = fc.array(fc.uint8Array({ maxLength: 5 }).map(Buffer.from), { maxLength: 30, size: "max" });
const batchSizes = fc.array(fc.nat(6));
const chunkSizes = fc.integer({ min: 1, max: 9 });

test("slices have chunkSize rows, however the source batches them", async () => {
  const property = fc.asyncProperty(smallRows, batchSizes, chunkSizes, async (rows, sizes, chunkSize) => {
    expect(await sliced(batched(rows, sizes), chunkSize)).toEqual(plainSlices(rows, chunkSize));
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test("the row that reaches the byte limit ends its slice, however the source batches them", async () => {
  const half = MAX_BATCH_BYTES / 2;
  const lengths = fc.array(fc.constantFrom(0, 0, 1, half - 1, half, half, MAX_BATCH_BYTES + 1), { maxLength: 7 });
  const outline = (slices) =>
    slices.map(({ rows, ...slice }) => ({ ...slice, rows: rows.map(({ length }) => length) }));
  const property = fc.asyncProperty(lengths, batchSizes, chunkSizes, async (each, sizes, chunkSize) => {
    const rows = each.map((length) => Buffer.alloc(length));
    expect(outline(await sliced(batched(rows, sizes), chunkSize))).toEqual(outline(plainSlices(rows, chunkSize)));
  });
  await fc.assert(property, { seed: 1, numRuns: 40, examples: [[[half, half, 0, 0], [], 9]] });
});

test("parsed rows are sliced as JSON arrays", async () => {
  const slices = await sliced([[["é", null]], [], [["😀", "\ud800"], ["c"]]], 2);
  expect(slices.map(({ parsed, rows }) => [parsed, rows.map((row) => JSON.parse(row))])).toEqual([
    [
      true,
      [
        ["é", null],
        ["😀", "\ud800"],
      ],
    ],
    [true, [["c"]]],
  ]);
});

test("a row past the limit is refused by its place, and one at the limit is not", async () => {
  const rows = [1, 1, 1, MAX_ROW_BYTES, MAX_ROW_BYTES + 1].map((length) => Buffer.alloc(length));
  const batches = batched(rows, [3]);
  await expect(sliced(batches, 2)).rejects.toThrow(`the file, line ${lineOf(4)}: the row is larger than the limit`);
  const unnumbered = batches.map(({ bytes, ends }) => ({ bytes, ends }));
  await expect(sliced(unnumbered, 2)).rejects.toThrow("the file, row 5: ");
});

test("picked rows are the rows at those indexes, in a buffer that holds nothing else", () => {
  const property = fc.property(smallRows, batchSizes, fc.infiniteStream(fc.boolean()), (rows, sizes, wanted) => {
    const indexes = [...rows.keys()].filter(() => wanted.next().value);
    const picked = pickRows(batched(rows, sizes), Uint32Array.from(indexes));
    expect(rowsOf(picked)).toEqual(indexes.map((index) => rows[index]));
    expect(picked.bytes.buffer.byteLength).toBe(picked.ends.at(-1) ?? 0);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
