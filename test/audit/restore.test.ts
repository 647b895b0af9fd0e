import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { restore } from "../../src/audit/index.js";
import { reportOn } from "../../src/runs/index.js";
import { anyDestination, createPipeline, stats } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { expectIntact, pruneLater } from "./support.js";

let project;
let p;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());
afterEach(() => expectIntact(project, p));

const OFF = { gate: { mode: "off" } };
const row = (id, name = "a", more = {}) => ({ id, name, ...more });
const sql = (text) => project.database.sql.unsafe(text.replaceAll("@", p.name));
const restoring = async (snapshot, more) =>
  reportOn(project.store.sql, await restore(project.store, p.config, { snapshot, by: "test", ...more }));

describe("a purged snapshot", () => {
  test("is restored from row history, also when the destination has to be looked at again", async () => {
    p = await createPipeline(project, { to: "json", ...OFF, staging: { retention: 1 } });
    await p.sync([row(1), row(2), row(3)]);
    await p.sync([row(1, "a "), row(2, "b")]);
    await p.sync([row(1, "c"), row(3), row(4)]);
    await p.sync();
    const held = await restoring(2, { keys: ["1", "2", "3"] });
    expect(held).toMatchObject({ status: "HELD", stats: stats(1, 1, 1) });
    project.write(`${p.name}_out.json`, JSON.stringify([row(1, "c"), row(3), row(4, "by hand")]));
    expect(await p.approve(held)).toMatchObject({ status: "SUCCEEDED" });
    expect(await p.destination()).toEqual([row(1), row(2, "b"), row(4, "by hand")]);
  });

  test("takes a later restatement for a row whose earlier versions are pruned, and is refused once it is", async () => {
    p = await createPipeline(project, { to: "json", ...OFF, staging: { retention: 1, historyDays: 1 } });
    await p.sync([row(1), row(2)]);
    await p.sync([row(1, "a "), row(2)]);
    await p.sync();
    await pruneLater(project, p, 1);
    await p.sync([row(1, " a"), row(2, "b")]);
    await p.sync();
    const held = await restoring(3);
    expect(held).toMatchObject({ stats: stats(0, 1, 0) });
    await p.approve(held);
    expect(await p.destination()).toEqual([row(1), row(2)]);
    await expect(restoring(1)).rejects.toMatchObject({ code: "SNAPSHOT_PURGED" });
  });
});

describe("a column that came later", () => {
  test("is named in the hold, and in a warning when there is nothing to hold", async () => {
    p = await createPipeline(project, { to: anyDestination, ...OFF });
    await p.sync([row(1)]);
    await p.sync([row(1, "b", { age: 7 })]);
    const said = `Snapshot 1 doesn't have the column "age", which keeps its present values`;
    const held = await restoring(1);
    expect(held).toMatchObject({ reasons: expect.arrayContaining([said]), warnings: [`${said}.`] });
    expect((await p.plan(held))[0].reasons).toContain(said);
    await p.approve(held);
    expect(await p.destination()).toEqual([row(1, "a", { age: 7 })]);
    expect(await restoring(1)).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0), warnings: [`${said}.`] });
    expect(await restoring(2)).toMatchObject({ warnings: [] });
  });

  test("is named for a destination as it was found", async () => {
    p = await createPipeline(project, { to: "json", ...OFF });
    project.write(`${p.name}_out.json`, JSON.stringify([row(1, "old")]));
    await p.sync([row(1, "b", { age: 7, pay: 1 })]);
    expect((await restoring(0)).warnings).toEqual([
      'The destination was found without the columns "age", "pay", which keep their present values.',
    ]);
  });
});
