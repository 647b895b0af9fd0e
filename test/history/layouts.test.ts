import fc from "fast-check";
import { expect, test } from "vitest";
import { assignSlots, decodeRow, rowEncoder } from "../../src/history/index.js";

const piece = fc.constantFrom('"', ",", '","', "null", "]", "\\", "\0", "\ud800", "é", "a", "b", " ");
const cell = fc.option(fc.oneof(fc.string({ unit: piece, maxLength: 3 }), fc.constantFrom("", "null", "a,b")), {
  freq: 3,
});
const textColumns = (names) => names.map((name) => ({ name, type: "text" }));

test("a stored row gives back its cells, whichever slots its columns have", () => {
  const names = fc.shuffledSubarray([..."abcdef"]);
  const property = fc.property(names, names, fc.infiniteStream(cell), (earlier, present, cells) => {
    const columns = assignSlots(textColumns(present), assignSlots(textColumns(earlier), []));
    const row = present.map(() => cells.next().value);
    expect(decodeRow({ columns }, rowEncoder(columns)(row)).cells).toEqual(row);
  });
  fc.assert(property, { seed: 1, numRuns: 1_000 });
});
