import fc from "fast-check";
import { expect, test } from "vitest";
import { versionDigest } from "../../src/history/digests.js";
import { assignSlots, rowEncoder } from "../../src/history/index.js";
import { createPacker, unpacker } from "../../src/history/stage/packed-versions.js";

const piece = fc.constantFrom('"', "\\", "\0", "\n", "\x7f", "\ud800", "é", "😀", "a", "~", " ", "\x01".repeat(40_000));
const cell = fc.option(fc.string({ unit: piece, maxLength: 3 }), { freq: 3 });
const key = fc.string({ unit: fc.constantFrom("1", "é", "😀", "|"), maxLength: 6 });
const textColumns = (names) => names.map((name) => ({ name, type: "text" }));

test("packed rows have the stored text, the key, and the digest that verify expects", () => {
  const names = fc.shuffledSubarray([..."abcdef"]);
  const property = fc.property(
    names,
    names,
    fc.array(key),
    fc.infiniteStream(cell),
    (earlier, present, keys, cells) => {
      const columns = assignSlots(textColumns(present), assignSlots(textColumns(earlier), []));
      const rows = keys.map((_, at) => (at % 4 === 3 ? null : present.map(() => cells.next().value)));
      const packer = createPacker(keys.length, 0, columns);
      for (const [at, row] of rows.entries()) packer.add(keys[at], row);
      const packed = packer.finish();
      const unpacked = unpacker(packed);
      for (const [at, row] of rows.entries()) {
        const data = row && rowEncoder(columns)(row);
        const hex = (from, length) => Buffer.from(packed.bytes.subarray(from, from + length)).toString("hex");
        const [digest, salt] = [hex(unpacked.digestAt(at), 32), hex(unpacked.digestAt(at) + 36, 16)];
        expect([unpacked.key(at), row && unpacked.data(at), digest]).toEqual([
          keys[at],
          data,
          versionDigest(salt, data, keys[at]),
        ]);
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: 60 });
});
