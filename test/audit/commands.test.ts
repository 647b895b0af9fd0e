import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { verify } from "../../src/audit/index.js";
import { createPipeline } from "../support/pipeline.js";
import { createProject } from "../support/project.js";
import { expectIntact, rowtrail, tamperWith } from "./support.js";

let project;
let copy;
beforeAll(async () => {
  [project, copy] = await Promise.all([createProject(), createProject()]);
  const left = await createPipeline(project, { name: "former", key: ["org", "id"] });
  await left.sync([1, 2].map((id) => ({ org: "acme", id, name: `name${id}` })));
  await createPipeline(project);
  await createPipeline(copy);
});
afterAll(() => Promise.all([project.close(), copy.close()]));

test("a pipeline that left the configuration is erased, verified and moved", async () => {
  expect(await rowtrail(project, "erase", "former", "org=acme,id=2", "--reason", "Ticket 77")).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^former: erased 1 row version, 0 planned changes and 0 notes\n/),
  });
  const verified = await rowtrail(project, "verify");
  const [, head] = /^former: intact \(8 events, 1 snapshot, 2 row versions, 1 erasure\)\n {2}head (\w{64})\n$/.exec(
    verified.stdout,
  );
  const file = join(project.directory, "log.backup");
  expect((await rowtrail(project, "store", "export", file)).stdout).toMatch(/^Exported 1 pipeline \(8 events/);
  expect(JSON.parse((await rowtrail(copy, "store", "import", file, "--json")).stdout)).toMatchObject({
    file,
    events: 8,
  });
  const moved = await rowtrail(copy, "verify", "former", "--head", `former=${head}`, "--json");
  expect([moved.status, JSON.parse(moved.stdout)]).toMatchObject([0, { ok: true, pipelines: [{ head }] }]);
});

test("verify exits 1 and names what was altered", async () => {
  await project.store.sql.begin((tx) =>
    tx.unsafe(
      "set local session_replication_role = replica; update rowtrail.row_versions set data = '[]' where id = 1",
    ),
  );
  expect(await rowtrail(project, "verify")).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('Pipeline "former", snapshot 1, key org="acme", id="1": Row version 1 was altered'),
  });
});

test.each([
  [["verify", "--head", "abc"], "isn't a head"],
  [["erase", "former", "org=acme,id=1"], "--reason"],
])("%j is bad usage", async (args, message) => {
  expect(await rowtrail(project, ...args)).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
});

test("store rebuild mends what verify finds in a projection, and refuses a damaged log", async () => {
  await tamperWith(copy, "update runs set triggered_by = 'someone'");
  expect((await verify(copy.store)).ok).toBe(false);
  expect(await rowtrail(copy, "store", "rebuild")).toMatchObject({
    status: 0,
    stdout: "Rebuilt 1 pipeline from 8 events.\n",
  });
  await expectIntact(copy);
  await tamperWith(copy, "delete from events where position = 3");
  const refused = await rowtrail(copy, "store", "rebuild");
  expect(refused).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/Event 3 was removed. Nothing was rebuilt/),
  });
});
