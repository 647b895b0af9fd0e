import { rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { restore, verify } from "../../src/audit/index.js";
import { syncNow } from "../../src/runs/index.js";
import { dumpPipeline } from "../support/dump.js";
import { createPipeline, numbered, stats } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";

let project, other;
beforeAll(async () => {
  [project, other] = await Promise.all([createProject(), createProject()]);
});
afterAll(async () => {
  expect((await verify(project.store)).problems).toEqual([]);
  await Promise.all([project.close(), other.close()]);
});

const trees = (...names) => names.map((name, at) => ({ id: at + 1, name }));
const HOLD_UPDATES = { gate: { rules: [{ name: "updates", action: "hold", kinds: ["UPDATE"] }] } };

describe.each(["json", ...(hasPostgres ? ["table"] : [])])("a %s destination", (to) => {
  async function synced(settings = {}) {
    const p = await createPipeline(project, { to, ...settings });
    await p.sync(trees("ash", "elm", "fir"));
    p.overwrite = async (rows) => {
      if (to === "json") return project.write(`${p.name}_out.json`, JSON.stringify(rows));
      const { sql } = project.database;
      await sql`truncate ${sql(`${p.name}_out`)}`;
      if (rows.length > 0) await sql`insert into ${sql(`${p.name}_out`)} ${sql(rows)}`;
    };
    return p;
  }

  async function expectRepair(p, expected) {
    const report = await p.sync();
    expect(report).toMatchObject({ status: "SUCCEEDED", stats: expected });
    expect(report.warnings).toEqual([expect.stringMatching(/^The destination may have changed .* read again: \w+/)]);
    expect(await p.events(["DestinationChanged"])).toMatchObject([{ runId: report.run }]);
    expect(await p.destination()).toEqual(trees("ash", "elm", "fir"));
    expect(await p.sync()).toMatchObject({ stats: stats(0, 0, 0), warnings: [] });
  }

  test("that was emptied is filled again, and the run says why", async () => {
    const p = await synced();
    await p.overwrite([]);
    await expectRepair(p, stats(3, 0, 0));
  });

  test("that was edited is repaired, though it has as many rows and bytes as before", async () => {
    const p = await synced();
    await p.overwrite(trees("ash", "oak", "fir"));
    await expectRepair(p, stats(0, 1, 0));
  });

  test("that is gone is made again", async () => {
    const p = await synced();
    if (to === "json") rmSync(join(project.directory, `${p.name}_out.json`));
    else await project.database.sql.unsafe(`drop table ${p.name}_out`);
    await expectRepair(p, stats(3, 0, 0));
  });

  test("that a second store has synced is repaired", async () => {
    const p = await synced();
    p.setSource(trees("ash", "oak", "fir", "yew"));
    await syncNow(other.store, p.config, { triggeredBy: "test", reconcile: false });
    p.setSource(trees("ash", "elm", "fir"));
    await expectRepair(p, stats(0, 1, 1));
  });

  test("that is newer than the store is repaired", async () => {
    const p = await synced();
    const putBack = await dumpPipeline(project.store, await p.id());
    await p.sync(trees("ash", "oak"));
    await putBack();
    p.setSource(trees("ash", "elm", "fir"));
    await expectRepair(p, stats(1, 1, 0));
  });

  test("is repaired through the gate", async () => {
    const p = await synced(HOLD_UPDATES);
    await p.overwrite(trees("ash", "oak", "fir"));
    const held = await p.sync();
    expect(await p.plan(held)).toMatchObject([{ state: "HELD", before: { name: "oak" }, after: { name: "elm" } }]);
    expect(await p.approve(held)).toMatchObject({ status: "SUCCEEDED" });
    expect(await p.destination()).toEqual(trees("ash", "elm", "fir"));
  });

  test("keeps an edit that no reviewer saw, when its row is approved", async () => {
    const p = await synced(HOLD_UPDATES);
    const held = await p.sync(trees("ash", "oak", "fir"));
    await p.overwrite(trees("ash", "box", "fir"));
    const error = expect.stringMatching(/Nothing was delivered, .* 1 approved row has changed .* Sync again/);
    expect(await p.approve(held)).toMatchObject({ status: "FAILED", error });
    expect(await p.destination()).toEqual(trees("ash", "box", "fir"));
    expect(await p.plan(await p.sync())).toMatchObject([{ state: "HELD", before: { name: "box" } }]);
  });

  test("gets an approval that is then no success, when another row was edited during the hold", async () => {
    const p = await synced(HOLD_UPDATES);
    const held = await p.sync(trees("ash", "oak", "fir"));
    await p.overwrite(trees("ash", "elm"));
    const error = expect.stringMatching(/were delivered, but the destination now differs in 1 row/);
    expect(await p.approve(held)).toMatchObject({ status: "FAILED", error });
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(1, 0, 0) });
    expect(await p.destination()).toEqual(trees("ash", "oak", "fir"));
  });

  test("that was only written anew takes an approval, also through transformers", async () => {
    const insertionTransformers = [{ transformer: "strings.uppercase", config: { inField: "name" } }];
    const p = await synced({ ...HOLD_UPDATES, insertionTransformers });
    const held = await p.sync(trees("ash", "oak", "fir"));
    await p.overwrite(trees("ASH", "ELM", "FIR").reverse());
    expect(await p.approve(held)).toMatchObject({ status: "SUCCEEDED" });
    expect(await p.destination()).toEqual(trees("ASH", "OAK", "FIR"));
    expect(await p.sync()).toMatchObject({ stats: stats(0, 0, 0), warnings: [] });
  });

  test("that changes while a restore waits doesn't make that a success", async () => {
    const p = await synced();
    await p.sync(trees("ash", "oak", "fir"));
    const { id } = await restore(project.store, p.config, { snapshot: 1, by: "test" });
    await p.overwrite(trees("ash", "box", "fir"));
    expect(await p.approve({ run: id })).toMatchObject({
      status: "HELD",
      error: expect.stringContaining("restore again"),
    });
    await p.overwrite(trees("ash", "oak", "fir", "yew"));
    expect(await p.approve({ run: id })).toMatchObject({
      status: "FAILED",
      error: expect.stringContaining("1 row"),
    });
    expect(await p.destination()).toEqual(trees("ash", "elm", "fir", "yew"));
  });
});

