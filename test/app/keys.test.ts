import { expect, test } from "vitest";
import { parseKey } from "../../src/app/index.js";

const text = (name) => ({ name, type: "text" });
const id = { name: "id", type: "integer" };

test.each([
  [[id], "42", "42"],
  [[id], "id=42", "42"],
  [[id], '{"id": 9007199254740993}', "9007199254740993"],
  [[text("code")], "007", "007"],
  [[text("code")], "a=b", "a=b"],
  [[text("code")], "code=code=x", "code=x"],
  [[text("code")], " a ", " a "],
  [[text("org"), id], "id=42, org=a b", "a b|42"],
  [[text("org"), id], "org=,id=1", "|1"],
])("a key of %j typed as %j", (columns, typed, encoded) => {
  expect(parseKey(columns, typed)).toBe(encoded);
});

test.each(["42", "org=a", "org=a,idd=1", "org=a,id=1,id=2", '{"org": "a"}'])("%j is no composite key", (typed) => {
  expect(() => parseKey([text("org"), id], typed)).toThrow("Write it as org=…,id=…");
});
