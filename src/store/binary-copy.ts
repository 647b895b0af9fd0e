import { pipeline } from "node:stream/promises";
import type { Transaction } from "./sql.js";

// COPY's binary format spares both sides the hex that a parameter would be sent as.

const HEADER = Buffer.from("PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0", "latin1");
const TRAILER = Buffer.from([255, 255]);

export function int32Bytes(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeInt32BE(value);
  return bytes;
}

/** One tuple, given each field in its type's binary form. */
export function tuple(fields: readonly Uint8Array[]): Buffer {
  return Buffer.concat([
    Uint8Array.of(0, fields.length),
    ...fields.flatMap((field) => [int32Bytes(field.length), field]),
  ]);
}

/**
 * `into` is a table with its columns. No statement that can fail may be under way: the driver refuses a ROLLBACK
 * while a COPY is open.
 */
export async function copyTuples(tx: Transaction, into: string, pieces: readonly Uint8Array[]): Promise<void> {
  if (pieces.length === 0) return;
  await pipeline([HEADER, ...pieces, TRAILER], await tx.unsafe(`copy ${into} from stdin (format binary)`).writable());
}
