import { afterAll, beforeAll, expect, test } from "vitest";
import { restore } from "../../src/audit/index.js";
import { createPipeline, numbered } from "../support/pipeline.js";
import { createProject } from "../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

test("a first load that is planned in several batches keeps the source's order in its documents", async () => {
  const p = await createPipeline(project, { to: "json" });
  const rows = numbered(41_000).reverse();
  const documents = await p.documents(await p.sync(rows));
  expect(documents.flatMap(({ inserts }) => inserts)).toEqual(rows);
});

test("diff transformers that name a column which a restored snapshot lacks hold no document up", async () => {
  const p = await createPipeline(project, {
    to: "json",
    sources: [{ name: "screen", type: "Static", connection: { static: [] } }],
  });
  await p.sync([{ id: 1, name: "ash" }]);
  const transformers = [
    { transformer: "strings.uppercase", config: { inField: "owner", outField: "mark" } },
    { transformer: "frames.drop_columns", config: { columns: ["owner"] } },
  ];
  await p.configure({ diff: { destination: { type: "Static", name: "screen" }, transformers } });
  const updates = [];
  const print = (line) => updates.push(JSON.parse(line).updates);
  await p.sync([{ id: 1, name: "elm", owner: "ann", age: 3 }], { print });
  const { id } = await restore(project.store, p.config, { snapshot: 1, by: "operator" });
  expect(await p.approve({ run: id }, { print })).toMatchObject({
    status: "SUCCEEDED",
    warnings: [`Snapshot 1 doesn't have the columns "owner", "age", which keep their present values.`],
  });
  expect((await p.sync(undefined, { print })).warnings).toEqual([]);
  expect(updates).toHaveLength(3);
  expect(updates[1]).toEqual([{ old: { id: 1, name: "elm", mark: null }, new: { id: 1, name: "ash", mark: null } }]);
});