test.runIf(hasPostgres)("a time that the table's trigger stamps over the source's is no drift", async () => {
  const p = await createPipeline(project, { to: "table", columns: { at: "timestamptz" } });
  const run = (text) => project.database.sql.unsafe(text.replaceAll("@", `${p.name}_out`));
  const named = (name) => numbered(3, () => ({ name, at: "2020-01-01T00:00:00Z" }));
  await p.sync(named("ash"));
  await run(`create function @_f() returns trigger language plpgsql as 'begin new.at = now(); return new; end';
    create trigger stamp before update on @ for each row execute function @_f()`);
  expect(await p.sync(named("elm"))).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 3, 0) });
  expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0) });
  await run("update @ set name = 'oak' where id = 1");
  expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 1, 0) });
  await run("drop trigger stamp on @");
  expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 3, 0) });
});

test.runIf(hasPostgres).each([
  ["replaces a value", "before update", "new.name := upper(new.name); return new"],
  ["deletes another row", "after update", "delete from @ where id = 3; return new"],
])("a delivery is no success when a trigger %s", async (_what, when, body) => {
  const p = await createPipeline(project, { to: "table" });
  await p.sync(trees("ash", "elm", "fir"));
  await project.database.sql.unsafe(
    `create function @_meddle() returns trigger language plpgsql as $$ begin ${body}; end $$;
    create trigger meddle ${when} on @ for each row execute function @_meddle()`.replaceAll("@", `${p.name}_out`),
  );
  const error = expect.stringMatching(/differs in 1 row: .* a trigger/);
  expect(await p.sync(trees("ash", "oak", "fir"))).toMatchObject({ status: "FAILED", error });
  await project.database.sql.unsafe(`drop trigger meddle on ${p.name}_out`);
  expect(await p.sync()).toMatchObject({ status: "SUCCEEDED" });
  expect(await p.destination()).toEqual(trees("ash", "oak", "fir"));
});
