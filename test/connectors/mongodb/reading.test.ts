import { Double, ObjectId } from "mongodb";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { followWaits, TIMING } from "../../../src/connectors/index.js";
import { RAW } from "../../../src/connectors/mongodb/decode.js";
import { REPLICA_SET, STANDALONE } from "../../support/mongodb.js";
import { numbered, stats } from "../../support/pipeline.js";
import { startSilentProxy } from "../../support/silent-proxy.js";
import { readOptions, rowsOf, startRelay } from "../database/harness.js";
import { on, onBoth } from "./support.js";

const { batchSize } = RAW;
beforeAll(() => void Object.assign(RAW, { batchSize: 100 }));
afterAll(() => void Object.assign(RAW, { batchSize }));

/** More than the server's first answer holds. */
const MANY = 110;
const many = (m) => m.collection(numbered(MANY, (id) => ({ _id: id, n: 0 })));

/** Reads, and does something after the first answer. */
async function readAround(source, meanwhile, options = {}) {
  const { AbstractCursor } = await import("mongodb");
  const { hasNext } = AbstractCursor.prototype;
  let fetched = false;
  AbstractCursor.prototype.hasNext = async function () {
    if (fetched) {
      AbstractCursor.prototype.hasNext = hasNext;
      await meanwhile();
    }
    return hasNext.call(this);
  };
  onTestFinished(() => void Object.assign(AbstractCursor.prototype, { hasNext }));
  const onFetched = () => {
    fetched = true;
  };
  const read = await source.read({ ...readOptions, onFetched, ...options });
  return { rows: await rowsOf(read), facts: read.facts() };
}

