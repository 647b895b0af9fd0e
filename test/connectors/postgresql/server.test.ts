import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { POSTGRES, readOptions, rows, rowsOf, signal, sorted, suiteDatabase } from "../database/harness.js";

const PEOPLE = "id:integer name";

describe.skipIf(!POSTGRES.available)("Postgres", () => {
  const db = suiteDatabase(POSTGRES);

  test("any text survives COPY in both directions", async () => {
    const unit = fc.oneof(fc.constantFrom(..."\\\t\n\r\b\f\v.N\"' "), fc.string({ unit: "grapheme", maxLength: 1 }));
    const texts = fc.sample(fc.option(fc.string({ unit })), { seed: 7, numRuns: 2000 });
    const upserts = [...texts, "x".repeat(700_000)].map((text, at) => [String(at), text]);
    await db.deliver("any_text", PEOPLE, { upserts });
    expect(await db.read("any_text")).toEqual(sorted(upserts));
  });

  test("values don't depend on the connection's own settings", async () => {
    const query = "SELECT timestamptz '2024-01-05 09:30Z', interval '1 day', bytea 'a', 0.1::float8 + 0.2::float8 AS f";
    const odd = "DateStyle=German&TimeZone=Asia/Tokyo&IntervalStyle=iso_8601&bytea_output=escape&extra_float_digits=0";
    const read = await db.source({ query }, `${db.url}${db.url.includes("?") ? "&" : "?"}${odd}`).read(readOptions);
    expect(await rowsOf(read)).toEqual([["2024-01-05T09:30:00+00:00", "1 day", "YQ==", "0.30000000000000004"]]);
  });

  test("a read estimates its rows, finds a query's key, and doesn't see later writes", async () => {
    await db.run("CREATE TABLE many AS SELECT i AS id, md5(i::text) AS name FROM generate_series(1, 40000) AS i");
    await db.run("ALTER TABLE many ADD PRIMARY KEY (id); ANALYZE many");
    const read = await db.source({ query: "SELECT name, id AS number FROM many" }).read(readOptions);
    expect(read).toMatchObject({ primaryKey: ["number"], rowsExpected: 40_000 });
    let count = 0;
    for await (const { ends } of read.batches) {
      if (count === 0) await db.run("DELETE FROM many");
      count += ends.length;
    }
    expect(count).toBe(40_000);
  });

  test("a function in a query can't write, in a read or in a delivery", async () => {
    await db.run(`CREATE TABLE guarded (id int PRIMARY KEY, name text); INSERT INTO guarded VALUES (1, 'a');
      CREATE FUNCTION wipe() RETURNS boolean LANGUAGE sql AS 'DELETE FROM guarded; SELECT true'`);
    const query = "SELECT * FROM guarded WHERE wipe()";
    await expect(db.read({ query })).rejects.toThrow("A query may only read");
    await expect(db.deliver({ table: "guarded", query }, PEOPLE, { upserts: rows("1,b") })).rejects.toThrow(
      "may only read",
    );
    expect(await db.read("guarded")).toEqual(rows("1,a"));
  });

  test("values that only Postgres has are kept between two of its tables", async () => {
    const query = `SELECT 1 AS id, 'NaN'::numeric AS n, 'infinity'::timestamptz AS t, '0044-03-15 BC'::timestamp AS bc,
      '-Infinity'::float8 AS f, '24:00'::time AS midnight`;
    const read = await db.source({ query }).read(readOptions);
    const upserts = await rowsOf(read);
    await db.deliver("special", read.columns, { upserts });
    expect(upserts).toEqual([["1", "NaN", "infinity", "0044-03-15 00:00:00 BC", "-Infinity", "24:00:00"]]);
    expect(await db.read("special")).toEqual(upserts);
    expect(await db.run("SELECT pg_typeof(t)::text FROM special")).toEqual([["timestamp with time zone"]]);
  });

  test("a domain has its base type's limits, and a value that an enum lacks is named by key and column", async () => {
    await db.run(`CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN price AS numeric(4,1);
      CREATE TABLE typed (id int PRIMARY KEY, mood mood, price price)`);
    const deliver = (text) => db.deliver("typed", "id:integer mood price:decimal", { upserts: rows(text) });
    await expect(deliver("1,calm,1.5 2,calm,1.55")).rejects.toThrow(/"price".*id="2"/);
    await expect(deliver("1,calm,1.5 2,cross,1.5")).rejects.toThrow(/"mood".*id="2".*enum/);
    await deliver("1,calm,1.5");
    expect(await db.read("typed")).toEqual(rows("1,calm,1.5"));
  });

  test("rows swap seats under a deferrable constraint", async () => {
    await db.run(
      "CREATE TABLE swap (id int PRIMARY KEY, name text UNIQUE DEFERRABLE); INSERT INTO swap VALUES (1, 'a'), (2, 'b')",
    );
    await db.deliver("swap", PEOPLE, { upserts: rows("1,b 2,a") });
    expect(await db.read("swap")).toEqual(rows("1,b 2,a"));
  });

  test("check names each missing right, with a GRANT that cures it", async () => {
    const user = `rowtrail_${randomBytes(6).toString("hex")}`;
    await db.run(`CREATE ROLE ${user} LOGIN PASSWORD 'secret-${user}'; CREATE TABLE locked (id serial PRIMARY KEY, name text);
      GRANT SELECT ON locked TO ${user}`);
    onTestFinished(() => db.run(`DROP OWNED BY ${user}; DROP ROLE ${user}`));
    const url = Object.assign(new URL(db.url), { username: user, password: `secret-${user}` }).href;
    const check = (table) => db.destination(table, url).check(db.shape("id:integer name"), signal);
    for (const [table, grant] of [
      ["locked", "GRANT INSERT, UPDATE, DELETE ON"],
      ["locked", "GRANT USAGE, UPDATE ON SEQUENCE"],
      ["absent", "GRANT CREATE ON SCHEMA"],
    ]) {
      const { message } = await check(table).catch((error) => error);
      expect(message).toContain(grant);
      await db.run(/GRANT .*(?=\.$)/.exec(message)[0]);
    }
    for (const table of ["locked", "absent"]) await db.deliver(table, PEOPLE, { url, upserts: rows("5,a") });
    expect(await db.run("SELECT nextval('locked_id_seq')::int")).toEqual([[6]]);
  });

  test("a stuck delivery that has lost its lease is put out of the way, and writes nothing", async () => {
    await db.deliver("stuck", PEOPLE);
    const stuck = db.deliver("stuck", PEOPLE, {
      upserts: rows("1,old 2,old"),
      confirm: () => db.deliver("stuck", PEOPLE, { upserts: rows("1,new") }),
    });
    await expect(stuck).rejects.toMatchObject({ transient: true });
    expect(await db.read("stuck")).toEqual(rows("1,new"));
  });

  test("a table's name that Postgres would cut short is refused", async () => {
    await expect(db.check("n".repeat(64), "id:integer")).rejects.toThrow("1 to 63 bytes");
  });
});
