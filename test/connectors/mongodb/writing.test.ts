import { randomUUID } from "node:crypto";
import { Binary, Decimal128, Double, GridFSBucket } from "mongodb";
import { expect, onTestFinished, test } from "vitest";
import { TIMING } from "../../../src/connectors/index.js";
import { mongodb } from "../../../src/connectors/mongodb/index.js";
import { withServer } from "../../../src/connectors/mongodb/server.js";
import { collectionSettings } from "../../../src/connectors/mongodb/settings.js";
import { TRANSACTION } from "../../../src/connectors/mongodb/staging.js";
import { tallier } from "../../../src/connectors/mongodb/witness.js";
import { ExactNumber } from "../../../src/rows/index.js";
import { REPLICA_SET, STANDALONE } from "../../support/mongodb.js";
import { stats } from "../../support/pipeline.js";
import { batchesOf, columnsOf, rows, signal } from "../database/harness.js";
import { on, onBoth, withoutIds } from "./support.js";

const done = (inserts, updates, deletes) => ({
  status: "SUCCEEDED",
  error: null,
  stats: stats(inserts, updates, deletes),
});
const named = (...names) => names.map((name, at) => ({ id: at + 1, name }));

onBoth("writing", (m) => {
  test("fields that aren't ours stay, and a hand edit is put right", async () => {
    const to = await m.collection([{ id: 1, name: "old", memo: "mine", size: 1.5 }]);
    const p = await m.pipeline({ to });
    const source = named("ash", "elm").map((row) => ({ ...row, size: 1.5 }));
    expect(await p.sync(source)).toMatchObject(done(1, 1, 0));
    expect(await p.sync()).toMatchObject({ ...done(0, 0, 0), warnings: [] });
    await to.updateOne({ id: 2 }, { $set: { size: 1.6 } });
    expect(await p.sync()).toMatchObject({
      ...done(0, 1, 0),
      warnings: [expect.stringContaining("written by others")],
    });
    expect(await withoutIds(to)).toEqual([{ ...source[0], memo: "mine" }, source[1]]);
  });

  test("the filter says which documents are ours, and must select what is written", async () => {
    const theirs = { id: 1, name: "theirs", tenant: "south" };
    const to = await m.collection([{ ...theirs }, { id: 9, tenant: "north" }]);
    const p = await m.pipeline({ to, destinationConfig: { filter: { tenant: "north" }, projection: { _id: 0 } } });
    const ours = { id: 1, name: "ours", tenant: "north" };
    expect(await p.sync([ours])).toMatchObject(done(1, 0, 1));
    await to.updateOne(theirs, { $set: { seen: true } });
    expect(await p.sync()).toMatchObject({ ...done(0, 0, 0), warnings: [] });
    for (const stray of [[{ ...ours, tenant: "west" }], [ours, { id: 2, tenant: "west" }]])
      expect((await p.sync(stray)).error).toMatch(/filter wouldn't select its document/);
    expect(await withoutIds(to, { name: 1 })).toEqual([ours, { ...theirs, seen: true }]);
  });

  test("a collation never merges two keys unnoticed", async () => {
    const to = await m.collection([], { collation: { locale: "en", strength: 2 } });
    const p = await m.pipeline({ to, key: "name" });
    expect(await p.sync(named("ab", "AB"))).toMatchObject(done(2, 0, 0));
    expect(await p.sync([{ id: 7, name: "AB" }])).toMatchObject(done(0, 1, 1));
    await to.createIndex({ name: 1 }, { unique: true, name: "one_each" });
    expect((await p.sync([{ id: 7, name: "AB" }, ...named("ab")])).error).toMatch(/"ab".*the unique index "one_each"/);
    expect(await withoutIds(to)).toEqual([{ id: 7, name: "AB" }]);
    expect(await p.sync(named("ab"))).toMatchObject(done(1, 0, 1));
  });

  test("uniqueFields address the documents, and can't stand for two rows", async () => {
    const to = m.fresh();
    const p = await m.pipeline({ to, key: "id", destinationConfig: { unique_fields: ["name"] } });
    expect(await p.sync(named("ash", "elm"))).toMatchObject(done(2, 0, 0));
    expect(await p.sync(named("ash", "oak"))).toMatchObject(done(0, 1, 0));
    expect((await p.sync(named("ash", "oak", "ash"))).status).toBe("FAILED");
    expect(await withoutIds(to)).toEqual(named("ash", "oak"));
  });

  test("a renamed column and a new key reach the documents and our index", async () => {
    const to = m.fresh();
    const p = await m.pipeline({ to, key: "id" });
    await p.sync(named("ash", "elm"));
    await to.updateMany({}, { $set: { memo: "mine" } });
    const passed = async (report) => (report.status === "HELD" ? p.approve(report) : report);
    const renamed = named("ash", "elm").map(({ id, name }) => ({ id, title: name }));
    await p.configure({ renamedColumns: { title: "name" } });
    expect(await passed(await p.sync(renamed))).toMatchObject(done(0, 0, 0));
    await p.configure({ key: "code" });
    const rekeyed = renamed.map((row) => ({ ...row, code: `c${row.id}` }));
    expect(await passed(await p.sync(rekeyed))).toMatchObject({ status: "SUCCEEDED" });
    expect(await withoutIds(to)).toEqual(rekeyed.map((row) => ({ ...row, memo: "mine" })));
    expect(await p.sync([...rekeyed, { id: 1, title: "fir", code: "c3" }])).toMatchObject(done(1, 0, 0));
  });
});

const VALIDATED = { validator: { name: { $ne: "bad" } } };

on(STANDALONE, "without transactions", (m) => {
  test("a refused row is named, stays planned, and doesn't stop the others", async () => {
    const to = await m.collection([], VALIDATED);
    const p = await m.pipeline({ to });
    expect((await p.sync(named("ash", "bad", "elm"))).error).toMatch(/id="2".*failed validation/s);
    expect(await to.distinct("name")).toEqual(["ash", "elm"]);
    await m.mongo.command({ collMod: to.collectionName, validator: {} });
    expect(await p.sync()).toMatchObject(done(1, 0, 0));
    expect(await withoutIds(to)).toEqual(named("ash", "bad", "elm"));
  });
});

on(REPLICA_SET, "transactions", (m) => {
  const shape = { columns: columnsOf("id:integer name"), key: ["id"], owned: false };
  const deliver = (to, batches, more) =>
    m.destination({ collection: to.collectionName }).deliver({
      ...{ ...shape, lock: "pipeline", confirm: async () => {}, signal, witness: null },
      batches: batchesOf(...batches.map((text) => ({ upserts: rows(text) }))),
      ...more,
    });
  const inspect = (to, witness) => m.destination({ collection: to.collectionName }).inspect(witness, signal);

  test("a refused row undoes the whole delivery", async () => {
    const to = await m.collection([], VALIDATED);
    await expect(deliver(to, ["1,ash", "2,bad"])).rejects.toMatchObject({
      code: "CONSTRAINT_VIOLATED",
      message: expect.stringMatching(/id="2".*failed validation/),
    });
    expect(await to.countDocuments()).toBe(0);
  });

  function limit(lower) {
    const limits = { ...TRANSACTION };
    onTestFinished(() => void Object.assign(TRANSACTION, limits));
    Object.assign(TRANSACTION, lower);
  }

  test.each(["rows", "characters", "seconds"])("one that passes the limit on %s writes nothing", async (name) => {
    limit({ [name]: name === "seconds" ? 0 : 1 });
    const to = m.fresh();
    await expect(deliver(to, ["1,ash", "2,elm"])).rejects.toMatchObject({ code: "TOO_LARGE_TO_COMMIT" });
    expect(await m.mongo.listCollections({ name: to.collectionName }).toArray()).toEqual([]);
  });

  test("it then goes in steps, and what arrives is logged, also if a row is refused", async () => {
    limit({ seconds: 0 });
    const to = await m.collection([], VALIDATED);
    const p = await m.pipeline({ to, key: "id" });
    const failed = await p.sync(named("ash", "bad", "oak"));
    expect(failed.error).toMatch(/1 of 3 changes didn't arrive.*id="2".*failed validation/s);
    const arrived = named("ash", "bad", "oak").filter(({ id }) => id !== 2);
    expect(await withoutIds(to)).toEqual(arrived);
    expect(await p.documents(failed)).toMatchObject([{ inserts: arrived }]);
    expect(await p.sync(named("ash", "elm", "oak"))).toMatchObject(done(1, 0, 0));

    await p.configure({ key: "code" });
    const rekeyed = named("ash", "elm", "oak").map((row) => ({ ...row, code: `c${row.id}` }));
    const report = await p.sync(rekeyed);
    expect(report.status === "HELD" ? await p.approve(report) : report).toMatchObject({ status: "SUCCEEDED" });
    expect(await withoutIds(to)).toEqual(rekeyed);
    expect(await p.sync()).toMatchObject({ ...done(0, 0, 0), warnings: [] });
  });

  test("a document is found by what it reads as, even if no query says that", async () => {
    const to = await m.collection([{ _id: new Binary(Buffer.from("ab"), 3) }, { _id: { b: 1, a: 2 }, name: "old" }]);
    const write = (columns, batch) =>
      deliver(to, [], { columns: columnsOf(columns), key: ["_id"], batches: batchesOf({ upserts: [], ...batch }) });
    await write("_id", { deletes: [["YWI="]] });
    await write("_id:json name", { upserts: [['{"a":2,"b":1}', "new"]] });
    expect(await to.find().toArray()).toEqual([{ _id: { b: 1, a: 2 }, name: "new" }]);
  });

  test("the transaction of a process that has lost its lease is ended", async () => {
    const to = await m.collection();
    onTestFinished(() => void Object.assign(TIMING, { secondMs: 1000 }));
    async function confirm() {
      if (TIMING.secondMs === 100) throw new Error("the lease was lost");
      TIMING.secondMs = 100;
      await deliver(to, ["1,second"]);
    }
    await expect(deliver(to, ["1,first"], { confirm })).rejects.toThrow();
    expect(await withoutIds(to)).toEqual(named("second"));
  });

  test("a delivery doesn't vouch for what others wrote", async () => {
    const to = m.fresh();
    const first = await deliver(to, ["1,ash 2,elm"]);
    expect(await inspect(to, first)).toEqual({ witness: first });
    await to.updateOne({ id: 2 }, { $set: { name: "fir" } });
    const second = await deliver(to, ["1,oak"], { witness: first });
    expect((await inspect(to, second)).difference).toBe("documents of the collection were written by others");
  });

  test.each([true, false])("hashes tell types and fractions apart (on the server: %s)", async (wanted) => {
    const to = await m.collection([{ _id: 1 }]);
    const onServer = wanted && (await inspect(to, null)).witness.onServer;
    const config = { collection: to.collectionName };
    const values = [
      1,
      1n,
      new Double(1),
      1.5,
      1.6,
      Decimal128.fromString("1"),
      "1",
      null,
      "x".repeat(2e6),
      "y".repeat(2e6),
    ];
    const sums = new Set();
    await withServer({ endpoint: m.endpoint(config), ...config }, signal, async (server) => {
      for (const value of values) {
        await to.replaceOne({ _id: 1 }, { value });
        const { rows, sum } = await tallier(server, collectionSettings(config), onServer)({});
        expect(rows).toBe(1);
        sums.add(sum);
      }
    });
    expect(sums.size).toBe(values.length);
  });

  test("check names a missing index and a view, and two pipelines can't share documents", async () => {
    const to = await m.collection([{ tenant: "north" }]);
    const { collectionName: collection } = to;
    expect(await m.destination({ collection }).check(shape, signal)).toEqual([
      expect.stringContaining('createIndex({"id":1})'),
    ]);
    await m.mongo.createCollection("seen", { viewOn: collection, pipeline: [] });
    await expect(m.destination({ collection: "seen" }).check(shape, signal)).rejects.toThrow("it is a view");
    const shares = (...filters) =>
      mongodb.sharesRows(...filters.map((filter) => m.endpoint({ collection, filter })), signal);
    expect(await shares({ tenant: "north" }, { tenant: "south" })).toBe(false);
    expect(await shares({ tenant: "north" }, { tenant: { $ne: "south" } })).toBe(true);
    expect(await shares({ tenant: "south" }, {})).toBe(true);
  });

  test("a diff document is stored once, with native values, and as a file if it passes 16 MB", async () => {
    const diffs = mongodb.openDiffDestination(m.endpoint({ collection: "diffs" }));
    const plain = { name: "trees", date: "2026-01-05T09:30:00.123456", version: "1.0.0", stats: stats(1, 0, 0) };
    const withRow = (row) => ({ ...plain, uuid: randomUUID(), updates: [], inserts: [row], deletes: [] });
    const small = withRow({ $set: { "a.b": 1 }, n: new ExactNumber("12345678901234567890.123") });
    const large = withRow({ text: "x".repeat(17e6) });
    await diffs.check(signal);
    await Promise.all([small, small, large].map((document) => diffs.write(document, { signal })));
    await diffs.write(large, { signal });
    const find = ({ uuid }) => m.mongo.collection("diffs").findOne({ uuid });
    const inserts = [{ $set: { "a.b": 1 }, n: Decimal128.fromString("12345678901234567890.123") }];
    expect(await find(small)).toEqual({ ...small, _id: small.uuid, inserts });
    const { file, ...rest } = await find(large);
    expect(rest).toEqual({ ...plain, _id: large.uuid, uuid: large.uuid });
    const pieces = await new GridFSBucket(m.mongo, { bucketName: "diffs" }).openDownloadStream(file).toArray();
    expect(String(Buffer.concat(pieces)) === JSON.stringify(large)).toBe(true);
    expect(await m.mongo.collection("diffs").countDocuments()).toBe(2);
  });
});
