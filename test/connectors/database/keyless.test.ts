import { expect, test } from "vitest";
import { onEachDatabase, rows } from "./harness.js";

onEachDatabase("a table without a key", (db) => {
  const COLUMNS = "name size:decimal at:timestamptz";
  const shape = { key: ["name", "size", "at"], keyless: true, owned: true };
  const [NOON, ALSO_NOON] = ["2020-01-01T12:00:00+00:00", "2020-01-01T14:00:00+02:00"];
  const names = async (table) => (await db.read(table)).map(([name]) => name ?? "-").join(" ");

  test("keeps equal rows, counts them by value, and takes a repeat", async () => {
    const upserts = rows(`a,1.0,${NOON},1 a,1.00,${ALSO_NOON},2 a,1,${NOON},3 A,1,${NOON},1 -,-,-,1 -,-,-,2`);
    const first = await db.deliver("loose", COLUMNS, { ...shape, upserts });
    const batch = { upserts: rows(`A,1.0,${NOON},2 b,-,-,1`), deletes: rows(`a,1,${NOON},2 a,1,${NOON},3 -,-,-,2`) };
    const second = await db.deliver("loose", COLUMNS, { ...shape, ...batch, witness: first });
    const third = await db.deliver("loose", COLUMNS, { ...shape, ...batch, witness: second });
    expect(await names("loose")).toBe("A A a b -");
    expect(await db.inspect("loose", third)).toEqual({ witness: third });
  });

  test.skipIf(db.pick(false, true))("keeps the user's columns, and vouches for nobody else's rows", async () => {
    await db.run(`CREATE TABLE mine (doc json, ratio float8, own text DEFAULT 'new');
      INSERT INTO mine VALUES ('{"a": 1.0, "b": 2}', '-0', 'old'), ('{"b":2,"a":1}', 0, 'old'), ('{"a": 10, "b": 2}', 0, 'old')`);
    const { witness } = await db.inspect("mine");
    await db.run("INSERT INTO mine VALUES ('1', 1, 'other')");
    const write = { key: ["doc", "ratio"], keyless: true, deletes: [['{"a":1,"b":2}', "0", "2"]], witness };
    const after = await db.deliver("mine", "doc:json ratio:float", write);
    expect(await db.run("SELECT own FROM mine ORDER BY own").then(String)).toBe("old,old,other");
    expect((await db.inspect("mine", after)).difference).toBe("the table has 3 rows, and had 2");

    await db.run("CREATE RULE keep AS ON INSERT TO mine DO INSTEAD NOTHING");
    const ignored = db.deliver("mine", "doc:json ratio:float", { ...write, upserts: rows("2,2,1") });
    await expect(ignored).rejects.toMatchObject({ code: "WRITE_IGNORED", message: expect.stringContaining('"keep"') });
  });
});
