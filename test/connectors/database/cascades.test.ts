import { describe, expect, onTestFinished, test } from "vitest";
import { batchesOf, onEachDatabase, POSTGRES, rows, signal, suiteDatabase } from "./harness.js";

/** Delivers, and gives what was announced and kept. The preview must have said the same. */
async function cascading(db, config, columns, { upserts = [], deletes = [], ...more }) {
  const shape = db.shape(columns, more);
  const preview = await db.destination(config).cascades(shape, batchesOf({ upserts, deletes }), signal);
  let allowed = [];
  const kept = {};
  const nameOf = ({ table, action }) => `${table.split(".")[1]} ${action}`;
  await db.deliver(config, columns, {
    upserts,
    deletes,
    allowCascades: async (cascades) => {
      allowed = structuredClone(cascades);
    },
    keepCascaded: async (cascade, copies) => {
      kept[nameOf(cascade)] = [...(kept[nameOf(cascade)] ?? []), ...copies].sort((a, b) => a.id - b.id);
    },
    ...more,
  });
  expect(preview).toEqual(allowed);
  const counts = Object.fromEntries(allowed.map((cascade) => [nameOf(cascade), cascade.rows]));
  expect(Object.fromEntries(Object.entries(kept).map(([name, copies]) => [name, copies.length]))).toEqual(counts);
  return {
    counts,
    kept,
    own: allowed.filter((cascade) => cascade.own).map(nameOf),
    intended: allowed.filter((cascade) => cascade.intended).map(nameOf),
  };
}

onEachDatabase("cascades", (db) => {
  test("deletes are followed to any depth, refused whole, and kept once allowed", async () => {
    await db.run(`CREATE TABLE shop (id int PRIMARY KEY);
      CREATE TABLE sale (id int PRIMARY KEY, shop int REFERENCES shop (id) ON DELETE CASCADE, Total decimal(6,2));
      CREATE TABLE line (id int, sale int REFERENCES sale (id) ON DELETE CASCADE);
      CREATE TABLE note (id int, sale int REFERENCES sale (id) ON DELETE SET NULL);
      CREATE TABLE clerk (id int, shop int DEFAULT 2 REFERENCES shop (id) ON DELETE SET ${db.pick("DEFAULT", "DEFAULT", "NULL")});
      INSERT INTO shop VALUES (1), (2), (3); INSERT INTO sale VALUES (10, 1, 1.25), (11, 1, NULL), (12, 2, 3);
      INSERT INTO line VALUES (1, 10), (1, 10), (2, 11), (3, 12); INSERT INTO note VALUES (1, 11), (2, 12);
      INSERT INTO clerk VALUES (1, 1)`);
    const allowCascades = () => Promise.reject(new Error("held"));
    await expect(db.deliver("shop", "id:integer", { deletes: rows("1"), allowCascades })).rejects.toThrow("held");
    expect(await db.read("sale")).toHaveLength(3);
    expect((await cascading(db, "shop", "id:integer", { deletes: rows("3") })).counts).toEqual({});

    const config = { table: "shop", cascades: ["LINE", "nowhere"] };
    expect(await db.check(config, "id:integer")).toContain('cascades names "nowhere", and there is no such table.');
    const { counts, kept, intended } = await cascading(db, config, "id:integer", { deletes: rows("1") });
    expect(counts).toEqual({ "sale deleted": 2, "line deleted": 3, "note changed": 1, "clerk changed": 1 });
    expect(intended).toEqual(["line deleted"]);
    expect(kept["note changed"]).toEqual([{ id: 1, sale: 11 }]);
    expect(Object.values(kept["sale deleted"][0])).toEqual([10, 1, "1.25"]);
    expect(await db.read("line")).toEqual(rows("3,12"));
  });

  test("an update cascades only where a referenced value changes, and only through that column", async () => {
    await db.run(`CREATE TABLE part (id int PRIMARY KEY, a int NOT NULL, b int NOT NULL, name varchar(9), UNIQUE (a, b));
      CREATE TABLE bin (id int, a int NOT NULL UNIQUE, b int NOT NULL UNIQUE, FOREIGN KEY (a, b) REFERENCES part (a, b) ON UPDATE CASCADE);
      CREATE TABLE by_a (id int, a int REFERENCES bin (a) ON UPDATE SET NULL);
      CREATE TABLE by_b (id int, b int REFERENCES bin (b) ON UPDATE CASCADE);
      INSERT INTO part VALUES (1, 1, 1, 'x'), (2, 2, 2, 'y'); INSERT INTO bin VALUES (1, 1, 1), (2, 2, 2);
      INSERT INTO by_a VALUES (1, 1), (2, 2); INSERT INTO by_b VALUES (1, 1)`);
    const upserts = rows("1,5,1,x 2,2,2,renamed");
    const { kept } = await cascading(db, "part", "id:integer a:integer b:integer name", { upserts });
    expect(kept).toEqual({ "bin changed": [{ id: 1, a: 1, b: 1 }], "by_a changed": [{ id: 1, a: 1 }] });
  });

  test("no batch is read where nothing can cascade, and marking a row deletes nothing", async () => {
    await db.run(`CREATE TABLE calm (id int PRIMARY KEY, gone int DEFAULT 0);
      CREATE TABLE calm_child (id int REFERENCES calm (id) ON DELETE CASCADE)`);
    const unread = { [Symbol.asyncIterator]: () => expect.unreachable() };
    const soft = { table: "calm", soft_delete: true, deleted_field: "gone", deleted_value: "1" };
    for (const config of [soft, "calm_child", "missing"]) {
      expect(await db.destination(config).cascades(db.shape("id:integer"), unread, signal)).toEqual([]);
    }
  });

  test("a view's deletes cascade from the table under it, and a query keeps them to our rows", async () => {
    await db.run(`CREATE TABLE base (tenant int, id int, PRIMARY KEY (tenant, id));
      CREATE TABLE leaf (tenant int, id int, FOREIGN KEY (tenant, id) REFERENCES base (tenant, id) ON DELETE CASCADE);
      INSERT INTO base VALUES (1, 1), (1, 2), (2, 1), (2, 2); INSERT INTO leaf SELECT * FROM base`);
    await db.run("CREATE VIEW firsts AS SELECT * FROM base WHERE tenant = 1");
    await db.run("CREATE VIEW bare AS SELECT id FROM base WHERE tenant = 1");
    const keptBy = async (config, id) => (await cascading(db, config, "id:integer", { deletes: rows(id) })).kept;
    await expect(keptBy("bare", "1")).rejects.toThrow(`the view doesn't show "tenant"`);
    expect(await keptBy("firsts", "1")).toEqual({ "leaf deleted": [{ tenant: 1, id: 1 }] });
    const config = { table: "base", query: "SELECT * FROM base WHERE tenant = 2" };
    expect(await keptBy(config, "2")).toEqual({ "leaf deleted": [{ tenant: 2, id: 2 }] });
  });
});

