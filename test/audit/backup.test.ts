import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { verify } from "../../src/audit/index.js";
import { reportOn, syncNow } from "../../src/runs/index.js";
import { exportStore, frameWriter, importStore, newestFormat, openStore, readFrames } from "../../src/store/index.js";
import { afterUpgrade, releases } from "../release/fixtures.js";
import { createPipeline, numbered, stats } from "../support/pipeline.js";
import { createDatabase, hasPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { createServer } from "../support/server.js";
import { erase, expectIntact, HOLD_PAY } from "./support.js";

const EVERYTHING = `{ pipelines {
  name keyColumns retention { snapshots } status { held withheld heldSince lastSuccessAt } heldRun { id }
  snapshots { nodes { number createdAt digest label rows { nodes { key data hash } } diff { stats { updates } } } }
  rowEvents { nodes { id at change { kind key before after } outcome { state deliveredAt } } }
  events { pageInfo { endCursor } nodes { __typename at } }
  runs { nodes { id status startedAt error stats { inserts updates } decisions { verdict decidedBy comment }
    plan { nodes { state change { key before after } } } diffDocuments { uuid } } } } }`;

let source;
let p;
let file;
const inFolder = (name) => join(source.directory, name);

beforeAll(async () => {
  source = await createProject({ embedded: true });
  file = inFolder("log.backup");
  p = await createPipeline(source, { to: "json", gate: HOLD_PAY, staging: { retention: 2 } });
  const rows = (pay) => numbered(4, (id) => ({ pay: id > 2 ? pay : 0, text: "tab\t nul\0 \\.\n\r 😀 \ud800" }));
  await p.sync(rows(1));
  await p.approve(await p.sync(rows(2)), { comment: "Line one\n\\.\nline two" });
  await erase(source, p, 1);
  await p.reject(await p.sync(rows(3)));
  expect(await exportStore(source.store, file)).toMatchObject({ pipelines: 1, snapshots: 3, versions: 8 });
});
afterAll(() => source.close());

async function answers(store) {
  const config = {
    path: source.configPath,
    directory: source.directory,
    pipelines: [p.config],
    groups: [],
    order: [],
    api: { tokens: [] },
  };
  const server = await createServer({ store }, config);
  return server.data(EVERYTHING).finally(server.close);
}

/** An empty store whose role owns the schema, and can neither create one nor act as a superuser. */
async function withPlainStore(work) {
  const database = await createDatabase();
  const url = new URL(database.url);
  [url.username, url.password] = [`plain_${randomBytes(4).toString("hex")}`, randomBytes(8).toString("hex")];
  await database.sql.unsafe(
    `create role ${url.username} login password '${url.password}'; create schema rowtrail authorization ${url.username}`,
  );
  const store = await openStore({ databaseUrl: url.href, directory: source.directory });
  try {
    await work(store);
  } finally {
    await store.close();
    await database.sql.unsafe(`drop owned by ${url.username}; drop role ${url.username}`);
    await database.drop();
  }
}

test.skipIf(!hasPostgres)("embedded to Postgres needs no superuser, keeps the heads, and finds no changes", () =>
  withPlainStore(async (store) => {
    await importStore(store, file);
    expect(await verify(store)).toEqual({ ok: true, problems: [], pipelines: [await expectIntact(source)] });
    await expect(store.sql`delete from rowtrail.events`).rejects.toThrow("immutable");
    const sync = async () =>
      reportOn(store.sql, await syncNow(store, p.config, { triggeredBy: "a", reconcile: false }));
    expect(await sync()).toMatchObject({ status: "SUCCEEDED", rows: 3, stats: stats(0, 0, 0), withheld: 2 });
    await expectIntact({ store });
  }),
);

test("a backup from an earlier format is migrated, and still verifies against its head", async () => {
  // The first three formats have the same tables: the second adds the triggers, and the third the views.
  const { path, verified } = releases().find(({ migrations }) => migrations.length === 3);
  const [released, older] = await Promise.all([open(path("store.backup")), open(inFolder("older.backup"), "w")]);
  const write = await frameWriter(older);
  for await (const { head, body } of readFrames(released)) {
    await write({ head: head.type === "start" ? { ...head, format: 1 } : head, body });
  }
  await write({ head: { type: "end" } });
  await Promise.all([released.close(), older.close()]);
  const check = async (store) => {
    await importStore(store, inFolder("older.backup"));
    const heads = verified.map(({ head }) => head);
    expect(await verify(store, { heads })).toMatchObject({ ok: true, pipelines: verified.map(afterUpgrade) });
    const changes = await store.sql`
      select after from rowtrail.row_history where pipeline = 'staff' and key = '3' order by change_id`;
    expect(changes.at(-1).after).toMatchObject({ name: "Cypress", pay: "330.25" });
    await expect(store.sql`delete from rowtrail.events`).rejects.toThrow("immutable");
    expect(await store.sql`select from rowtrail.migrations`).toHaveLength(newestFormat());
  };
  if (hasPostgres) return withPlainStore(check);
  const project = await createProject();
  await check(project.store).finally(project.close);
});

test("a store that is moved twice goes on numbering its pipelines, runs and plans", async () => {
  const [first, second] = await Promise.all([createProject(), createProject()]);
  try {
    await importStore(first.store, file);
    await exportStore(first.store, inFolder("again.backup"));
    await importStore(second.store, inFolder("again.backup"));
    const added = await createPipeline(second, { to: "json" });
    expect(await added.sync(numbered(2))).toMatchObject({ status: "SUCCEEDED" });
    const runs = await second.store.sql`select sequence from rowtrail.runs order by queued_at`;
    expect(runs.map(({ sequence }) => sequence)).toEqual([1, 2, 3, 4]);
    await expectIntact(second);
  } finally {
    await Promise.all([first.close(), second.close()]);
  }
});

test("the first sync after an import repairs what was delivered since the backup", async () => {
  const [lost, recovered] = await Promise.all([createProject(), createProject()]);
  try {
    const people = await createPipeline(lost, { to: "json" });
    const backedUp = numbered(3, () => ({ pay: 1 }));
    await people.sync(backedUp);
    await exportStore(lost.store, inFolder("nightly.backup"));
    await people.sync([{ id: 1, pay: 2 }, backedUp[1], { id: 4, pay: 1 }]);
    await importStore(recovered.store, inFolder("nightly.backup"));
    people.setSource(backedUp);
    const run = await syncNow(recovered.store, people.config, { triggeredBy: "a", reconcile: false });
    expect(await reportOn(recovered.store.sql, run)).toMatchObject({ status: "SUCCEEDED", stats: stats(1, 1, 1) });
    expect(await people.destination()).toEqual(backedUp);
    await expectIntact(recovered);
  } finally {
    await Promise.all([lost.close(), recovered.close()]);
  }
});

test("a backup is private, replaces only a backup, and leaves nothing behind when it fails", async () => {
  const [bytes, names] = [readFileSync(file), readdirSync(source.directory)];
  expect(statSync(file).mode & 0o777).toBe(0o600);
  await expect(exportStore(source.store, source.configPath)).rejects.toThrow("exists, and isn't a backup");
  await expect(exportStore(source.store, inFolder("no/such"))).rejects.toThrow("no such file or folder");
  await expect(exportStore(source.store, file, AbortSignal.abort(new Error("stopped")))).rejects.toThrow("stopped");
  expect([readFileSync(file), readdirSync(source.directory)]).toEqual([bytes, names]);
});

test("import refuses a store that isn't empty", async () => {
  await expect(importStore(source.store, file)).rejects.toThrow(`isn't empty: it has the pipeline "${p.name}"`);
});

describe("import leaves the store empty", () => {
  let target;
  beforeAll(async () => {
    target = await createProject();
  });
  afterAll(() => target.close());

  async function expectRefused(bytes, message) {
    writeFileSync(inFolder("bad.backup"), bytes);
    await expect(importStore(target.store, inFolder("bad.backup"))).rejects.toMatchObject({
      code: "BAD_BACKUP",
      message: expect.stringMatching(message),
    });
    expect(await target.store.sql`select from rowtrail.pipelines`).toHaveLength(0);
  }

  async function crafted(...heads) {
    const handle = await open(inFolder("crafted.backup"), "w");
    const write = await frameWriter(handle);
    for (const head of [...heads, { type: "end" }]) await write({ head });
    await handle.close();
    return readFileSync(inFolder("crafted.backup"));
  }

  test("when the file is cut off, damaged, has more after its end, or is something else", async () => {
    const bytes = readFileSync(file);
    const endFrame = (await crafted()).length - "ROWTRAIL BACKUP 1\n".length;
    for (const at of [20, 60, bytes.length >> 1, bytes.length - endFrame, bytes.length - 1]) {
      await expectRefused(bytes.subarray(0, at), /cut off/);
      await expectRefused(Buffer.from(bytes.map((byte, index) => (index === at ? byte ^ 1 : byte))), /damaged/);
    }
    await expectRefused(Buffer.concat([bytes, bytes]), /damaged/);
    for (const text of ["", "id,name\n1,ash\n2,elm\n"]) await expectRefused(text, /isn't a backup/);
    await expect(importStore(target.store, inFolder("missing"))).rejects.toThrow("no such file");
  });

  test("when a newer Rowtrail wrote the file, or it has other tables", async () => {
    const start = { type: "start", format: newestFormat(), rowtrail: "9.0.0", createdAt: "" };
    await expectRefused(await crafted({ ...start, format: newestFormat() + 1 }), /"9.0.0" wrote it .* Upgrade/);
    await expectRefused("ROWTRAIL BACKUP 2\n", /Upgrade/);
    const rows = { type: "rows", table: "migrations", columns: ["number"], count: 0 };
    await expectRefused(await crafted(start, rows), /doesn't belong to its format/);
  });

  test("and then takes a whole file, which gives the same answers to the same queries", async () => {
    await importStore(target.store, file);
    expect(await answers(target.store)).toEqual(await answers(source.store));
  });
});

test.skipIf(!hasPostgres)(
  "a backup shows one moment of a store that is being written to, wide rows included",
  async () => {
    const [busy, copy] = await Promise.all([createProject(), createProject()]);
    try {
      const wide = await createPipeline(busy);
      const rows = (round) => numbered(3, (id) => ({ text: id > 1 ? "wide ".repeat(600_000) : `round ${round}` }));
      await wide.sync(rows(0));
      let exporting;
      // The export reads this table early, and a sync never does.
      await busy.store.sql.begin(async (tx) => {
        await tx`set local idle_in_transaction_session_timeout = 0`;
        await tx`lock table rowtrail.migrations`;
        exporting = exportStore(busy.store, inFolder("busy.backup"));
        const waiting = () => tx`
        select from pg_locks where not granted and database = (select oid from pg_database where datname = current_database())`;
        await vi.waitFor(async () => expect(await waiting()).toHaveLength(1), { timeout: 20_000 });
        await wide.sync(rows(1));
      });
      await exporting;
      await importStore(copy.store, inFolder("busy.backup"));
      const { head, snapshots } = await expectIntact(copy);
      expect(snapshots).toBe(1);
      expect((await verify(busy.store, { heads: [head] })).ok).toBe(true);
    } finally {
      await Promise.all([busy.close(), copy.close()]);
    }
  },
);
