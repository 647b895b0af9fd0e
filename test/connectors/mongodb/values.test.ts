import * as bson from "mongodb";
import { expect, test } from "vitest";
import { encodeKey } from "../../../src/app/index.js";
import { eraseRow, stateAt, stateCsv, stateRows } from "../../../src/audit/index.js";
import { parseFilter } from "../../../src/rows/index.js";
import { REPLICA_SET } from "../../support/mongodb.js";
import { collect, stats } from "../../support/pipeline.js";
import { hasPostgres } from "../../support/postgres.js";
import { exactly, on, onBoth, withoutIds } from "./support.js";

const { Binary, Decimal128, Double, Long, ObjectId, UUID } = bson;
const decimal = (text) => Decimal128.fromString(text);
const HEX = "65a1b2c3d4e5f60718293a4b";
const AN_UUID = "0b6e4c1e-5d0a-4f3e-9c57-2f1d8a6b7c90";
const done = (inserts, updates, deletes) => ({
  status: "SUCCEEDED",
  error: null,
  stats: stats(inserts, updates, deletes),
});

const VALUES = [
  ...[new ObjectId(HEX), HEX, "", "5", "null", "$name", '{"$long":5}', 'a\0"\\ 😀', true, null],
  ...[5, new Double(5), Long.fromInt(5), 2n ** 63n - 1n, 0.1, new Double(-0), 1e300, 5e-324, Number.NaN, -Infinity],
  ...["5", "1.50", "1E+3", "1E-7", "-0", "NaN", "1234567890123456789012345678.901234", "1E-6176"].map(decimal),
  ...[new Date("2026-01-05T09:30:00.120Z"), new Date(-8.64e15), Object.assign(new Date(0), { getTime: () => 2 ** 63 })],
  ...[0, 2, 3, 4, 128].map((subtype) => new Binary(Buffer.from("ab"), subtype)),
  ...[new UUID(AN_UUID), new bson.BSONRegExp("a/b", "i"), new bson.Timestamp({ t: 7, i: 2 }), new bson.Code("1")],
  ...[new bson.MinKey(), new bson.MaxKey(), {}, [], { $gt: 1 }, { $long: 5 }, { $$: '{"$' }, { "a.b": [",", "$$"] }],
  new Map([
    ["2", 1],
    ["1", 2],
    ["__proto__", 3],
  ]),
];

/** A field of each kind alone, one of all scalars, one of everything, and each inside a document. */
const documentsOf = (values) =>
  values.map((value, at) => ({
    _id: at,
    [`only${at}`]: value,
    any: value,
    ...(at < 42 && { scalar: value }),
    nested: { list: [value], value },
  }));

onBoth("from MongoDB to MongoDB", (m) => {
  test("every type arrives as it was, changes into every other, and is restored", async () => {
    const [from, to] = [await m.collection(documentsOf(VALUES)), m.fresh()];
    const first = await exactly(from);
    const p = await m.pipeline({ from, to });
    expect(await p.sync()).toMatchObject(done(VALUES.length, 0, 0));
    expect(await exactly(to)).toEqual(first);
    expect(await p.sync(undefined, { reconcile: true })).toMatchObject(done(0, 0, 0));

    await from.deleteMany({});
    await from.insertMany(documentsOf([...VALUES.slice(1), VALUES[0]]).slice(1));
    expect(await p.sync()).toMatchObject(done(0, VALUES.length - 1, 1));
    expect(await exactly(to)).toEqual(await exactly(from));
    expect(await p.columnChanges(2)).toEqual([]);

    expect(await m.restore(p, 1)).toMatchObject(done(1, VALUES.length - 1, 0));
    expect(await exactly(to)).toEqual(first);
  });

  test("missing isn't null, and a change of type alone is an update of that document only", async () => {
    const from = await m.collection([1, 2, 3, 4].map((_id) => ({ _id, n: 1, a: _id === 1 ? "x" : null })));
    const to = m.fresh();
    const p = await m.pipeline({ from, to });
    await p.sync();
    expect((await p.rows(1))[1]).toEqual({ _id: 2, n: 1, a: null });
    await from.updateOne({ _id: 2 }, { $unset: { a: 1 } });
    await from.updateOne({ _id: 3 }, { $set: { later: null } });
    await from.replaceOne({ _id: 4 }, { n: Long.fromInt(1), a: null });
    expect(await p.sync()).toMatchObject(done(0, 3, 0));
    expect(await exactly(to)).toEqual(await exactly(from));
    await from.updateMany({}, { $unset: { n: 1 } });
    await to.updateOne({ _id: 1 }, { $set: { later: null } });
    expect(await p.sync()).toMatchObject(done(0, 4, 0));
    expect(await exactly(to)).toEqual(await exactly(from));
  });

  test("a collection goes back to how it was found, with its ids and the fields that weren't ours", async () => {
    const found = VALUES.map((own, id) => ({ id, name: own, [`own${id}`]: own }));
    const to = await m.collection(found);
    const before = await exactly(to);
    const p = await m.pipeline({ to });
    const rows = [0, 1, 99].map((id) => ({ id, name: "ours", more: 1 }));
    expect(await p.sync(rows)).toMatchObject(done(1, 2, VALUES.length - 2));
    expect(await m.restore(p, 0)).toMatchObject(done(VALUES.length - 2, 2, 1));
    expect(await exactly(to)).toEqual(before);
  });

  test("keys and names that look like operators, patterns or paths are neither", async () => {
    const keys = [{ $ne: 0 }, new bson.BSONRegExp(".*"), "$k", [1, 2], 2, new Double(1), Long.fromInt(3), "1"];
    const from = await m.collection(keys.map((k, _id) => ({ _id, k, "a.b": 1, $set: { $inc: 1 }, a: { b: 0 } })));
    const to = await m.collection();
    const p = await m.pipeline({ from, to, key: "k" });
    expect(await p.sync()).toMatchObject(done(keys.length, 0, 0));
    await from.deleteMany({ _id: { $in: [0, 1, 4] } });
    await from.updateOne({ _id: 5 }, [
      { $replaceWith: { $literal: { _id: 5, k: new Double(1), "a.b": "$a", a: { b: 0 } } } },
    ]);
    await from.updateOne({ _id: 6 }, { $set: { k: 3 } });
    expect(await p.sync()).toMatchObject(done(0, 2, 3));
    expect(await exactly(to)).toEqual(await exactly(from));
  });
});

