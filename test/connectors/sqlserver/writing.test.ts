import { describe, expect, test } from "vitest";
import { MSSQL, rows, suiteDatabase } from "../database/harness.js";

describe.skipIf(!MSSQL.available)(`writing tables: ${MSSQL.title}`, () => {
  const db = suiteDatabase(MSSQL);

  test.each([
    ["DELETE", 'delete of id="2"'],
    ["UPDATE", 'update of id="1"'],
    ["INSERT", 'insert of id="3"'],
  ])("a trigger that swallows each %s is named", async (statement, what) => {
    const table = `no_${statement.toLowerCase()}`;
    await db.run(
      `CREATE TABLE ${table} (id int PRIMARY KEY, name varchar(9)); INSERT INTO ${table} VALUES (1, 'ash'), (2, 'elm')`,
    );
    await db.run(`CREATE TRIGGER ${table}_guard ON ${table} INSTEAD OF ${statement} AS SET NOCOUNT ON`);
    const delivery = db.deliver(table, "id:integer name", { upserts: rows("1,ASH 3,oak"), deletes: rows("2") });
    await expect(delivery).rejects.toThrow(new RegExp(`ignored the ${what}.*the trigger "${table}_guard"`));
    expect(await db.run(`SELECT name FROM ${table} ORDER BY id`)).toEqual(rows("ash elm"));
  });

  test("a trigger that only stamps leaves values of every type vouched for", async () => {
    await db.run(`CREATE TABLE stamped (id int PRIMARY KEY, a char(4), b decimal(6,2), c float, d datetime, e datetimeoffset(3),
      f varbinary(9), g bit, h uniqueidentifier, i money, j text, k real, seen int)`);
    await db.run(
      "CREATE TRIGGER stamp ON stamped AFTER INSERT AS UPDATE stamped SET seen = 1 WHERE id IN (SELECT id FROM inserted)",
    );
    const columns =
      "id:integer a b:decimal c:float d:timestamp e:timestamptz f:binary g:boolean h:uuid i:decimal j k:float";
    const upserts = rows(
      `1,ab,1.5,0.1,2020-01-02T03:04:05,2020-01-02T03:04:05.5+02:00,AAE=,true,${crypto.randomUUID()},19.99,x,0.1 2${",-".repeat(11)}`,
    );
    const witness = await db.deliver("stamped", columns, { upserts, ...(await db.inspect("stamped")) });
    await db.run("UPDATE stamped SET c = 0.10000000000000002 WHERE id = 1");
    expect((await db.inspect("stamped", witness)).difference).toBe("rows of the table were written by others");
    await db.run("UPDATE stamped SET c = 0.1 WHERE id = 1");
    expect(await db.inspect("stamped", witness)).toEqual({ witness });
  });

  test.each([
    ["identity_behind", "IDENTITY(1, 1)", 6],
    ["identity_ahead", "IDENTITY(70, 1)", 70],
    ["sequence_behind", "DEFAULT (NEXT VALUE FOR behind)", 11],
    ["sequence_ahead", "DEFAULT (NEXT VALUE FOR ahead)", 70],
  ])("a counter only moves forward: %s", async (table, definition, least) => {
    if (table === "sequence_behind") await db.run("CREATE SEQUENCE behind AS int START WITH 1 INCREMENT BY 10");
    if (table === "sequence_ahead") await db.run("CREATE SEQUENCE ahead AS int START WITH 70");
    await db.run(`CREATE TABLE ${table} (id int ${definition} PRIMARY KEY, n int)`);
    await db.deliver(table, "id:integer", { upserts: rows("5") });
    const [[next]] = await db.run(`INSERT INTO ${table} (n) VALUES (1); SELECT id FROM ${table} WHERE n = 1`);
    // A counter that has never been used may skip its first value.
    expect([least, least + 1]).toContain(next);
  });
});
