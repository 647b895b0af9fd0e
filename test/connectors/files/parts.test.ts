import { afterAll, beforeAll, expect, test } from "vitest";
import { createPipeline } from "../../support/pipeline.js";
import { createProject } from "../../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

const withoutAsh = { transformer: "frames.filter", config: { filter: { name: "ash" }, reverse: true } };

test.each([
  ["as they are", {}],
  ["after a filter", { sourceTransformers: [withoutAsh] }],
])("a key that two parts have is named with both files, for rows %s", async (_, settings) => {
  project.write("o-1.csv", "id,name\n1,ash\n2,elm\n3,oak\n");
  project.write("o-2.csv", "id,name\n4,ash\n5,fir\n2,yew\n");
  const sources = [{ name: "parts", type: "Csv", connection: { path: "o-*.csv" } }];
  const pipeline = await createPipeline(project, { sources, source: "parts", key: "id", ...settings });
  expect((await pipeline.sync()).error).toMatch(/o-2.csv, .* is in row 2 of o-1.csv and again in row 3 of o-2.csv/);
});

test("a part that is cut off is held, though it isn't the last", async () => {
  project.write("c-1.csv", "id,name\n1,ash\n2,elm\n");
  project.write("c-2.csv", "id,name\n3,oak");
  const sources = [{ name: "parts", type: "Csv", connection: { path: "c-*.csv" } }];
  const pipeline = await createPipeline(project, { sources, source: "parts", key: "id", to: "json" });
  await pipeline.sync();
  project.write("c-2.csv", "id,name\n3,oa");
  expect((await pipeline.sync()).status).toBe("SUCCEEDED");
  project.write("c-1.csv", "id,name\n1,ash\n2,el");
  expect(await pipeline.sync()).toMatchObject({ status: "HELD", reasons: [expect.stringContaining("cut off")] });
});
