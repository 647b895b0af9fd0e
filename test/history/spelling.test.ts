import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { workbook } from "../connectors/excel/workbook.js";
import { createPipeline, stats } from "../support/pipeline.js";
import { createProject, fileSource } from "../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

const NOTHING = { status: "SUCCEEDED", stats: stats(0, 0, 0) };
const ASKS = /"10.1" has become "10.10" in the column "\w+".*as text or as decimal/;
const file = (values) =>
  `id,v\n${values
    .split(" ")
    .map((value, at) => `${at + 1},${value}\n`)
    .join("")}`;

describe("zeros at the end of an inferred decimal", () => {
  test("stop the run when only one cell has gained them, until the type is declared", async () => {
    const p = await createPipeline(project, { from: "csv", staging: { chunkSize: 1 } });
    await p.sync(file("10.1 9.4"));
    expect((await p.sync(file("10.10 9.4"))).error).toMatch(ASKS);
    await p.configure({ columns: { v: "text" } });
    expect((await p.sync()).stats).toEqual(stats(0, 1, 0));
  });

  test("are no change when the whole column is saved in one format, or is declared", async () => {
    const p = await createPipeline(project, { from: "csv" });
    await p.sync(file("1.5 2.50 3"));
    for (const values of ["1.50 2.50 3.00", "1.5 2.5 3", "1.5 2.5 3.0"])
      expect(await p.sync(file(values))).toMatchObject(NOTHING);
    expect((await p.sync(file("1.5 2.70 3.0"))).stats).toEqual(stats(0, 1, 0));
    expect((await p.sync(file("1.5 2.70 3"))).error).toContain('"3.0" has become "3"');
    await p.configure({ columns: { v: "decimal" } });
    expect(await p.sync()).toMatchObject(NOTHING);
    expect(await p.columnChanges(1, 6)).toEqual([]);
  });

  test("are noticed behind a transformer", async () => {
    const sourceTransformers = [{ transformer: "frames.rename_columns", config: { columns: { v: "version" } } }];
    const p = await createPipeline(project, { from: "csv", sourceTransformers });
    await p.sync(file("10.1 9.4"));
    expect((await p.sync(file("10.10 9.4"))).error).toMatch(ASKS);
  });

  test("are noticed in a sheet's text cells", async () => {
    const save = (version) =>
      project.write(
        "v.xlsx",
        workbook([
          {
            rows: [
              ["id", "v"],
              [1, version],
              [2, "9.4"],
            ],
          },
        ]),
      );
    const sources = [{ name: "sheet", type: "Excel", connection: { path: "v.xlsx" } }];
    const p = await createPipeline(project, { sources, source: "sheet" });
    save("10.1");
    await p.sync();
    save("10.10");
    expect((await p.sync()).error).toMatch(ASKS);
  });

  test("are noticed in what an interrupted run staged", async () => {
    const p = await createPipeline(project, { from: "csv", staging: { chunkSize: 1 } });
    await p.sync(file("10.1 9.4"));
    const stop = new AbortController();
    const onProgress = ({ chunksStaged }) => chunksStaged > 0 && stop.abort();
    expect((await p.sync(file("10.10 9.4"), { signal: stop.signal, onProgress })).status).toBe("CANCELLED");
    const report = await p.sync();
    expect([report.chunksReused > 0, report.error]).toEqual([true, expect.stringMatching(ASKS)]);
  });

  test("mean nothing in a JSON number", async () => {
    const p = await createPipeline(project);
    await p.sync('[{"id": 1, "v": 10.1}, {"id": 2, "v": 9.4}]');
    expect(await p.sync('[{"id": 1, "v": 10.10}, {"id": 2, "v": 9.4}]')).toMatchObject(NOTHING);
  });
});

describe("keys that were read without a note of their spelling, as release 1.0 did and JSON does", () => {
  async function thenAsCsv(...earlier) {
    const p = await createPipeline(project, { sources: [fileSource("keys", "keys.csv")] });
    for (const ids of earlier) await p.sync(ids.map((id) => ({ id })));
    project.write("keys.csv", "id\n1.0\n2.0\n");
    await p.configure({ source: "keys" });
    return [await p.sync(), await p.sync()];
  }

  test("are the same once they are saved with a fraction", async () => {
    expect(await thenAsCsv([1, 2])).toMatchObject([NOTHING, NOTHING]);
  });

  test("keep the fraction that they were stored with", async () => {
    expect(await thenAsCsv([1, 2], ["1.0", "2.0"])).toMatchObject([NOTHING, NOTHING]);
  });
});

test("day numbers are dates in a declared column behind a transformer", async () => {
  const sourceTransformers = [{ transformer: "frames.rename_columns", config: { columns: { v: "day" } } }];
  const p = await createPipeline(project, { from: "csv", sourceTransformers, columns: { day: "date" } });
  await p.sync(file("45678"));
  expect(await p.rows(1)).toEqual([{ id: 1, day: "2025-01-21" }]);
});

test("day numbers are dates in a column that comparisonColumns calls Date", async () => {
  const p = await createPipeline(project, { from: "csv", comparisonColumns: { id: "Int64", v: "Date" } });
  await p.sync(file("45678 18264"));
  expect(await p.sync(file("2025-01-21 1950-01-01"))).toMatchObject(NOTHING);
  expect(await p.sync(file("45678 18264"))).toMatchObject(NOTHING);
});
