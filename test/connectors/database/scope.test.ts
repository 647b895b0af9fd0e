import { expect, test } from "vitest";
import { onEachDatabase, rows } from "./harness.js";

const PEOPLE = "id:integer name";

onEachDatabase("which rows are ours", (db) => {
  test.each([
    ["with_key", ", PRIMARY KEY (tenant, id)"],
    ["without_key", ""],
  ])("a query keeps a delivery away from another tenant's rows with the same ids (%s)", async (table, key) => {
    await db.run(`CREATE TABLE ${table} (tenant varchar(1) NOT NULL, id int NOT NULL, name varchar(9)${key})`);
    await db.run(
      `INSERT INTO ${table} VALUES ('a', 1, 'x'), ('a', 2, 'x'), ('b', 1, 'x'), ('b', 2, 'x'), ('b', 3, 'x')`,
    );
    const config = { table, query: `SELECT * FROM ${table} WHERE tenant = 'a' ORDER BY id` };
    expect(await db.readOurs(config)).toEqual(rows("a,1,x a,2,x"));
    for (const _time of [1, 2]) {
      await db.deliver(config, `tenant ${PEOPLE}`, { upserts: rows("a,2,y a,3,y"), deletes: rows("1") });
      expect(await db.read(table)).toEqual(rows("a,2,y a,3,y b,1,x b,2,x b,3,x"));
    }

    const unclear = { table, query: `SELECT id, name FROM ${table} WHERE tenant = 'a'` };
    await db.run(`UPDATE ${table} SET name = 'x'`);
    await expect(db.deliver(unclear, PEOPLE, { deletes: rows("2") })).rejects.toThrow(
      /several rows have id="2".*primary key/,
    );
  });

  test("a row outside the query is neither overwritten nor written", async () => {
    await db.run("CREATE TABLE regions (id int PRIMARY KEY, name varchar(9)); INSERT INTO regions VALUES (1, 'us')");
    const config = {
      table: "regions",
      query: "WITH eu AS (SELECT * FROM regions WHERE name = 'eu') SELECT id, name FROM eu",
    };
    await expect(db.deliver(config, PEOPLE, { upserts: rows("1,eu") })).rejects.toThrow("query doesn't select");
    await expect(db.deliver(config, PEOPLE, { upserts: rows("2,eu 3,us") })).rejects.toThrow(
      /id="3" wouldn't be among/,
    );
    await db.deliver(config, PEOPLE, { deletes: rows("1") });
    expect(await db.read("regions")).toEqual(rows("1,us"));
  });

  test("a soft-deleted row is marked once, isn't ours, and is revived", async () => {
    await db.run(
      `CREATE TABLE stamped (id int PRIMARY KEY, name varchar(9), gone ${db.pick("timestamp", "datetime2(6)", "datetime(6)")})`,
    );
    const config = { table: "stamped", soft_delete: true, deleted_field: "gone", deleted_value: "CURRENT_TIMESTAMP" };
    await db.deliver(config, PEOPLE, { upserts: rows("1,a 2,b") });
    await db.deliver(config, PEOPLE, { deletes: rows("1") });
    const marked = await db.read("stamped");
    expect(marked).toEqual([
      ["1", "a", expect.stringMatching(/^20/)],
      ["2", "b", null],
    ]);
    expect(await db.readOurs(config)).toEqual(rows("2,b,-"));
    await db.deliver(config, PEOPLE, { deletes: rows("1") });
    expect(await db.read("stamped")).toEqual(marked);
    await db.deliver(config, PEOPLE, { upserts: rows("1,c") });
    expect(await db.read("stamped")).toEqual(rows("1,c,- 2,b,-"));
  });

  test.each([
    ["hiding", "SELECT id, name FROM hiding WHERE state = 'live'"],
    ["showing", "SELECT id, name FROM showing"],
  ])("soft delete works with a query that is %s the marked rows", async (table, query) => {
    await db.run(
      `CREATE TABLE ${table} (id int PRIMARY KEY, name varchar(9), state varchar(9) NOT NULL DEFAULT 'live')`,
    );
    const config = { table, query, soft_delete: true, deleted_field: "state", deleted_value: "'gone'" };
    await db.deliver(config, PEOPLE, { upserts: rows("1,a 2,b") });
    await db.deliver(config, PEOPLE, { deletes: rows("1 2") });
    await db.deliver(config, PEOPLE, { upserts: rows("2,c") });
    expect(await db.read(table)).toEqual(rows("1,a,gone 2,c,live"));
    expect(await db.readOurs(config)).toEqual(rows("2,c"));
  });

  test("a constant mark isn't taken for a clock because it is cast to a date", async () => {
    await db.run("CREATE TABLE ending (id int PRIMARY KEY, name varchar(9), ends date)");
    await db.run("INSERT INTO ending VALUES (1, 'a', '2030-01-01'), (2, 'b', '2030-01-01')");
    const mark = "CAST('1900-01-01' AS date)";
    const config = { table: "ending", soft_delete: true, deleted_field: "ends", deleted_value: mark };
    await db.deliver(config, PEOPLE, { deletes: rows("1") });
    expect(await db.read("ending")).toEqual(rows("1,a,1900-01-01 2,b,2030-01-01"));
    expect(await db.readOurs(config)).toEqual(rows("2,b,2030-01-01"));
  });

  test("a created table gets the column for the mark", async () => {
    const config = { table: "flagged", soft_delete: true, deleted_field: "deleted", deleted_value: "1" };
    await db.deliver(config, PEOPLE, { upserts: rows("1,a 2,b") });
    await db.deliver(config, PEOPLE, { deletes: rows("1"), owned: true });
    expect(await db.read("flagged")).toEqual(rows("1,a,true 2,b,false"));
    await expect(db.check({ ...config, deleted_field: "delted" }, PEOPLE)).rejects.toThrow('Did you mean "deleted"?');
  });
});
