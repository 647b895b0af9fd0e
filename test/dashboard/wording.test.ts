import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../../scripts/project.js";
import { withoutFlags } from "../../src/dashboard/client/wording.js";

test.each([
  "audit/erase/related",
  "audit/erase/request",
  "audit/story",
  "delivery/erase/delete",
  "delivery/judge",
  "delivery/selections",
  "delivery/steps/review",
  "runs/decide",
])("the advice in %s names controls, and no flags", (file) => {
  const flagged = (text) => text.split("\n").filter((line) => / --[a-z]/.test(line));
  const source = readFileSync(join(root, "src", `${file}.ts`), "utf8");
  expect(flagged(source)).not.toEqual([]);
  expect(flagged(withoutFlags(source))).toEqual([]);
});
