import { describe, expect, test } from "vitest";
import { deliverTables, linksAmong, parentsFirst } from "../../../src/connectors/index.js";
import { testGroup } from "./group.js";
import { batchesOf, onEachDatabase, POSTGRES, rows, signal, suiteDatabase } from "./harness.js";

test("parents come first, and a cycle is cut where NULL can stand in", () => {
  const link = (child, parent, optional = false) => ({ child, parent, optional });
  expect(parentsFirst(3, [])).toEqual([0, 1, 2]);
  expect(parentsFirst(4, [link(0, 2, true), link(2, 3, true), link(3, 2), link(2, 2)])).toEqual([2, 0, 1, 3]);
  expect(parentsFirst(2, [link(0, 1), link(1, 0)])).toEqual([1, 0]);
});

onEachDatabase("related tables", (db) => {
  const write = (table, columns, batch, more) => ({
    destination: db.destination(table),
    write: { ...db.shape(columns), witness: null, batches: batchesOf(batch) },
    ...more,
  });
  const turn = { lock: "group", confirm: async () => {}, signal };

  test("are written all or not at all, and a broken foreign key suggests a group", async () => {
    await db.run(
      "CREATE TABLE nest (id int PRIMARY KEY); CREATE TABLE bird (id int PRIMARY KEY, nest int REFERENCES nest (id))",
    );
    const tables = [
      write("fresh", "id:integer", { upserts: rows("1") }),
      write("bird", "id:integer nest:integer", { upserts: rows("1,1 2,2") }),
      write("nest", "id:integer", { upserts: rows("1") }),
      write("never_looked_at", "id:integer", {}, { unchanged: true }),
    ];
    await expect(deliverTables(tables, turn)).rejects.toMatchObject({
      code: "CONSTRAINT_VIOLATED",
      message: expect.stringMatching(/bird.*sync them as one group/),
    });
    expect(
      await db
        .run(
          `SELECT COUNT(*) FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_NAME = 'fresh' AND TABLE_SCHEMA = '${db.pick("public", "dbo", db.name)}'
UNION ALL SELECT COUNT(*) FROM nest`,
        )
        .then(String),
    ).toBe("0,0");
  });

  test("a new parent takes the unique value and the children of the one that it replaces, while others swap theirs", async () => {
    await db.run(`CREATE TABLE owner (id int PRIMARY KEY, mail varchar(20) NOT NULL UNIQUE);
      CREATE TABLE pet (id int PRIMARY KEY, owner int NOT NULL REFERENCES owner (id));
      INSERT INTO owner VALUES (1, 'a'), (2, 'b'), (3, 'c'); INSERT INTO pet VALUES (1, 1)`);
    const owners = write("owner", "id:integer mail", { upserts: rows("4,a 2,c 3,b"), deletes: rows("1") });
    await deliverTables([write("pet", "id:integer owner:integer", { upserts: rows("1,4") }), owners], turn);
    const found = await db.run(
      "SELECT o.id, o.mail, p.id FROM owner o LEFT JOIN pet p ON p.owner = o.id ORDER BY o.id",
    );
    expect(found.join(" ")).toBe("2,c, 3,b, 4,a,1");
  });

  test("an error names its table", async () => {
    await db.run("CREATE TABLE narrow (id smallint PRIMARY KEY)");
    const tables = [write("wide", "id:integer", {}), write("narrow", "id:integer", { upserts: rows("99999") })];
    await expect(deliverTables(tables, turn)).rejects.toThrow(/^table narrow in db/);
  });
});

