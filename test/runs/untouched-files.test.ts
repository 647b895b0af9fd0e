import { rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { readPipeline } from "../../src/history/index.js";
import { expectIntact } from "../audit/support.js";
import { createPipeline, stats } from "../support/pipeline.js";
import { createProject, fileSource } from "../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

const UNTOUCHED = { method: "INCREMENTAL", rows: 0, reason: null };

test("a file counts as untouched by its content, whatever its time says", async () => {
  const p = await createPipeline(project, { from: "csv", to: "json" });
  const path = join(project.directory, `${p.name}_in.csv`);
  const marks = async () => (await readPipeline(project.store.sql, await p.id())).sourceMarks;
  await p.sync("id,v\n1,a\n2,b\n");
  const before = await marks();
  expect(await p.sync("id,v\n1,a\n2,b\n")).toMatchObject({ read: UNTOUCHED, rows: 2, stats: stats(0, 0, 0) });
  expect(await marks()).toEqual(before);
  const { atime, mtime } = statSync(path);
  p.setSource("id,v\n1,a\n2,c\n");
  utimesSync(path, atime, mtime);
  expect(await p.sync()).toMatchObject({ read: { rows: 2, reason: "the file has changed" }, stats: stats(0, 1, 0) });
  expect(await p.sync(undefined, { reconcile: true })).toMatchObject({ read: { method: "FULL" }, warnings: [] });
  await expectIntact(project, p);
});

test("files are parsed again when one comes or goes, and when they are to be read otherwise", async () => {
  const parts = (more) => [{ ...fileSource("parts", "part-*.csv"), connection: { path: "part-*.csv", ...more } }];
  const sources = parts();
  const p = await createPipeline(project, { sources, source: "parts" });
  const twice = async () => [(await p.sync()).read.reason, (await p.sync()).read];
  for (const id of [1, 2]) project.write(`part-${id}.csv`, `id,v\n${id},a\n`);
  await p.sync();
  project.write("part-3.csv", "id,v\n3,a\n");
  expect(await twice()).toEqual(["the files have changed", UNTOUCHED]);
  rmSync(join(project.directory, "part-1.csv"));
  expect(await twice()).toEqual(["the files have changed", UNTOUCHED]);
  [sources[0]] = parts({ delimiter: "," });
  await p.configure();
  expect(await twice()).toEqual(["the source's settings have changed", UNTOUCHED]);
  await p.configure({ sourceTransformers: [{ transformer: "frames.distinct", config: { columns: ["v"] } }] });
  expect(await twice()).toEqual(["the source transformers have changed", UNTOUCHED]);
  expect(await p.rows()).toEqual([{ id: 2, v: "a" }]);
  await p.configure({ sourceConfig: { read: "full" } });
  expect((await twice())[1]).toMatchObject({ method: "FULL", rows: 2 });
});
