import { randomUUID } from "node:crypto";
import { type FileHandle, open, unlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileError } from "../files/input.js";

/** Keeps pieces of text to be read again in order: in memory while they are few, and then in a private file. */
export interface Spool {
  add(text: string): Promise<void>;
  /** Can be called again, once everything is added. */
  replay(): AsyncGenerator<string>;
  /** Never throws. */
  close(): Promise<void>;
}

const MEMORY_CHARACTERS = 4 * 1024 * 1024;

export function createSpool(memoryLimit = MEMORY_CHARACTERS): Spool {
  const path = join(tmpdir(), `rowtrail-${randomUUID()}`);
  const inMemory: string[] = [];
  const lengthsOnDisk: number[] = [];
  let characters = 0;
  let file: FileHandle | undefined;

  async function spill(text: string): Promise<void> {
    if (!file) {
      file = await open(path, "ax+", 0o600);
      // Without a name, the data can't outlive the process, however that ends.
      await unlink(path);
    }
    const bytes = Buffer.from(text);
    await file.appendFile(bytes);
    lengthsOnDisk.push(bytes.length);
  }

  return {
    async add(text) {
      characters += text.length;
      if (characters <= memoryLimit) inMemory.push(text);
      else
        await spill(text).catch((error) => {
          throw fileError({ path, place: "A temporary file in TMPDIR" }, error);
        });
    },
    async *replay() {
      yield* inMemory;
      let position = 0;
      for (const length of lengthsOnDisk) {
        const read = await file?.read(Buffer.allocUnsafe(length), 0, length, position);
        if (read?.bytesRead !== length) throw new Error("A temporary file ended early");
        position += length;
        yield read.buffer.toString();
      }
    },
    close: async () => file?.close().catch(() => {}),
  };
}
