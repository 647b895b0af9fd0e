import postgres from "postgres";
import { describe, expect, onTestFinished, test } from "vitest";
import { POSTGRES, rows, suiteDatabase } from "../database/harness.js";

const COLUMNS = "id:integer name";
const WRITTEN = "rows of the table were written by others";

describe.skipIf(!POSTGRES.available)("the witness of a Postgres table", () => {
  const db = suiteDatabase(POSTGRES);
  const witnessOf = async (table) => (await db.inspect(table)).witness;
  const differenceOf = async (table, witness) => (await db.inspect(table, witness)).difference;
  const create = (table) => db.deliver(table, COLUMNS, { upserts: rows("1,ash 2,birch 3,cedar") });
  const change = (table, witness, more) =>
    db.deliver(table, COLUMNS, { upserts: rows("1,alder 14,elm"), deletes: rows("2"), witness, ...more });

  test("vacuum, freezing, row locks and writes that were rolled back are no difference", async () => {
    const witness = await change("kept", await create("kept"));
    await db.run("DO $$ BEGIN UPDATE kept SET name = 'x'; RAISE division_by_zero; EXCEPTION WHEN OTHERS THEN END $$");
    for (const statement of ["SELECT FROM kept FOR UPDATE", "VACUUM FREEZE kept", "VACUUM FULL kept", "ANALYZE kept"]) {
      await db.run(statement);
      expect(await db.inspect("kept", witness)).toEqual({ witness });
    }
  });

  test("a write under a savepoint shows, though its transaction began before the inspection and ends after the delivery", async () => {
    await create("late");
    const other = postgres(db.url, { max: 1 });
    onTestFinished(() => other.end());
    await other.unsafe("BEGIN; SAVEPOINT s; UPDATE late SET name = 'other' WHERE id = 3; RELEASE s");
    const witness = await change("late", await witnessOf("late"));
    expect(await differenceOf("late", witness)).toBeUndefined();
    await other.unsafe("COMMIT");
    expect(await differenceOf("late", witness)).toBe(WRITTEN);
  });

  test("a write during the delivery shows", async () => {
    const confirm = () => db.run("UPDATE during SET name = 'other' WHERE id = 3");
    expect(await differenceOf("during", await change("during", await create("during"), { confirm }))).toBe(WRITTEN);
  });

  test("partitions count, and so does swapping one for another that the same transaction filled", async () => {
    await db.run(`CREATE TABLE parts (id int PRIMARY KEY, name text) PARTITION BY RANGE (id);
      CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10);
      CREATE TABLE high PARTITION OF parts FOR VALUES FROM (10) TO (20);
      CREATE TABLE spare (LIKE parts); INSERT INTO parts VALUES (1, 'a'), (2, 'b'), (11, 'c'); INSERT INTO spare VALUES (12, 'd')`);
    const first = await witnessOf("parts");
    await db.run(
      "ALTER TABLE parts DETACH PARTITION high; ALTER TABLE parts ATTACH PARTITION spare FOR VALUES FROM (10) TO (20)",
    );
    expect(await differenceOf("parts", first)).toBe("the table's definition has changed");
    const witness = await change("parts", await witnessOf("parts"));
    expect(await db.inspect("parts", witness)).toEqual({ witness });
    await db.run("UPDATE spare SET name = 'other' WHERE id = 12");
    expect(await differenceOf("parts", witness)).toBe(WRITTEN);
  });

  test("a view is judged by what it shows", async () => {
    await create("under");
    await db.run("CREATE VIEW shown AS SELECT id, name FROM under");
    const witness = await change("shown", await witnessOf("shown"));
    expect(await db.inspect("shown", witness)).toEqual({ witness });
    await db.run("CREATE OR REPLACE VIEW shown AS SELECT id, upper(name) AS name FROM under");
    expect(await differenceOf("shown", witness)).toBe(WRITTEN);
  });

  test("renaming a label changes rows without writing them", async () => {
    await db.run("CREATE TYPE tree AS ENUM ('ash'); CREATE TABLE trees AS SELECT 1 AS id, 'ash'::tree AS name");
    const witness = await witnessOf("trees");
    await db.run("ALTER TYPE tree RENAME VALUE 'ash' TO 'elm'");
    expect(await differenceOf("trees", witness)).toBe("the table's definition has changed");
  });

  test("a delivery doesn't vouch for values that a trigger altered, or for other rows that it wrote", async () => {
    await create("loud");
    await db.run(`CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.name = upper(NEW.name); RETURN NEW; END $$;
      CREATE TRIGGER shout BEFORE INSERT OR UPDATE ON loud FOR EACH ROW EXECUTE FUNCTION shout()`);
    expect(await change("loud", await witnessOf("loud"))).toBeNull();

    await create("nosy");
    await db.run(`CREATE FUNCTION nose() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN UPDATE nosy SET name = 'x' WHERE id = 3; RETURN NULL; END $$;
      CREATE TRIGGER nose AFTER INSERT ON nosy EXECUTE FUNCTION nose()`);
    expect(await change("nosy", await witnessOf("nosy"))).toBeNull();
  });
});
