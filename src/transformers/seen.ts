import { hash } from "node:crypto";

const WORDS = 4;

/** Puts a digest into its slot of an open-addressed table. False if it was there. */
function insert(table: Uint32Array, a: number, b: number, c: number, d: number): boolean {
  const slots = table.length / WORDS;
  for (let slot = b % slots; ; slot = (slot + 1) % slots) {
    const at = slot * WORDS;
    if (table[at] === a && table[at + 1] === b && table[at + 2] === c && table[at + 3] === d) return false;
    if (table[at] !== 0) continue;
    table[at] = a;
    table[at + 1] = b;
    table[at + 2] = c;
    table[at + 3] = d;
    return true;
  }
}

function doubled(table: Uint32Array): Uint32Array {
  const larger = new Uint32Array(table.length * 2);
  for (let at = 0; at < table.length; at += WORDS) {
    if (table[at]) insert(larger, table[at] ?? 0, table[at + 1] ?? 0, table[at + 2] ?? 0, table[at + 3] ?? 0);
  }
  return larger;
}

/** Tells whether a text is new. It keeps 128 bits of each text's SHA-256, however long the text is. */
export function firstSightings(): (text: string) => boolean {
  let table: Uint32Array = new Uint32Array(256 * WORDS);
  let count = 0;
  return (text) => {
    if (count * WORDS > table.length * 0.75) table = doubled(table);
    const digest = hash("sha256", text, "buffer");
    // A first word of zero marks an empty slot.
    const first = digest.readUInt32LE(0) || 1;
    const added = insert(table, first, digest.readUInt32LE(4), digest.readUInt32LE(8), digest.readUInt32LE(12));
    if (added) count++;
    return added;
  };
}
