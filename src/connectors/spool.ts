import { randomUUID } from "node:crypto";
import { readSync } from "node:fs";
import { type FileHandle, open, unlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { fileError } from "./files/location.js";

/** Keeps pieces of text to be read again: in memory while they are few, and then in a private file. */
export interface Spool {
  add(text: string): Promise<void>;
  /** How many pieces have been added. */
  count(): number;
  /** Gives the pieces in order, parsed: all, or those between two counts. Can be called again, once everything is added. */
  replay<T>(parse: (piece: string) => T, signal: AbortSignal, from?: number, to?: number): AsyncGenerator<T>;
  /** The text between two UTF-8 positions, once everything is added. */
  slice(start: number, end: number): string;
  /** Never throws. */
  close(): Promise<void>;
}

const MEMORY_BYTES = 4 * 1024 * 1024;

export function temporaryFault(error: unknown): never {
  throw fileError({ path: tmpdir(), place: "A temporary file in TMPDIR" }, error);
}

export async function openTemporary(): Promise<FileHandle> {
  const path = join(tmpdir(), `rowtrail-${randomUUID()}`);
  const file = await open(path, "ax+", 0o600).catch(temporaryFault);
  // Without a name, the data can't outlive the process, however that ends.
  await unlink(path).catch(temporaryFault);
  return file;
}

export function createSpool(): Spool {
  const ends: number[] = [];
  let waiting: Buffer[] = [];
  let file: FileHandle | undefined;

  async function spill(): Promise<void> {
    file ??= await openTemporary();
    for (const bytes of waiting.splice(0)) await file.appendFile(bytes).catch(temporaryFault);
  }

  function slice(start: number, end: number): string {
    if (!file) {
      if (waiting.length > 1) waiting = [Buffer.concat(waiting)];
      return waiting[0]?.toString("utf8", start, end) ?? "";
    }
    const bytes = Buffer.allocUnsafe(end - start);
    if (readSync(file.fd, bytes, 0, bytes.length, start) < bytes.length)
      throw new Error("A temporary file ended early");
    return bytes.toString();
  }

  return {
    async add(text) {
      const bytes = Buffer.from(text);
      const size = (ends.at(-1) ?? 0) + bytes.length;
      waiting.push(bytes);
      ends.push(size);
      if (size > MEMORY_BYTES) await spill();
    },
    count: () => ends.length,
    async *replay(parse, signal, from = 0, to = ends.length) {
      for (let index = from; index < to; index++) {
        // Reading blocks, so timers, such as the lease's, get their turn here.
        await setImmediate();
        signal.throwIfAborted();
        yield parse(slice(ends[index - 1] ?? 0, ends[index] ?? 0));
      }
    },
    slice,
    close: async () => file?.close().catch(() => {}),
  };
}

/** Makes a spool for `start`, whose result takes over closing it. */
export async function withSpool<T>(start: (spool: Spool) => Promise<T>): Promise<T> {
  const spool = createSpool();
  try {
    return await start(spool);
  } catch (error) {
    await spool.close();
    throw error;
  }
}
