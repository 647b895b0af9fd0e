import type { RawRows, TableRead } from "../connectors/types.js";
import type { Row } from "../rows/columns.js";
import { RowtrailError } from "../rows/errors.js";
import { MAX_BATCH_BYTES, MAX_ROW_BYTES } from "../rows/limits.js";

/** The raw rows that become one chunk. */
export interface Slice extends RawRows {
  number: number;
  /** How many rows the source gave before these. */
  rowsBefore: number;
  /** Its rows are JSON arrays, because the source gave them parsed. */
  parsed: boolean;
}

export function placeOfRow(
  read: TableRead,
  { lines, rowsBefore }: Pick<Slice, "lines" | "rowsBefore">,
  index: number,
): string {
  return `${read.place}, ${lines ? `line ${lines[index]}` : `row ${rowsBefore + index + 1}`}`;
}

function serialize(rows: readonly Row[]): RawRows {
  const texts = rows.map((row) => JSON.stringify(row));
  let end = 0;
  const ends = Uint32Array.from(texts, (text) => {
    end += Buffer.byteLength(text);
    return end;
  });
  return { bytes: Buffer.from(texts.join("")), ends };
}

/** Cuts a read into slices of `chunkSize` rows, or fewer where rows are wide, however the source batches them. */
export async function* slicesOf(
  read: TableRead,
  chunkSize: number,
  onRows: (total: number) => void,
): AsyncGenerator<Slice> {
  let pieces: Uint8Array[] = [];
  let ends: number[] = [];
  let lines: number[] = [];
  let size = 0;
  let number = 0;
  let rowsBefore = 0;
  let parsed = false;
  function cut(): Slice {
    // A buffer of its own, since a view would take all of its parent along to a worker thread.
    const bytes = Buffer.allocUnsafeSlow(size);
    let at = 0;
    for (const piece of pieces) {
      bytes.set(piece, at);
      at += piece.length;
    }
    const known = lines.length > 0 ? Uint32Array.from(lines) : undefined;
    const slice = { bytes, ends: Uint32Array.from(ends), lines: known, number: ++number, rowsBefore, parsed };
    rowsBefore += ends.length;
    [pieces, ends, lines, size] = [[], [], [], 0];
    return slice;
  }
  for await (const given of read.batches) {
    parsed = Array.isArray(given);
    const batch = Array.isArray(given) ? serialize(given) : given;
    let pieceStart = 0;
    let rowStart = 0;
    for (let index = 0; index < batch.ends.length; index++) {
      const rowEnd = batch.ends[index] ?? 0;
      if (rowEnd - rowStart > MAX_ROW_BYTES) {
        const place = placeOfRow(read, { lines: batch.lines, rowsBefore: rowsBefore + ends.length - index }, index);
        const limit = `the row is larger than the limit of ${MAX_ROW_BYTES / 2 ** 20} MB`;
        throw new RowtrailError("ROW_TOO_LARGE", `${place}: ${limit}. Leave its largest column out.`);
      }
      size += rowEnd - rowStart;
      rowStart = rowEnd;
      ends.push(size);
      if (batch.lines) lines.push(batch.lines[index] ?? 0);
      if (ends.length < chunkSize && size < MAX_BATCH_BYTES) continue;
      pieces.push(batch.bytes.subarray(pieceStart, rowEnd));
      pieceStart = rowEnd;
      yield cut();
    }
    if (rowStart > pieceStart) pieces.push(batch.bytes.subarray(pieceStart, rowStart));
    onRows(rowsBefore + ends.length);
  }
  if (ends.length > 0) yield cut();
}
