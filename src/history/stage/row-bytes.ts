import type { Row } from "../../rows/index.js";
import { indexesBySlot, type StoredColumn } from "../layouts.js";

const [QUOTE, BACKSLASH, COMMA, OPEN, CLOSE] = [34, 92, 44, 91, 93];

const NULL = [...Buffer.from("null")];
/** From this length on, room for an escape in place of each character would be too much. */
const LONG = 65_536;

/** Writes printable ASCII that needs no escape, and returns where it ends. 0 for any other text. */
function writePlain(text: string, into: Buffer, from: number): number {
  let at = from;
  into[at++] = QUOTE;
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code < 32 || code > 126 || code === QUOTE || code === BACKSLASH) return 0;
    into[at++] = code;
  }
  into[at++] = QUOTE;
  return at;
}

/** Writes what `rowEncoder` gives, as UTF-8. Making that string first takes twice as long. */
export function rowWriter(columns: readonly StoredColumn[]) {
  const indexes = indexesBySlot(columns);
  /** Returns where it ends. */
  function write(row: Row, into: Buffer, from: number): number {
    let length = indexes.length;
    while (length > 0 && (row[indexes[length - 1] ?? 0] ?? null) === null) length--;
    let at = from;
    into[at++] = OPEN;
    for (let slot = 0; slot < length; slot++) {
      if (slot > 0) into[at++] = COMMA;
      const cell = row[indexes[slot] ?? 0] ?? null;
      if (cell === null) for (const byte of NULL) into[at++] = byte;
      else at = writePlain(cell, into, at) || at + into.write(JSON.stringify(cell), at);
    }
    into[at++] = CLOSE;
    return at;
  }
  function mostBytes(row: Row): number {
    let most = 2 + 5 * indexes.length;
    for (const cell of row)
      if (cell) most += cell.length < LONG ? 6 * cell.length : Buffer.byteLength(JSON.stringify(cell));
    return most;
  }
  return { write, mostBytes };
}
