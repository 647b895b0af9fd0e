import { cpSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { loadConfig } from "../../../src/config/index.js";
import { connectors } from "../../../src/connectors/index.js";
import { decide, readRun, reportOn, syncNow } from "../../../src/runs/index.js";
import { createProject, fileSource } from "../../support/project.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

let count = 0;

/** A pipeline that holds deletes, in a folder that can be moved away from its store. */
function movable(path = "out.csv") {
  const name = `moving${++count}`;
  const { store } = project;
  let folder = join(project.directory, name);
  const loaded = async () => (await loadConfig(join(folder, "rowtrail.json"), connectors, {})).pipelines[0];
  function configure(settings = {}) {
    const sources = [fileSource("in", "in.csv"), { name: "out", type: "Csv", connection: { path, ...settings } }];
    const sync = [{ name, source: "in", destination: "out", gate: { maxDeletes: 0 } }];
    writeFileSync(join(folder, "rowtrail.json"), JSON.stringify({ version: "V1", sources, sync }));
  }
  mkdirSync(folder);
  configure();
  return {
    configure,
    copyTo: (to) => cpSync(folder, join(project.directory, to), { recursive: true }),
    useCopy(at) {
      folder = join(project.directory, at);
    },
    move() {
      const parent = `${folder}-moved`;
      mkdirSync(parent);
      renameSync(folder, join(parent, name));
      folder = join(parent, name);
    },
    async sync(text) {
      writeFileSync(join(folder, "in.csv"), text);
      return reportOn(store.sql, await syncNow(store, await loaded(), { triggeredBy: "test", reconcile: false }));
    },
    approve: async ({ run }) =>
      decide(store, await loaded(), await readRun(store.sql, run), { verdict: "APPROVED", by: "reviewer" }),
    destination: () => readFileSync(join(folder, path), "utf8"),
  };
}

test.each([
  ["its project is moved", (p) => p.move()],
  ["a setting of it changes", (p) => p.configure({ encoding: "utf-8" })],
])("a file gets its held changes, and is still Rowtrail's to add a column to, after %s", async (_, change) => {
  const p = movable();
  await p.sync("id\n1\n2\n");
  const held = await p.sync("id\n1\n");
  expect(held.status).toBe("HELD");
  change(p);
  await p.approve(held);
  expect(p.destination()).toBe("id\n1\n");
  await p.sync("id,name\n1,ash\n");
  expect(p.destination()).toBe("id,name\n1,ash\n");
});

test("a path that leads out of a moved project names another destination", async () => {
  const p = movable("../beside.csv");
  await p.sync("id\n1\n2\n");
  const held = await p.sync("id\n1\n");
  p.move();
  await expect(p.approve(held)).rejects.toMatchObject({ code: "DESTINATION_CHANGED" });
});

test("an old copy of a project gets the changes that it has missed", async () => {
  const p = movable();
  await p.sync("id\n1\n");
  p.copyTo("old");
  await p.sync("id\n1\n2\n");
  p.useCopy("old");
  await p.sync("id\n1\n2\n3\n");
  expect(p.destination()).toBe("id\n1\n2\n3\n");
});
