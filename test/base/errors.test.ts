import { expect, test } from "vitest";
import { counted, messageOf, quote, RowtrailError, suggest, within } from "../../src/base/index.js";

test("a place goes in front of an error, which keeps its code and whether it may pass", () => {
  const error = within("orders", within("row 2", new RowtrailError("LOST", "gone", { transient: true })));
  expect(error).toMatchObject({ message: "orders: row 2: gone", code: "LOST", transient: true });
  expect(within("orders", new TypeError("oops"))).toMatchObject({ code: "UNEXPECTED", transient: false });
});

test("a failure of several addresses has the first one's message", () => {
  expect(messageOf(new AggregateError([new Error("refused")]))).toBe("refused");
});

test("quoted text is short, and can't control a terminal", () => {
  expect(quote("\u001b[2J\u009b\u202e\n")).toBe('"\\u001b[2J\\u009b\\u202e\\n"');
  expect(quote("x".repeat(1000))).toBe(`"${"x".repeat(80)}…"`);
});

test("a suggestion is the nearest name, or else the choices", () => {
  expect(suggest("emial", ["id", "Email"])).toBe('Did you mean "Email"?');
  expect(suggest("salary", ["id", "Email"])).toBe('Choose from "id", "Email".');
  expect(suggest("salary", Array(25).fill("id"))).toMatch(/ and 5 more\.$/);
  expect(suggest("salary", [])).toBe("There are none.");
});

test("counts agree with their noun", () => {
  expect([counted(1, "row"), counted(1000, "row")]).toEqual(["1 row", "1,000 rows"]);
});