// SQL Server refuses cascades that could come back to a table, or reach it twice.
describe.skipIf(!POSTGRES.available)("cascades that only Postgres allows", () => {
  const db = suiteDatabase(POSTGRES);
  const TREE = "id:integer parent:integer";

  test.each(["NULL", "NOT NULL"])("in a tree, what the plan deletes or moves doesn't count (%s)", async (nullable) => {
    await db.run(`DROP TABLE IF EXISTS tree;
      CREATE TABLE tree (id int PRIMARY KEY, parent int ${nullable} REFERENCES tree ON DELETE CASCADE, own text DEFAULT 'new');
      INSERT INTO tree SELECT *, 'old' FROM (VALUES (1, 1), (2, 1), (3, 2), (4, 2), (5, 4), (6, 1), (7, 6), (8, 7), (9, 8)) v`);
    expect((await cascading(db, "tree", TREE, { deletes: rows("2 3"), upserts: rows("4,10 10,1") })).counts).toEqual(
      {},
    );
    const { kept } = await cascading(db, "tree", TREE, { deletes: rows("6"), upserts: rows("9,1") });
    expect(kept["tree deleted"].map(({ id }) => id)).toEqual([7, 8]);
    expect(await db.read("tree")).toEqual(rows("1,1,old 10,1,new 4,10,old 5,4,old 9,1,old"));
  });

  test("a cycle ends, and a row that is hit twice counts once", async () => {
    await db.run(`CREATE TABLE hen (id int PRIMARY KEY, egg int);
      CREATE TABLE egg (id int PRIMARY KEY, seen int REFERENCES hen ON DELETE SET NULL, hen int REFERENCES hen ON DELETE CASCADE);
      INSERT INTO hen VALUES (1, 2), (2, 1), (3, NULL); INSERT INTO egg VALUES (1, 1, 1), (2, 1, 2), (3, 2, 3);
      ALTER TABLE hen ADD FOREIGN KEY (egg) REFERENCES egg ON DELETE CASCADE`);
    const { counts, own } = await cascading(db, "hen", "id:integer", { deletes: rows("1") });
    expect(own).toEqual(["hen deleted"]);
    expect(counts).toEqual({ "egg deleted": 2, "hen deleted": 1, "egg changed": 1 });
    expect(await db.read("egg")).toEqual(rows("3,-,3"));
  });

  test("foreign keys to and from partitions are followed", async () => {
    await db.run(`CREATE TABLE p (id int PRIMARY KEY, code int) PARTITION BY RANGE (id);
      CREATE TABLE p1 PARTITION OF p (UNIQUE (code)) FOR VALUES FROM (0) TO (10); CREATE TABLE p2 PARTITION OF p DEFAULT;
      CREATE TABLE c (id int REFERENCES p ON DELETE CASCADE) PARTITION BY RANGE (id);
      CREATE TABLE c1 PARTITION OF c (UNIQUE (id)) FOR VALUES FROM (0) TO (10); CREATE TABLE c2 PARTITION OF c DEFAULT;
      CREATE TABLE of_p1 (id int REFERENCES p1 (code) ON DELETE CASCADE); CREATE TABLE of_c1 (id int REFERENCES c1 (id) ON DELETE CASCADE);
      INSERT INTO p VALUES (1, 1), (2, 2), (11, 2); INSERT INTO c SELECT id FROM p;
      INSERT INTO of_p1 VALUES (1), (2); INSERT INTO of_c1 VALUES (1), (2)`);
    const countsOf = async (table, ids) => (await cascading(db, table, "id:integer", { deletes: rows(ids) })).counts;
    expect(await countsOf("p", "1 11")).toEqual({ "c deleted": 2, "of_p1 deleted": 1, "of_c1 deleted": 1 });
    expect(await countsOf("p1", "2")).toEqual({ "c deleted": 1, "of_p1 deleted": 1, "of_c1 deleted": 1 });
  });

  test("rows that the user can't see or lock aren't taken for none", async () => {
    const user = `rowtrail_${crypto.randomUUID().slice(0, 8)}`;
    await db.run(`CREATE ROLE ${user} LOGIN PASSWORD 'secret-${user}'; CREATE TABLE open AS SELECT 1 AS id;
      ALTER TABLE open ADD PRIMARY KEY (id); GRANT ALL ON open TO ${user};
      CREATE TABLE shut (id int REFERENCES open ON DELETE CASCADE); INSERT INTO shut VALUES (1)`);
    onTestFinished(() => db.run(`DROP OWNED BY ${user}; DROP ROLE ${user}`));
    const url = Object.assign(new URL(db.url), { username: user, password: `secret-${user}` }).href;
    const remove = () => db.deliver("open", "id:integer", { deletes: rows("1"), url });
    await db.deliver("open", "id:integer", { upserts: rows("2"), url });
    await expect(remove()).rejects.toThrow("may not read them. Run GRANT SELECT, UPDATE ON public.shut");
    await db.run(`GRANT SELECT ON shut TO ${user}`);
    await expect(remove()).rejects.toThrow("may not lock them");
    await db.run("ALTER TABLE shut ENABLE ROW LEVEL SECURITY");
    await expect(remove()).rejects.toThrow("row-level security may hide some of them");
  });

  test("while a delivery waits for its answer, nobody can change the rows or add to them", async () => {
    await db.run(`CREATE TABLE top (id int PRIMARY KEY); CREATE TABLE low (id int REFERENCES top ON DELETE CASCADE, n int);
      INSERT INTO top VALUES (1), (2); INSERT INTO low VALUES (1, 0)`);
    async function allowCascades() {
      for (const write of ["UPDATE low SET n = 1", "INSERT INTO low VALUES (2, 0)"]) {
        await expect(db.run(`SET LOCAL lock_timeout = 20; ${write}`)).rejects.toThrow("lock timeout");
      }
      throw new Error("held");
    }
    await expect(db.deliver("top", "id:integer", { deletes: rows("1 2"), allowCascades })).rejects.toThrow("held");
  });
});
