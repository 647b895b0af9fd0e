import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { createPipeline } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { erase, HOLD_PAY, pruneLater } from "./support.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(() => project.close());

/** As JSON, so that names stay as SQL has them. */
async function select(p, columns, view, order) {
  const query = `select to_json(v) as row from (
    select ${columns} from rowtrail.${view} where pipeline = '${p.name}' order by ${order}) v`;
  return (await project.store.sql.unsafe(query)).map(({ row }) => row);
}

test("row_history shows each change as the API does, through changes of columns", async () => {
  const p = await createPipeline(project, { columns: { price: "decimal", ratio: "float", doc: "json" } });
  const first = { id: 1, name: "ash", price: "1.50", ratio: 0.25, ok: true, doc: { a: [1, null] }, big: "x" };
  await p.sync([first, { id: 2, ratio: "NaN" }]);
  await p.sync([
    { ...first, name: " ash " },
    { id: 2, ratio: "NaN" },
  ]);
  await p.sync(`[{"id": 1, "huge": 9007199254740993, "name": "elm", "price": 2, "ratio": 1, "doc": null}]`);
  const changes = [...(await p.changes(1)), ...(await p.changes(3))];
  expect(changes).toHaveLength(4);
  expect(await select(p, "kind, key, before, after", "row_history", "change_id")).toEqual(
    changes.map(({ kind, key, before, after }) => ({ kind, key: String(key.id), before, after })),
  );
});

test("text that Postgres can't hold becomes U+FFFD, and text that only looks like it stays", async () => {
  const p = await createPipeline(project, { columns: { doc: "json" } });
  await p.sync([{ id: 1, nul: "a\0b\\\0", half: "\ud800😀", look: "\\u0000\\\\u0000", doc: { "k\0": "\0" } }]);
  const after = {
    id: 1,
    nul: "a\ufffdb\\\ufffd",
    half: "\ufffd😀",
    look: "\\u0000\\\\u0000",
    doc: { "k\ufffd": "\ufffd" },
  };
  expect(await select(p, "after", "row_history", "1")).toEqual([{ after }]);
});

test("field_history has a row for each changed value, and neither view shows what was erased or pruned", async () => {
  const p = await createPipeline(project, { staging: { retention: 1, historyDays: 1 } });
  for (const pay of [1, 2, 3]) await p.sync([1, 2].map((id) => ({ id, name: "ash", pay })));
  await erase(project, p, 2);
  const fields = () => select(p, "snapshot, column_name, before, after", "field_history", "1, 2");
  expect((await fields()).map(Object.values)).toEqual([
    [1, "id", null, "1"],
    [1, "name", null, "ash"],
    [1, "pay", null, "1"],
    [2, "pay", "1", "2"],
    [3, "pay", "2", "3"],
  ]);
  await pruneLater(project, p);
  expect((await fields()).map(Object.values)).toEqual([[3, "pay", "2", "3"]]);
  expect(await select(p, "snapshot, before_pruned", "row_history", "1")).toEqual([
    { snapshot: 2, before_pruned: true },
    { snapshot: 3, before_pruned: false },
  ]);
});

test("run_history and decision_history show runs, errors and who decided what", async () => {
  const p = await createPipeline(project, { to: "json", gate: HOLD_PAY });
  await p.sync([{ id: 1, pay: 1 }]);
  await p.reject(await p.sync([{ id: 1, pay: 2 }]), { comment: "Too much" });
  const { error } = await p.sync([{ id: 1 }, { id: 1 }]);
  expect(await select(p, "status, snapshot, row_count, inserts, withheld, error", "run_history", "queued_at")).toEqual([
    { status: "SUCCEEDED", snapshot: 1, row_count: 1, inserts: 1, withheld: 0, error: null },
    { status: "REJECTED", snapshot: 2, row_count: 1, inserts: 0, withheld: 1, error: null },
    { status: "FAILED", snapshot: null, row_count: null, inserts: null, withheld: 0, error },
  ]);
  expect(await select(p, "verdict, decided_by, comment, updates", "decision_history", "decided_at")).toEqual([
    { verdict: "APPROVED", decided_by: null, comment: null, updates: 0 },
    { verdict: "HELD", decided_by: null, comment: null, updates: 1 },
    { verdict: "REJECTED", decided_by: "reviewer", comment: "Too much", updates: 1 },
  ]);
});

test.skipIf(!hasPostgres)(
  "the manual's GRANT lets a role run its example, read the views, and nothing else",
  async () => {
    const { sql } = project.store;
    const role = `reporting_${randomBytes(4).toString("hex")}`;
    const manual = readFileSync(new URL("../../docs/reference/audit.md", import.meta.url), "utf8");
    const [grant, example] = [...manual.matchAll(/```sql\n(.*?)```/gs)].map(([, code]) => code);
    const p = await createPipeline(project, { name: "customers" });
    for (const plan of ["basic", "gold"]) await p.sync([{ id: 42, plan }]);
    const asRole = (statement) =>
      sql.begin(async (tx) => {
        await tx.unsafe(`set local role ${role}`);
        return tx.unsafe(statement);
      });
    await sql.unsafe(`create role ${role}; ${grant.replaceAll("reporting", role)}`);
    try {
      expect((await asRole(example)).at(-1)).toMatchObject({ before: "basic", after: "gold" });
      for (const view of ["row", "field", "run", "decision"]) {
        await asRole(`select * from rowtrail.${view}_history`);
        await expect(sql.unsafe(`delete from rowtrail.${view}_history`)).rejects.toThrow("cannot delete from view");
      }
      await expect(asRole("select * from rowtrail.pipelines")).rejects.toThrow("permission denied");
    } finally {
      await sql.unsafe(`drop owned by ${role}; drop role ${role}`);
    }
  },
);
