import { expect, test } from "vitest";
import { createTagger } from "../../src/history/stage/chaskey.js";

// From the test vectors of Nicky Mouha's reference implementation of Chaskey-12. The message is the bytes 0 to n-1,
// and a vector is the first 8 bytes of its tag.
const KEY = Buffer.from("00112233445566778899aabbccddeeff", "hex");
const VECTORS = [
  [0, "dd3e1849d6824555"],
  [1, "ed1da89ec93179ca"],
  [15, "6a3ee3d35c043397"],
  [16, "d13970d7be9b2350"],
  [17, "32acd914bfda3bc8"],
  [32, "b465c2412610bf84"],
  [63, "fc7f9df7991b87bc"],
];

const message = (length) => Uint8Array.from({ length }, (_, at) => at);

/** Its bytes start at an odd place in their buffer. */
function batchOf(rows) {
  let end = 0;
  const ends = Uint32Array.from(rows, ({ length }) => (end += length));
  return { bytes: Buffer.concat([Buffer.from("odd"), ...rows]).subarray(3), ends };
}

const tagsOf = (batches, key = KEY) => Buffer.from(createTagger(key)(batches)).toString("hex").match(/.{32}/g);

test.each(VECTORS)("a message of %i bytes has the published tag", (length, tag) => {
  expect(tagsOf([batchOf([message(length)])])[0].slice(0, 16)).toBe(tag);
});

test("a row's tag doesn't depend on the rows around it", () => {
  const rows = [63, 0, 16, 1, 32, 15, 17, 0].map(message);
  const alone = rows.flatMap((row) => tagsOf([batchOf([row])]));
  expect(tagsOf([batchOf(rows.slice(0, 3)), batchOf([]), batchOf(rows.slice(3))])).toEqual(alone);
});

test("each word of a tag depends on every byte of the row and of the key", () => {
  const flipped = (bytes) => Array.from(bytes, (byte, at) => Uint8Array.from(bytes).with(at, byte ^ 0x80));
  const row = message(40);
  const tags = [
    ...tagsOf([batchOf([row, ...flipped(row)])]),
    ...flipped(KEY).flatMap((key) => tagsOf([batchOf([row])], key)),
  ];
  expect(new Set(tags.flatMap((tag) => tag.match(/.{8}/g))).size).toBe(4 * (1 + 40 + 16));
});
