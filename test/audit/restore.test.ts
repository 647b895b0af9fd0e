import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { restore, revert } from "../../src/audit/index.js";
import { reportOn } from "../../src/runs/index.js";
import { anyDestination, createPipeline, stats } from "../support/pipeline.js";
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
    expect(await p.destination()).toEqual([row(1, "a "), row(2, "b"), row(4, "by hand")]);
  });

  test("takes a later restatement for a row whose earlier versions are pruned, and is refused once it is", async () => {
    p = await createPipeline(project, { to: "json", ...OFF, staging: { retention: 1, historyDays: 1 } });
    await p.sync([row(1), row(2)]);
    await p.sync([row(1, "a "), row(2)]);
    await p.sync();
    await pruneLater(project, p, 1);
    await p.sync();
    await p.sync([row(1, " a"), row(2)]);
    await p.sync([row(1, " a"), row(2, "b")]);
    await p.sync();
    project.write(`${p.name}_out.json`, JSON.stringify([row(1, "by hand"), row(2, "b")]));
    await p.approve(await restoring(3));
    expect(await p.destination()).toEqual([row(1, " a"), row(2)]);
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

describe.each([...new Set(["json", anyDestination])])("in a %s", (to) => {
  const reverting = async ({ run }) =>
    reportOn(project.store.sql, await revert(project.store, p.config, { run, by: "test" }));
  const approved = async (report) =>
    expect(await p.approve(report)).toMatchObject({ status: "SUCCEEDED", error: null });

  test("a restore and a revert across a rename write today's names", async () => {
    p = await createPipeline(project, { to, ...OFF });
    await p.sync([row(1), row(2)]);
    const bad = await p.sync([row(1, "bad"), row(3)]);
    await p.configure({ renamedColumns: { title: "name", no: "id" } });
    const titled = (no, title = "a") => ({ no, title });
    const rows = async () => (await p.destination()).sort((a, b) => a.no - b.no);
    await p.sync([titled(1, "bad"), titled(3), titled(4)]);

    const undoing = await reverting(bad);
    expect(undoing).toMatchObject({ stats: stats(1, 1, 1), withheld: 0, warnings: [] });
    await approved(undoing);
    expect(await rows()).toEqual([titled(1), titled(2), titled(4)]);

    const held = await restoring(2, { keys: ["1", "2", "3"] });
    expect(held).toMatchObject({ stats: stats(1, 1, 1), warnings: [] });
    if (to === "table") await sql("update @_out set title = 'by hand' where no = 4");
    else project.write(`${p.name}_out.json`, JSON.stringify([titled(1), titled(2), titled(4, "by hand")]));
    await approved(held);
    expect(await rows()).toEqual([titled(1, "bad"), titled(3), titled(4, "by hand")]);
    expect(await p.sync()).toMatchObject({ stats: stats(0, 1, 0) });
  });

  test("a restore and a revert across a change of key find the same rows", async () => {
    const coded = (id, name = "a", code = `c${id}`) => ({ id, name, code });
    p = await createPipeline(project, { to, ...OFF, key: "id" });
    const first = [1, 2, 3, 5].map((id) => coded(id));
    await p.sync(first);
    const second = [coded(1, "bad"), coded(4), coded(5, "bad", "moved")];
    const bad = await p.sync(second);
    await p.configure({ key: "code" });
    await approved(await p.sync(second));
    const third = [...second, coded(6, "later", "c3")];
    await p.sync(third);

    const undoing = await reverting(bad);
    expect(undoing).toMatchObject({ stats: stats(1, 2, 1), withheld: 1 });
    expect(undoing.warnings[0]).toContain('"code" is part of the key now');
    await approved(undoing);
    expect(await p.destination()).toEqual([coded(1), coded(2), coded(5, "a", "moved"), coded(6, "later", "c3")]);

    const some = await restoring(2, { keys: ["\\3:c1"] });
    expect((await p.plan(some)).map(({ key }) => key)).toEqual([{ id: 1 }]);
    await p.reject(some);
    const held = await restoring(1);
    await approved(held);
    expect(await p.destination()).toEqual(first);
    const back = await reverting(held);
    expect(back).toMatchObject({ stats: stats(0, 1, 0), withheld: 0, warnings: { length: 1 } });
    await approved(back);
    expect(await p.destination()).toEqual([coded(1), coded(2), coded(5), coded(6, "later", "c3")]);
    await p.sync();
    expect(await p.destination()).toEqual(third);
  });

  test("a key that came with a new column is left out by what goes back before it", async () => {
    p = await createPipeline(project, { to, ...OFF, key: "id" });
    await p.sync([row(1), row(2)]);
    const bad = await p.sync([row(1, "bad")]);
    await p.configure({ key: "code" });
    const rekeying = await p.sync([row(1, "bad", { code: "x" }), row(3, "a", { code: "y" })]);
    await approved(rekeying);

    const undoing = await reverting(bad);
    expect(undoing.warnings).toEqual([expect.stringContaining("It leaves out 1 row")]);
    await approved(undoing);
    await approved(await reverting(rekeying));
    expect(await p.destination()).toEqual([row(1, "a", { code: "x" })]);
    await approved(await restoring(2));
    expect(await p.destination()).toEqual([row(1, "bad", { code: "x" })]);
  });
});
