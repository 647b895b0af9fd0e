import { afterAll, beforeAll, expect, test } from "vitest";
import { checkPipeline } from "../../../src/runs/index.js";
import { createPipeline } from "../../support/pipeline.js";
import { createProject } from "../../support/project.js";
import { workbook } from "./workbook.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

/** The last row is the sheet's row 8, and the table's fourth. */
function sheetEndingWith(last, settings = {}) {
  const rows = [["Price list"], [], ["id", "name"], [1, "ash"], [], [2, "12"], [3, "13"], last];
  project.write("prices.xlsx", workbook([{ rows }]));
  const sources = [{ name: "book", type: "Excel", connection: { path: "prices.xlsx" } }];
  return createPipeline(project, { sources, source: "book", key: "id", ...settings });
}

const withoutAsh = { transformer: "frames.filter", config: { filter: { name: "ash" }, reverse: true } };

test.each([
  ["as they are", {}],
  ["in several chunks", { staging: { chunkSize: 2 } }],
  ["with a declared type", { columns: { id: "integer" } }],
  ["after a filter", { sourceTransformers: [withoutAsh] }],
])("a bad key is named by the sheet's own row numbers, for rows %s", async (_, settings) => {
  const repeated = await sheetEndingWith([2, "elm"], settings);
  expect((await repeated.sync()).error).toContain('row 8: the key id="2" is in row 6 and again in row 8.');
  const missing = await sheetEndingWith([null, "elm"], settings);
  const problem = 'sheet "Data", row 8: the key column "id" is NULL';
  expect((await missing.sync()).error).toContain(problem);
  await expect(checkPipeline(undefined, missing.config, [], new AbortController().signal)).rejects.toThrow(problem);
});

test("a value that fails after a transformer is named by the sheet's own row number", async () => {
  const p = await sheetEndingWith([4, "elm"], { sourceTransformers: [withoutAsh], columns: { name: "integer" } });
  expect((await p.sync()).error).toMatch(/sheet "Data", row 8\b.*"elm"/);
});
