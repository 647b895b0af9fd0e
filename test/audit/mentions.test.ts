import { expect, test } from "vitest";
import { quote } from "../../src/base/index.js";
import { Mentions } from "../../src/history/index.js";

function mentionsOf(key, ...cells) {
  const mentions = new Mentions(key);
  mentions.addRow(cells);
  return mentions;
}

const LONG = `Lives at ${"a very long road ".repeat(10)}`;

test.each([
  ["42", null, "Customer 42 asked"],
  ["acme|a\\|b", null, 'id="a|b"'],
  ["k", "Ada Byron", "ADA BYRON called"],
  ["k", "  padded  ", "It says padded."],
  ["k", LONG, `The value ${quote(LONG)} is too long`],
  ["k", 'say "hi"\n\0\u202e', quote('say "hi"\n\0\u202e')],
  ["k", 'a"b\\c', quote(quote('a"b\\c'))],
  ["k", "O'Neil", "value 'O''Neil'"],
  ["k", '{"mail":["ada@example.org"]}', "Wrote to ada@example.org"],
  ["k", "ada@example.org", "mailtoada@example.orgx"],
  ["k", "山田", "顧客の山田さん"],
  ["k", "İpek", "ipek"],
  ["k", "7", 'pay is "7"'],
])("a row with the key %j and the value %j is mentioned in %j", (key, value, text) => {
  const mentions = mentionsOf(key, value);
  expect(mentions.foundIn(text)).toBe(true);
  expect(mentions.foundIn(mentions.maskedIn(text))).toBe(false);
});

test.each([
  ["42", null, "Ticket 1423"],
  ["k", "Ann", "Annual review"],
  ["k", "7", "Approved 7 changes"],
  ["k", "true", "That is true"],
  ["k", "", '""'],
])("a row with the key %j and the value %j isn't mentioned in %j", (key, value, text) => {
  expect(mentionsOf(key, value).foundIn(text)).toBe(false);
});

test("masking keeps the rest of a text, and takes all of a long value", () => {
  expect(mentionsOf("42", "Ada", LONG).maskedIn(`Ticket 1423: ADA (42), ${LONG.trim()}.`)).toBe(
    "Ticket 1423: [erased] ([erased]), [erased].",
  );
});
