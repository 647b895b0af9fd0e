import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { readHeads, rebuildStore, verify } from "../../src/audit/index.js";
import { createPipeline } from "../support/pipeline.js";
import { createProject } from "../support/project.js";
import { rowtrail, tamperWith } from "./support.js";

let project;
let a;
let b;
let saved;
beforeAll(async () => {
  project = await createProject();
  a = await createPipeline(project);
  await a.sync([{ id: 1 }]);
  b = await createPipeline(project);
  await b.sync([{ id: 1 }]);
  ({ stdout: saved } = await rowtrail(project, "verify", "--json"));
});
afterAll(() => project.close());

function read(content) {
  project.write("heads.json", content);
  return readHeads(join(project.directory, "heads.json"));
}

const windows = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;

test.each([
  ["as it was written", (text) => text],
  ["as Notepad saves it", (text) => windows(JSON.stringify(JSON.parse(text), null, 2))],
  ["as PowerShell redirects it", (text) => Buffer.from(windows(text), "utf16le")],
])("a file gives each pipeline's head, %s", async (_how, save) => {
  const newest = async (p) => ({ pipeline: p.name, hash: (await p.events()).at(-1).hash.toString("hex") });
  expect(await read(save(saved))).toMatchObject(
    expect.arrayContaining([expect.objectContaining(await newest(a)), expect.objectContaining(await newest(b))]),
  );
});

test("a file without heads is refused, and so is a folder", async () => {
  const refusal = { code: "BAD_USAGE", message: expect.stringContaining("has no heads") };
  for (const text of ["", "{}", saved.slice(0, -20), '{"pipelines":[]}'])
    await expect(read(text)).rejects.toMatchObject(refusal);
  await expect(read(`// January\n${saved}`)).rejects.toThrow("it isn't valid JSON");
  await expect(readHeads(project.directory)).rejects.toMatchObject(refusal);
});

test("one pipeline is verified against its own head in the file, whatever has been renamed since", async () => {
  const heads = await read(saved);
  await a.configure({ name: "renamed", renamedFrom: a.name });
  await a.sync();
  for (const pipeline of [undefined, "renamed", b.name])
    expect((await verify(project.store, { pipeline, heads })).problems).toEqual([]);
  await expect(
    verify(project.store, { pipeline: b.name, heads: heads.filter(({ pipeline }) => pipeline === a.name) }),
  ).rejects.toThrow(`The file has no head for "${b.name}"`);
});

test("the command finds a log that was cut short since its file was written", async () => {
  await read(saved);
  await tamperWith(project, `delete from events where position = ${(await b.events()).at(-1).position}`);
  await rebuildStore(project.store);
  expect((await verify(project.store, { pipeline: b.name })).ok).toBe(true);
  expect(await rowtrail(project, "verify", b.name, "--head", "heads.json")).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(new RegExp(`not intact: Pipeline "${b.name}": No intact event has the head`)),
  });
});