describe.skipIf(!POSTGRES.available)("the order of writes to a user's Postgres tables", () => {
  const [from, to] = [suiteDatabase(POSTGRES), suiteDatabase(POSTGRES)];

  /** Both databases get the tables `a` and `b`. The source has no foreign keys, so one step can make any change. */
  async function given(tables, links, filling) {
    for (const db of [from, to]) await db.run(`DROP TABLE IF EXISTS a, b, c CASCADE; ${tables}`);
    await to.run(links);
    const group = testGroup(from, to, { owned: false });
    async function change(sql) {
      await from.run(sql);
      const foreseen = await group.foresee();
      await group.sync();
      expect(group.cascades).toEqual(foreseen);
      return foreseen.map(({ table, action, rows }) => `${table} ${action} ${rows}`);
    }
    await change(filling);
    return { group, change };
  }
  const CODED =
    "CREATE TABLE a (id int PRIMARY KEY, code text NOT NULL UNIQUE); CREATE TABLE b (id int PRIMARY KEY, code text NOT NULL)";
  const FILLED = "INSERT INTO a VALUES (1, 'x'), (2, 'y'); INSERT INTO b VALUES (1, 'x'), (2, 'y')";

  test("a cycle of NOT NULL columns that can't be deferred arrives and goes", async () => {
    const { group, change } = await given(
      "CREATE TABLE a (id int PRIMARY KEY, b int NOT NULL); CREATE TABLE b (id int PRIMARY KEY, a int NOT NULL)",
      "ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b ON DELETE RESTRICT; ALTER TABLE b ADD FOREIGN KEY (a) REFERENCES a",
      "INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (1, 1)",
    );
    await change("UPDATE a SET id = 2, b = 2; UPDATE b SET id = 2, a = 2");
    await group.expectCopied("a", "b");
  });

  test.each(["", "ON UPDATE CASCADE"])("children follow a new value of what they refer to (%s)", async (action) => {
    const { group, change } = await given(
      CODED,
      `ALTER TABLE b ADD FOREIGN KEY (code) REFERENCES a (code) ${action}`,
      FILLED,
    );
    expect(await change("UPDATE a SET code = 'z' WHERE id = 1; UPDATE b SET code = 'z' WHERE id = 1")).toEqual([]);
    await group.expectCopied("a", "b");
    expect(await group.doubted()).toEqual([]);
  });

  test.each([
    ["ON DELETE CASCADE", "UPDATE a SET id = 3 WHERE id = 1; UPDATE b SET id = 3 WHERE id = 1"],
    [
      "ON UPDATE CASCADE",
      "UPDATE a SET code = 'z' WHERE id = 1; UPDATE b SET code = 'z' WHERE id = 1; INSERT INTO a VALUES (3, 'x'); INSERT INTO b VALUES (3, 'x')",
    ],
  ])("%s doesn't take the new children of a value that is used again", async (action, sql) => {
    const { group, change } = await given(
      CODED,
      `ALTER TABLE b ADD FOREIGN KEY (code) REFERENCES a (code) ${action}`,
      FILLED,
    );
    expect(await change(sql)).toEqual([]);
    await group.expectCopied("a", "b");
  });

  test("the links of separate pipelines are found among other destinations", async () => {
    await given(CODED, "ALTER TABLE b ADD FOREIGN KEY (code) REFERENCES a (code)", FILLED);
    const destinations = [{ identity: "a file" }, to.destination("B"), from.destination("a"), to.destination("a")];
    const tables = destinations.map((destination) => ({ destination, shape: to.shape("id:integer Code") }));
    expect(await linksAmong(tables, signal)).toMatchObject([
      { child: 1, parent: 3, columns: ["Code"], parentColumns: ["Code"] },
    ]);
  });

  test("a trigger may write a row that the delivery writes too", async () => {
    const { group, change } = await given(
      "CREATE TABLE a (id int PRIMARY KEY, up int)",
      `ALTER TABLE a ADD FOREIGN KEY (up) REFERENCES a;
       CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN UPDATE a SET up = up WHERE id = 3; RETURN OLD; END $$;
       CREATE TRIGGER touch BEFORE DELETE ON a FOR EACH ROW EXECUTE FUNCTION touch()`,
      "INSERT INTO a VALUES (1, NULL), (2, NULL), (3, 2)",
    );
    await change("DELETE FROM a WHERE id = 2; UPDATE a SET up = 1 WHERE id = 3");
    await group.expectCopied("a");
  });

  test("a key changes its case under its children", async () => {
    for (const db of [from, to]) await db.run("CREATE EXTENSION citext");
    const { group, change } = await given(
      "CREATE TABLE a (id citext PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY, a citext NOT NULL)",
      "ALTER TABLE b ADD FOREIGN KEY (a) REFERENCES a",
      "INSERT INTO a VALUES ('ab'); INSERT INTO b VALUES (1, 'ab')",
    );
    await change("UPDATE a SET id = 'AB'; UPDATE b SET a = 'AB'");
    await group.expectCopied("a", "b");
  });

  test("only rows that the delivery leaves under a deleted parent are a side effect, and their table is in doubt", async () => {
    const { group, change } = await given(
      "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY, a int NOT NULL); CREATE TABLE c (b int)",
      "ALTER TABLE b ADD FOREIGN KEY (a) REFERENCES a ON DELETE CASCADE; ALTER TABLE c ADD FOREIGN KEY (b) REFERENCES b ON DELETE CASCADE",
      "INSERT INTO a VALUES (1), (2); INSERT INTO b VALUES (1, 1), (2, 1), (3, 1); INSERT INTO c VALUES (2), (3), (3)",
    );
    const cascades = await change(
      "DELETE FROM a WHERE id = 1; DELETE FROM b WHERE id = 1; UPDATE b SET a = 2 WHERE id = 2",
    );
    expect(cascades).toEqual(["public.b deleted 1", "public.c deleted 2"]);
    expect([await to.read("b"), await to.read("c")]).toEqual([rows("2,2"), rows("2")]);
    expect((await group.plan()).map(({ witness }) => witness !== null)).toEqual([true, false, false]);
  });

  test("a row that would be lost to a cascade as it arrives fails the delivery", async () => {
    const { change } = await given(
      CODED,
      "ALTER TABLE b ADD FOREIGN KEY (code) REFERENCES a (code) ON DELETE CASCADE",
      FILLED,
    );
    const sql = "DELETE FROM a WHERE id = 1; UPDATE b SET code = 'y'; INSERT INTO b VALUES (3, 'x')";
    await expect(change(sql)).rejects.toThrow(/ignored the insert of id="3".*the foreign key "b_code_fkey"/);
    expect(await to.read("b")).toEqual(rows("1,x 2,y"));
  });

  test("rows swap unique values, and a true duplicate is still refused", async () => {
    const { group, change } = await given(
      "CREATE TABLE a (id int PRIMARY KEY, mail varchar(30) NOT NULL CHECK (mail LIKE '%@%'), rank int NOT NULL CHECK (rank > 0), tag uuid)",
      "ALTER TABLE a ADD UNIQUE (mail), ADD UNIQUE (rank), ADD UNIQUE (tag)",
      "INSERT INTO a SELECT n, n || '@a', n, md5(n::text)::uuid FROM generate_series(1, 3) n",
    );
    await change("UPDATE a SET id = id % 3 + 1 + 10; UPDATE a SET id = id - 10");
    await group.expectCopied("a");
    expect(await group.doubted()).toEqual([]);
    await expect(change("UPDATE a SET rank = 1")).rejects.toThrow("Key (rank)=(1) already exists");
  });
});