on(REPLICA_SET, "reading", (m) => {
  test("a read is of one moment, whatever is written meanwhile", async () => {
    const from = await many(m);
    const { rows, facts } = await readAround(m.source({ collection: from.collectionName }), async () => {
      await from.updateMany({}, { $set: { n: 1 } });
      await from.deleteOne({ _id: MANY });
    });
    expect(rows.map(([, , n]) => n)).toEqual(Array(MANY).fill("0"));
    expect(facts).toEqual({ position: { lineage: expect.any(String), order: expect.stringMatching(/^\d{10,}$/) } });
  });

  test("filter, projection and uniqueFields say what is read", async () => {
    const owner = new ObjectId();
    const from = await m.collection([
      { code: "a", at: new Date("2026-01-05"), owner, big: 2n ** 60n + 1n, secret: 1 },
      { code: "b", at: "2026-01-06", owner, big: 2n ** 60n },
      { code: "c", at: new Date("2025-01-05") },
    ]);
    const codes = async (filter) => {
      const config = { collection: from.collectionName, filter, projection: { _id: 0, code: 1 } };
      return (await rowsOf(await m.source(config).read(readOptions))).join("");
    };
    expect(await codes({ at: { $gte: "2026-01-01", $lt: "2027-01-01" } })).toBe("ab");
    expect(await codes({ $or: [{ at: { $ne: "2026-01-05" } }] })).toBe("bc");
    expect(await codes({ at: { $lt: { $date: "2026-01-01" } } })).toBe("c");
    expect(await codes({ owner: { $oid: String(owner) }, code: { $regex: "A|B", $options: "i", $ne: "a" } })).toBe("b");
    await expect(codes({ owner: { $oid: "x" } })).rejects.toThrow(/isn't a value/);
    await expect(codes({ code: { $nope: 1 } })).rejects.toThrow(/\$nope.*Check the collection, filter/);

    const filter = { big: 2n ** 60n + 1n };
    const sourceConfig = { filter, projection: { _id: 0, secret: 0, owner: 0 }, unique_fields: ["code"] };
    const p = await m.pipeline({ from, sourceConfig });
    await p.sync();
    expect(await p.changes(1)).toMatchObject([{ key: { code: "a" } }]);
    expect(await p.rows(1)).toEqual([{ code: "a", at: "2026-01-05T00:00:00.000Z", big: "1152921504606846977" }]);
  });

  test("views and capped collections are read, and a misspelt name is no empty collection", async () => {
    const capped = await m.collection([{ _id: 1 }], { capped: true, size: 4096 });
    await m.mongo.createCollection("shown", { viewOn: (await many(m)).collectionName, pipeline: [{ $limit: 1 }] });
    const read = async (collection) => rowsOf(await m.source({ collection }).read(readOptions));
    expect([await read(capped.collectionName), await read("shown")]).toEqual([[["1"]], [["1", "1", "0"]]]);
    await expect(read("showm")).rejects.toThrow(/^collection showm in db \(.+\): there is no such collection.*"shown"/);
  });

  test("numbers that are one key to a file fail the run", async () => {
    const p = await m.pipeline({ from: await m.collection([{ k: 1 }, { k: new Double(1) }]), to: "json", key: "k" });
    expect((await p.sync()).error).toContain('the key k="1" is in row 1 and again in row 2');
  });

  test("a connection that goes silent is reported, and given up", async () => {
    const from = await many(m);
    const proxy = await startSilentProxy(m.host, m.port);
    const [{ signal }, waits] = [new AbortController(), []];
    onTestFinished(proxy.close);
    followWaits(signal, (what) => waits.push(what));
    const source = m.source({ collection: from.collectionName }, m.through(proxy.port));
    const silence = () => {
      proxy.silenceAfter("getMore");
      TIMING.secondMs = 5;
    };
    onTestFinished(() => void Object.assign(TIMING, { secondMs: 1000 }));
    await expect(source.read({ ...readOptions, signal, onFetched: silence })).rejects.toMatchObject({
      code: "DATABASE_UNAVAILABLE",
      transient: true,
      message: expect.stringContaining("no answer in 120 seconds"),
    });
    expect(waits[0]).toMatch(/^an answer from 127/);
  });
});

on(STANDALONE, "reading", (m) => {
  test("a document that moves in an index, or whose key passes to another, is given once", async () => {
    const from = await many(m);
    await from.createIndex({ n: 1 });
    const source = m.source({ collection: from.collectionName, filter: { n: { $gte: 0 } } });
    async function move() {
      await from.updateMany({ _id: { $lt: 50 } }, { $set: { n: 9 } });
      await from.deleteOne({ id: 1 });
      await from.insertOne({ _id: MANY + 1, id: 1, n: 5 });
    }
    const { rows, facts } = await readAround(source, move, { key: ["id"], confirming: true });
    expect(rows.map(([, id]) => Number(id)).sort((a, b) => a - b)).toEqual(numbered(MANY).map(({ id }) => id));
    expect(facts).toEqual({ mayMiss: true });
  });

  test("a document that is away during one read isn't deleted", async () => {
    const from = await many(m);
    const p = await m.pipeline({ from });
    await p.sync();
    await from.deleteMany({ _id: { $in: [1, 2] } });
    const { AbstractCursor } = await import("mongodb");
    const { readBufferedDocuments } = AbstractCursor.prototype;
    let back;
    onTestFinished(() => void Object.assign(AbstractCursor.prototype, { readBufferedDocuments }));
    AbstractCursor.prototype.readBufferedDocuments = function () {
      if (this.namespace.collection === from.collectionName) back ??= from.insertOne({ _id: 1, id: 1, n: 0 });
      return readBufferedDocuments.call(this);
    };
    expect(await p.sync()).toMatchObject({ status: "SUCCEEDED", stats: stats(0, 0, 1) });
    expect(await back).toMatchObject({ insertedId: 1 });
  });
});

onBoth("an interrupted read", (m) => {
  test("fails as a passing fault, or with the reason for cancelling it", async () => {
    const config = { collection: (await many(m)).collectionName };
    const relay = await startRelay(m);
    const passing = { code: "DATABASE_UNAVAILABLE", transient: true };
    await expect(readAround(m.source(config, relay.url), relay.stop)).rejects.toMatchObject(passing);
    const [cancel, reason] = [new AbortController(), new Error("cancelled by a user")];
    const cancelled = readAround(m.source(config), () => cancel.abort(reason), { signal: cancel.signal });
    await expect(cancelled).rejects.toBe(reason);
  });
});
