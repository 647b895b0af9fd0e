import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { findPostgresPrograms } from "../../scripts/throwaway-cluster.js";
import { restore } from "../../src/audit/index.js";
import { readDestination } from "../../src/delivery/index.js";
import { readPipeline } from "../../src/history/index.js";
import { readRun } from "../../src/runs/index.js";
import { prepareQueue, triggerSync } from "../../src/worker/index.js";
import { createPipeline, numbered, stats } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { erase, expectIntact, HOLD_PAY, stageOnly, whileRefusing, withOpenIntent } from "./support.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(async () => {
  await expectIntact(project).finally(project.close);
});

const paid = (...pays) => numbered(pays.length, (id) => ({ pay: pays[id - 1] }));
const pgDump = join(findPostgresPrograms() ?? "", "pg_dump");

test.skipIf(!hasPostgres || !existsSync(pgDump))("a pg_dump holds neither the key nor its values", async () => {
  const { store, database, storeUrl } = project;
  const key = "ada.byron@example.org";
  const secrets = [key, "Marylebone", "Piccadilly", "Chelsea", "Brixton", "Camden", "Hackney", "Peckham"];
  const p = await createPipeline(project, { to: "table", gate: HOLD_PAY, ignoreColumns: ["seen"] });
  const rows = (row) => [
    { id: key, street: "Piccadilly", pay: 1, seen: "x", ...row },
    { id: "other@example.org", street: "Strand", pay: 1, seen: "x" },
  ];
  await p.sync(rows({ street: "Marylebone" }));
  await p.sync(rows());
  await p.sync(rows({ seen: "Chelsea" }));
  await database.sql`update ${database.sql(`${p.name}_out`)} set street = 'Brixton' where id = ${key}`;
  await p.sync(rows(), { reconcile: true });
  const failed = await whileRefusing(project, p, () => p.sync(rows({ street: "Camden" })));
  await p.reject(await p.sync(rows({ street: "Hackney", pay: 2 })), { comment: "She never left MARYLEBONE" });
  await erase(project, p, "someone@example.org", `Asked for by ${key}`);
  p.setSource(rows({ street: "Peckham" }));
  await stageOnly(project, p);
  await prepareQueue(store);
  await triggerSync(store, p.config, { triggeredBy: "test", reconcile: false });
  const found = () => {
    const dump = execFileSync(pgDump, [storeUrl], { encoding: "utf8", maxBuffer: 2 ** 28 }).toLowerCase();
    const forms = (text) => [text.toLowerCase(), Buffer.from(text).toString("hex")];
    return [...secrets, "Strand"].filter((text) => forms(text).some((form) => dump.includes(form)));
  };
  expect(found()).toEqual([...secrets, "Strand"]);

  expect(await erase(project, p, key, `${key} of Piccadilly asked`)).toMatchObject({ versions: 6, notes: 3 });
  expect(found()).toEqual(["Strand"]);
  expect((await readRun(store.sql, failed.run)).error).toBe(null);
  expect((await p.events(["RowErased"])).at(-1)).toMatchObject({
    data: { by: "admin" },
    note: "[erased] of [erased] asked",
  });
  expect(await store.sql`select from rowtrail.fingerprints where pipeline_id = ${await p.id()}`).toHaveLength(0);
  await p.sync(undefined, { reconcile: true });
  expect(found()).toEqual(["Strand"]);
  expect((await expectIntact(project, p)).erasures).toBe(2);
});

