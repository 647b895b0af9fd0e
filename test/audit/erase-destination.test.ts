import { readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { previewErasure, restore } from "../../src/audit/index.js";
import { deliveryEvent, destinationOf, readBaseline, readDestination } from "../../src/delivery/index.js";
import { readPipeline } from "../../src/history/index.js";
import { append } from "../../src/store/index.js";
import { startApi } from "../connectors/rest/api.js";
import { anyDestination, createPipeline, numbered, stats } from "../support/pipeline.js";
import { hasPostgres } from "../support/postgres.js";
import { createProject, fileSource } from "../support/project.js";
import { erase, eraseKeeping, expectIntact, HOLD_PAY, readmit, stageOnly, whileRefusing } from "./support.js";

let project;
beforeAll(async () => {
  project = await createProject();
});
afterAll(async () => {
  await expectIntact(project).finally(project.close);
});

const people = (...ids) => ids.map((id) => ({ id, name: `name${id}`, pay: 1 }));
const idsIn = async (p) => (await p.destination()).map(({ id }) => id);
const deleted = async (p) => (await p.events(["ErasedRowsDeleted"])).map(({ data }) => data.rows);
const run = (text) => project.database.sql.unsafe(text);
const QUIET = { status: "SUCCEEDED", stats: stats(0, 0, 0) };

/** The next sync finds the destination as the log expects it, and so doesn't read it. */
async function expectKnown(p) {
  const { sql } = project.store;
  const { witness, basis } = await readDestination(sql, await p.id());
  const signal = new AbortController().signal;
  const { difference } = await destinationOf(p.config).inspect(witness, signal);
  expect([difference, basis]).toEqual([undefined, expect.any(String)]);
}

async function synced(settings = {}, rows = people(1, 2, 3)) {
  const p = await createPipeline(project, { to: anyDestination, ...settings });
  expect((await p.sync(rows)).status).toBe("SUCCEEDED");
  return p;
}

async function preview(p, key) {
  const pipeline = await readPipeline(project.store.sql, await p.id());
  return previewErasure(project.store, pipeline, { key: String(key), reason: "Asked", by: "admin", config: p.config });
}

describe("erasing", () => {
  test.each([...new Set(["json", anyDestination])])("deletes the row in a %s destination", async (to) => {
    const p = await synced({ to });
    const events = await p.events();
    const foreseen = await preview(p, 2);
    expect([await p.events(), await idsIn(p)]).toEqual([events, [1, 2, 3]]);
    const erased = await erase(project, p, 2);
    expect(erased).toMatchObject({ versions: 1, planEntries: 1, destinationRows: 1 });
    expect(foreseen).toMatchObject(erased);
    expect(await p.destination()).toEqual(people(1, 3));
    await expectKnown(p);
    expect(await p.sync()).toMatchObject({ ...QUIET, warnings: [] });
    expect([await p.destination(), await deleted(p)]).toEqual([people(1, 3), [1]]);
  });

  test("finds a row by its key, addresses it as it was written, and passes over filters", async () => {
    const sources = [fileSource("csv", "renamed.csv")];
    const p = await synced({
      to: "json",
      sources,
      destination: "csv",
      insertionTransformers: [{ transformer: "frames.rename_columns", config: { columns: { id: "code" } } }],
      deletionTransformers: [{ transformer: "frames.filter", config: { filter: { pay: 0 } } }],
    });
    await erase(project, p, 2);
    expect(readFileSync(join(project.directory, "renamed.csv"), "utf8")).toBe("code,name,pay\n1,name1,1\n3,name3,1\n");
  });

  test("delivers nothing else: a held column stays out of the file", async () => {
    const sources = [fileSource("csv", "held.csv")];
    const p = await createPipeline(project, { to: "json", sources, destination: "csv", gate: { mode: "manual" } });
    await p.approve(await p.sync(numbered(2)));
    const held = await p.sync(numbered(2, () => ({ pay: 1 })));
    await erase(project, p, 2);
    const text = () => readFileSync(join(project.directory, "held.csv"), "utf8");
    expect(text()).toBe("id\n1\n");
    await p.approve(held);
    expect(text()).toBe("id,pay\n1,1\n");
  });

  test("fails while the destination can't be read, and the next sync finishes it", async () => {
    const p = await synced({ to: "json" });
    const path = join(project.directory, `${p.name}_out.json`);
    renameSync(path, `${path}.away`);
    project.write(`${p.name}_out.json`, "[{");
    await expect(erase(project, p, 2)).rejects.toThrow(/erased from the store, but not yet from the destination/);
    expect(await p.rows()).toEqual(people(1, 3));
    renameSync(`${path}.away`, path);
    expect(await p.sync()).toMatchObject(QUIET);
    expect(await idsIn(p)).toEqual([1, 3]);
  });

  test("deletes a row again that an older copy of the destination brings back", async () => {
    const p = await synced({ to: "json" });
    await erase(project, p, 2);
    project.write(`${p.name}_out.json`, JSON.stringify(people(1, 2, 3)));
    expect(await p.sync()).toMatchObject(QUIET);
    expect([await idsIn(p), await deleted(p)]).toEqual([
      [1, 3],
      [1, 1],
    ]);
  });

  test("leaves a table alone that the pipeline has never written", async () => {
    const p = await createPipeline(project, { to: "json", gate: { mode: "manual" } });
    project.write(`${p.name}_out.json`, JSON.stringify(people(1, 2)));
    await p.sync(people(1, 2, 3));
    await expect(erase(project, p, 2)).rejects.toThrow(/never delivered to this destination/);
    const held = await p.sync();
    expect([held.status, await idsIn(p)]).toEqual(["HELD", [1, 2]]);
    expect((await p.approve(held)).status).toBe("SUCCEEDED");
    expect(await idsIn(p)).toEqual([1, 3]);
  });

  test("takes a row out of the copy of an adopted table, and out of the comments that quote it", async () => {
    const p = await createPipeline(project, { to: "json", gate: { mode: "manual" } });
    project.write(`${p.name}_out.json`, JSON.stringify([{ ...people(1)[0], street: "Marylebone" }, ...people(2)]));
    await p.approve(await p.sync(people(1, 2, 3)), { comment: "She lives in Marylebone" });
    const counts = { copies: 1, notes: 1, destinationRows: 1 };
    expect([await preview(p, 1), await erase(project, p, 1)]).toMatchObject([counts, counts]);
    await p.approve({ run: (await restore(project.store, p.config, { snapshot: 0, by: "test" })).id });
    expect(await p.destination()).toEqual(people(2));
  });

  test("doesn't claim a destination that the configuration no longer names", async () => {
    const p = await synced();
    await expect(erase(project, p, 2, "Asked", { config: undefined })).rejects.toMatchObject({
      code: "NOT_CONFIGURED",
    });
    expect(await p.rows()).toEqual(people(1, 3));
    await erase(project, p, 2, "Asked", { config: undefined, keepDestination: true });
    expect(await p.sync()).toMatchObject(QUIET);
    expect(await idsIn(p)).toEqual([1, 2, 3]);
  });
});

describe.skipIf(!hasPostgres)("erasing in a database", () => {
  async function softly(more = {}) {
    const p = await createPipeline(project, { to: "table" });
    const soft = { soft_delete: true, deleted_field: "gone", deleted_value: "true" };
    await p.configure({ destinationConfig: { table: `${p.name}_out`, ...soft } });
    await p.sync(people(1, 2, 3, 4));
    if (!more.where) return p;
    const query = `select * from ${p.name}_out where ${more.where}`;
    await p.configure({ destinationConfig: { table: `${p.name}_out`, ...soft, query } });
    await p.sync(people(1, 2, 3, 4).slice(0, more.rows));
    return p;
  }
  const marks = async (p) => Object.fromEntries((await p.destination()).map(({ id, gone }) => [id, gone]));

  test.each([undefined, "not gone"])(
    "deletes for real under soft delete, also a marked row (query: %s)",
    async (where) => {
      const p = await softly({ where });
      await p.sync(people(1, 2, 3));
      for (const key of [2, 4]) expect((await erase(project, p, key)).destinationRows).toBe(1);
      await expectKnown(p);
      expect(await p.sync()).toMatchObject(QUIET);
      expect(await marks(p)).toEqual({ 1: false, 3: false });
    },
  );

  test("leaves a row that the destination's query doesn't select", async () => {
    const p = await softly({ where: "id < 4", rows: 3 });
    expect((await erase(project, p, 4)).destinationRows).toBe(0);
    expect(await idsIn(p)).toEqual([1, 2, 3, 4]);
  });

  test("a kept row's later delete is a mark, like any other", async () => {
    const p = await softly();
    await eraseKeeping(project, p, 2);
    for (const reconcile of [false, true]) expect(await p.sync(people(1, 3, 4), { reconcile })).toMatchObject(QUIET);
    expect(await marks(p)).toEqual({ 1: false, 2: true, 3: false, 4: false });
  });

  test("a row that must stay fails each run, without its values, and stops neither other rows nor changes", async () => {
    const rows = ["ada@example.org", "bob@example.org", "cy@example.org"].map((id) => ({ id, pay: 1 }));
    const p = await synced({}, rows);
    await run(`create table ${p.name}_orders (who text references ${p.name}_out);
      insert into ${p.name}_orders values ('ada@example.org')`);
    const messages = [await erase(project, p, rows[0].id).catch((error) => error.message)];
    messages.push(await whileRefusing(project, p, () => erase(project, p, rows[1].id).catch((error) => error.message)));
    const failed = await p.sync(rows.map((row) => ({ ...row, pay: 2 })));
    expect(failed).toMatchObject({ status: "FAILED", error: expect.stringContaining(`${p.name}_orders`) });
    for (const message of [...messages, failed.error]) {
      expect(message).toMatch(/erased/);
      expect(message).not.toMatch(/ada@|bob@/);
    }
    expect(await p.destination()).toEqual([rows[0], { ...rows[2], pay: 2 }]);
    await run(`delete from ${p.name}_orders`);
    expect(await p.sync()).toMatchObject(QUIET);
    expect(await idsIn(p)).toEqual([rows[2].id]);
  });

  test("takes other tables' rows along only where that is intended, and keeps no copy of them", async () => {
    const rows = ["ada", "bob", "cy", "di"].map((name) => ({ id: `${name}@example.org` }));
    const p = await synced({}, rows);
    const orders = `${p.name}_orders`;
    await run(`create table ${orders} (who text references ${p.name}_out on delete cascade);
      insert into ${orders} select id from ${p.name}_out, generate_series(1, 2)`);
    const refusal = new RegExp(`also delete 2 rows of public.${orders}.*cascades in destinationConfig`);
    await expect(preview(p, rows[0].id)).rejects.toThrow(refusal);
    await expect(erase(project, p, rows[0].id)).rejects.toThrow(refusal);
    expect(await run(`table ${orders}`)).toHaveLength(8);
    await p.configure({ destinationConfig: { table: `${p.name}_out`, cascades: [orders] } });
    expect((await preview(p, rows[0].id)).cascades).toMatchObject([{ action: "deleted", rows: 2 }]);
    expect((await p.sync(rows.slice(0, 3))).status).toBe("SUCCEEDED");
    expect(await run(`table ${orders}`)).toHaveLength(4);
    const copied = async () =>
      project.store.sql`select data from rowtrail.kept_rows where pipeline_id = ${await p.id()} and data is not null`;
    expect([...(await copied())]).toEqual(Array(2).fill({ data: '{"who":"di@example.org"}' }));
    expect((await erase(project, p, rows[3].id)).copies).toBe(2);
    expect(await copied()).toHaveLength(0);
  });

  test("a delete that a trigger swallows is no success", async () => {
    const p = await synced();
    await run(`create function swallow() returns trigger language plpgsql as $$ begin return null; end $$;
      create trigger swallow before delete on ${p.name}_out for each row execute function swallow()`);
    await expect(erase(project, p, 2)).rejects.toThrow(/not yet from the destination.*trigger/s);
    expect([(await p.sync()).status, await deleted(p)]).toEqual(["FAILED", []]);
  });

  test("a kept row goes before the row that takes its unique value", async () => {
    const p = await synced();
    await run(`create unique index on ${p.name}_out (name)`);
    await eraseKeeping(project, p, 2);
    expect((await p.sync([...people(1, 3), { id: 4, name: "name2", pay: 1 }])).status).toBe("SUCCEEDED");
    expect(await idsIn(p)).toEqual([1, 3, 4]);
  });
});

describe("a row that the destination keeps", () => {
  test("is neither planned nor logged, and goes when the source deletes it", async () => {
    const p = await synced({ from: "csv" }, "id,name\n1,a\n2,b\n3,c\n");
    await eraseKeeping(project, p, 2);
    for (const reconcile of [false, false, true]) {
      expect(await p.sync("id,name\n1,a\n2,changed\n3,c\n", { reconcile })).toMatchObject(QUIET);
    }
    expect((await p.destination())[1]).toEqual({ id: 2, name: "b" });
    const report = await p.sync("id,name\n1,a\n3,c\n");
    expect([report.status, await idsIn(p), await p.rowHistory(2)]).toEqual(["SUCCEEDED", [1, 3], []]);
    expect(await p.events(["ErasedRowsDeleted"])).toMatchObject([{ runId: report.run, data: { rows: 1 } }]);
    expect(report.warnings).toEqual(["It also deleted 1 erased row in the destination."]);
    await expectKnown(p);
  });

  test("stays when a run resumes past it", async () => {
    const p = await synced({ staging: { chunkSize: 2 } });
    await eraseKeeping(project, p, 2);
    await stageOnly(project, p);
    expect(await p.sync()).toMatchObject(QUIET);
    expect(await idsIn(p)).toEqual([1, 2, 3]);
  });

  test("stays while an emptied source is held or rejected, and after it is repaired", async () => {
    const p = await synced();
    await eraseKeeping(project, p, 2);
    await p.reject(await p.sync([]));
    await p.sync();
    expect(await p.sync(people(1, 2, 3))).toMatchObject(QUIET);
    expect(await idsIn(p)).toEqual([1, 2, 3]);
  });

  test("stays when paging misses it once", async () => {
    let hidden = false;
    const api = await startApi(({ query }) => {
      const rows = people(1, 2, 3, 4, 5, 6).filter(({ id }) => !hidden || id !== 3);
      const from = Number(query.offset ?? 0);
      if (from + 2 >= rows.length) hidden = false;
      return { data: rows.slice(from, from + 2) };
    });
    const p = await synced({
      sources: [{ name: "api", type: "Rest", connection: { settings: { base_url: api.url } } }],
      source: "api",
      sourceConfig: {
        listRequest: { path: "/", response: { items: "data" }, pagination: { type: "offset", pageSize: 2 } },
      },
    });
    await eraseKeeping(project, p, 3);
    hidden = true;
    expect(await p.sync()).toMatchObject(QUIET);
    expect([hidden, await idsIn(p)]).toEqual([false, [1, 2, 3, 4, 5, 6]]);
  });

  test.skipIf(!hasPostgres)("stays while the source is older than it was", async () => {
    const p = await createPipeline(project, { from: "table", to: "json" });
    await run(`create table ${p.name}_in (id int primary key); insert into ${p.name}_in values (1), (2)`);
    await p.sync();
    await eraseKeeping(project, p, 2);
    await run(`delete from ${p.name}_in where id = 2`);
    const [{ sql }, id] = [project.store, await p.id()];
    const { position } = (await readBaseline(sql, id)).source;
    const syncHavingSeen = async (order) => {
      const source = { position: { ...position, order } };
      await sql.begin((tx) => append(tx, [deliveryEvent("BaselineChanged", { pipelineId: id }, { source })]));
      await p.sync();
      return idsIn(p);
    };
    expect([await syncHavingSeen("9".repeat(30)), await syncHavingSeen("0")]).toEqual([[1, 2], [1]]);
  });

  test("goes once the held run is approved", async () => {
    const p = await synced({ gate: HOLD_PAY });
    await eraseKeeping(project, p, 2);
    const held = await p.sync([{ id: 1, name: "name1", pay: 2 }, ...people(3)]);
    expect(await idsIn(p)).toEqual([1, 2, 3]);
    await p.approve(held);
    expect(await idsIn(p)).toEqual([1, 3]);
  });
});

describe("readmitting", () => {
  test("brings the row back from a source that hasn't changed, also past an interrupted run", async () => {
    const p = await synced({ from: "csv" }, "id,name\n1,a\n2,b\n3,c\n");
    const before = await p.destination();
    await erase(project, p, 2);
    await p.sync();
    await stageOnly(project, p);
    await readmit(project, p, 2);
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(1, 0, 0) });
    expect(await p.destination()).toEqual(before);
    expect(await p.rowHistory(2)).toMatchObject([{ kind: "ADD" }]);
    expect((await expectIntact(project, p)).erasures).toBe(0);
    await expect(readmit(project, p, 2)).rejects.toMatchObject({ code: "NOT_ERASED" });
    expect(await erase(project, p, 2)).toMatchObject({ versions: 1, repeated: false, destinationRows: 1 });
  });

  test("plans from what the destination kept", async () => {
    const p = await synced({}, people(1, 2, 3, 4));
    for (const key of [2, 3, 4]) await eraseKeeping(project, p, key);
    for (const key of [2, 3, 4]) await readmit(project, p, key);
    const rows = [...people(1, 2), { id: 3, name: "other", pay: 1 }];
    expect(await p.sync(rows)).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 1, 1) });
    expect(await p.destination()).toEqual(rows);
  });
});
