import type { Readable } from "node:stream";
import type { Row } from "../../rows/index.js";
import type { Field } from "../database/relations.js";
import type { RawRows } from "../types.js";
import type { Trailer } from "./addresses.js";

const BATCH_BYTES = 512 * 1024;
const BATCH_ROWS = 8_192;
const LINE_BREAK = 10;
/** Reading pauses when this many batches are waiting. */
const BATCHES_AHEAD = 2;

/** Gathers a COPY's output, which arrives as one message a row, into batches. */
export async function* rawBatches(stream: Readable, trailer?: Trailer): AsyncGenerator<RawRows> {
  const ready: RawRows[] = [];
  let bytes = new Uint8Array(0);
  let ends = new Uint32Array(0);
  let addresses = new Float64Array(0);
  let [size, count] = [0, 0];
  let outcome: { error: unknown } | "ended" | undefined;
  let wake = () => {};

  function flush() {
    const batch = { bytes: bytes.subarray(0, size), ends: ends.subarray(0, count) };
    if (count > 0) ready.push(trailer ? { ...batch, addresses: addresses.subarray(0, count) } : batch);
    [size, count] = [0, 0];
    if (ready.length >= BATCHES_AHEAD) stream.pause();
    wake();
  }

  function add(row: Uint8Array): void {
    if (count > 0 && (size + row.length > bytes.length || count === BATCH_ROWS)) flush();
    if (count === 0) {
      bytes = Buffer.allocUnsafeSlow(Math.max(BATCH_BYTES, row.length));
      ends = new Uint32Array(BATCH_ROWS);
      if (trailer) addresses = new Float64Array(BATCH_ROWS);
    }
    bytes.set(row, size);
    if (trailer) {
      size += trailer.read(row, addresses, count);
      bytes[size++] = LINE_BREAK;
    } else size += row.length;
    ends[count++] = size;
  }
  stream.on("data", add);
  // While nothing is queued before it, a row is taken from the driver directly. A stream's bookkeeping for each of a
  // million chunks costs as much as the rest of the read.
  const queue = stream.push.bind(stream);
  stream.push = (row: Uint8Array | null) => {
    if (row === null || ready.length >= BATCHES_AHEAD || stream.readableLength > 0) return queue(row);
    add(row);
    return true;
  };
  stream.on("end", () => {
    outcome ??= "ended";
    flush();
  });
  const fail = (error: unknown) => {
    outcome ??= { error };
    wake();
  };
  const cutOff = () => fail(stream.errored ?? Object.assign(new Error("the read was cut off"), { code: "ECONNRESET" }));
  stream.on("error", fail).on("close", cutOff);
  if (stream.destroyed) cutOff();

  for (;;) {
    if (typeof outcome === "object") throw outcome.error;
    const batch = ready.shift();
    if (batch) {
      stream.resume();
      yield batch;
    } else if (outcome === "ended") return;
    else await new Promise<void>((resolve) => (wake = resolve));
  }
}

const SPECIAL = /[\\\n\r\t]/;
const ESCAPES: Record<string, string> = { "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function escaped(cell: string): string {
  return SPECIAL.test(cell) ? cell.replace(/[\\\n\r\t]/g, (special) => ESCAPES[special] ?? special) : cell;
}

function writerFor({ column }: Field): ((cell: string) => string) | undefined {
  const { type } = column.capacity;
  if (type === "binary") return (cell) => `\\\\x${Buffer.from(cell, "base64").toString("hex")}`;
  return type === "text" || type === "json" ? escaped : undefined;
}

/** Rows in COPY's text format. */
export function copyText(fields: Field[], rows: Row[]): Buffer {
  const writers = fields.map(writerFor);
  const last = writers.length - 1;
  let bytes = Buffer.allocUnsafe(BATCH_BYTES);
  let size = 0;
  // Each line is encoded at once: a whole batch of joined strings outlives the young generation, at a high cost.
  for (const row of rows) {
    let line = "";
    for (let index = 0; index <= last; index++) {
      const cell = row[index] ?? null;
      const write = writers[index];
      line += cell === null ? "\\N" : write ? write(cell) : cell;
      line += index === last ? "\n" : "\t";
    }
    const most = size + 3 * line.length;
    if (most > bytes.length) bytes = Buffer.concat([bytes.subarray(0, size)], Math.max(most, 2 * bytes.length));
    size += bytes.write(line, size);
  }
  return bytes.subarray(0, size);
}