on(REPLICA_SET, "between MongoDB and the others", (m) => {
  const at = new Date("2026-01-05T09:30:00.120Z");
  const ORDERS = [
    {
      _id: new ObjectId(HEX),
      big: 2n ** 63n - 1n,
      price: 5,
      total: decimal("1.50"),
      at,
      raw: new Binary(Buffer.from("ab")),
      ref: new UUID(AN_UUID),
      lines: [{ id: new ObjectId(HEX), at, n: Long.fromInt(5), $x: 1 }],
      note: null,
      code: 7,
    },
    { _id: new ObjectId(HEX.replace("6", "7")), price: 5.5, code: "x" },
  ];

  test.runIf(hasPostgres)("documents become ordinary columns of a table", async () => {
    const p = await m.pipeline({ from: await m.collection(ORDERS), to: "table" });
    expect(await p.sync()).toMatchObject(done(2, 0, 0));
    const { sql } = m.project.database;
    const types = await sql`select data_type from information_schema.columns
      where table_name = ${`${p.name}_out`} order by ordinal_position`.values();
    expect(types.join()).toBe(
      "text,bigint,double precision,numeric,timestamp with time zone,bytea,uuid,jsonb,text,text",
    );
    const [row] = await sql.unsafe(
      `select big::text, total::text, lines, note, code from ${p.name}_out where _id = '${HEX}'`,
    );
    const lines = [{ id: HEX, at: at.toISOString(), n: 5, $x: 1 }];
    expect({ ...row, lines: typeof row.lines === "string" ? JSON.parse(row.lines) : row.lines }).toEqual({
      big: "9223372036854775807",
      total: "1.50",
      lines,
      note: null,
      code: "7",
    });
    expect(await p.sync(undefined, { reconcile: true })).toMatchObject(done(0, 0, 0));
  });

  test.runIf(hasPostgres)("a table's columns become BSON's own types, and nothing is rounded", async () => {
    const to = m.fresh();
    const p = await m.pipeline({ from: "table", to });
    const run = (text) => m.project.database.sql.unsafe(text.replaceAll("@", `${p.name}_in`));
    await run(`create table @ (id int primary key, big bigint, total numeric, at timestamptz, day date, ref uuid, list int[], doc jsonb, note text);
      insert into @ values (1, 5, 1.50, '2026-01-05 10:30:00.12+01', '2026-01-05', '${AN_UUID}', '{1,2}', '{"$long": 5}', null),
        (2, null, null, 'infinity', null, null, null, 'null', '')`);
    expect(await p.sync()).toMatchObject(done(2, 0, 0));
    const expected = await m.collection([
      {
        id: 1,
        big: 5n,
        total: decimal("1.50"),
        at,
        day: new Date("2026-01-05"),
        ref: new UUID(AN_UUID),
        list: [1, 2],
        doc: { $long: 5 },
        note: null,
      },
    ]);
    expect((await exactly(to))[0]).toEqual({ ...(await exactly(expected))[0], _id: expect.stringMatching(/^7 /) });
    expect(await p.sync(undefined, { reconcile: true })).toMatchObject(done(0, 0, 0));
    await run("update @ set at = '2026-01-05 09:30:00.123456Z' where id = 1");
    expect((await p.sync()).error).toMatch(/id="1".*"at".*finer than the milliseconds.*declare the column as text/);
  });

  test("transformers and declared types see plain values, and what they only rename stays exact", async () => {
    const from = await m.collection([
      { _id: 1, name: "ash", n: 1, size: 1, doc: { id: new ObjectId(HEX) } },
      { _id: 2, name: null, n: new Double(2), size: 2n, doc: { id: 7 } },
      { _id: 3, n: "3", size: 3 },
    ]);
    const to = m.fresh();
    const p = await m.pipeline({
      from,
      to,
      columns: { size: "integer" },
      comparisonColumns: undefined,
      sourceTransformers: [
        { transformer: "strings.uppercase", config: { inField: "name" } },
        { transformer: "frames.rename_columns", config: { columns: { n: "m" } } },
        { transformer: "structs.jsonpath", config: { inField: "doc", outField: "doc", jsonPath: "id" } },
        { transformer: "frames.filter", config: { filter: { _id: 3 }, reverse: true } },
      ],
    });
    expect(await p.sync()).toMatchObject(done(2, 0, 0));
    const expected = await m.collection([
      { _id: 1, name: "ASH", m: 1, size: 1, doc: HEX },
      { _id: 2, name: null, m: new Double(2), size: 2n, doc: "7" },
    ]);
    expect(await exactly(to)).toEqual(await exactly(expected));
  });

  test("strings.to_object_id gives ObjectIds, also in place of text that was written before", async () => {
    const OTHER = HEX.replace("6", "7");
    const to = await m.collection([{ _id: HEX, boss: OTHER }]);
    const steps = ["_id", "boss"].map((inField) => ({ transformer: "strings.to_object_id", config: { inField } }));
    const p = await m.pipeline({
      to,
      destinationConfig: { uniqueFields: ["_id"] },
      comparisonColumns: { _id: "Utf8", boss: "Utf8" },
      insertionTransformers: steps,
      deletionTransformers: steps,
    });
    const rows = [
      { _id: HEX, boss: OTHER },
      { _id: OTHER, boss: null },
    ];
    expect(await p.sync(rows)).toMatchObject(done(2, 0, 1));
    expect(await to.find().toArray()).toEqual([
      { _id: new ObjectId(HEX), boss: new ObjectId(OTHER) },
      { _id: new ObjectId(OTHER), boss: null },
    ]);
    expect(await p.sync(rows, { reconcile: true })).toMatchObject(done(0, 0, 0));
    expect(await p.sync([{ _id: OTHER, boss: HEX }])).toMatchObject(done(0, 1, 1));
    expect(await to.find().toArray()).toEqual([{ _id: new ObjectId(OTHER), boss: new ObjectId(HEX) }]);
    expect((await p.sync([{ _id: OTHER, boss: "ann" }])).error).toContain('"ann" isn\'t an ObjectId');
  });

  test("a destination that came later is given plain values of earlier snapshots too", async () => {
    const from = await m.collection([
      { _id: 1, n: 1, doc: { id: new ObjectId(HEX) } },
      { _id: 2, n: 2n },
    ]);
    const p = await m.pipeline({ from, to: "json", destination: undefined });
    await p.sync();
    await from.deleteMany({});
    await p.configure({ destination: "out" });
    await p.sync();
    expect(await m.restore(p, 1)).toMatchObject(done(2, 0, 0));
    const rows = (await p.destination()).sort((a, b) => a._id - b._id);
    expect(rows).toEqual([
      { _id: 1, n: 1, doc: { id: HEX } },
      { _id: 2, n: 2, doc: null },
    ]);
  });

  const MIXED = [
    { _id: 1, n: 1, doc: { id: new ObjectId(HEX), $long: 5 }, note: "a" },
    { _id: 2, n: 7n, doc: { $long: 5 }, note: '{"$long":5}' },
    { _id: 3n, n: 2, doc: null, note: null },
    { _id: new ObjectId(HEX), n: 3 },
  ];
  const PLAIN = [
    { _id: 1, n: 1, doc: { id: HEX, $long: 5 }, note: "a" },
    { _id: 2, n: 7, doc: { $long: 5 }, note: '{"$long":5}' },
    { _id: 3, n: 2, doc: null, note: null },
    { _id: HEX, n: 3, doc: null, note: null },
  ];

  test("rows, filters, exports, diff documents and keys have plain values", async () => {
    const [from, to] = [await m.collection(MIXED), m.fresh()];
    const p = await m.pipeline({ from, to });
    const first = await p.sync();
    expect(await p.rows(1)).toEqual(PLAIN);
    expect((await p.documents(first))[0].inserts).toEqual(PLAIN);

    await from.updateOne({ _id: 1 }, { $set: { n: 5.5 } });
    await from.deleteOne({ _id: 2 });
    await from.insertOne({ ...MIXED[1], _id: 2n });
    expect(await p.sync()).toMatchObject(done(0, 2, 0));
    expect(await exactly(to)).toEqual(await exactly(from));
    expect((await p.changes(2)).flatMap(({ fields }) => fields)).toEqual([
      { column: "n", before: 1, after: "5.5" },
      { column: "_id", before: 2, after: '{"$long":2}' },
    ]);

    const { store } = m.project;
    const [history, state] = [await p.history(), await stateAt(store.sql, await p.id(), undefined, "SOURCE")];
    const keys = async (text) =>
      (await collect(stateRows(history, state, { where: parseFilter(text) }))).map(({ key }) => key).join();
    const filters = ["n > 5", "n = 7", "note is null", `_id = '${HEX}'`, "doc contains 'objectId'"];
    expect(await Promise.all(filters.map(keys))).toEqual(["1,2", "2", `3,${HEX}`, HEX, ""]);
    const csv = await collect(stateCsv(history, state, { raw: true }));
    expect(csv.join("").split(/\r?\n/)).toEqual(expect.arrayContaining(["3,2,,", `${HEX},3,,`]));

    for (const text of ["3", HEX])
      await eraseRow(
        store,
        { id: await p.id() },
        { key: encodeKey(history, { text }), by: "test", reason: "asked", config: p.config },
      );
    expect(await to.distinct("_id")).toEqual([1, 2]);
    expect(await p.sync()).toMatchObject(done(0, 0, 0));
  });

  test("adding, changing or removing the destination changes no row", async () => {
    const [from, to] = [await m.collection(MIXED), m.fresh()];
    const p = await m.pipeline({ from, to: "json", destination: undefined });
    await p.sync();
    const mongo = { destination: "mongo", destinationConfig: { collection: to.collectionName } };
    for (const settings of [{ destination: "out" }, {}, mongo]) {
      await p.configure(settings);
      const report = await p.sync();
      expect(report.status === "HELD" ? await p.approve(report) : report).toMatchObject({ status: "SUCCEEDED" });
    }
    expect(await p.rowEvents()).toHaveLength(MIXED.length);
    expect(await exactly(to)).toEqual(await exactly(from));

    // A new key reaches each document by its former one, whatever that one's type.
    await from.updateMany({}, [{ $set: { code: { $toString: "$_id" } } }]);
    await p.configure({ ...mongo, key: "code" });
    expect(await p.approve(await p.sync())).toMatchObject(done(0, MIXED.length, 0));
    expect(await exactly(to)).toEqual(await exactly(from));
  });

  test("the gate sees the number inside a tag", async () => {
    const from = await m.collection([{ _id: 1, n: 100 }]);
    const rules = [{ name: "jump", action: "hold", changedByMoreThan: "50%" }];
    const p = await m.pipeline({ from, to: m.fresh(), gate: { rules } });
    await p.sync();
    await from.updateOne({}, { $set: { n: 101n } });
    expect(await p.sync()).toMatchObject(done(0, 1, 0));
    await from.updateOne({}, { $set: { n: 900n } });
    expect((await p.sync()).status).toBe("HELD");
  });

  test("text finds the ObjectId or the number that reads as it", async () => {
    const to = await m.collection([new ObjectId(HEX), 7, 8].map((_id) => ({ _id, name: "old" })));
    const p = await m.pipeline({ to, key: "_id" });
    expect(await p.sync([HEX, "7"].map((_id) => ({ _id, name: "new" })))).toMatchObject(done(0, 2, 1));
    expect(await to.distinct("_id")).toEqual([7, new ObjectId(HEX)]);
    expect(await withoutIds(to)).toEqual([{ name: "new" }, { name: "new" }]);
    expect(await m.restore(p, 0)).toMatchObject(done(1, 2, 0));
    expect(await to.find().sort({ _id: 1 }).toArray()).toEqual(
      [7, 8, new ObjectId(HEX)].map((_id) => ({ _id, name: "old" })),
    );
  });
});
