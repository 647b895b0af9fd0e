// Counts hashes in bounded memory. Each table of slots is larger than the last and takes over when that is full, so
// nothing is ever moved. The first few are in memory, and those for more than 1.6 million hashes in temporary files.
import { randomUUID } from "node:crypto";
import { closeSync, ftruncateSync, openSync, readSync, unlinkSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf, RowtrailError } from "./errors.js";

/** Twelve bytes of a hash, and its count. A count of 0 is a free slot. */
const SLOT = 16;
const COUNT_AT = 12;
/** A hash lies in its home slot or in one of those after it. Few are ever looked at, even in a full table. */
const WINDOW = 32;
const FULL = 0.67;

interface Slots {
  size: number;
  used: number;
  /** The window from a slot on: its bytes, and where in them it starts. */
  read(home: number): [Buffer, number];
  /** Call it after changing the slot in what `read` gave. */
  save?(home: number, offset: number): void;
  close?(): void;
}

function inMemory(size: number): Slots {
  const bytes = Buffer.alloc((size + WINDOW) * SLOT);
  return { size, used: 0, read: (home) => [bytes, home * SLOT] };
}

function onDisk(size: number): Slots {
  const path = join(tmpdir(), `rowtrail-${randomUUID()}`);
  const file = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  ftruncateSync(file, (size + WINDOW) * SLOT);
  const window = Buffer.alloc(WINDOW * SLOT);
  return {
    size,
    used: 0,
    read(home) {
      readSync(file, window, 0, window.length, home * SLOT);
      return [window, 0];
    },
    save: (home, offset) => void writeSync(file, window, offset, SLOT, home * SLOT + offset),
    close: () => closeSync(file),
  };
}

/** The new count, or 0 if the hash isn't there and can't be added. */
function countIn(slots: Slots, hash: Buffer): number {
  const home = hash.readUIntLE(COUNT_AT, 6) % slots.size;
  const first = hash.readInt32LE(0);
  const [bytes, start] = slots.read(home);
  for (let at = start; at < start + WINDOW * SLOT; at += SLOT) {
    const count = bytes.readUInt32LE(at + COUNT_AT);
    if (count === 0) {
      if (slots.used >= slots.size * FULL) return 0;
      slots.used++;
      hash.copy(bytes, at, 0, COUNT_AT);
    } else if (bytes.readInt32LE(at) !== first || hash.compare(bytes, at, at + COUNT_AT, 0, COUNT_AT) !== 0) continue;
    bytes.writeUInt32LE(count + 1, at + COUNT_AT);
    slots.save?.(home, at - start);
    return count + 1;
  }
  return 0;
}

export interface Counter {
  /** How many times it has been given this hash, now included. It takes at least 18 bytes. */
  count(hash: Buffer): number;
  close(): void;
}

export function createCounter(mostInMemory = 2 ** 21): Counter {
  const tables: Slots[] = [];
  function grow(): Slots {
    const last = tables.at(-1)?.size ?? 2 ** 9;
    const slots = last * 8 <= mostInMemory ? inMemory(last * 8) : onDisk(last * 4);
    tables.push(slots);
    return slots;
  }
  return {
    count(hash) {
      try {
        for (let at = 0; ; at++) {
          const count = countIn(tables[at] ?? grow(), hash);
          if (count > 0) return count;
        }
      } catch (error) {
        const message = `A temporary file in TMPDIR can't be written (${messageOf(error)}). Make room there, or set TMPDIR.`;
        throw new RowtrailError("FILE_UNAVAILABLE", message, { cause: error });
      }
    },
    close() {
      for (const slots of tables.splice(0)) slots.close?.();
    },
  };
}
