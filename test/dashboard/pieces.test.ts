import fc from "fast-check";
import { expect, test } from "vitest";
import { differingRange, piecesOf } from "../../src/dashboard/values/pieces.js";

const shown = (text) =>
  piecesOf(text, [0, text.length])
    .map((piece) => (piece.kind === "plain" ? piece.text : `[${piece.name}]`))
    .join("");

test.each([
  ["two words", "two words"],
  [" a  b ", "[1 space]a[2 spaces]b[1 space]"],
  ["a\u00a0b\t\r\n", "a[no-break space]b[tab][carriage return][line feed]"],
  ["\u202eabc\u0000\ud800", "[invisible character U+202E]abc[invisible character U+0000][invisible character U+D800]"],
  ["👩‍💻 a\u200db", "👩‍💻 a[invisible character U+200D]b"],
])("what a reader would miss in %j is named", (text, expected) => {
  expect(shown(text)).toBe(expected);
});

test("the difference between two similar texts is marked, and nothing between unlike ones", () => {
  expect(differingRange("billing@north.example", "post@north.example")).toEqual([0, 7]);
  expect(differingRange("the same start", "the same start, and more")).toEqual([14, 14]);
  expect(differingRange("nothing in common", "quite another thing")).toBeUndefined();
});

test("cutting a text anywhere loses nothing and splits no character", () => {
  const texts = fc.string({ unit: fc.constantFrom("a", " ", "é", "😀") });
  fc.assert(
    fc.property(texts, fc.nat(), (text, number) => {
      const at = number % (text.length + 1);
      const pieces = [...piecesOf(text, [0, at]), ...piecesOf(text, [at, text.length])];
      expect(pieces.map((piece) => piece.text).join("")).toBe(text);
    }),
    { seed: 1 },
  );
});