test("later syncs neither store nor deliver the key, and its absence is no DELETE", async () => {
  const p = await createPipeline(project, { from: "csv", to: "json", staging: { chunkSize: 2 } });
  const csv = (second) => `id,pay\n1,1\n${second}3,1\n`;
  await p.sync(csv("2,1\n"));
  await p.sync();
  await erase(project, p, 2);
  expect(await readPipeline(project.store.sql, await p.id())).toMatchObject({ filled: [2, 2] });
  expect((await readDestination(project.store.sql, await p.id())).rows).toBe(2);
  for (const [second, reconcile] of [["2,1\n"], ["2,1\n"], ["2,5\n"], ["2,5\n", true], [""], ["", true]]) {
    const report = await p.sync(csv(second), { reconcile: reconcile ?? false });
    expect(report).toMatchObject({ status: "SUCCEEDED", rows: 2, stats: stats(0, 0, 0) });
  }
  expect((await p.rows(1)).map(({ id }) => id)).toEqual([1, 3]);
  expect([await p.rowHistory(2), await p.changes(1, 8), await p.destination()]).toEqual([
    [],
    [],
    paid(1, 1, 1).toSpliced(1, 1),
  ]);
  expect((await restore(project.store, p.config, { snapshot: 1, by: "test" })).stats).toEqual(stats(0, 0, 0));
});

test("a held run loses the change, and ends once it holds nothing", async () => {
  const p = await createPipeline(project, { to: "json", gate: HOLD_PAY });
  await p.sync(paid(1, 1, 1));
  const held = await p.sync(paid(2, 2, 1));
  const run = () => readRun(project.store.sql, held.run);
  await erase(project, p, 1);
  expect(await run()).toMatchObject({ status: "HELD", stats: stats(0, 1, 0) });
  expect(await p.plan(held)).toMatchObject([{ key: { id: 2 } }]);
  await expectIntact(project, p);
  await erase(project, p, 2);
  expect(await run()).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0) });
  expect(await p.holds()).toMatchObject({ heldRun: undefined, held: 0 });
  await expectIntact(project, p);
  expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 0) });
  expect(await p.destination()).toEqual([{ id: 3, pay: 1 }]);
});

test("a restore that held only that row no longer keeps syncs out", async () => {
  const p = await createPipeline(project, { to: "json" });
  await p.sync(paid(1, 1));
  await p.sync(paid(2, 1));
  await restore(project.store, p.config, { snapshot: 1, by: "test" });
  await erase(project, p, 1);
  expect((await p.sync()).status).toBe("SUCCEEDED");
});

test("an open intent is replayed without the key", async () => {
  const p = await createPipeline(project, { to: "json" });
  await p.sync(paid(1));
  const interrupted = await withOpenIntent(project, () => p.sync(paid(1, 2, 3)));
  project.write(`${p.name}_out.json`, JSON.stringify(paid(1)));
  await erase(project, p, 2);
  await expectIntact(project, p);
  expect((await p.sync()).stats).toEqual(stats(0, 0, 0));
  expect((await p.destination()).map(({ id }) => id)).toEqual([1, 3]);
  expect((await p.documents(interrupted))[0].inserts).toEqual([{ id: 3, pay: 3 }]);
  expect((await readDestination(project.store.sql, await p.id())).rows).toBe(2);
});

test("a key that was never seen is kept out, and erasing again removes only later mentions", async () => {
  const p = await createPipeline(project, { to: "json", gate: HOLD_PAY });
  await p.sync(paid(1));
  const nothing = { versions: 0, planEntries: 0, notes: 0, copies: 0, destinationRows: 0 };
  expect(await erase(project, p, 2)).toEqual({ ...nothing, repeated: false });
  expect(await erase(project, p, 2)).toEqual({ ...nothing, repeated: true });
  expect(await p.events(["RowErased"])).toHaveLength(1);
  await p.approve(await p.sync(paid(5, 5)), { comment: "As for customer 2" });
  expect(await p.destination()).toEqual(paid(5));
  expect(await erase(project, p, 2)).toEqual({ ...nothing, notes: 1, repeated: true });
  expect((await expectIntact(project, p)).erasures).toBe(1);
});

test.each([" ", "x".repeat(10_001)])("an erasure without a fitting reason is refused (%#)", async (reason) => {
  const p = await createPipeline(project);
  await p.sync(paid(1));
  await expect(erase(project, p, 1, reason)).rejects.toMatchObject({ code: "BAD_REASON" });
  expect(await p.rows()).toEqual(paid(1));
});
