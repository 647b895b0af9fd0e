import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { generateTypes, TYPES_FILE } from "../../scripts/dashboard-types.js";

test("the dashboard's operations fit schema.graphql, and their types are current", async () => {
  expect(readFileSync(TYPES_FILE, "utf8"), "Run `node scripts/dashboard-types.js`").toBe(await generateTypes());
});
